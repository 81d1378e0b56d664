"""Turn JSON objects into rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import NamedTuple, cast

import msgspec

from streamnb.fields import Column
from streamnb.files.columns import ColumnError, Columns
from streamnb.files.rows import Block, Blocks, Kind, Layout, RowError
from streamnb.files.source import Source
from streamnb.files.values import SAMPLE_ROWS, Values

_MAX_ITEMS_TO_KEYS = 20

_Record = dict[str, object]
_Problems = dict[int, str | None]


class Items(NamedTuple):
    """Values that follow each other in a file."""

    lines: list[int]
    numbers: list[int]
    """The number of each in its array, or else 0."""
    records: list[_Record | RowError]


class _Keys(NamedTuple):
    """Where the objects that have some keys keep things."""

    fields: dict[str, str]
    values: list[tuple[str, str]]
    problem: str | None = None


def read_objects(source: Source, runs: Iterator[Items], kind: Kind, layout: Layout) -> Blocks:
    """Find the keys now, and return the rows."""
    columns, values = Columns(kind, layout), Values(bool(layout.value_columns))
    # A file's first rows may be bad ones. A live pipe is not kept waiting for a better one.
    seen: list[Items] = []
    head = _head(runs, seen, columns, is_live=source.size is None)
    if records := [record for record in head if isinstance(record, dict) and record]:
        keys = list(next((record for record in records if columns.are_among(list(record))), records[0]))
        try:
            if source.size is not None:
                columns.require_values(list({key: None for record in records for key in record}))
            has_numbers = values.survey(
                (name, cells[index])
                for record in records
                for cells in [list(record.values())]
                for name, index in columns.find_values(list(record))
            )
            chosen = {field: keys[index] for field, index in columns.require(keys, has_numbers).items()}
        except ColumnError as error:
            raise source.error((len(records) == 1 and _nested_rows(records[0])) or str(error)) from error
        # Hold on to the choice, or a row that lacks its "text" would be read from its "comment".
        label_column = chosen.get("label", layout.label_column)
        layout = replace(layout, text_column=chosen.get("text"), label_column=label_column)
    return chain.from_iterable(map(_Reader(Columns(kind, layout), values, kind).blocks, chain(seen, runs)))


def _head(runs: Iterator[Items], seen: list[Items], columns: Columns, is_live: bool) -> list[object]:
    """Read up to the first complete object, or a sample if there are values to find. Add to `seen`."""
    samples = columns.finds_values or columns.has_chosen_values
    most = 1 if is_live else SAMPLE_ROWS if samples else _MAX_ITEMS_TO_KEYS
    head: list[object] = []
    for items in runs:
        seen.append(items)
        for record in items.records:
            head.append(record)
            is_complete = isinstance(record, dict) and columns.are_among(list(record))
            if len(head) == most or (is_complete and not samples):
                return head
    return head


class _Reader:
    def __init__(self, columns: Columns, values: Values, kind: Kind) -> None:
        self._columns, self._values = columns, values
        self._keeps_blank_text = kind is not Kind.FEEDBACK
        self._keys_of = lru_cache(maxsize=64)(self._find_keys)

    def blocks(self, items: Items) -> Blocks:
        problems: _Problems = {}
        records = cast(list[_Record], items.records)
        if RowError in map(type, records):
            problems = {place: str(one) for place, one in enumerate(records) if isinstance(one, RowError)}
            records = [{} if place in problems else one for place, one in enumerate(records)]
        shapes = list(map(tuple, records))
        kinds = list(map(self._keys_of, dict.fromkeys(shapes)))
        keys = kinds * len(shapes) if len(kinds) == 1 else list(map(self._keys_of, shapes))
        if any(own.problem for own in kinds):
            problems |= {place: own.problem for place, own in enumerate(keys) if own.problem}

        fields = {}
        for field in dict.fromkeys(field for own in kinds for field in own.fields):
            cells = [
                record[own.fields[field]] if field in own.fields else None
                for record, own in zip(records, keys, strict=True)
            ]
            fields[field] = self._column(field, cells, problems)
        if any(own.values for own in kinds):
            pairs = zip(records, keys, strict=True)
            named = ([(name, record[key]) for name, key in own.values] for record, own in pairs)
            gathered = self._values.column(named, problems)
            whole = fields.get("values", gathered)
            fields["values"] = [one or other for one, other in zip(gathered, whole, strict=True)]

        block = Block(items.lines, self._columns.tidy(fields))
        for place, problem in self._columns.lacking(block).items():
            is_filled = any(cell is not None and str(cell).strip() for cell in records[place].values())
            problems.setdefault(place, problem if is_filled else None)
        for place, said in problems.items():
            if said and items.numbers[place]:  # A whole array may be on one line.
                problems[place] = f"Item {items.numbers[place]} of the array: {said}"
        return block.split(problems)

    def _find_keys(self, keys: tuple[str, ...]) -> _Keys:
        try:
            return _Keys(
                {field: keys[index] for field, index in self._columns.find(keys).items()},
                [(name, keys[index]) for name, index in self._columns.find_values(keys)],
            )
        except ColumnError as error:
            return _Keys({}, [], str(error))

    def _column(self, field: str, cells: list[object], problems: _Problems) -> Column:
        for place, cell in enumerate(() if set(map(type, cells)) <= {str} else cells):
            if cell is not None and type(cell) is not str:
                try:
                    cells[place] = _spell(field, cell)
                except RowError as error:
                    cells[place] = None
                    if field not in self._columns.optional:
                        problems.setdefault(place, str(error))
        column = cast(Column, cells)
        if field == "text" and self._keeps_blank_text:
            return column
        return [cell if cell and not cell.isspace() else None for cell in column]


def _nested_rows(record: dict[str, object]) -> str | None:
    """Return the cure for a file such as {"data": [...]}."""
    for key, value in record.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return f"The rows seem to be inside {key!r}. Take them out, for example with `jq '.\"{key}\"'`."
    return None


def _spell(field: str, value: object) -> str:
    if isinstance(value, list | dict) and field not in ("meta", "values"):
        shape = "a list" if isinstance(value, list) else "an object"
        raise RowError(f"The {field} is {shape}. Give one string or number.")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return msgspec.json.encode(value).decode()
