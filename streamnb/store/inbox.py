"""A worker's side of the `messages` stream: reading, answering and taking over."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.json import encode

from streamnb.errors import StoreError
from streamnb.fields import LONGEST_FIELD
from streamnb.store.commands import Command, RawEntry, fitting_count, script
from streamnb.store.connection import Line
from streamnb.store.cues import Cues
from streamnb.store.keys import GROUP, Keys
from streamnb.store.models import new_token
from streamnb.store.status import Status

_IDLE_CONSUMER_GRACE = 3
# Redis writes at most 64 KiB of a reply before it turns to the next command, which would stall
# the worker. Reading fewer long messages also bounds its memory.
_REPLY_BYTES = 48_000
_FIRST_COUNT = 32


class Batch(NamedTuple):
    entries: list[RawEntry]
    """An entry that was deleted while it was pending has no fields."""
    claims: str
    """The claims token from before the read. If it still stands, nobody else has these entries."""
    status: Status
    """From after the read, so its head is at least that of any receipt older than these entries."""
    is_full: bool = False
    """Whether more messages are likely to be waiting."""
    is_poison: bool = False
    """Whether it is one message, which has stopped every worker that tried it."""


class Answers(NamedTuple):
    """The results for a batch, as columns, and the errors for the rest of it."""

    entries: Sequence[str]
    own_ids: Sequence[str | None]
    """Empty if no message has an id of its own."""
    labels: Sequence[str]
    confidences: Sequence[str]
    optional: Mapping[str, Sequence[str | None]]
    version: int
    rejections: Mapping[str, list[str]]


class Inbox:
    """Reads and commits share one connection, and are sent without waiting for replies.

    So Redis can commit one batch and read another while the worker scores a third.
    """

    def __init__(self, line: Line, keys: Keys, consumer: str, batch_size: int) -> None:
        self._line = line
        self._keys = keys
        self._consumer = consumer
        self._batch_size = batch_size
        self._count = min(batch_size, _FIRST_COUNT)
        self._status_command = Status.command(keys)
        self._claims = ""
        self._unimportant_replies = 0
        self._reads: deque[tuple[int, str, int]] = deque()
        """For each read under way: the replies to skip before it, the claims token and the count."""

    @property
    def reads_under_way(self) -> int:
        return len(self._reads)

    @property
    def has_just_committed(self) -> bool:
        """Whether a commit has been sent since the last read."""
        return self._unimportant_replies > 0

    def read(self, *first: Command) -> None:
        """Ask for new messages, which `receive` will return. A commit may go `first`, in the same write."""
        read = ("XREADGROUP", "GROUP", GROUP, self._consumer, "COUNT", self._count)
        self._line.send(*first, (*read, "STREAMS", self._keys.messages, ">"), self._status_command)
        self._reads.append((self._unimportant_replies + len(first), self._claims, self._count))
        self._unimportant_replies = 0

    def wait(self, status: Status, block_ms: int, *, for_feedback: bool) -> None:
        """Hold back the next read until a stream has moved past `status`, or the time is up."""
        # XREADGROUP cannot wait for feedback too, which has a cursor and no group.
        after = {self._keys.messages: status.delivered}
        if for_feedback:
            after[self._keys.feedback] = status.cursor
        self._send(("XREAD", "COUNT", 1, "BLOCK", block_ms, "STREAMS", *after, *after.values()))

    def receive(self) -> Batch:
        skip, claims, count = self._reads.popleft()
        for _ in range(skip):
            self._line.receive()
        try:
            streams = self._line.receive()
        except MemoryError:
            # They are pending now, and `take_over` reads them cut short.
            raise StoreError("Some messages did not fit in memory. Keep them within the limits.") from None
        entries = streams[0][1] if streams else []
        if len(entries) == count:
            self._count = min(self._batch_size, fitting_count(entries, _REPLY_BYTES))
        return Batch(entries, claims, self._receive_status(), len(entries) == count)

    def commit(self, batch: Batch, answers: Answers, cues: Cues | None, *, reads_on: bool) -> None:
        """Acknowledge and publish as one step. Entries that another worker has answered are skipped."""
        keys = self._keys
        touched = [keys.model, keys.messages, keys.results, keys.errors, keys.served, keys.ids]
        touched += keys.cues, keys.edits, keys.older_ids
        rest = (
            answers.confidences,
            answers.own_ids,
            [*answers.optional.items()],
            [*answers.rejections.items()],
        )
        columns = list(map(encode, (answers.entries, answers.labels, rest)))
        if cues:
            columns += encode(cues.rules), cues.cues.tobytes()
        command = script("answer", touched, GROUP, batch.claims, answers.version, *columns)
        (self.read if reads_on else self._send)(command)

    def confirm(self) -> None:
        """Wait until Redis has made every commit. No read may be under way."""
        while self._unimportant_replies:
            self._unimportant_replies -= 1
            self._line.receive()

    def take_over(self, idle_ms: int, *, own: bool = False) -> Batch:
        """Claim messages that any worker has left for `idle_ms`, or else all of this worker's own.

        No read may be under way.
        """
        self.confirm()
        arguments = (GROUP, self._consumer, idle_ms, int(own), self._count, new_token())
        limits = (_IDLE_CONSUMER_GRACE * idle_ms, LONGEST_FIELD)
        keys = [self._keys.model, self._keys.messages]
        self._line.send(script("take_over", keys, *arguments, *limits), self._status_command)
        poison, entries = self._line.receive()
        # No token vouches for these: the worker that had them may yet wake up and answer.
        return Batch(entries, "", self._receive_status(), is_poison=bool(poison))

    def leave(self) -> None:
        """Remove this worker from the group, unless it still holds messages."""
        self._send(script("leave", [self._keys.messages], GROUP, self._consumer))
        self.confirm()

    def _receive_status(self) -> Status:
        status = Status.from_reply(self._line.receive())
        self._claims = status.claims
        return status

    def _send(self, command: Command) -> None:
        self._line.send(command)
        self._unimportant_replies += 1
