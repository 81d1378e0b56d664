"""Sends failed inputs again, where that cannot override anything newer.

A replayed entry names the one that it repeats, so the stream itself says what has been replayed.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from streamnb.errors import InvalidInputError
from streamnb.fields import FEEDBACK_PREFIX, FIRST_SENT, MESSAGE_FIELDS, check_messages, first_sent
from streamnb.schemas import Feedback
from streamnb.store.commands import RawEntry, entry_order
from streamnb.store.connection import Connection
from streamnb.store.damage import decoded
from streamnb.store.failed_inputs import Choice, Failure, scan_failures
from streamnb.store.history import REPLAY_OF, History, Resend, origin_of
from streamnb.store.keys import Keys
from streamnb.store.records import Example
from streamnb.store.redelivering import redeliver
from streamnb.store.served import Served, as_of, find_served
from streamnb.store.snapshot import read_snapshot
from streamnb.store.streams import is_position

REASONS = {
    "not_replayable": "the error does not hold the whole input",
    "forgotten": "it was erased on purpose",
    "poison": "it may kill workers again. Name it with --code or --entry",
    "invalid": "it would be refused again. Correct it, and send it yourself",
    "already_replayed": "it has been replayed before",
    "superseded": "something newer has been sent or learned for its id",
    "edited": "its message has been edited since",
    "trimmed": "its stream has lost entries since, which may have been newer. If it holds, send it yourself",
    "late": "a reply this late would confuse. Have a person answer",
    "no_rule": "its rule is gone, or no longer sends it on in that way",
    "busy": "the stream kept changing. Run this again",
}

_SOURCES = ("messages", "feedback")
_INPUTS_AT_ONCE, _CHARACTERS_AT_ONCE = 100, 500_000
_ATTEMPTS = 100


class Replayed(NamedTuple):
    failure: Failure
    skipped: str = ""
    """One of REASONS."""
    new_entry: str = ""


class _Input(NamedTuple):
    failure: Failure
    id: str
    origin: str


def replay(
    connection: Connection, model: str, choice: Choice, *, dry_run: bool = False
) -> Iterator[Replayed]:
    """Yield what becomes of each chosen failure."""
    keys = Keys(model)
    failed: dict[str, set[str]] = {source: set() for source in _SOURCES}
    chosen: dict[str, list[Failure]] = {source: [] for source in _SOURCES}
    deliveries = []
    for failure in scan_failures(connection, keys):
        failed.get(source := failure.get("stream"), set()).add(failure.get("entry"))
        if choice.admits(failure):
            if source == "delivery":
                deliveries.append(failure)
            elif reason := _why_never(failure, is_named=bool(choice.codes or choice.entries)):
                yield Replayed(failure, reason)
            else:
                chosen[source].append(failure)
    # Messages go first, as feedback may be about them.
    for source in filter(chosen.get, _SOURCES):
        yield from _Replay(connection, keys, source, chosen[source], failed[source]).run(dry_run)
    if deliveries:
        recipe = connection.perform(read_snapshot(model)).recipe
        yield from (Replayed(one, redeliver(connection, keys, recipe, one, dry_run)) for one in deliveries)


class _Replay:
    def __init__(
        self, connection: Connection, keys: Keys, source: str, failures: Sequence[Failure], failed: set[str]
    ) -> None:
        self._connection, self._keys, self._source, self._failed = connection, keys, source, failed
        self._inputs = sorted(self._trace(failures), key=lambda one: entry_order(one.origin))
        ids = {one.id for one in self._inputs}
        self._history = History(connection, keys, source, ids, self._inputs[0].origin)

    def run(self, dry_run: bool) -> Iterator[Replayed]:
        for some in _in_batches(self._inputs):
            yield from self._send(some, dry_run)

    def _trace(self, failures: Sequence[Failure]) -> Iterator[_Input]:
        """Find when each was first sent. One that had no id keeps the id that it was given then."""
        stream, prefix = self._keys.stream(self._source), FEEDBACK_PREFIX * (self._source == "feedback")
        for failure in failures:
            entry = failure.get("entry")
            [found] = self._find(stream, [entry])
            origin = origin_of(entry, found[0][1]) if found else entry
            yield _Input(failure, failure.input.get("id", prefix + origin), origin)

    def _send(self, inputs: list[_Input], dry_run: bool) -> Iterator[Replayed]:
        for _ in range(_ATTEMPTS):
            errors = self._find(self._keys.errors, [one.failure.position for one in inputs])
            origins = self._find(self._keys.stream(self._source), [one.origin for one in inputs])
            rows, messages = self._learned([one.id for one in inputs])
            self._history.read_on()
            ready: list[tuple[_Input, Resend]] = []
            for one, row, error, origin in zip(inputs, rows, errors, origins, strict=True):
                if reason := self._why_not(one, row, messages.get(one.id, []), bool(error and origin)):
                    yield Replayed(one.failure, reason)
                else:
                    fields = one.failure.input | {"id": one.id, REPLAY_OF: one.origin}
                    if self._source == "messages":
                        fields[FIRST_SENT] = first_sent(one.origin, fields)
                    ready.append((one, Resend(one.id, one.origin, one.failure.position, row, fields)))
            if not (inputs := [one for one, _ in ready]):
                return
            if added := [""] * len(ready) if dry_run else self._history.append([one for _, one in ready]):
                yield from (Replayed(one.failure, "", new) for one, new in zip(inputs, added, strict=True))
                return
        yield from (Replayed(one.failure, "busy") for one in inputs)

    def _find(self, stream: str, entries: list[str]) -> list[list[RawEntry]]:
        return self._connection.run(*(("XRANGE", stream, entry, entry) for entry in entries))

    def _learned(self, ids: list[str]) -> tuple[list[str | None], dict[str, list[Served]]]:
        if self._source != "feedback":
            return [None] * len(ids), {}
        [rows] = self._connection.run(("HMGET", self._keys.ledger, *ids))
        messages = find_served(self._connection, self._keys, list(set(ids)))
        return [(row or b"").decode(errors="replace") for row in rows], messages

    def _why_not(self, one: _Input, row: str | None, messages: Sequence[Served], is_retained: bool) -> str:
        entry, origin = entry_order(one.failure.get("entry")), entry_order(one.origin)
        later = self._history.by_id[one.id]
        if any(sent.origin == one.origin and entry_order(sent.entry) > entry for sent in later):
            return "already_replayed"
        # What has not failed has taken effect, or is about to.
        if any(entry_order(sent.origin) > origin and sent.entry not in self._failed for sent in later):
            return "superseded"
        # `learn` and `import` change an example without the stream.
        if example := decoded(row or "", Example):
            at = example.confirmed or example.at
            if at > origin[0] and all(entry_order(sent.entry)[0] != at for sent in later):
                return "superseded"
        if not is_retained or origin < entry_order(self._history.lost_to):
            return "trimmed"
        given, meant = one.failure.input, as_of(messages, origin[0])
        if meant and "label" in given and "text" not in given and _content(meant) != _content(messages[-1]):
            return "edited"
        return ""


def _why_never(failure: Failure, is_named: bool) -> str:
    given, source, code = failure.input, failure.get("stream"), failure.get("code")
    if code == "forgotten":
        return code
    if source not in _SOURCES or failure.get("replayable") != "1" or not is_position(failure.get("entry")):
        return "not_replayable"
    if code == "poison" and not is_named:
        return code
    try:
        if source == "feedback":
            Feedback.parse({name: value for name, value in given.items() if name in Feedback.model_fields})
        else:
            check_messages({name: [given.get(name)] for name in MESSAGE_FIELDS})
    except InvalidInputError:
        return "invalid"
    return ""


def _content(message: Served) -> tuple[str | None, str | None]:
    return message.fields.get("text"), message.fields.get("values")


def _in_batches(inputs: Iterable[_Input]) -> Iterator[list[_Input]]:
    some: list[_Input] = []
    characters = 0
    for one in inputs:
        if len(some) == _INPUTS_AT_ONCE or characters > _CHARACTERS_AT_ONCE:
            yield some
            some, characters = [], 0
        some.append(one)
        characters += sum(map(len, one.failure.fields.values()))
    yield some
