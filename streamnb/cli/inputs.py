"""Gathers a command's input from its arguments, a file or standard input, and reports bad rows."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import typer

from streamnb.cli.output import counted, note
from streamnb.errors import ConfigError
from streamnb.fields import Fields, count_rows, spell, to_columns
from streamnb.files import Kind, Layout, open_rows

_ROWS_AT_ONCE = 4_000
_MOST_REPORTS = 50


class Refusals:
    """Reports the rows that cannot be used, so that the rest can go on."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, place: str, problem: object) -> None:
        self.count += 1
        if self.count <= _MOST_REPORTS:
            note(f"{place}: {problem}")
        elif self.count == _MOST_REPORTS + 1:
            note("Further bad rows are counted, but not listed.")

    def of(self, name: str) -> Callable[[int, object], None]:
        """Return what a reader of this file should tell of its bad rows."""
        return lambda line, problem: self.add(f"{name}, line {line}", problem)

    def fail_if_any(self) -> None:
        if self.count:
            note(f"Error: {counted(self.count, 'item')} refused. Correct and resend only those.")
            raise typer.Exit(1)


class Batches(NamedTuple):
    each: Iterator[Fields]
    is_live: bool
    """Whether the next may be long in coming."""


@contextmanager
def gather(
    typed: Sequence[Mapping[str, object]],
    file: str | None,
    kind: Kind,
    layout: Layout,
    clean: Callable[[Fields], Fields],
    refusals: Refusals,
    shared: Mapping[str, object] | None = None,
) -> Iterator[Batches]:
    """Take what was typed as arguments, or else a file or standard input. `shared` fills gaps in rows."""

    def prepare(columns: Fields) -> Fields:
        gaps = [None] * count_rows(columns)
        for name, value in (shared or {}).items():
            spelled = spell(value)
            columns = columns | {name: [spelled if own is None else own for own in columns.get(name, gaps)]}
        return clean(columns)

    if typed and file:
        raise ConfigError("Both arguments and --file were given. Use one or the other.")
    if typed:
        columns = to_columns([{name: spell(value) for name, value in row.items()} for row in typed])
        yield Batches(iter([prepare(columns)]), is_live=False)
        return
    with open_rows(file or standard_input(), kind, layout) as rows:
        blocks = rows.batches(prepare, refusals.of(rows.name), _ROWS_AT_ONCE)
        yield Batches((block.fields for block in blocks), is_live=rows.size is None)


def typed_messages(texts: Sequence[str] | None, values: str | None, file: str | None) -> list[dict[str, str]]:
    """Return the messages given as arguments. Values with no text are a message too."""
    return [{"text": text} for text in texts or ()] or ([{"values": values}] if values and not file else [])


def standard_input() -> str:
    if sys.stdin and sys.stdin.isatty():
        note("Reading from the keyboard. Press Ctrl-D to finish, or see --help.")
    return "-"


def given(**fields: object) -> dict[str, object]:
    """Return the options that were used."""
    return {name: value for name, value in fields.items() if value is not None and value is not False}
