"""Read JSON Lines."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain

import msgspec

from streamnb.files.columns import ColumnError, Columns
from streamnb.files.rows import BadRow, Kind, Layout, Row
from streamnb.files.source import Lines, Source

_MAX_LINES_TO_KEYS = 20
_decode = msgspec.json.Decoder(dict[str, object]).decode


class _RowError(Exception):
    """One line cannot be used."""


def read_json_lines(source: Source, lines: Lines, kind: Kind, layout: Layout) -> Iterator[Row | BadRow]:
    """Find the keys now, and return the rows."""
    columns = Columns(kind, layout)
    # A file's first rows may be bad ones. A live pipe is not kept waiting for a better one.
    head, keys = _first_keys(lines, columns, 1 if source.size is None else _MAX_LINES_TO_KEYS)
    if keys:
        try:
            chosen = {field: keys[index] for field, index in columns.require(keys).items()}
        except ColumnError as error:
            raise source.error(str(error)) from error
        # Hold on to the choice, or a row that lacks its "text" would be read from its "comment".
        layout = replace(layout, text_column=chosen.get("text"), label_column=chosen.get("label"))
    return _rows(chain(head, lines), Columns(kind, layout), kind)


def _first_keys(lines: Lines, columns: Columns, most: int) -> tuple[list[tuple[int, str]], list[str]]:
    """Return the lines read, and the keys of the first complete object, or else of the first object."""
    head: list[tuple[int, str]] = []
    first: list[str] = []
    for number, line in lines:
        if line.isspace():
            continue
        head.append((number, line))
        try:
            keys = list(_parse(line))
        except _RowError:
            keys = []
        if columns.are_among(keys):
            return head, keys
        first = first or keys
        if len(head) == most:
            break
    return head, first


def _rows(lines: Lines, columns: Columns, kind: Kind) -> Iterator[Row | BadRow]:
    @lru_cache(maxsize=64)
    def places(keys: tuple[str, ...]) -> list[tuple[str, str]]:
        return [(field, keys[index]) for field, index in columns.find(keys).items()]

    keeps_blank_text = kind is not Kind.FEEDBACK
    for number, line in lines:
        try:
            record = _parse(line)
            fields = {}
            for field, key in places(tuple(record)):
                value = record[key]
                if value is not None:
                    text = value if type(value) is str else _spell(field, value)
                    if text.strip() or (field == "text" and keeps_blank_text):
                        fields[field] = text
        except (_RowError, ColumnError) as error:
            if line.strip():
                yield BadRow(number, str(error))
            continue
        row = columns.row(number, fields)
        if type(row) is Row or any(value is not None and str(value).strip() for value in record.values()):
            yield row


def _parse(line: str) -> dict[str, object]:
    try:
        return _decode(line)
    except (msgspec.DecodeError, RecursionError) as error:
        try:
            # Python writes a missing number as NaN, which is not JSON. The round trip makes it null.
            return _decode(msgspec.json.encode(json.loads(line)))
        except (ValueError, RecursionError, msgspec.DecodeError):
            raise _RowError(f"The line is not a JSON object ({error}). Write one object a line.") from error


def _spell(field: str, value: object) -> str:
    if isinstance(value, list | dict) and field not in ("meta", "values"):
        shape = "a list" if isinstance(value, list) else "an object"
        raise _RowError(f"The {field} is {shape}. Give one string or number.")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return msgspec.json.encode(value).decode()
