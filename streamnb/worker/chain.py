"""Turns drafts into commits, and works each out while Redis stores the one before."""

import time
from collections import deque
from collections.abc import Callable, Collection
from functools import partial
from types import TracebackType
from typing import NamedTuple, Self

from streamnb.store.commands import Command
from streamnb.store.commit import Commit
from streamnb.store.ledger import Ledger
from streamnb.store.models import new_token
from streamnb.store.records import Change, Example, Progress
from streamnb.store.replica import Replica
from streamnb.worker.changes import label_changes
from streamnb.worker.draft import Draft
from streamnb.worker.forgetting import forget_oldest
from streamnb.worker.pace import Pace
from streamnb.worker.receipts import Settled, write_receipts
from streamnb.worker.scorekeeping import keep_score

_SECONDS = 1.0
"""Well within the lease."""


class _Held(NamedTuple):
    commit: Commit
    command: Command
    on_stored: Callable[[], None]


class Chain:
    """The commits of one turn, each on the head of the last. Use it in a `with` block.

    A commit is held until the next draft has made its reads, which would otherwise queue behind it.
    By the end of the block, each is either stored or undone in memory, so none is served too soon.
    """

    def __init__(self, ledger: Ledger, replica: Replica, progress: Progress, pace: Pace) -> None:
        """The replica must be at the head that `progress` is from."""
        self.progress, self.pace = progress, pace
        self._ledger, self._replica, self._counts = ledger, replica, replica.counts
        self._head, self._version, self._position = replica.head, replica.version, replica.position
        self._last_order = progress.order
        self._held: _Held | None = None
        self._unstored: deque[Draft | None] = deque()
        self._ends = time.monotonic() + _SECONDS
        pace.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        try:
            if error:
                self._held = None
            self.flush()
        finally:
            # If a commit did land and only its reply was lost, the log brings it back.
            for draft in filter(None, reversed(self._unstored)):
                draft.unlearn()

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self._ends

    def draft(self, ids: Collection[str], stored: dict[str, Example] | None = None) -> Draft:
        """Start a draft that may touch these examples, read here unless given. Make other reads first."""
        stored = self._ledger.examples(ids) if stored is None else stored
        ahead = self._held.commit.examples if self._held else {}
        for name in ahead.keys() & ids:
            stored.pop(name, None)
            if example := ahead[name]:
                stored[name] = example
        self._send()
        return Draft(self._counts, stored, self.pace.room)

    def commit(
        self, draft: Draft, settled: Settled | None = None, on_stored: Callable[[], object] = lambda: None
    ) -> bool:
        """Learn a draft and have it stored. Return False if there is nothing to store."""
        counts, filled = self._counts, draft.filled
        self.pace.drafted(draft.pieces, filled)
        forget_oldest(draft, counts.recipe, self._ledger)
        if not (settled or draft.changed):
            self.flush()
            on_stored()
            return False
        learned = draft.learn()
        self._unstored.append(draft)
        version, labels = self._version + bool(draft.lessons), label_changes(counts, draft.lessons, learned)
        change = Change(self._head, new_token(), version, counts.temperature, labels, list(draft.changed))
        self.progress.unfitted += min(len(draft.changed), len(draft.lessons))
        commit = Commit(change, self.progress, draft.changed)
        if settled:
            commit.parked, commit.errors = settled.parked, settled.errors
            commit.receipts = write_receipts(settled.applied, counts)
            commit.awaits_replicas = counts.recipe.wait_replicas > 0
        keep_score(commit, draft.stored, self._ledger, counts, self._last_order)
        self.pace.committed(filled, self._hold(commit, on_stored))
        return True

    def set_temperature(self, temperature: float) -> None:
        self.flush()
        version = self._version + (temperature != self._counts.temperature)
        self._unstored.append(None)
        self._hold(Commit(Change(self._head, new_token(), version, temperature, [], []), self.progress, {}))
        self.flush()

    def flush(self) -> None:
        """Wait until every commit is stored."""
        self._send()
        self._ledger.await_commit()

    def _hold(self, commit: Commit, on_stored: Callable[[], object] = lambda: None) -> int:
        command, self._position, size = commit.command(self._ledger.keys, self._position)
        self._head, self._version = commit.change.after, commit.change.version
        self._last_order = self.progress.order
        self._held = _Held(commit, command, partial(self._stored, commit.change, self._position, on_stored))
        return size

    def _send(self) -> None:
        held, self._held = self._held, None
        if held:
            self._ledger.send_commit(held.command, held.commit.change.after, held.on_stored)

    def _stored(self, change: Change, position: int, on_stored: Callable[[], object]) -> None:
        self._unstored.popleft()
        self._replica.advance(change, position)
        on_stored()
