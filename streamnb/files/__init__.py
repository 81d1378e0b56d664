"""Read examples, messages or feedback from a file or from standard input. Write CSV."""

from streamnb.files.reader import Rows, open_rows
from streamnb.files.rows import BadRow, Block, Kind, Layout, Row, layout_for
from streamnb.files.writing import CsvWriter

__all__ = [
    "BadRow",
    "Block",
    "CsvWriter",
    "Kind",
    "Layout",
    "Row",
    "Rows",
    "layout_for",
    "open_rows",
]
