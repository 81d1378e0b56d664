"""Folds feedback into the stored model, one atomic commit at a time."""

from collections.abc import Sequence

from streamnb.model import calibration
from streamnb.model.counts import Counts
from streamnb.store.backlog import Backlog
from streamnb.store.commit import Commit
from streamnb.store.confirming import confirm
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.ledger import Ledger
from streamnb.store.models import new_token
from streamnb.store.records import Change, Progress
from streamnb.store.replica import Replica
from streamnb.worker.changes import label_changes
from streamnb.worker.draft import Draft
from streamnb.worker.forgetting import forget_oldest
from streamnb.worker.intake import MOST_ENTRIES, Applied, Intake, Settled
from streamnb.worker.scorekeeping import keep_score

_FEWEST_ENTRIES = 32
_BRIEF_WAIT_MS = 200


class Learner:
    """`step` and `forget` each take a turn, and do nothing if it is another learner's."""

    def __init__(self, connection: Connection, replica: Replica) -> None:
        self.replica = replica
        self.receipts = self.rejections = 0
        self._connection = connection
        self.ledger = Ledger(connection, Keys(replica.model))
        self._backlog = Backlog(connection, Keys(replica.model))
        self._count = _FEWEST_ENTRIES

    def step(self) -> bool:
        """Learn some of the waiting feedback, and return whether there was any."""
        return bool(self.ledger.in_turn(lambda: self.commit_intake(self.take_in()), is_attempt=True))

    def forget(self) -> bool:
        """Retract some of the examples that are too old or too many, and return whether there were any."""

        def commit_nothing_else() -> bool:
            progress = self.begin()
            return self.commit(Draft(self.replica.counts, {}), progress)

        return bool(self.ledger.in_turn(commit_nothing_else))

    def calibrate(self) -> None:
        """Wait for a turn, and fit the temperature if any example has changed since the last fit."""
        self.ledger.await_turn(lambda: self._calibrate(self.begin(), force=True))

    def confirm(self, *, patiently: bool = False) -> None:
        """Wait for the recipe's replicas, and publish the receipts that were held back for them."""
        patience = 10 * self._connection.address.block_ms if patiently else _BRIEF_WAIT_MS
        confirm(
            self._connection, Keys(self.replica.model), self.replica.counts.recipe.wait_replicas, patience
        )

    def begin(self) -> Progress:
        """Bring the replica to the stored head, and return the progress there."""
        while True:
            head, progress = self.ledger.progress()
            self.replica.sync(head or None)
            if self.replica.head == head:
                return progress

    def take_in(self) -> Intake:
        progress = self.begin()
        intake = Intake(self._connection, self.ledger, self._backlog, self.replica, progress, self._count)
        # Long texts fill a commit early, and reading far past that point would be wasted.
        handled = max(intake.taken, len(intake.applied))
        wanted = 2 * (handled if intake.draft.is_full else self._count)
        self._count = min(max(wanted, _FEWEST_ENTRIES), MOST_ENTRIES)
        return intake

    def commit_intake(self, intake: Intake) -> bool:
        if not (intake.taken or intake.parked):
            return False
        self.commit(intake.draft, intake.progress, Settled(intake.applied, intake.errors, intake.parked))
        self.receipts += len(intake.applied)
        self.rejections += len(intake.errors)
        self._calibrate(intake.progress)
        return True

    def commit(self, draft: Draft, progress: Progress, settled: Settled | None = None) -> bool:
        """Learn a draft and store it. If that fails, the counts in memory are as they were."""
        replica, counts = self.replica, self.replica.counts
        forget_oldest(draft, counts.recipe, self.ledger, replica.head)
        if not (settled or draft.changed):
            return False
        learned = draft.learn()
        try:
            version, labels = (
                replica.version + bool(draft.lessons),
                label_changes(counts, draft.lessons, learned),
            )
            change = Change(
                replica.head, new_token(), version, counts.temperature, labels, list(draft.changed)
            )
            progress.unfitted += min(len(draft.changed), len(draft.lessons))
            commit = Commit(change, progress, draft.changed)
            keep_score(commit, draft.stored, self.ledger, counts)
            if settled:
                commit.parked, commit.errors = settled.parked, settled.errors
                commit.receipts = _receipts(settled.applied, counts, version)
                commit.awaits_replicas = counts.recipe.wait_replicas > 0
            self._store(commit)
        except Exception:
            # Nothing is served in between, so undoing is as good as an overlay. If the commit did
            # land and only its reply was lost, the log brings it back.
            draft.unlearn()
            raise
        return True

    def _calibrate(self, progress: Progress, *, force: bool = False) -> bool:
        replica, counts = self.replica, self.replica.counts
        if not (counts.recipe.refits and progress.unfitted):
            return False
        if not (force or calibration.is_due(progress.unfitted, self.ledger.size(), counts.temperature)):
            return False
        sample = self.ledger.sample(calibration.SAMPLE, calibration.SAMPLE_CHARACTERS, replica.head)
        lessons = [example.lesson(name, counts.labels[example.label]) for name, example in sample.items()]
        temperature, progress.unfitted = calibration.fit_temperature(counts, lessons), 0
        version = replica.version + (temperature != counts.temperature)
        self._store(Commit(Change(replica.head, new_token(), version, temperature, [], []), progress, {}))
        return True

    def _store(self, commit: Commit) -> None:
        self.replica.advance(commit.change, self.ledger.commit(commit, self.replica.position))


def _receipts(applied: Sequence[Applied], counts: Counts, version: int) -> list[list[str]]:
    examples = [effect.example for _, _, effect in applied if effect.example]
    columns = ([getattr(example, name) for example in examples] for name in ("text", "values", "author"))
    labels_now = iter(counts.score(*columns).labels())
    return [
        [
            *("entry", entry, "id", example_id, "outcome", effect.outcome),
            *(
                "label",
                effect.label,
                "version",
                str(version),
                "now",
                next(labels_now) if effect.example else "",
            ),
        ]
        for entry, example_id, effect in applied
    ]
