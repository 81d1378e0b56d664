"""Builds a model's keys beside the live ones, and swaps them in."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec

from streamnb.config import Recipe
from streamnb.errors import StoreError
from streamnb.model.metrics import Scored
from streamnb.schemas import SAMPLES
from streamnb.store.commands import Command, script
from streamnb.store.commit import (
    WindowChanges,
    hash_writes,
    label_keys,
    label_writes,
    order_writes,
    text_fields,
)
from streamnb.store.connection import Connection
from streamnb.store.keys import SHADOW, Keys
from streamnb.store.ledger import HeadMovedError, Ledger
from streamnb.store.models import new_token
from streamnb.store.records import Example, HashWrites, LabelChange, Waiting

_LIFETIME_SECONDS = 86_400
_QUEUES_PER_WRITE = 200


class Shadow:
    """Its keys expire, so a rebuild that crashes leaves the old model whole, and no litter for long."""

    def __init__(self, connection: Connection, model: str) -> None:
        self._connection = connection
        self._live = Keys(model)
        self._keys = Keys(model, f"{SHADOW}{new_token()}:")
        self._sizes: dict[str, int] = {}

    def write(
        self, labels: Sequence[LabelChange], examples: Mapping[str, Example | None], windows: WindowChanges
    ) -> None:
        keys = self._keys
        hashes = {keys.labels: label_writes(labels), keys.ledger: hash_writes(examples)}
        self._write(hashes, order_writes(keys, examples, windows), labels)

    def window(self, sample: str, size: int) -> list[Scored]:
        return Ledger(self._connection, self._keys).window(sample, range(size))

    def swap_in(
        self,
        head: str,
        fields: Mapping[str, object],
        labels: Collection[str],
        metrics: Mapping[str, object],
        parked: Mapping[str, list[Waiting]] | None,
    ) -> None:
        """Replace all that follows from the examples. `labels` are all that are or were in the model."""
        self._drop(self._keys.latest_metrics, self._keys.parked)  # An earlier attempt may have written them.
        self._write({self._keys.latest_metrics: hash_writes(metrics)}, {})
        queues = list((parked or {}).items())
        for start in range(0, len(queues), _QUEUES_PER_WRITE):
            self._write({self._keys.parked: hash_writes(dict(queues[start : start + _QUEUES_PER_WRITE]))}, {})
        live, rebuilt = (
            [*derived_keys(keys, labels), keys.deleted] + [keys.parked] * (parked is not None)
            for keys in (self._live, self._keys)
        )
        pairs = [key for pair in zip(live, rebuilt, strict=True) for key in pair]
        sizes = [self._sizes.get(key, 0) for key in rebuilt]
        _swap(self._connection, [self._live.model, self._live.log, *pairs], head, fields, sizes)

    def discard(self) -> None:
        self._drop(*self._sizes)

    def _drop(self, *keys: str) -> None:
        if written := [key for key in keys if self._sizes.pop(key, None) is not None]:
            self._connection.run(("UNLINK", *written))

    def _write(
        self,
        hashes: Mapping[str, HashWrites],
        sorted_sets: Mapping[str, HashWrites],
        labels: Sequence[LabelChange] = (),
    ) -> None:
        keys = [*hashes, *sorted_sets, *label_keys(self._keys, (label.key for label in labels))]
        sizes = [self._sizes.setdefault(key, 0) for key in keys]
        writes = msgspec.json.encode((list(hashes.values()), list(sorted_sets.values()), labels, sizes))
        sizes = _run(self._connection, script("shadow", keys, writes, _LIFETIME_SECONDS))
        self._sizes.update(zip(keys, sizes, strict=True))


def derived_keys(keys: Keys, labels: Collection[str]) -> list[str]:
    """Return the ledger, the labels, and then the other keys that a rebuild replaces."""
    windows = map(keys.window, SAMPLES)
    return [keys.ledger, keys.labels, keys.ages, keys.latest_metrics, *windows, *label_keys(keys, labels)]


def replace_recipe(connection: Connection, keys: Keys, head: str, recipe: Recipe) -> None:
    _swap(connection, [keys.model], head, {"recipe": recipe.model_dump_json()}, [])


def _swap(
    connection: Connection, keys: Sequence[str], head: str, fields: Mapping[str, object], sizes: Sequence[int]
) -> None:
    writes = msgspec.json.encode((text_fields(fields), sizes))
    if not _run(connection, script("swap", keys, head, new_token(), writes)):
        raise HeadMovedError


def _run(connection: Connection, command: Command) -> Any:
    try:
        return connection.run(command)[0]
    except StoreError as error:
        if "NOSHADOW" not in str(error):
            raise
        raise StoreError(
            "Part of the new model was evicted, or erased by `forget`, so nothing was changed. "
            "Run this again, with room in Redis for a second copy of the model.",
            "NOSHADOW",
        ) from error
