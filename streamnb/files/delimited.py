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
_PROSE = re.compile(r"[,;] |[!?]")
_EXCEL_HINT = re.compile(r'"?sep=([^\w\s"]|\t)"?[\s,;]*$', re.IGNORECASE)


class _Header(NamedTuple):
    names: list[str]
    separator: str


def read_delimited(source: Source, lines: Lines, columns: Columns) -> Blocks:
    """Find the header now, and return the rows."""
    read: list[Line] = []
    seen: list[tuple[int, _Header]] = []

    def candidates() -> Iterator[list[str]]:
        # The first separator stands when there is only one column.
        separators = "\t" + _SEPARATORS if source.suffix == ".tsv" else _SEPARATORS
        for number, line in lines:
            read.append((number, line))
            if hint := _EXCEL_HINT.match(line):
                separators = hint[1]
            elif line.strip().strip(_SEPARATORS + ' "'):
                header = _split(line, separators, columns)
                seen.append((len(read), header))
                yield header.names

    index = find_header(candidates(), columns)
    end, (names, separator) = seen[index] if seen else (len(read), _Header([], ","))
    lines.put_back(read[end:])
    splitter = Splitter(source, separator)
    return Table(source, columns, names, splitter).blocks(splitter.records(lines))


def starts_table(line: str, columns: Columns) -> bool:
    """Return whether a first line is a header, as opposed to a message such as "ok, text"."""
    if _EXCEL_HINT.match(line):
        return True
    header = _split(line, _SEPARATORS, columns)
    if len(header.names) < 2 or not columns.are_among(header.names):
        return False
    is_prose = _PROSE.search(line) or any(len(name.split()) > 3 for name in header.names)
    return not is_prose or header.separator == "\t" or columns.count_known(header.names) > 1


def find_titled_header(lines: Sequence[Line], columns: Columns) -> int | None:
    """Return the number of a later line that is a header, beyond doubt, with rows of its width below it."""
    filled = [(number, line) for number, line in lines if line.strip()]
    for below, (number, line) in enumerate(filled[1:], 2):
        if starts_table(line, columns) and not _PROSE.search(line):
            names, separator = _split(line, _SEPARATORS, columns)
            rows = (_split(row, separator, columns).names for _, row in filled[below:][:_TELLING_ROWS])
            fits = [len(row) == len(names) for row in rows]
            is_regular = all(fits) and len(fits) * (len(names) - 1) >= _TELLING_ROWS
            return number if is_regular or (any(fits) and columns.count_known(names) > 1) else None
    return None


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
