"""Read CSV and TSV, finding the separator along with the header."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streamnb.files.cells import Splitter
from streamnb.files.columns import Columns
from streamnb.files.header import find_header
from streamnb.files.lines import Line, Lines
from streamnb.files.numerals import is_number
from streamnb.files.rows import Blocks
from streamnb.files.source import Source
from streamnb.files.table import Table

_SEPARATORS = ",\t;|"
_MAX_HEADER_CHARS = 100_000
_TELLING_ROWS = 3
_EXCEL_HINT = re.compile(r'"?sep=([^\w\s"]|\t)"?[\s,;]*$', re.IGNORECASE)


class _Header(NamedTuple):
    names: list[str]
    separator: str


def read_delimited(source: Source, lines: Lines, columns: Columns) -> Blocks:
    """Find the header now, and return the rows."""
    seen: list[tuple[Line, _Header]] = []

    def candidates() -> Iterator[list[str]]:
        # The first separator stands when there is only one column.
        separators = "\t" + _SEPARATORS if source.suffix == ".tsv" else _SEPARATORS
        for number, line in lines:
            if hint := _EXCEL_HINT.match(line):
                separators = hint[1]
            elif line.strip().strip(_SEPARATORS + ' "'):
                header = _split(line, separators, columns)
                seen.append(((number, line), header))
                yield header.names

    index = find_header(candidates(), columns)
    names, separator = seen[index][1] if seen else _Header([], ",")
    lines.put_back([line for line, _ in seen[index + 1 :]])
    splitter = Splitter(source, separator)
    return Table(source, columns, names, splitter).blocks(splitter.records(lines))


def starts_table(line: str, columns: Columns) -> bool:
    """Return whether a first line is a header, as opposed to a message such as "ok, text"."""
    if _EXCEL_HINT.match(line):
        return True
    header = _split(line, _SEPARATORS, columns)
    if len(header.names) < 2 or not columns.are_among(header.names):
        return False
    is_prose = re.search(r"[,;] |[!?]", line) or any(len(name.split()) > 3 for name in header.names)
    return not is_prose or header.separator == "\t" or columns.count_known(header.names) > 1


def has_titled_table(lines: Sequence[str], columns: Columns) -> bool:
    """Return whether a later one of these first lines is a header, with rows of its width below it."""
    filled = [line for line in lines if line.strip()]
    for place, line in enumerate(filled):
        if place and starts_table(line, columns):
            header, rows = _split(line, _SEPARATORS, columns), filled[place + 1 : place + 1 + _TELLING_ROWS]
            fits = [len(_split(row, header.separator, columns).names) == len(header.names) for row in rows]
            return any(fits) and (all(fits) or columns.count_known(header.names) > 1)
    return False


def _split(line: str, separators: str, columns: Columns) -> _Header:
    readings = (
        _Header(next(csv.reader([line[:_MAX_HEADER_CHARS]], delimiter=each, skipinitialspace=True)), each)
        for each in separators
    )

    def merit(header: _Header) -> tuple[int, bool, int]:
        # "5,1;3,5" has more commas than semicolons, but they are decimal.
        has_numbers = header.separator != "," and len(header.names) > 1 and any(map(is_number, header.names))
        return columns.count_known(header.names), has_numbers, len(header.names)

    return max(readings, key=merit)
