"""Takes feedback from the stream in order, and parks what must wait for its message."""

from collections import deque

from streamnb.errors import InvalidInputError
from streamnb.fields import FEEDBACK_PREFIX, RESERVED_PREFIXES, parse_values
from streamnb.store.backlog import Backlog
from streamnb.store.commands import RawEntry
from streamnb.store.connection import Connection
from streamnb.store.ledger import Ledger
from streamnb.store.records import Progress, Waiting
from streamnb.store.rejections import poison, rejection
from streamnb.store.review import ReviewQueues
from streamnb.store.served import Served, as_of, find_first_served
from streamnb.worker.draft import Draft
from streamnb.worker.pieces import Piece, known_fields, to_entry, to_pieces
from streamnb.worker.receipts import Settled
from streamnb.worker.suspicion import Suspicion

_MOST_REVISITED = 500


class Intake:
    """One commit's worth of feedback. Making it reads from Redis, and `fill` puts it into a draft."""

    _draft: Draft

    def __init__(
        self, connection: Connection, ledger: Ledger, backlog: Backlog, progress: Progress, count: int
    ) -> None:
        self._progress, self._backlog = progress, backlog
        self._suspicion = Suspicion(progress, ledger.deaths)
        count, self._is_alone = self._suspicion.limit(count), self._suspicion.is_alone
        self._entries, self._status = ledger.read_feedback(progress.cursor, count)
        self._pieces = to_pieces(self._entries) if self._entries else []
        self._revisited = ledger.some_parked(min(count, _MOST_REVISITED)) if self._status.parked else {}
        # In the stream's order, neighbours share a record of served labels.
        named = dict.fromkeys(piece.id for piece in self._pieces if isinstance(piece, Piece))
        ids = [*(named | dict.fromkeys(self._revisited))]

        # Short feedback can name long texts. So each look-up may stop early, and the rest waits its turn.
        self._stored, read = ledger.first_parked(ids) if self._status.parked else ({}, len(ids))
        self.examples, read = ledger.first_examples(ids[:read])
        message_ids = [name for name in ids[:read] if not name.startswith(RESERVED_PREFIXES)]
        self._messages, found = find_first_served(connection, ledger.keys, message_ids)
        self.ids = dict.fromkeys(ids[: ids.index(message_ids[found]) if found < len(message_ids) else read])
        """The examples that it may touch."""
        self._is_more = len(self._entries) == count or len(self.ids) < len(ids)
        if self._messages:
            backlog.look(self._status)
        self._review_queues = ReviewQueues(connection, ledger.keys)
        self._queues = {example_id: deque(queue) for example_id, queue in self._stored.items()}
        self._settled = Settled([], [], {})

    @property
    def others_wait(self) -> bool:
        """Whether the worker has other work."""
        return bool(self._status.oldest_unanswered or self._status.has_cues)

    @property
    def may_go_on(self) -> bool:
        """Once filled: whether the next intake can be read before this one is stored, and is worth it."""
        return self._is_more and not (self._suspicion.is_wary or self._settled.parked or self.others_wait)

    def fill(self, draft: Draft) -> Settled | None:
        """Return None if there is nothing to commit."""
        self._draft, cursor, taken = draft, self._progress.cursor, 0
        revisited = self._revisited.keys() & self._queues.keys() & self.ids.keys()
        for example_id in sorted(revisited, key=lambda name: self._queues[name][0].order):
            self._release(example_id)
        for entry, piece in zip(self._entries, self._pieces, strict=True):
            if self._is_full or (isinstance(piece, Piece) and piece.id not in self.ids):
                break
            self._take(entry, piece)
            taken += 1
        for example_id, queue in self._queues.items():
            if list(queue) != self._stored.get(example_id, []):
                self._settled.parked[example_id] = list(queue)
        self._is_more |= draft.is_full
        self._suspicion.clear(taken, is_all=not self._is_more)
        return self._settled if self._settled.parked or self._progress.cursor != cursor else None

    @property
    def _is_full(self) -> bool:
        return self._draft.is_full or (self._is_alone and any(self._settled))

    def _take(self, raw: RawEntry, piece: Piece | InvalidInputError) -> None:
        entry = self._progress.cursor = raw[0].decode()
        if not isinstance(piece, Piece):
            self._settled.errors.append(rejection("feedback", entry, FEEDBACK_PREFIX + entry, raw[1], piece))
            return
        order, mark = self._progress.next_order(), self._status.newest_message or "0-0"
        if self._queues.get(piece.id) or self._must_wait(piece, mark):
            self._queues.setdefault(piece.id, deque()).append(Waiting(entry, known_fields(raw), order, mark))
            self._release(piece.id)
        else:
            self._apply(raw, entry, piece, order)

    def _release(self, example_id: str) -> None:
        queue = self._queues[example_id]
        while queue and not self._is_full:
            raw = to_entry(queue[0].entry, queue[0].fields)
            [piece] = to_pieces([raw])
            if not isinstance(piece, Piece):
                raise piece
            if self._must_wait(piece, queue[0].mark):
                return
            waiting = queue.popleft()
            self._apply(raw, waiting.entry, piece, waiting.order)

    def _must_wait(self, piece: Piece, mark: str) -> bool:
        if self._status.has_answered_up_to(mark):
            return False
        if piece.label is None or piece.id.startswith(RESERVED_PREFIXES):
            return False
        versions = self._messages.get(piece.id)
        return not versions or self._backlog.may_hold_edit(piece.id, versions[-1].entry, mark)

    def _apply(self, raw: RawEntry, entry: str, piece: Piece, order: int) -> None:
        at, versions = int(entry.partition("-")[0]), self._messages.get(piece.id)
        message = as_of(_quoted(versions, piece), at) if versions else None
        is_audit = piece.sample == "audit" and self._review_queues.was_drawn_for_audit(piece.id)
        try:
            if self._suspicion.is_poison:
                self._suspicion.end()
                raise poison()
            effect = self._draft.apply(piece, at, order, message, is_audit=is_audit)
        except InvalidInputError as error:
            _, given = to_entry(entry, known_fields(raw))
            self._settled.errors.append(rejection("feedback", entry, piece.id, given, error))
        else:
            self._settled.applied.append((entry, piece.id, effect))


def _quoted(versions: list[Served], piece: Piece) -> list[Served]:
    """Return the versions of a message whose text and values the feedback repeats, or else all."""
    return [
        one
        for one in versions
        if piece.text in (None, one.fields.get("text", ""))
        and (
            piece.values is None or parse_values(piece.values) == parse_values(one.fields.get("values", "{}"))
        )
    ] or versions
