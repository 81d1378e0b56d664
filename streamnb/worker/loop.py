"""The worker: answers messages, learns from feedback, and takes over from workers that died."""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamnb.config import Settings, recipe_for
from streamnb.errors import StoreError, StoreUnavailableError, UnknownModelError
from streamnb.store.connection import Connection
from streamnb.store.inbox import Batch, Inbox
from streamnb.store.keys import Keys
from streamnb.store.mix import watch_mix
from streamnb.store.models import ensure_model
from streamnb.store.replica import Replica
from streamnb.store.review import ReviewQueues
from streamnb.store.status import Status
from streamnb.worker.answers import answer
from streamnb.worker.journal import Journal
from streamnb.worker.learner import Learner
from streamnb.worker.nominating import Nominator

log = logging.getLogger("streamnb.worker")

_FIRST_RETRY, _LONGEST_RETRY = 0.05, 2.0
_POLL_MS = 10
"""How soon to look again when the next thing to do depends on another worker."""
_FORGETTING_COMMITS = 20
_BACKLOG_TURN = 0.01
"""The seconds that a backlog of messages gets between two commits of learning."""


class Worker:
    """Runs on one thread. Start as many as you like, on any hosts."""

    def __init__(self, settings: Settings) -> None:
        self.name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self._settings = settings
        self._connection = Connection(settings.url)
        self._replica = Replica(self._connection, settings.model)
        self._recipe = recipe_for(settings.model)
        self.learner = Learner(self._connection, self._replica)
        self.journal = Journal(log, self.learner)
        self._keys = Keys(settings.model)
        self._nominator = Nominator(ReviewQueues(self._connection, self._keys))
        self._idle_ms = int(settings.reclaim_after * 1000)
        self._next_takeover = self._next_lesson = self._chores_resume = 0.0
        self._retry = _FIRST_RETRY

    def run(self, stop: threading.Event | None = None, *, drain: bool = False) -> None:
        """Work until `stop` is set, or with `drain` until nothing is left. Finishes the batches in hand."""
        stop = stop or threading.Event()
        try:
            while not stop.is_set():
                try:
                    with self.connect() as inbox:
                        self._serve(inbox, stop, drain)
                    break
                except (StoreError, UnknownModelError) as error:
                    # Whatever was in hand stays pending, and is taken up again on reconnecting.
                    self.journal.failed(error)
                    stop.wait(self._retry)
                    self._retry = min(2 * self._retry, _LONGEST_RETRY)
        finally:
            self._connection.close()
        self.journal.stopped()

    @contextmanager
    def connect(self) -> Iterator[Inbox]:
        """Load the model, making it if Redis lacks it, and open this worker's inbox."""
        model = self._settings.model
        if self._connection.perform(ensure_model(model, self._recipe)) == "created":
            self.journal.created(model)
        self._sync()
        self._replica.counts.score([""])  # Compile now, and not with messages in hand.
        with self._connection.line() as line:
            yield Inbox(line, self._keys, self.name, self._settings.batch_size)

    def answer(self, inbox: Inbox, batch: Batch) -> None:
        if batch.entries:
            self._sync(batch.status.head)
            answered = answer(batch.entries, self._replica.counts, self._replica.version)
            inbox.commit(batch, answered.answers)
            self.journal.answered(answered.answers)
            self._try(lambda: self._nominator.add(answered, self._recipe))

    def _serve(self, inbox: Inbox, stop: threading.Event, drain: bool) -> None:
        self._take_over(inbox, own=True)
        self.journal.connected(self.name, self._connection.address)
        inbox.read()
        while inbox.reads_under_way:
            batch = inbox.receive()
            self.answer(inbox, batch)
            self._retry = _FIRST_RETRY
            if not (stop.is_set() or (drain and batch.status.is_drained)):
                self._go_on(inbox, batch, drain)
        inbox.leave()
        self._try(self._nominator.offer)
        self._try(self._keep_house)

    def _go_on(self, inbox: Inbox, batch: Batch, drain: bool) -> None:
        """Ask for more messages, and do the chores that are due."""
        status, backlog, now = batch.status, batch.is_full, time.monotonic()
        takeover_due = now >= self._next_takeover
        # With two reads under way, Redis always has one to work on.
        while backlog and not takeover_due and inbox.reads_under_way < 2:
            inbox.read()
        stalled = False
        if status.has_feedback and (not backlog or now >= self._next_lesson):
            stalled = not self._try(self.learner.step)
            self._next_lesson = time.monotonic() + _BACKLOG_TURN
        if self._nominator.is_due:
            self._try(self._nominator.offer)
        if inbox.reads_under_way:
            return
        if takeover_due:
            self._take_over(inbox)
            self._try(self._keep_house)
            self.journal.report()
        elif stalled or not status.has_feedback:
            self._wait(inbox, status, briefly=stalled or drain or self._nominator.is_holding)
        inbox.read()

    def _keep_house(self) -> None:
        """Forget what has expired, and watch the mix of served labels."""
        self._sync()
        for _ in range(_FORGETTING_COMMITS if self._recipe.forgets else 0):
            if not self.learner.forget():
                break
        counts = self._replica.counts
        examples = sum(counts.size(key).examples for key in counts.labels)
        watch_mix(self._connection, self._keys, self._recipe, examples, self._replica.version)

    def _try(self, chore: Callable[[], object]) -> bool:
        """Do a chore, unless Redis has just refused one. Messages are answered either way."""
        if time.monotonic() < self._chores_resume:
            return False
        try:
            return bool(chore())
        except StoreUnavailableError:
            raise
        except StoreError as error:
            self.journal.failed(error)
            self._chores_resume = time.monotonic() + _LONGEST_RETRY
            return False

    def _wait(self, inbox: Inbox, status: Status, briefly: bool) -> None:
        self._sync(status.head)  # While there is time, so that the next message need not wait for it.
        block_ms = _POLL_MS if briefly else self._connection.address.block_ms
        # Feedback that another learner is busy with would end the wait at once.
        inbox.wait(status, block_ms, for_feedback=not status.next_feedback)

    def _take_over(self, inbox: Inbox, *, own: bool = False) -> None:
        while (batch := inbox.take_over(self._idle_ms, own=own)).entries:
            self.answer(inbox, batch)
            inbox.confirm()
            self.journal.took_over(len(batch.entries))
        self._next_takeover = 0 if own else time.monotonic() + min(1, self._settings.reclaim_after / 2)

    def _sync(self, head: str | None = None) -> None:
        self._replica.sync(head)
        self._recipe = self._replica.counts.recipe
