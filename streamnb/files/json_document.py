"""Split JSON that ignores line ends into objects: an array, or objects one after another."""

import json
import re
from collections.abc import Iterator

from streamnb.files.json_lines import parse_object
from streamnb.files.objects import Items
from streamnb.files.rows import RowError
from streamnb.files.source import MAX_RECORD_CHARS, PIECE_CHARS, Pieces, Source

_GAP = re.compile(r"[\s,]*+")
# It only finds where a value ends, so a number too long for `int` need not stop it.
_scan = json.JSONDecoder(parse_int=str).raw_decode
# A value that is cut off inside "-Infinity" or an escape fails a few characters before the cut.
_LONGEST_TOKEN = 16


def split_document(source: Source, pieces: Pieces, text_key: str | None) -> Iterator[Items]:
    """Yield the objects. A plain string stands for an object with only a text."""
    key, items, size = json.dumps(text_key or "text"), Items([], [], []), 0
    for line, number, value in scan_document(source, pieces):
        items.lines.append(line)
        items.numbers.append(number)
        items.records.append(_parse(value, key))
        size += len(value)
        if size > PIECE_CHARS or source.size is None:
            yield items
            items, size = Items([], [], []), 0
    yield items


def _parse(value: str, text_key: str) -> dict[str, object] | RowError:
    if value[0] in '{"':
        return parse_object(value if value[0] == "{" else f"{{{text_key}:{value}}}")
    shown = " ".join(value[:40].split())
    return RowError(f'{shown} is not an object. Write it like {{"text": "Hello"}}.')


def scan_document(source: Source, pieces: Pieces) -> Iterator[tuple[int, int, str]]:
    """Yield each value's line, its number in its array or else 0, and its JSON."""
    window, in_array, number = _Window(source, pieces), False, 0
    while character := window.next_character():
        if character == ("]" if in_array else "["):
            in_array, number = not in_array, 0
            window.take(1)
        else:
            number += in_array
            yield window.line, number, window.take(window.value_length())
    if in_array:
        raise source.error("The JSON array has no closing `]`. Get the whole file.", window.line)


class _Window:
    """The text that has been read and not yet used."""

    def __init__(self, source: Source, pieces: Pieces) -> None:
        self._source, self._pieces = source, pieces
        self._text, self._at = "", 0
        self.line = 0

    def take(self, length: int) -> str:
        taken = self._text[self._at : self._at + length]
        self._at += length
        self.line += taken.count("\n")
        return taken

    def next_character(self) -> str:
        """Skip blanks and commas, and return what follows them, or "" at the end."""
        while True:
            if gap := _GAP.match(self._text, self._at):
                self.take(gap.end() - self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def value_length(self) -> int:
        while True:
            try:
                end = _scan(self._text, self._at)[1]
            except json.JSONDecodeError as error:
                may_be_cut = self._is_near_end(error.pos) or error.msg.startswith("Unterminated")
                if not (may_be_cut and self._read_more()):
                    raise self._source.error(
                        f"The JSON is broken or cut short near {self._around(error.pos)!r} "
                        f"({error.msg.removesuffix(' at')}). Correct it, or export it again.",
                        self.line + self._text.count("\n", self._at, error.pos),
                    ) from error
            except RecursionError as error:
                raise self._source.error("The JSON is nested too deeply. Flatten it.", self.line) from error
            else:
                # Only a number does not show where it ends.
                if not (self._text[end - 1].isdigit() and self._is_near_end(end) and self._read_more()):
                    return end - self._at

    def _is_near_end(self, index: int) -> bool:
        return len(self._text) - index < _LONGEST_TOKEN

    def _around(self, index: int) -> str:
        return " ".join(self._text[max(index - 30, 0) : index + 30].split())

    def _read_more(self) -> bool:
        parts = [self._text[self._at :]]
        if len(parts[0]) > MAX_RECORD_CHARS:
            raise self._source.too_long(self.line)
        # Doubling keeps the time linear, though a value that was cut off is scanned again.
        wanted = max(PIECE_CHARS, len(parts[0]))
        for number, piece in self._pieces:
            self.line = self.line or number
            parts.append(piece)
            wanted -= len(piece)
            if wanted <= 0 or self._source.may_block():
                break
        if len(parts) > 1:
            self._text, self._at = "".join(parts), 0
        return len(parts) > 1
