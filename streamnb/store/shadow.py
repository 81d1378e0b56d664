"""Builds a model's counts and ledger beside the live ones, and swaps them in."""

from collections.abc import Collection, Mapping, Sequence

import msgspec

from streamnb.config import Recipe
from streamnb.store.commands import script
from streamnb.store.commit import hash_writes, label_keys, label_writes
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.ledger import HeadMovedError
from streamnb.store.models import new_token
from streamnb.store.records import Example, LabelChange

_LIFETIME_SECONDS = 86_400


class Shadow:
    """Its keys expire, so a rebuild that crashes leaves the old model whole, and no litter for long."""

    def __init__(self, connection: Connection, model: str) -> None:
        self._connection = connection
        self._live = Keys(model)
        self._keys = Keys(model, f"shadow:{new_token()}:")
        self._written: set[str] = set()

    def write(self, labels: Sequence[LabelChange], examples: Mapping[str, Example | None]) -> None:
        keys = [
            self._keys.labels,
            self._keys.ledger,
            *label_keys(self._keys, (label.key for label in labels)),
        ]
        self._written.update(keys)
        writes = msgspec.json.encode((labels, label_writes(labels), hash_writes(examples)))
        self._connection.run(script("shadow", keys, writes, _LIFETIME_SECONDS))

    def swap_in(
        self, head: str, recipe: Recipe, temperature: float, labels: Collection[str], examples: int
    ) -> None:
        """Replace the ledger, and the counts of these labels: every one that is or was in the model."""
        live, rebuilt = (
            [keys.ledger, keys.labels, *label_keys(keys, labels)] for keys in (self._live, self._keys)
        )
        pairs = [key for pair in zip(live, rebuilt, strict=True) for key in pair]
        replace_recipe(self._connection, self._live, head, recipe, temperature, pairs, examples)

    def discard(self) -> None:
        if self._written:
            self._connection.run(("UNLINK", *self._written))


def replace_recipe(
    connection: Connection,
    keys: Keys,
    head: str,
    recipe: Recipe,
    temperature: float,
    swaps: Sequence[str] = (),
    examples: int = 0,
) -> None:
    arguments = (head, new_token(), recipe.model_dump_json(), repr(temperature), examples)
    if not connection.run(script("swap", [keys.model, *swaps], *arguments))[0]:
        raise HeadMovedError
