"""Read CSV and TSV."""

from collections.abc import Iterator

from streamnb.files.cells import Splitter
from streamnb.files.columns import ColumnError, Columns, fold
from streamnb.files.header import find_header
from streamnb.files.rows import BadRow, Row
from streamnb.files.source import Lines, Source

_UNPAIRED_QUOTE = (
    "A quote is not closed, or is not at the end of its cell. "
    'Put the whole cell in quotes, and write each quote inside it as "".'
)


class Table:
    """Finds the header when it is made, and then gives the rows below it."""

    def __init__(self, source: Source, lines: Lines, columns: Columns) -> None:
        self._source, self._lines, self._columns = source, lines, columns
        names, self._separator = find_header(lines, columns, source.suffix)
        self._splitter = Splitter(source, self._separator)
        self._first_row_cells = 0
        self._use_header(names)

    def rows(self) -> Iterator[Row | BadRow]:
        for line, cells in self._splitter.records(self._lines):
            if cells is None:
                yield BadRow(line, _UNPAIRED_QUOTE)
                continue
            count = len(cells)
            if count < self._width:
                cells += [""] * (self._width - count)
            # Files joined end to end repeat the header, perhaps in another order.
            if fold(cells[min(self._probe, count - 1)]) in self._names and self._is_header(cells):
                self._use_header(cells, line)
            elif count > self._width and self._is_shifted(cells):
                yield BadRow(
                    line,
                    f"The row has {count} cells, but the header has {self._width}. "
                    f"Put quotes around a text that contains {self._separator!r}.",
                )
            else:
                fields = {}
                for field, index in self._places:
                    if value := cells[index].strip():
                        fields[field] = value
                if fields or "".join(cells).strip():
                    self._first_row_cells = self._first_row_cells or count
                    yield self._columns.row(line, fields)

    def _use_header(self, names: list[str], line: int | None = None) -> None:
        try:
            found = self._columns.require(names)
        except ColumnError as error:
            raise self._source.error(str(error), line) from error
        self._places = tuple(found.items())
        self._names = {fold(name) for name in names} - {""}
        # One short cell is enough to tell nearly every row from a header.
        self._probe = found.get("label", min(found.values()))
        self._width = 1 + max(i for i, name in enumerate(names) if name.strip() or i in found.values())
        self._splitter.width = self._width
        self._ends_optional = self._width - 1 not in (found.get("text"), found.get("label"))
        self._first_row_cells = 0

    def _is_header(self, cells: list[str]) -> bool:
        repeated = self._names.intersection(map(fold, cells))
        return len(repeated) >= min(2, len(self._names)) and self._columns.are_among(cells)

    def _is_shifted(self, cells: list[str]) -> bool:
        if "".join(cells[self._width :]).strip():
            return True
        # An empty last cell, pushed out by a stray separator, looks like a trailing separator.
        # It passes for one only if the first row has it too.
        is_longer = 0 < self._first_row_cells < len(cells)
        return is_longer and self._ends_optional and bool(cells[self._width - 1].strip())
