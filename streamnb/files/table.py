"""Turn the cells below a header into rows."""

from itertools import chain, islice, tee
from operator import itemgetter

from streamnb.fields import Column
from streamnb.files.cells import Records, Splitter
from streamnb.files.columns import ColumnError, Columns, fold
from streamnb.files.formulas import restore
from streamnb.files.rows import BadRow, Block, Blocks
from streamnb.files.source import Source
from streamnb.files.values import SAMPLE_ROWS, Values


class Table:
    """A header and what it says of the cells below it. A sheet's cells come with no `splitter`."""

    def __init__(self, source: Source, columns: Columns, names: list[str], splitter: Splitter | None) -> None:
        self._source, self._columns, self._splitter = source, columns, splitter
        self._separator = splitter.separator if splitter else ""
        self._values = Values(columns.has_chosen_values, may_group_by_points=self._separator == ";")
        self._lines: list[int] = []
        self._rows: list[list[str]] = []
        self._first_row_cells = 0
        self._use_header(names)

    def blocks(self, records: Records) -> Blocks:
        """Look at the first records now, if there are values to find, and return the rows."""
        if self._value_places:
            names, places = self._header, self._value_places
            ahead, records = tee(records)
            head = islice(filter(None, ahead), 1 if self._source.size is None else SAMPLE_ROWS)
            sample = [cells for _, cells in head if isinstance(cells, list) and not self._is_header(cells)]
            if not self._values.survey(
                (name, row[i]) for row in sample for name, i in places if i < len(row)
            ):
                self._use_header(names, has_numbers=False)
        return self._blocks(records)

    def reads(self, index: int) -> bool:
        """Return whether a column may go into a row."""
        return any(index == place for _, place in chain(self._places, self._value_places))

    def _blocks(self, records: Records) -> Blocks:
        for record in records:
            if record is None:
                yield from self._flush()
                continue
            line, cells = record
            if isinstance(cells, str):
                yield from self._flush()
                yield BadRow(line, cells)
                continue
            count = len(cells)
            if count < self._width:
                cells += [""] * (self._width - count)
            # Files joined end to end repeat the header, perhaps in another order.
            probe = cells[self._probe if self._probe < count else count - 1].strip()
            if len(probe) <= self._longest_name and fold(probe) in self._names and self._is_header(cells):
                yield from self._flush()
                self._use_header(cells, line)
            elif count > self._width and self._splitter and self._is_shifted(cells):
                yield from self._flush()
                yield BadRow(
                    line,
                    f"The row has {count} cells, but the header has {self._width}. "
                    f"Put quotes around a text that contains {self._separator!r}.",
                )
            else:
                if not self._first_row_cells and "".join(cells).strip():
                    self._first_row_cells = count
                self._lines.append(line)
                self._rows.append(cells)
        yield from self._flush()

    def _flush(self) -> Blocks:
        """Turn the gathered rows into columns."""
        lines, rows, self._lines, self._rows = self._lines, self._rows, [], []
        fields = {field: _column(rows, index) for field, index in self._places}
        problems: dict[int, str | None] = {}
        if self._value_places:
            named = ([(name, cells[index]) for name, index in self._value_places] for cells in rows)
            fields["values"] = self._values.column(named, problems)
        block = Block(lines, self._columns.tidy(fields))
        for place, problem in self._columns.lacking(block).items():
            problems.setdefault(place, problem if "".join(rows[place]).strip() else None)
        return block.split(problems)

    def _use_header(self, names: list[str], line: int | None = None, has_numbers: bool = True) -> None:
        try:
            self._columns.require_values(names)
            found = self._columns.require(names, has_numbers)
            self._value_places = self._columns.find_values(names)
        except ColumnError as error:
            raise self._source.error(str(error), line) from error
        self._header, self._places = names, tuple(found.items())
        self._names = {fold(name) for name in names} - {""}
        self._longest_name = max(map(len, self._names), default=0)
        # One short cell is enough to tell nearly every row from a header.
        self._probe = found.get("label", min([*found.values(), *(i for _, i in self._value_places)]))
        self._width = 1 + max(i for i, name in enumerate(names) if name.strip() or i in found.values())
        if self._splitter:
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


def _column(rows: list[list[str]], index: int) -> Column:
    cells = map(str.strip, map(itemgetter(index), rows))
    return [(restore(cell) if cell[0] == "'" else cell) if cell else None for cell in cells]
