"""Split the lines of a table into records of cells, surviving stray quotes."""

import csv
import io
import logging
import re
from collections.abc import Iterable, Iterator

from streamnb.files.lines import Lines
from streamnb.files.source import MAX_RECORD_CHARS, Source

log = logging.getLogger(__name__)

Record = tuple[int, list[str] | str]
"""The line where a record starts, and its cells or what is wrong with it."""

Records = Iterator[Record | None]
"""None marks a pause: what came before it should not wait for what comes after."""

_UNPAIRED_QUOTE = (
    "A quote is not closed, or is not at the end of its cell. "
    'Put the whole cell in quotes, and write each quote inside it as "".'
)

# The limit belongs to the whole process, so it is only ever raised.
csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARS))


class Splitter:
    """Splits the rows of one table."""

    def __init__(self, source: Source, separator: str) -> None:
        self.width = 1
        """The columns in the latest header."""
        self._source, self.separator = source, separator
        self._has_warned = False
        self._dialect = csv.reader((), delimiter=separator, skipinitialspace=True, strict=True).dialect
        # A cell in quotes, which may stay open, and the blanks after it that `csv` would refuse.
        ends = re.escape(separator)
        self._quoted = re.compile(rf'(?<![^{ends}])( *+"(?:[^"]++|"")*+"?)(?: ++(?={ends}|$))?')

    def records(self, lines: Lines) -> Records:
        separator, waiting = self.separator, lines.waiting
        # One reader serves every line. It finds this list empty if a quote stays open.
        alone: list[str] = []
        reader = csv.reader(iter(alone.pop, None), self._dialect)
        for number, line in lines:
            if '"' not in line:
                yield number, line.split(separator)
            else:
                alone.append(line)
                try:
                    cells = next(reader)
                except (csv.Error, IndexError):
                    cells = []
                if len(cells) >= self.width:
                    yield number, cells
                else:
                    yield None  # The rest of it may be long in coming.
                    yield from self._follow_quote(number, line + "\n", lines)
            if not waiting:
                yield None

    def _follow_quote(self, start: int, line: str, lines: Lines) -> Iterator[Record]:
        """Yield a record that spans lines or, if its quote never closes, the rows that it took in."""
        while True:
            taken = io.StringIO()
            cells = self._parse(self._take(start, line, lines, taken))
            if taken.tell() == len(line):
                yield start, self._split_alone(line)
                return
            if cells:
                self._warn_of_joined_rows(start, taken.getvalue().splitlines())
                yield start, cells
                return
            # Only the line that broke the quote may open a new record. The lines before it
            # are read alone, so none is read over and over.
            taken.seek(0)
            line = taken.readline()
            for following in taken:
                yield start, self._split_alone(line)
                start, line = start + 1, following

    def _take(self, start: int, first: str, lines: Lines, taken: io.StringIO) -> Iterator[str]:
        """Yield the lines that a quote opened in `first` may cover, keeping them in `taken`."""
        taken.write(first)
        yield self._unpad(first)
        maybe_bare = self._is_whole_tsv_row(first)
        for _, text in lines:
            taken.write(line := text + "\n")
            if taken.tell() > MAX_RECORD_CHARS:
                raise self._source.too_long(start)
            if maybe_bare and self._is_whole_tsv_row(line):
                return
            maybe_bare = maybe_bare and line.isspace()
            yield self._unpad('"' + line)[1:]  # It starts inside a quote.

    def _warn_of_joined_rows(self, start: int, lines: list[str]) -> None:
        """Two stray quotes make valid CSV. Prose has a blank after its commas, or ends with one."""
        rows = [line.split(self.separator) for line in lines if line.strip()]
        is_alike = all(len(row) == self.width > 1 and all(cell[:1].strip() for cell in row) for row in rows)
        if is_alike and not self._has_warned:
            self._has_warned = True
            log.warning(
                "%s: Quotes join lines %d to %d into one row, but each looks like a row. If so, put each "
                'text that has a quote in quotes, and write that quote as "". Later ones are not listed.',
                *(self._source.name, start, start + len(lines) - 1),
            )

    def _is_whole_tsv_row(self, line: str) -> bool:
        # Texts seldom hold tabs, so TSV is often written with no quoting. Commas prove nothing.
        return self.separator == "\t" and 0 < line.count("\t") == self.width - 1

    def _split_alone(self, line: str) -> list[str] | str:
        cells = self._parse((self._unpad(line),))
        if self.separator == "\t" and (cells is None or len(cells) < self.width <= line.count("\t") + 1):
            return line.split("\t")
        return _UNPAIRED_QUOTE if cells is None else cells

    def _unpad(self, line: str) -> str:
        return self._quoted.sub(r"\1", line) if '" ' in line else line

    def _parse(self, lines: Iterable[str]) -> list[str] | None:
        try:
            return next(csv.reader(lines, self._dialect))
        except csv.Error:
            return None
