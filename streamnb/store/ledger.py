"""A learner's side of the store: what it reads before a commit, and the commit itself.

The reads take no lock. Everything that they see changes only together with the head, and the
commit checks the head. Each waits for any commit that is under way.
"""

import random
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from streamnb.errors import StreamnbError
from streamnb.fields import LONGEST_FIELD
from streamnb.model.metrics import Scored
from streamnb.store.commands import Command, RawEntry, script, to_dict
from streamnb.store.connection import Connection
from streamnb.store.damage import Decoder, damaged
from streamnb.store.examples import EXAMPLE
from streamnb.store.keys import Keys
from streamnb.store.models import new_token
from streamnb.store.records import Example, Progress, Waiting
from streamnb.store.status import Status

T = TypeVar("T")

_LEASE_MS = 2_000
_PAUSE = 0.002
_SAMPLE_STEP = 100
_IDS_PER_READ, _MOST_BYTES = 250, 8_000_000
_queue = Decoder(list[Waiting], "some parked feedback")
_progress = Decoder(Progress, "its place in the feedback")
_scored = Decoder(Scored, "the metrics' window")


class HeadMovedError(Exception):
    """Another learner committed first. Nothing was written."""


class Ledger:
    def __init__(self, connection: Connection, keys: Keys) -> None:
        self._connection = connection
        self.keys = keys
        self._token = new_token()
        self._parked_scan = b"0"
        self._under_way: tuple[Callable[[], list[Any]], str, Callable[[], None]] | None = None
        self._size = 0
        self.head = ""
        """The head at which the progress was last read, or a commit stored."""
        self.deaths = 0
        """In a turn that is an attempt: how many learners in a row have died in theirs."""

    def in_turn(self, work: Callable[[], T], *, is_attempt: bool = False) -> T | None:
        """Do the work, unless another learner is at it or gets there first.

        The lease only spares others wasted effort. It is the head that keeps commits in order.
        """
        keys = [self.keys.lease, self.keys.attempts]
        [attempt] = self._run(script("take_turn", keys, self._token, _LEASE_MS, int(is_attempt)))
        if not attempt:
            return None
        self.deaths = attempt - 1
        try:
            return work()
        except HeadMovedError:
            return None
        except Exception as error:
            is_attempt &= isinstance(error, StreamnbError)  # Any other ends the worker.
            raise
        finally:
            self._run(script("release", keys, self._token, int(is_attempt)))

    def await_turn(self, work: Callable[[], T]) -> T:
        """As `in_turn`, but try until the work is done. It may not return None."""
        while (outcome := self.in_turn(work)) is None:
            time.sleep(_PAUSE)
        return outcome

    def progress(self) -> Progress:
        """Move on to the stored head, and return the progress there."""
        [(head, stored, cursor), self._size] = self._run(
            ("HMGET", self.keys.model, "head", "progress", "cursor"), ("HLEN", self.keys.ledger)
        )
        self.head, progress = (head or b"").decode(), _progress.decode(stored or b"{}")
        if head and progress.cursor.encode() != cursor:
            raise damaged("its place in the feedback is lost")
        return progress

    def has_feedback_after(self, cursor: str) -> bool:
        """Say whether there is feedback to take up, or any is parked."""
        entries, status = self.read_feedback(cursor, 1)
        return bool(entries or status.parked)

    def read_feedback(self, cursor: str, count: int) -> tuple[list[RawEntry], Status]:
        """Return feedback past the cursor, and a status that knows every message sent before it."""
        entries, status = self._run(
            script("read_feedback", [self.keys.feedback], cursor, count, LONGEST_FIELD),
            Status.command(self.keys, newest=True),
        )
        return entries, Status.from_reply(status)

    def some_parked(self, count: int) -> dict[str, list[Waiting]]:
        """Return about `count` of the parked queues. Successive calls go round all of them."""
        [(self._parked_scan, page)] = self._run(
            ("HSCAN", self.keys.parked, self._parked_scan, "COUNT", count)
        )
        return {raw_id.decode(): _queue.decode(queue) for raw_id, queue in to_dict(page).items()}

    def parked(self, ids: Iterable[str]) -> dict[str, list[Waiting]]:
        return self._look_up(self.keys.parked, ids, _queue)

    def examples(self, ids: Iterable[str]) -> dict[str, Example]:
        return self._look_up(self.keys.ledger, ids, EXAMPLE)

    def first_parked(self, ids: Sequence[str]) -> tuple[dict[str, list[Waiting]], int]:
        return self._look_up_first(self.keys.parked, ids, _queue)

    def first_examples(self, ids: Sequence[str]) -> tuple[dict[str, Example], int]:
        return self._look_up_first(self.keys.ledger, ids, EXAMPLE)

    @property
    def size(self) -> int:
        """How many examples there are at the head."""
        self.await_commit()
        return self._size

    def oldest(self, count: int) -> dict[str, Example]:
        [ids] = self._run(("ZRANGE", self.keys.ages, 0, count - 1))
        return self.examples(map(bytes.decode, ids))

    def sample(self, count: int, characters: int) -> dict[str, Example]:
        """Return `count` examples at random, or fewer if their texts come to more than `characters`."""
        [ids] = self._run(("HRANDFIELD", self.keys.ledger, count))
        random.shuffle(ids)
        sample: dict[str, Example] = {}
        for start in range(0, len(ids), _SAMPLE_STEP):
            some = self.examples(map(bytes.decode, ids[start : start + _SAMPLE_STEP]))
            sample |= some
            if (characters := characters - sum(len(example.text) for example in some.values())) < 0:
                break
        return sample

    def window(self, sample: str, ranks: range) -> list[Scored]:
        """Return a sample's scored examples at these ranks, newest first."""
        [members] = self._run(("ZREVRANGE", self.keys.window(sample), ranks.start, ranks.stop - 1))
        return list(map(_scored.decode, members))

    def send_commit(self, command: Command, head: str, on_stored: Callable[[], None]) -> None:
        """Start to store a commit that leads to this head."""
        self.await_commit()
        self._under_way = self._connection.start(command), head, on_stored

    def await_commit(self) -> None:
        if self._under_way:
            (finish, head, on_stored), self._under_way = self._under_way, None
            [size] = finish()
            if size == b"stale":
                raise HeadMovedError
            if size == b"damaged":
                raise damaged("some of its examples or labels are gone")
            self.head, self._size = head, size
            on_stored()

    def _run(self, *commands: Command) -> list[Any]:
        self.await_commit()
        return self._connection.run(*commands)

    def _look_up(self, key: str, ids: Iterable[str], decoder: Decoder[T]) -> dict[str, T]:
        wanted = list(ids)
        return _by_id(wanted, self._read(key, wanted), decoder) if wanted else {}

    def _look_up_first(self, key: str, ids: Sequence[str], decoder: Decoder[T]) -> tuple[dict[str, T], int]:
        """Stop after a few megabytes. Also return how many ids that took, 1 at least."""
        values: list[bytes | None] = []
        room = _MOST_BYTES
        while len(values) < len(ids) and room > 0:
            some = self._read(key, ids[len(values) : len(values) + _IDS_PER_READ])
            values, room = values + some, room - sum(map(len, filter(None, some)))
        return _by_id(ids, values, decoder), len(values)

    def _read(self, key: str, ids: Sequence[str]) -> list[bytes | None]:
        values, head_now = self._run(("HMGET", key, *ids), ("HGET", self.keys.model, "head"))
        # Rows from a later head need not fit the counts in memory.
        if head_now != self.head.encode():
            raise HeadMovedError
        return list(values)


def _by_id(ids: Sequence[str], values: list[bytes | None], decoder: Decoder[T]) -> dict[str, T]:
    return {name: decoder.decode(value) for name, value in zip(ids, values, strict=False) if value}
