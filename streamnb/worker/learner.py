"""Folds feedback into the stored model, one atomic commit at a time."""

from collections import defaultdict
from collections.abc import Sequence

from streamnb.model.counts import Counts, Lesson
from streamnb.model.metrics import edge_ranks, slide, summarise
from streamnb.store.backlog import Backlog
from streamnb.store.commands import flatten
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.ledger import Commit, Ledger, Progress
from streamnb.store.models import new_token
from streamnb.store.records import Change, LabelChange, LabelState
from streamnb.store.replica import Replica
from streamnb.worker.draft import Draft
from streamnb.worker.intake import Applied, Intake

_FEWEST_ENTRIES, _MOST_ENTRIES = 32, 500


class Learner:
    def __init__(self, connection: Connection, replica: Replica) -> None:
        self.replica = replica
        self.receipts = self.rejections = 0
        self._connection = connection
        self.ledger = Ledger(connection, Keys(replica.model))
        self._backlog = Backlog(connection, Keys(replica.model))
        self._count = 4 * _FEWEST_ENTRIES

    def step(self) -> bool:
        """Commit some of the waiting feedback, if it is this learner's turn. Return whether it did."""
        return bool(self.ledger.in_turn(lambda: self.commit_intake(self.take_in())))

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
        self._count = min(max(wanted, _FEWEST_ENTRIES), _MOST_ENTRIES)
        return intake

    def commit_intake(self, intake: Intake) -> bool:
        if not (intake.taken or intake.parked):
            return False
        self.commit(intake.draft, intake.progress, intake)
        self.receipts += len(intake.applied)
        self.rejections += len(intake.errors)
        return True

    def commit(self, draft: Draft, progress: Progress, intake: Intake | None = None) -> None:
        """Learn a draft and store it. If that fails, the counts in memory are as they were."""
        replica, counts = self.replica, self.replica.counts
        left, joined = draft.window_changes(counts.learn(draft.lessons))
        try:
            version = replica.version + bool(draft.lessons)
            change = Change(replica.head, new_token(), version, _label_changes(counts, draft.lessons))
            commit = Commit(change, progress, draft.changed, left_window=left, joined_window=joined)
            if left or joined:
                self._add_metrics(commit)
            if intake:
                commit.parked, commit.errors = intake.parked, intake.errors
                commit.receipts = _receipts(intake.applied, counts, version)
            replica.advance(change, self.ledger.commit(commit, replica.position))
        except Exception:
            # Nothing is served in between, so undoing is as good as an overlay. If the commit did
            # land and only its reply was lost, the log brings it back.
            counts.learn([lesson.undone() for lesson in reversed(draft.lessons)])
            raise

    def _add_metrics(self, commit: Commit) -> None:
        counts, left, joined = self.replica.counts, commit.left_window, commit.joined_window
        size = counts.recipe.metrics_window
        edge = self.ledger.window(edge_ranks(size, max(len(left), len(joined))))
        confusion = slide(commit.progress.confusion, size, edge, left, joined)
        commit.progress = commit.progress._replace(confusion=confusion)
        names = {key: label.name for key, label in {**counts.rules.allowed, **counts.labels}.items()}
        metrics = summarise(confusion, commit.change.version, lambda key: names.get(key, key))
        commit.metrics = [flatten(metrics.to_fields())]


def _label_changes(counts: Counts, lessons: Sequence[Lesson]) -> list[LabelChange]:
    texts = defaultdict(list)
    for lesson in lessons:
        texts[lesson.label.key].append(lesson.text)
    changes = []
    for key, touched in texts.items():
        state = LabelState(counts.labels[key].name if key in counts.labels else key, *counts.size(key))
        changes.append(LabelChange(key, state, counts.counts_of(key, touched)))
    return changes


def _receipts(applied: Sequence[Applied], counts: Counts, version: int) -> list[list[str]]:
    labels_now = counts.score([effect.text for _, _, effect in applied]).labels()
    return [
        [
            *("entry", entry, "id", example_id, "outcome", effect.outcome),
            *("label", effect.label, "version", str(version), "now", now),
        ]
        for (entry, example_id, effect), now in zip(applied, labels_now, strict=True)
    ]
