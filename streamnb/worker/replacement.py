"""A whole model that is built beside the stored one, and takes its place in one step."""

from collections.abc import Mapping
from contextlib import suppress
from types import TracebackType
from typing import Self

from msgspec.structs import replace

from streamnb.config import Recipe
from streamnb.errors import ConfigError, StoreError
from streamnb.model.labels import LabelRules
from streamnb.model.metrics import tally
from streamnb.schemas import SAMPLES
from streamnb.store.commands import flatten
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.records import Progress, Tally, Waiting
from streamnb.store.remains import VERSIONS, Remains, labels_with_keys
from streamnb.store.shadow import Shadow
from streamnb.store.traces import all_parked, find_version
from streamnb.worker.recount import Recount, Rows, Step
from streamnb.worker.scorekeeping import metrics_entry


class Replacement:
    def __init__(self, connection: Connection, model: str, recipe: Recipe, names: Mapping[str, str]) -> None:
        self.recount = Recount(recipe, names)
        self._connection = connection
        self._keys = Keys(model)
        self._shadow = Shadow(connection, model)
        self._old_labels = labels_with_keys(connection, self._keys)
        self._last_order = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self._shadow.discard()

    def write(self, rows: Rows) -> Step:
        step = self.recount.take(rows)
        self._shadow.write(*step)
        for example in filter(None, rows.values()):
            for verdict in (example, *example.earlier):
                self._last_order = max(self._last_order, verdict.order, (verdict.audit or (0, 0))[0])
        return step

    def swap_in(self, old: Remains, progress: Progress, past_version: int = 0) -> int:
        """Replace the model, unless its head has moved on from `old`. Return the new version."""
        counts, version = self.recount.counts, old.number("version")
        check_labels(counts.recipe, counts.labels)
        version = max(
            past_version, find_version(self._connection, self._keys) if version is None else version
        )
        before, progress = progress.tallies, replace(progress, tallies={})
        parked = self._make_room(progress)
        metrics = self._score(progress, before, version + 1)
        fields = {
            **VERSIONS,
            "recipe": counts.recipe.model_dump_json(),
            "version": version,
            "temperature": counts.temperature,
            "position": old.number("position") or 0,
            "cursor": progress.cursor,
            "progress": progress,
        }
        labels = {*self._old_labels, *old.labels, *counts.labels}
        self._shadow.swap_in(old.head, fields, labels, metrics, parked)
        for sample, entry in metrics.items():
            if sample not in before or sorted(before[sample].cells) != progress.tallies[sample].cells:
                with suppress(StoreError):  # The swap is done, and must not be reported as failed.
                    self._connection.run(("XADD", self._keys.metrics, "*", *flatten(entry)))
        return version + 1

    def _make_room(self, progress: Progress) -> dict[str, list[Waiting]] | None:
        """Put all feedback to come after these examples. Return the parked queues, if they must move."""
        if progress.order and progress.order >= self._last_order:
            return None
        progress.order, parked = self._last_order, all_parked(self._connection, self._keys)
        for waiting in sorted((one for queue in parked.values() for one in queue), key=lambda one: one.order):
            waiting.order = progress.next_order()
        return parked

    def _score(
        self, progress: Progress, before: Mapping[str, Tally], version: int
    ) -> dict[str, dict[str, str]]:
        counts, metrics = self.recount.counts, dict[str, dict[str, str]]()
        size = counts.recipe.metrics_window
        for sample in SAMPLES:
            if (confusion := tally(self._shadow.window(sample, size))) or sample in before:
                progress.tallies[sample] = Tally(size, sorted((*cell, n) for cell, n in confusion.items()))
                metrics[sample] = metrics_entry(sample, confusion, counts, version)
        return metrics


def check_labels(recipe: Recipe, taught: Mapping[str, object]) -> None:
    allowed = LabelRules(recipe).allowed
    if allowed and (left_out := sorted(taught.keys() - allowed.keys())):
        raise ConfigError(
            f"The model has examples of {left_out[0]!r}. Keep it in `labels`, or retract them first."
        )
