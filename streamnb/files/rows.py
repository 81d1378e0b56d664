"""What a caller asks of a file, and what it gets back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import chain
from typing import NamedTuple

from streamnb.fields import Fields, to_rows

Refuse = Callable[[int, object], None]
"""Is told the line of a row that cannot be used, and why."""


class Row(NamedTuple):
    """A record that has the fields its kind needs. Sizes, labels and weights are not checked."""

    line: int
    """The line where the record starts, counted from 1."""

    fields: dict[str, str]
    """The values by their names in the stream contract. Empty optional ones are left out."""


class BadRow(NamedTuple):
    """A record that cannot be used. Reading goes on after it."""

    line: int
    problem: str


class Block(NamedTuple):
    """Rows that follow each other, a column at a time."""

    lines: Sequence[int]
    fields: Fields

    @classmethod
    def join(cls, blocks: Sequence["Block"]) -> "Block":
        fields: Fields = {name: [] for block in blocks for name in block.fields}
        for block in blocks:
            for name, column in fields.items():
                column += block.fields.get(name) or [None] * len(block.lines)
        return cls(list(chain.from_iterable(block.lines for block in blocks)), fields)

    def part(self, places: slice) -> "Block":
        return Block(self.lines[places], {name: column[places] for name, column in self.fields.items()})

    def split(self, problems: Mapping[int, str | None]) -> "Blocks":
        """Take out the rows at these places. Each becomes a bad row, unless its problem is None."""
        start = 0
        for place in sorted(problems):
            if start < place:
                yield self.part(slice(start, place))
            if problem := problems[place]:
                yield BadRow(self.lines[place], problem)
            start = place + 1
        if start < len(self.lines):
            yield self.part(slice(start, None)) if start else self

    def rows(self) -> Iterator[Row]:
        return map(Row, self.lines, to_rows(self.fields))


Blocks = Iterator[Block | BadRow]
"""What a reader yields, in the file's order. No block is empty, or waits for more input."""


class RowError(Exception):
    """Why one record cannot be used. A reader turns it into a `BadRow`."""


class Kind(Enum):
    """What the rows of a file stand for."""

    EXAMPLES = "examples"
    MESSAGES = "messages"
    FEEDBACK = "feedback"


@dataclass(frozen=True)
class Layout:
    """What the user says about a file. A column left as None is found by its usual names."""

    text_column: str | None = None
    label_column: str | None = None
    encoding: str = "utf-8"

    value_columns: tuple[str, ...] = ()
    """The columns or JSON keys that make up `values`."""

    finds_values: bool = False
    """With no `value_columns` and no `values` column, take every spare column of numbers."""


def layout_for(
    text_column: str | None, label_column: str | None, encoding: str, value_columns: str | None
) -> Layout:
    """`value_columns` is as people type it, with commas between the names."""
    names = filter(None, map(str.strip, (value_columns or "").split(",")))
    return Layout(text_column, label_column, encoding, tuple(names))
