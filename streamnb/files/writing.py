"""Write CSV that is safe to open in a spreadsheet."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from numbers import Number
from typing import TextIO

from streamnb.files.formulas import neutralise

# `csv.writer` leaves a semicolon, a tab and a lone CR bare, and a spreadsheet may start a cell after one.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_AS_JSON, _NUMBERS = (bool, dict, list, tuple), (float, Number)
_ROWS_AT_ONCE = 1_000


class CsvWriter:
    """Writes the header at once, and then records as they come."""

    def __init__(self, stream: TextIO, columns: Sequence[str]) -> None:
        self._stream, self._columns = stream, tuple(columns)
        self.write_columns({name: [name] for name in self._columns})

    def write(self, records: Iterable[Mapping[str, object]]) -> None:
        """Write a row for each record. A missing value or None is an empty cell."""
        remaining = iter(records)
        while some := list(islice(remaining, _ROWS_AT_ONCE)):
            self.write_columns({name: [record.get(name) for record in some] for name in self._columns})

    def write_columns(self, columns: Mapping[str, Sequence[object]]) -> None:
        """As `write`, with the values by column. One that is empty throughout may be left out."""
        empty = [""] * max(map(len, columns.values()))
        cells = (map(_cell, columns[name]) if name in columns else empty for name in self._columns)
        rows = map(",".join, zip(*cells, strict=True))
        self._stream.write("".join([f"{row}\n" if row else '""\n' for row in rows]))


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        text = neutralise(value)
    elif isinstance(value, _AS_JSON):
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    elif isinstance(value, _NUMBERS):
        return str(value)
    else:
        text = neutralise(str(value))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
