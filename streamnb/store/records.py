"""The JSON values that a model stores. Changing what one means is a new FORMAT_VERSION."""

from collections.abc import Collection

from msgspec import Raw, Struct

from streamnb.config import Recipe
from streamnb.fields import ROW_PREFIX, parse_values
from streamnb.model.labels import Label
from streamnb.model.lessons import PLAIN_FACTOR, Lesson
from streamnb.store.damage import Decoder

HashWrites = tuple[list[str], list[str]]
"""Fields to set, with their values, and fields to delete."""

_hash_writes = Decoder(tuple[list[str], list[str]], "an entry of its log")


class Example(Struct, omit_defaults=True, gc=False):
    """A row of the ledger. The counts are the sum of these."""

    text: str
    label: str
    """The label's key."""
    at: int
    """When it was given, in milliseconds since 1970."""
    order: int
    """Its place among the examples, by which they age and pass through the metrics' window."""
    weight: int = 1
    prepared: str | None = None
    """What was tokenised, if not `text`. Another release of Python or NLTK might prepare it otherwise."""
    by: str | None = None
    conversation: str | None = None
    author: str | None = None
    values: str | None = None
    served: str = ""
    """The key of the label that the metrics score. Empty for an abstention."""
    audit: tuple[int, int] | None = None
    """If it is in the audit sample: its place there, and when its message was sent."""
    confirmed: int | None = None
    """When `by` agreed with the verdict before. That leaves its age as it was."""
    spelling: str | None = None
    """The label's, if that is not its key."""
    factor: int = PLAIN_FACTOR
    earlier: list["Example"] = []
    """The verdicts that it replaced, oldest first, for `undo` to bring back."""

    @property
    def shown_label(self) -> str:
        return self.spelling or self.label

    def lesson(self, example_id: str, label: Label) -> Lesson:
        is_feedback = not example_id.startswith(ROW_PREFIX)
        prepared = self.text if self.prepared is None else self.prepared
        return Lesson(prepared, label, self.weight, self.factor, is_feedback)

    def set_prepared(self, prepared: str) -> None:
        self.prepared = None if prepared == self.text else prepared

    def reads_as(self, other: "Example", recipe: Recipe) -> bool:
        return self.text == other.text and not (recipe.gaussian and _numbers(self) != _numbers(other))

    def teaches_as(self, other: "Example", recipe: Recipe) -> bool:
        return (self.label, self.weight) == (other.label, other.weight) and self.reads_as(other, recipe)

    def without(self, by: str | None, since: int, allowed: Collection[str]) -> list["Example"] | None:
        """Return its verdicts, oldest first, less those that someone has given since a time.

        None means that there are no such verdicts. A label that is no longer allowed does not come back.
        """
        kept = [one for one in (*self.earlier, self) if one.by != by or (one.confirmed or one.at) < since]
        if len(kept) > len(self.earlier):
            return None
        return [one for one in kept if not allowed or one.label in allowed]


def _numbers(example: Example) -> dict[str, float]:
    return parse_values(example.values or "{}")


class Waiting(Struct):
    """Valid feedback that has been taken from the stream."""

    entry: str
    fields: dict[str, str]
    order: int
    mark: str
    """The newest message at that time. Once that is answered, there is nothing more to wait for."""


class Tally(Struct):
    """The confusion matrix of a sample's window."""

    window: int
    cells: list[tuple[str, str, int]]


class Progress(Struct):
    """How far the fold over the feedback has got."""

    cursor: str = "0-0"
    order: int = 0
    """The last place given out."""
    unfitted: int = 0
    """How many examples have changed since the temperature was fitted."""
    tallies: dict[str, Tally] = {}
    alerted: int = 0
    """When the newest message was sent that the last alert on accuracy took into account."""
    wary: int = 0
    """How many more entries may hold the one that killed a learner. They are taken in short turns."""
    alone: int = 0
    """How many more commits take one piece of feedback each, in search of the one that kills learners."""

    def next_order(self) -> int:
        self.order += 1
        return self.order


class LabelState(Struct):
    name: str
    examples: int
    total: int
    notes: int


class LabelChange(Struct):
    key: str
    state: LabelState
    counts: Raw
    """The JSON of its `HashWrites`, as the kernel wrote it."""
    notes: HashWrites

    def read_counts(self) -> HashWrites:
        return _hash_writes.decode(self.counts)


class Change(Struct):
    """An entry of the change log. Its values are absolute, so replaying one twice does no harm."""

    before: str
    after: str
    """The heads on either side of it."""
    version: int
    temperature: float
    labels: list[LabelChange]
    ids: list[str]
    """The examples that changed, for a rebuild to catch up with."""
