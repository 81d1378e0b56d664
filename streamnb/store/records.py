"""The JSON values that a model stores. Changing what one means is a new FORMAT_VERSION."""

from msgspec import Struct


class Example(Struct, omit_defaults=True):
    """A row of the ledger. The counts are the sum of these."""

    text: str
    label: str
    """The label's key."""
    at: int
    """When it was given, in milliseconds since 1970."""
    weight: int = 1
    prepared: str | None = None
    """What was tokenised, if not `text`. Another Python release might prepare it otherwise."""
    by: str | None = None
    conversation: str | None = None
    author: str | None = None
    values: str | None = None
    order: int | None = None
    """Its place in the metrics window. None for a row of a training file."""
    served: str = ""
    """The key of the label that the metrics score. Empty for an abstention."""

    @property
    def learned_text(self) -> str:
        return self.prepared or self.text


class Waiting(Struct):
    """Valid feedback that has been taken from the stream."""

    entry: str
    fields: dict[str, str]
    order: int
    mark: str
    """The newest message at that time. Once that is answered, there is nothing more to wait for."""


class LabelState(Struct):
    name: str
    examples: int
    total: int


class LabelChange(Struct):
    key: str
    state: LabelState
    counts: list[str]
    """Features and their new counts, zeros too, in turn. Lua would round large numbers."""


class Change(Struct):
    """An entry of the change log. Its values are absolute, so replaying one twice does no harm."""

    before: str
    after: str
    """The heads on either side of it."""
    version: int
    labels: list[LabelChange]
