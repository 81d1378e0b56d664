"""Choose the sheet of a workbook that has the columns, and read it as a table."""

import logging
from collections.abc import Iterator
from itertools import islice, tee

from streamnb.errors import UnreadableFileError
from streamnb.files.cells import Records
from streamnb.files.columns import Columns
from streamnb.files.header import find_header
from streamnb.files.rows import Blocks
from streamnb.files.source import Source
from streamnb.files.table import Table
from streamnb.files.workbook import Sheet, SheetRow, Workbook

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 100


def read_workbook(source: Source, columns: Columns) -> Blocks:
    """Find the sheet and its header now, and return the rows."""
    book = Workbook(source)
    filled = [sheet for sheet in book.sheets if next(book.rows(sheet), None)]
    problems = []
    for sheet in sorted(filled, key=lambda sheet: sheet.is_hidden):
        book.archive.check(sheet.path)
        try:
            rows = _read_sheet(source, book, sheet, columns)
        except UnreadableFileError as error:
            problems.append(f"Sheet {sheet.name!r}: {str(error).removeprefix(f'{source.name}: ')}")
            continue
        if others := [repr(other.name) for other in filled if other != sheet]:
            log.warning(
                "%s: Reading only the sheet %r, not %s. To read another, save it as a file of its own.",
                source.name,
                sheet.name,
                " or ".join(others),
            )
        return rows
    if problems:
        raise source.error("\n".join(problems))
    return iter(())


def _read_sheet(source: Source, book: Workbook, sheet: Sheet, columns: Columns) -> Blocks:
    top, rows = tee(book.rows(sheet, shows_progress=True))
    index = find_header((row.cells for row in top), columns)
    table = Table(source, columns, next(islice(rows, index, None)).cells, splitter=None)
    return table.blocks(_records(rows, table))


def _records(rows: Iterator[SheetRow], table: Table) -> Records:
    for count, row in enumerate(rows, 1):
        faults = (fault for index, fault in row.faults.items() if table.reads(index))
        yield row.number, next(faults, row.cells)
        if count % _ROWS_AT_ONCE == 0:
            yield None
