"""Tell a file's format from its start, and hand it to the right reader.

The readers of JSON and xlsx are imported on use, because their libraries are slow to import.
"""

import logging
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from streamnb.files.columns import Columns
from streamnb.files.delimited import find_titled_header, read_delimited, starts_table
from streamnb.files.fasttext import has_label, read_fasttext
from streamnb.files.lines import Lines, whole_lines
from streamnb.files.rows import Block, Blocks, Kind, Layout
from streamnb.files.source import PIECE_CHARS, Pieces, Source

log = logging.getLogger(__name__)

_STRING = r'"(?:[^"\\]|\\.)*+"'
# The start is enough: one broken object must not turn the rest into plain lines.
_JSON_OBJECT = rf"\{{\s*({_STRING}\s*:|\}}$)"
# A message may start with a bracket too, as in "[12:00] hi".
_JSON_DOCUMENT = rf'\{{$|\[\s*+(\]?$|\{{\s*+("|\}}|$)|\[\s*+"|{_STRING}\s*+(,|\]?$))'
_NAMED_JSON_DOCUMENT = r"\[|\{.*[,\[{]$"
_TABLE_SUFFIXES = (".csv", ".tsv")
_TELLING_LINES = 20


def read_blocks(source: Source, kind: Kind, layout: Layout) -> Blocks:
    """Read as far as the first line or the header now, and return the rows."""
    if source.is_zip():
        from streamnb.files.sheets import read_workbook

        return read_workbook(source, Columns(kind, layout))
    if kind is Kind.EXAMPLES or source.size is not None or source.is_gzip():
        source.check_whole(partial(_records, source))

    start, pieces = _start(source.pieces())
    if not start:
        return iter(())
    if _is_json_document(start.strip(), source.suffix):
        from streamnb.files.json_document import split_document
        from streamnb.files.objects import read_objects

        return read_objects(source, split_document(source, pieces, layout.text_column), kind, layout)
    return _read_lines(source, start, Lines(source, pieces), kind, layout)


def _read_lines(source: Source, start: str, lines: Lines, kind: Kind, layout: Layout) -> Blocks:
    columns = Columns(kind, layout)
    is_table = starts_table(start, columns)
    is_named_json = source.suffix in (".jsonl", ".ndjson", ".json")
    if re.match(_JSON_OBJECT, start.strip()) or (is_named_json and not is_table):
        from streamnb.files.json_lines import split_lines
        from streamnb.files.objects import read_objects

        return read_objects(source, split_lines(lines), kind, layout)

    is_table = is_table or source.suffix in _TABLE_SUFFIXES
    is_fasttext = has_label(start)
    if kind is Kind.EXAMPLES and not (is_table or is_fasttext):
        # The first line may be the one that lacks its label.
        head = list(islice(lines, _TELLING_LINES))
        is_fasttext = any(has_label(line) for _, line in head) and not any(
            starts_table(line, columns) for _, line in head if not has_label(line)
        )
        lines.put_back(head)
    if is_fasttext:
        return read_fasttext(lines, kind, columns)
    if kind is Kind.MESSAGES and not is_table:
        lines.put_back(list(islice(lines, 1)))  # A live pipe is judged by what came with its first line.
        if header := find_titled_header(list(islice(lines.waiting, _TELLING_LINES)), columns):
            log.warning(
                "%s: Line %d is a table's header, so what is above it is left out.", source.name, header
            )
            is_table = True
    if is_table or kind is not Kind.MESSAGES or layout.text_column is not None or layout.value_columns:
        return read_delimited(source, lines, columns)
    return (Block(numbers, {"text": [*texts]}) for numbers, texts in lines.filled())


def _records(source: Source, pieces: Pieces) -> Iterator[object]:
    """Go through whatever could stop the reading halfway."""
    start, pieces = _start(pieces)
    if _is_json_document(start.strip(), source.suffix):
        from streamnb.files.json_document import scan_document

        return scan_document(source, pieces)
    return whole_lines(source, pieces)


def _start(pieces: Pieces) -> tuple[str, Pieces]:
    """Return the start of the first line that is not blank, and the pieces from that line on."""
    number, text = 0, ""
    for first, piece in pieces:
        text += piece
        blank = text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1
        number, text = first + text.count("\n", 0, blank), text[blank:]
        if "\n" in text or (len(text) >= PIECE_CHARS and not text.isspace()):
            break
        text = text[-PIECE_CHARS:]
    start = text.partition("\n")[0][:PIECE_CHARS]
    return (start, chain([(number, text)], pieces)) if text.strip() else ("", pieces)


def _is_json_document(start: str, suffix: str) -> bool:
    return bool(
        re.match(_JSON_DOCUMENT, start) or (suffix == ".json" and re.match(_NAMED_JSON_DOCUMENT, start))
    )
