"""Read examples, messages or feedback from a file or from standard input, one row at a time."""

from streamnb.files.reader import Rows, open_rows
from streamnb.files.rows import BadRow, Kind, Layout, Row

__all__ = ["BadRow", "Kind", "Layout", "Row", "Rows", "open_rows"]
