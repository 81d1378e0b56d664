"""Changes a stored model's recipe, rebuilding its counts from the ledger while workers go on answering."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Protocol

from msgspec.structs import replace

from streamnb.config import Recipe, fit_to_model
from streamnb.errors import StoreError
from streamnb.model import calibration, selection, tuning
from streamnb.model.error_weighting import weigh_by_error
from streamnb.model.lessons import PLAIN_FACTOR
from streamnb.store.agents import note_agents
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.ledger import HeadMovedError, Ledger
from streamnb.store.ledger_copy import LedgerCopy
from streamnb.store.records import Example, Progress
from streamnb.store.replica import Replica
from streamnb.store.shadow import replace_recipe
from streamnb.store.snapshot import read_snapshot
from streamnb.store.traces import find_cursor
from streamnb.worker.learner import Learner
from streamnb.worker.recount import Rows, in_commits
from streamnb.worker.replacement import Replacement, check_labels
from streamnb.worker.study import Study, lessons_of

Report = Callable[[int, int], None]
"""Is told how much of how much is done."""


def change_recipe(
    connection: Connection, model: str, changes: Mapping[str, object], report: Report = lambda *_: None
) -> None:
    """Store a changed recipe. The model is rebuilt only if its scores would change."""
    while True:
        snapshot = connection.perform(read_snapshot(model))
        recipe = fit_to_model(model, snapshot.recipe.changed(changes))
        check_labels(recipe, snapshot.labels)
        if recipe.has_bot and not snapshot.recipe.has_bot:
            note_agents(connection, Keys(model), recipe)
        with suppress(HeadMovedError):
            if not recipe.scores_like(snapshot.recipe):
                study = Study(connection, model)
                Rebuild(
                    connection, model, study, fit_to_model(model, study.snapshot.recipe.changed(changes))
                ).run(report)
            elif recipe != snapshot.recipe:
                replace_recipe(connection, Keys(model), snapshot.head, recipe)
            break
    learner = Learner(connection, Replica(connection, model))
    while recipe.forgets and learner.forget():
        pass


def apply_tuning(
    connection: Connection, model: str, study: Study, tuned: tuning.Tuned, report: Report
) -> None:
    lessons = study.lessons()
    factors = [PLAIN_FACTOR] * len(lessons)
    if tuned.error_weighting:
        factors = [lesson.factor for lesson in weigh_by_error(tuned.recipe, lessons)]
    for example, factor in zip(study.examples.values(), factors, strict=True):
        example.factor = factor
        for verdict in example.earlier:
            verdict.factor = PLAIN_FACTOR
    Rebuild(connection, model, study, tuned.recipe).run(report)


class Source(Protocol):
    examples: dict[str, Example]
    """The copy's, in random order."""

    @property
    def copy(self) -> LedgerCopy: ...


class Rebuild:
    """Counts examples into shadow keys, catches up with what was learned since, and swaps."""

    def __init__(self, connection: Connection, model: str, source: Source, recipe: Recipe) -> None:
        self._connection, self._keys = connection, Keys(model)
        self._copy, self._examples = source.copy, source.examples
        self._old_recipe, self._missing = source.copy.remains.recipe(), source.copy.missing
        self._new = Replacement(connection, model, recipe, source.copy.remains.names)
        self._recount = self._new.recount

    def run(self, report: Report, temperature: float | None = None) -> int:
        """Return how many examples the model has. The temperature is fitted, unless one is given."""
        counts, held = self._recount.counts, self._recount.held
        with self._new:
            for some in in_commits(self._examples.items()):
                self._write(some)
                report(len(held), len(self._examples))
            if temperature:
                counts.temperature = temperature
            elif counts.recipe.calibrate and counts.recipe.selected_by:
                lessons = lessons_of(held, self._recount.labels)
                held_out, _ = selection.hold_out(counts.recipe, lessons, calibration.SAMPLE)
                counts.temperature = calibration.best_temperature(held_out) or 1
            elif counts.recipe.calibrate:
                sample = lessons_of(dict(islice(held.items(), calibration.SAMPLE)), self._recount.labels)
                counts.temperature = calibration.fit_temperature(counts, sample)
            # Most of the catching up is done before the turn, so that feedback hardly waits.
            self._catch_up()
            Ledger(self._connection, self._keys).await_turn(self._swap_in)
        return len(held)

    def _swap_in(self) -> int:
        self._catch_up()
        copy = self._copy
        if not copy.is_exact:
            raise HeadMovedError
        if copy.missing > self._missing:
            copy.require_whole()
        progress = copy.remains.progress()
        return self._new.swap_in(
            copy.remains, progress or Progress(find_cursor(self._connection, self._keys, copy.examples).entry)
        )

    def _catch_up(self) -> None:
        changed, remains = self._copy.catch_up(), self._copy.remains
        if remains.recipe() != self._old_recipe:
            raise StoreError(
                "Someone else changed the recipe or deleted the model meanwhile, so nothing was done. "
                "Run this again."
            )
        self._recount.spell(remains.names)
        for some in in_commits((name, self._keep_factor(name)) for name in changed):
            self._write(some)

    def _keep_factor(self, name: str) -> Example | None:
        old, new = self._recount.held.get(name), self._copy.examples.get(name)
        is_kept = old and new and new.teaches_as(old, self._recount.counts.recipe)
        return new and replace(new, factor=old.factor if old and is_kept else PLAIN_FACTOR)

    def _write(self, rows: Rows) -> None:
        self._recount.prepare(rows)
        self._new.write(rows)
