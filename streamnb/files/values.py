"""Gather the numeric columns of a row into its `values`."""

import json
import logging
from collections import Counter
from collections.abc import Iterable

from streamnb.fields import Column
from streamnb.files.numerals import Numerals, is_missing, is_number
from streamnb.files.rows import RowError

log = logging.getLogger(__name__)

SAMPLE_ROWS = 200

NamedCells = Iterable[tuple[str, object]]

# Sorted, so that the order of the columns does not make another example.
_encode = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode


class Values:
    """Reads the values of one file. Unless the user chose the columns, it finds which hold numbers."""

    def __init__(self, are_chosen: bool, may_group_by_points: bool = False) -> None:
        self._are_chosen = are_chosen
        self._numerals = Numerals(may_group_by_points)
        self._is_numeric: dict[str, bool] = {}

    def survey(self, cells: NamedCells) -> bool:
        """Look at the cells of the first rows, and return whether any column may hold numbers."""
        filled = [(name, cell) for name, cell in cells if not is_missing(cell)]
        lead = Counter[str]()
        for name, cell in filled:
            lead[name] += 1 if is_number(cell) else -1
        # A typing mistake must make one bad row, not hide its column.
        self._is_numeric = {name: self._are_chosen or votes >= 0 for name, votes in lead.items()}
        amounts: dict[str, str] = {}
        for name, cell in filled:
            if self._is_numeric[name]:
                self._numerals.observe(cell)
            elif isinstance(cell, str) and not is_number(cell) and is_number(cell.strip("$€£¥₹% \n")):
                amounts.setdefault(name, cell.strip())
        for name, amount in amounts.items():
            log.warning(
                "The column %r is left out, as %r is not a plain number. Remove the signs to use it.",
                name,
                amount,
            )
        return not filled or any(self._is_numeric.values())

    def column(self, rows: Iterable[NamedCells], problems: dict[int, str | None]) -> Column:
        """Return each row's `values`, if it has any. A cell that should be a number adds to `problems`."""
        column: Column = []
        for place, cells in enumerate(rows):
            try:
                column.append(None if place in problems else self._read(cells))
            except RowError as error:
                column.append(None)
                problems[place] = str(error)
        return column

    def _read(self, cells: NamedCells) -> str | None:
        values = {}
        for name, cell in cells:
            is_numeric = self._is_numeric.get(name)
            if is_numeric is False or is_missing(cell):
                continue
            if is_numeric is None:
                is_numeric = self._is_numeric[name] = self._are_chosen or is_number(cell)
            if is_numeric:
                values[name] = self._numerals.read(name, cell)
        return _encode(values) if values else None
