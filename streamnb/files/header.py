"""Find a table's header row and its separator."""

import csv
import re
from itertools import islice
from typing import NamedTuple

from streamnb.files.columns import Columns
from streamnb.files.source import Lines

_SEPARATORS = ",\t;|"
_MAX_LINES_TO_HEADER = 20
_MAX_HEADER_CHARS = 100_000
_EXCEL_HINT = re.compile(r'"?sep=([^\w\s"]|\t)"?[\s,;]*$', re.IGNORECASE)


class Header(NamedTuple):
    names: list[str]
    separator: str


def find_header(lines: Lines, columns: Columns, suffix: str) -> Header:
    """Consume `lines` up to the header. If none names the needed columns, return the likeliest row."""
    # The first separator stands when there is only one column.
    separators = "\t" + _SEPARATORS if suffix == ".tsv" else _SEPARATORS
    above: list[Header] = []
    filled = (line for _, line in lines if line.strip(_SEPARATORS + ' "\n'))
    for line in islice(filled, _MAX_LINES_TO_HEADER):
        if hint := _EXCEL_HINT.match(line):
            separators = hint[1]
            continue
        header = _split(line, separators, columns)
        # Below a real header that lacks the text, one cell of data may happen to say "message".
        below_titles = all(_filled(title) < max(_filled(header), 2) for title in above)
        if columns.are_among(header.names) and (below_titles or columns.count_known(header.names) > 1):
            return header
        above.append(header)
    # Its names go into the error message.
    return next((row for row in above if _filled(row) > 1), above[0] if above else Header([], ","))


def starts_table(line: str, columns: Columns) -> bool:
    """Return whether a first line is a header, as opposed to a message such as "ok, text"."""
    if _EXCEL_HINT.match(line):
        return True
    header = _split(line, _SEPARATORS, columns)
    if len(header.names) < 2 or not columns.are_among(header.names):
        return False
    is_prose = re.search(r"[,;] |[!?]", line) or any(len(name.split()) > 3 for name in header.names)
    return not is_prose or header.separator == "\t" or columns.count_known(header.names) > 1


def _split(line: str, separators: str, columns: Columns) -> Header:
    readings = (
        Header(next(csv.reader([line[:_MAX_HEADER_CHARS]], delimiter=each, skipinitialspace=True)), each)
        for each in separators
    )
    return max(readings, key=lambda header: (columns.count_known(header.names), len(header.names)))


def _filled(header: Header) -> int:
    return sum(bool(name.strip()) for name in header.names)
