"""The worker: answers messages, learns from feedback, and takes over from workers that died."""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from streamnb.config import Settings, recipe_for
from streamnb.errors import DeletedModelError, StoreError, UnknownModelError
from streamnb.store.connection import Connection
from streamnb.store.inbox import Batch, Inbox
from streamnb.store.keys import Keys
from streamnb.store.models import ensure_model
from streamnb.store.replica import Replica
from streamnb.store.review import ReviewQueues
from streamnb.store.status import Status, read_status
from streamnb.worker.acting import Actor
from streamnb.worker.answers import answer
from streamnb.worker.chores import Chores
from streamnb.worker.journal import Journal
from streamnb.worker.learner import Learner
from streamnb.worker.nominating import Nominator

log = logging.getLogger("streamnb.worker")

_FIRST_RETRY, _LONGEST_RETRY = 0.05, 2.0
_POLL_MS = 10
"""How soon to look again when the next thing to do depends on another worker."""
_BACKLOG_SHARE, _SHORTEST_TURN, _LONGEST_TURN = 5, 0.01, 0.06
"""After a commit of learning, a backlog of messages gets this many times as long, within these seconds."""


class Worker:
    """Runs on one thread. Start as many as you like, on any hosts."""

    def __init__(self, settings: Settings, *, may_revive: bool = True, checks_server: bool = False) -> None:
        """Without `may_revive`, it does not make a model that was lately deleted.

        With `checks_server`, it warns if Redis is not set up to keep the model.
        """
        self.name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self._settings = settings
        self._connection = Connection(settings.url, patience=1)  # It retries by itself, and must hear `stop`.
        self._replica = Replica(self._connection, settings.model)
        self._recipe = recipe_for(settings.model)
        self.learner = Learner(self._connection, self._replica)
        self.journal = Journal(log, self.learner)
        self._keys = Keys(settings.model)
        self._nominator = Nominator(ReviewQueues(self._connection, self._keys))
        self._chores = Chores(self._connection, self.learner, self.journal, self.name)
        self._actor = Actor(self._connection, self._replica)
        self._may_revive, self._checks_server = may_revive, checks_server
        self._idle_ms = int(settings.reclaim_after * 1000)
        self._next_takeover = self._next_lesson = 0.0
        self._retry = _FIRST_RETRY

    def run(self, stop: threading.Event | None = None, *, drain: bool = False) -> None:
        """Work until `stop` is set, or with `drain` until nothing is left. Finishes the batches in hand."""
        stop = stop or threading.Event()
        self._chores.tolerates_damage = not drain
        try:
            while not stop.is_set():
                try:
                    with self.connect() as inbox:
                        self._serve(inbox, stop, drain)
                    break
                except (StoreError, UnknownModelError) as error:
                    if drain and isinstance(error, DeletedModelError):
                        raise
                    # Whatever was in hand stays pending, and is taken up again on reconnecting.
                    self.journal.failed(error)
                    stop.wait(self._retry)
                    self._retry = min(2 * self._retry, _LONGEST_RETRY)
        finally:
            self._actor.finish(thoroughly=drain and not stop.is_set())
            self._connection.close()
        self.journal.stopped()

    def is_drained(self) -> bool:
        with closing(self._connection):
            return self._connection.perform(read_status(self._keys)).is_drained

    @contextmanager
    def connect(self) -> Iterator[Inbox]:
        """Load the model, making it if Redis lacks it, and open this worker's inbox."""
        model = self._settings.model
        if self._connection.perform(ensure_model(model, self._recipe, revive=self._may_revive)) == "created":
            self.journal.created(model)
        self._may_revive = False
        self._sync()
        self._replica.counts.score([""])  # Compile now, and not with messages in hand.
        with self._connection.line() as line:
            yield Inbox(line, self._keys, self.name, self._settings.batch_size)

    def answer(self, inbox: Inbox, batch: Batch, *, reads_on: bool = False) -> None:
        if batch.entries:
            self._sync(batch.status.head)
            answered = answer(batch, self._replica.counts, self._replica.version)
            inbox.commit(batch, answered.answers, self._actor.cues(answered), reads_on=reads_on)
            self.journal.answered(answered.answers)
            self._chores.attempt("review", lambda: self._nominator.add(answered, self._recipe))

    def _serve(self, inbox: Inbox, stop: threading.Event, drain: bool) -> None:
        self._take_over(inbox, own=True)
        self.journal.connected(self.name, self._connection.address)
        if self._checks_server:
            self._checks_server = False
            self._chores.attempt("check", self._chores.check_server)
        inbox.read()
        while inbox.reads_under_way:
            batch = inbox.receive()
            goes_on = not (stop.is_set() or (drain and batch.status.is_drained))
            reads_on = goes_on and batch.is_full and time.monotonic() < self._next_takeover
            self.answer(inbox, batch, reads_on=reads_on)
            self._retry = _FIRST_RETRY
            # With two reads under way, Redis always has one to work on.
            if reads_on and inbox.reads_under_way < 2:
                inbox.read()
            if goes_on:
                self._go_on(inbox, batch, drain)
        inbox.leave()
        self._chores.attempt("review", self._nominator.offer)
        self._sync()
        self._chores.finish(thoroughly=drain)

    def _go_on(self, inbox: Inbox, batch: Batch, drain: bool) -> None:
        """Do the chores that are due, and see that a read is under way."""
        status = batch.status
        is_stalled = not self._learn_and_act(status, batch.is_full)
        if self._nominator.is_due:
            self._chores.attempt("review", self._nominator.offer)
        if inbox.reads_under_way:
            return
        # A commit that the status is too old to show may be all that was waited for.
        is_outdated = inbox.has_just_committed and (is_stalled or drain or self._actor.has_just_cued)
        self._actor.has_just_cued = False
        if time.monotonic() >= self._next_takeover:
            self._take_over(inbox)
            self._chores.keep_house()
            self._chores.attempt("deliver", self._actor.look_for_retries)
            self.journal.report()
        elif not is_outdated and (is_stalled or not (status.has_feedback or status.has_cues)):
            self._wait(inbox, status, is_stalled or drain or status.unconfirmed or self._nominator.is_holding)
        inbox.read()

    def _learn_and_act(self, status: Status, has_backlog: bool) -> bool:
        """Return False if feedback or cues wait, but for another worker."""
        has_moved = True
        if status.has_feedback and (not has_backlog or time.monotonic() >= self._next_lesson):
            self._sync(status.head)  # Before the turn, which a long load would outlast.
            started = time.monotonic()
            has_moved = self._chores.attempt("learn", self.learner.step)
            now = time.monotonic()
            self._next_lesson = now + min(
                max(_BACKLOG_SHARE * (now - started), _SHORTEST_TURN), _LONGEST_TURN
            )
        if status.has_cues or self._actor.is_in_turn:
            self._sync(status.head)
            has_moved &= self._chores.attempt(
                "act", self._actor.act_a_little if has_backlog else self._actor.act
            )
        if status.unconfirmed:
            self._chores.attempt("confirm", self.learner.confirm)
        return has_moved

    def _wait(self, inbox: Inbox, status: Status, briefly: bool) -> None:
        self._sync(status.head)  # While there is time, so that the next message need not wait for it.
        block_ms = _POLL_MS if briefly else self._connection.address.block_ms
        # Feedback that another learner is busy with would end the wait at once.
        inbox.wait(status, block_ms, for_feedback=not status.next_feedback)

    def _take_over(self, inbox: Inbox, *, own: bool = False) -> None:
        self._sync()  # Not with messages in hand, which a long load would make look like poison.
        taken = 0
        while (batch := inbox.take_over(self._idle_ms, own=own)).entries:
            self.answer(inbox, batch)
            inbox.confirm()
            taken += len(batch.entries)
        if taken:
            self.journal.took_over(taken)
        self._next_takeover = 0 if own else time.monotonic() + min(1, self._settings.reclaim_after / 2)

    def _sync(self, head: str | None = None) -> None:
        self._replica.sync(head)
        self._recipe = self._replica.counts.recipe
