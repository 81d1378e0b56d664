"""Folds feedback into the stored model, in turns that it takes with other learners."""

from streamnb.model import calibration
from streamnb.store.backlog import Backlog
from streamnb.store.confirming import confirm
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.ledger import Ledger
from streamnb.store.replica import Replica
from streamnb.worker.chain import Chain
from streamnb.worker.intake import Intake
from streamnb.worker.pace import Pace
from streamnb.worker.receipts import Settled

_BRIEF_WAIT_MS = 200


class Learner:
    """`step` and `forget` each take a turn, and do nothing if it is another learner's."""

    def __init__(self, connection: Connection, replica: Replica) -> None:
        self.replica = replica
        self.receipts = self.rejections = 0
        self._connection = connection
        self.ledger = Ledger(connection, Keys(replica.model))
        self._backlog = Backlog(connection, self.ledger.keys)
        self._pace = Pace()

    def step(self) -> bool:
        """Learn some of the waiting feedback, and return whether there was any.

        That is one small commit if messages wait too, and otherwise up to a second's work.
        """
        return bool(self.ledger.in_turn(self._take_feedback, is_attempt=True))

    def forget(self) -> bool:
        """Retract some of the examples that are too old or too many, and return whether there were any."""

        def commit_nothing_else() -> bool:
            with self.chain() as chain:
                return chain.commit(chain.draft(()))

        return bool(self.ledger.in_turn(commit_nothing_else))

    def calibrate(self) -> None:
        """Wait for a turn, and fit the temperature if any example has changed since the last fit."""

        def fit() -> bool:
            with self.chain() as chain:
                self._fit(chain)
            return True

        self.ledger.await_turn(fit)

    def confirm(self, *, patiently: bool = False) -> None:
        """Wait for the recipe's replicas, and publish the receipts that were held back for them."""
        patience = 10 * self._connection.address.block_ms if patiently else _BRIEF_WAIT_MS
        confirm(self._connection, self.ledger.keys, self.replica.counts.recipe.wait_replicas, patience)

    def chain(self, pace: Pace | None = None) -> Chain:
        """In a turn: bring the replica to the stored head, and start a chain of commits there."""
        while True:
            progress = self.ledger.progress()
            self.replica.sync(self.ledger.head or None)
            if self.replica.head == self.ledger.head:
                return Chain(self.ledger, self.replica, progress, pace or Pace())

    def _take_feedback(self) -> bool:
        with self.chain(self._pace) as chain:
            if not (intake := self._take_in(chain)):
                return False
            while intake and intake.may_go_on and chain.has_time:
                intake = self._take_in(chain, yields=True)
            chain.flush()
            if calibration.is_due(chain.progress.unfitted, self.ledger.size, self.replica.counts.temperature):
                self._fit(chain)
        return True

    def _take_in(self, chain: Chain, *, yields: bool = False) -> Intake | None:
        """Commit the next feedback, if there is any. With `yields`, not if the worker has other work."""
        intake = Intake(self._connection, self.ledger, self._backlog, chain.progress, chain.pace.count)
        if yields and intake.others_wait:
            return None
        draft = chain.draft(intake.ids, intake.examples)
        if not (settled := intake.fill(draft)):
            chain.pace.drafted(0, 0)
            return None
        chain.commit(draft, settled, lambda: self._count(settled))
        return intake

    def _count(self, settled: Settled) -> None:
        self.receipts += len(settled.applied)
        self.rejections += len(settled.errors)

    def _fit(self, chain: Chain) -> None:
        counts = self.replica.counts
        if counts.recipe.refits and chain.progress.unfitted:
            sample = self.ledger.sample(calibration.SAMPLE, calibration.SAMPLE_CHARACTERS)
            lessons = [example.lesson(name, counts.labels[example.label]) for name, example in sample.items()]
            chain.progress.unfitted = 0
            chain.set_temperature(calibration.fit_temperature(counts, lessons))
