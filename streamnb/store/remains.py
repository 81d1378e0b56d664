"""Reads a model's own hashes without assuming that they are whole, or there at all."""

from dataclasses import dataclass
from typing import Self

from streamnb.config import FEATURES_VERSION, Recipe
from streamnb.store.commands import script, to_text_dict
from streamnb.store.connection import Connection
from streamnb.store.damage import decoded
from streamnb.store.inspecting import types_of
from streamnb.store.keys import Keys
from streamnb.store.models import FORMAT_VERSION, read_recipe
from streamnb.store.records import LabelState, Progress
from streamnb.store.scanning import scan_keys
from streamnb.store.streams import is_position

VERSIONS = {"format": str(FORMAT_VERSION), "features": str(FEATURES_VERSION)}


@dataclass(frozen=True)
class Remains:
    """Whatever is missing or unreadable is None."""

    model: str
    fields: dict[str, str]
    labels: dict[str, LabelState | None]
    rows: int
    """The size of the ledger."""

    @classmethod
    def read(cls, connection: Connection, model: str) -> Self:
        keys = Keys(model)
        [(fields, labels, rows)] = connection.run(script("remains", [keys.model, keys.labels, keys.ledger]))
        states = {key: decoded(state, LabelState) for key, state in to_text_dict(labels).items()}
        return cls(model, to_text_dict(fields), states, rows)

    @property
    def head(self) -> str:
        return self.fields.get("head", "")

    @property
    def names(self) -> dict[str, str]:
        """How each label is spelled."""
        return {key: state.name for key, state in self.labels.items() if state}

    @property
    def temperature(self) -> float | None:
        return decoded(self.fields.get("temperature", ""), float)

    def number(self, name: str) -> int | None:
        return decoded(self.fields.get(name, ""), int)

    def recipe(self) -> Recipe | None:
        """A model from a newer release is refused, so that it is never mistaken for a damaged one."""
        is_readable = decoded(self.fields.get("recipe", ""), dict) is not None
        versions = {name: self.fields[name] for name in VERSIONS if self.number(name) is not None}
        stored = VERSIONS | versions | {"recipe": self.fields["recipe"] if is_readable else "{}"}
        recipe = read_recipe(self.model, stored)
        return recipe if is_readable else None

    def progress(self) -> Progress | None:
        progress, cursor = decoded(self.fields.get("progress", ""), Progress), self.fields.get("cursor", "")
        if progress and is_position(progress.cursor):
            return progress
        return Progress(cursor) if is_position(cursor) else None

    def unusable_fields(self) -> list[str]:
        progress = decoded(self.fields.get("progress", "{}"), Progress)
        is_usable = {
            **{name: bool(self.fields.get(name)) for name in ("head", "claims")},
            **{name: self.number(name) is not None for name in (*VERSIONS, "version", "position")},
            "recipe": self.recipe() is not None,
            "temperature": self.temperature is not None,
            "cursor": progress is not None and progress.cursor == self.fields.get("cursor"),
        }
        return [name for name, usable in is_usable.items() if not usable]


def labels_with_keys(connection: Connection, keys: Keys) -> set[str]:
    """Return every label that has counts or notes, whether or not the model lists it."""
    starts = keys.counts(""), keys.notes("")
    found = connection.perform(scan_keys(keys.prefix + "*"))
    return {key.removeprefix(start) for key in found for start in starts if key.startswith(start)}


def has_remains(connection: Connection, keys: Keys) -> bool:
    """Say whether anything is stored of a model, beyond the streams that users write."""
    [found] = connection.run(("EXISTS", keys.model, keys.labels, keys.ledger, keys.ages, keys.log))
    if not found and types_of(connection, [keys.receipts])[keys.receipts] == "stream":
        [found] = connection.run(("XLEN", keys.receipts))
    return bool(found or labels_with_keys(connection, keys))
