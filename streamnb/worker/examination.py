"""Compares a stored model with its ledger, and rebuilds it from that."""

from collections.abc import Iterable, Iterator

from streamnb.config import Recipe
from streamnb.model.metrics import Scored, tally
from streamnb.schemas import SAMPLES
from streamnb.store.commit import window_member
from streamnb.store.connection import Connection
from streamnb.store.damage import decoded
from streamnb.store.findings import Finding
from streamnb.store.inspecting import types_of, wrong_types
from streamnb.store.keys import Keys
from streamnb.store.model_copy import ModelCopy
from streamnb.store.remains import labels_with_keys
from streamnb.store.shadow import derived_keys
from streamnb.store.strays import Strays
from streamnb.store.traces import find_cursor
from streamnb.worker.rebuild import Rebuild, Report
from streamnb.worker.recount import add_up
from streamnb.worker.scorekeeping import scored_rows as scored
from streamnb.worker.study import shuffled

_MOST_NAMED = 5


class Examination:
    def __init__(self, connection: Connection, model: str) -> None:
        self._connection, self._model, self._keys = connection, model, Keys(model)
        self.copy = ModelCopy(connection, model)
        self.copy.settle()
        self.examples = shuffled(self.copy.examples.items())
        self.recipe = self.copy.remains.recipe()
        self._differences = self._compare_sums()
        self._strays = Strays(connection, self._keys)
        self._model_losses = list(self._losses())
        self.losses = [*self._model_losses, *self._lost_feedback()]
        """What a repair cannot bring back, and so needs agreement."""
        self._faults = [
            *self._own_faults(),
            *self._sum_faults(),
            *self._order_faults(),
            *self._stray_faults(),
        ]

    @property
    def is_sound(self) -> bool:
        return not (self.losses or self._faults)

    def findings(self) -> Iterator[Finding]:
        repair = f"`streamnb doctor --model {self._model} --repair"
        for cause in self._lost_feedback():
            yield Finding("model", "problem", cause, f"Run {repair} --yes`, and send it again.")
        for cause in self._model_losses:
            cure = f"Restore a backup with `streamnb import --replace`, or go on without: {repair} --yes`."
            yield Finding("model", "problem", cause, cure)
        for cause in self._faults:
            yield Finding("model", "problem", cause, f"Run {repair}`.")
        if self.is_sound:
            yield Finding(
                "model", "ok", f"All that is stored agrees with its examples ({len(self.examples):,})."
            )

    def repair(self, recipe: Recipe, report: Report) -> int:
        """Return how many examples the model has. If it lost nothing, it answers just as it did."""
        temperature = None if self._model_losses else self.copy.remains.temperature
        self._strays.clear()
        return Rebuild(self._connection, self._model, self, recipe).run(report, temperature)

    def _compare_sums(self) -> dict[str, list[str]]:
        if not self.recipe:
            return {}
        return add_up(self.recipe, {}, self.examples).differences(self.copy.sums)

    def _losses(self) -> Iterator[str]:
        copy, remains = self.copy, self.copy.remains
        unlisted = copy.orders[self._keys.ages].keys() - self.examples.keys() - copy.changed
        is_counted = remains.number("examples") is not None
        # With the ledger's size and the counts both right, an extra id in `ages` is only a stray.
        if lost := max(copy.missing, len(unlisted) * bool(self._differences or not is_counted)):
            named = f" Among them: {_some(unlisted)}." if unlisted else ""
            yield f"Examples are lost: the ledger lacks {lost:,}, and has {len(self.examples):,} left.{named}"
        elif not is_counted and self._counts_need_more():
            yield f"Examples are lost: the counts come from more than the {len(self.examples):,} left."
        if not self.recipe:
            yield "The recipe is lost. A repair takes it from --recipe-from or --preset, or else the default."
        if not remains.progress() and (
            ids := find_cursor(self._connection, self._keys, self.examples).doubtful
        ):
            yield (
                f"It cannot be told whether the feedback from {ids[0]} to {ids[-1]} ({len(ids):,} entries) "
                "was learned. A repair passes over it, so as never to answer twice."
            )

    def _lost_feedback(self) -> Iterator[str]:
        if lost := self._strays.lost:
            yield f"Feedback on {_some(lost)} was lost while it waited for its message."

    def _stray_faults(self) -> Iterator[str]:
        if unlisted := self._strays.unlisted:
            yield f"Feedback on {_some(unlisted)} waits for its message, but does not hold trimming back."
        if records := self._strays.records:
            yield f"Some records of served labels ({len(records):,}) cannot be read."
        key = self._keys.latest_metrics
        stored = (
            self._connection.run(("HVALS", key))[0]
            if types_of(self._connection, [key])[key] == "hash"
            else ()
        )
        if not all(decoded(entry, dict[str, str]) for entry in stored):
            yield "The latest metrics cannot be read."

    def _counts_need_more(self) -> bool:
        sums = self.copy.sums
        listed = sum(state.examples for state in sums.labels.values())
        held = sum(example.weight for example in self.examples.values())
        return listed > held or (not held and any(sums.counts.values()))

    def _own_faults(self) -> Iterator[str]:
        keys, remains = self._keys, self.copy.remains
        kinds = dict.fromkeys(
            [keys.model, *derived_keys(keys, labels_with_keys(self._connection, keys))], "hash"
        )
        kinds |= dict.fromkeys(self.copy.orders, "zset") | {keys.log: "stream"}
        yield from wrong_types(self._connection, kinds).values()
        if not remains.fields:
            yield "The model's own hash is gone."
        elif fields := remains.unusable_fields():
            yield f"The model's own hash has lost its {', '.join(fields)}."
        for name, size in (("examples", remains.rows), ("labels", len(remains.labels))):
            if remains.fields and (expected := remains.fields.get(name, "0")) != str(size):
                yield f"The number of {name} should be {expected[:20]}, and is {size}."

    def _sum_faults(self) -> Iterator[str]:
        for part, labels in self._differences.items():
            yield f"The {part} of {_some(labels)} are not the sum of the examples."

    def _order_faults(self) -> Iterator[str]:
        keys, copy, progress = self._keys, self.copy, self.copy.remains.progress()
        ages = {name: example.order for name, example in self.examples.items()}
        if self._differ(keys.ages, ages, {name: name for name in {*ages, *copy.orders[keys.ages]}}):
            yield "The examples' ages are not those in the ledger."
        if progress and progress.order < max(ages.values(), default=0):
            yield "New examples would count as older than some that are held."
        for sample in SAMPLES:
            rows, key = sorted(scored(self.examples, sample), reverse=True), keys.window(sample)
            members = {window_member(row): row for row in rows}
            strays = {member: decoded(member, Scored) for member in copy.orders[key].keys() - members.keys()}
            ids = {member: row.id if row else "" for member, row in (strays | members).items()}
            stored = progress and progress.tallies.get(sample)
            if self._differ(key, {member: row.order for member, row in members.items()}, ids) or (
                stored and {cell[:2]: cell[2] for cell in stored.cells} != tally(rows[: stored.window])
            ):
                yield f"The metrics' window `{sample}` does not follow from the examples."

    def _differ(self, key: str, expected: dict[str, int], ids: dict[str, str]) -> bool:
        """Compare a sorted set with what it should hold. `ids` has the example of each member of either."""
        stored = self.copy.orders[key]
        return any(
            float(stored.get(member, "nan")) != expected.get(member)
            for member, name in ids.items()
            if name not in self.copy.changed
        )


def _some(names: Iterable[str]) -> str:
    listed = sorted(names)
    more = f" and {len(listed) - _MOST_NAMED:,} more" if len(listed) > _MOST_NAMED else ""
    return ", ".join(map(repr, listed[:_MOST_NAMED])) + more
