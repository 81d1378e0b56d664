"""Split JSON Lines into objects."""

import json
from collections.abc import Iterator

import msgspec

from streamnb.files.lines import Lines
from streamnb.files.objects import Items
from streamnb.files.rows import RowError

_decode = msgspec.json.Decoder(dict[str, object]).decode


def split_lines(lines: Lines) -> Iterator[Items]:
    for numbers, texts in lines.filled():
        yield Items(numbers, [0] * len(numbers), list(map(parse_object, texts)))


def parse_object(line: str) -> dict[str, object] | RowError:
    try:
        return _decode(line)
    except (msgspec.DecodeError, RecursionError) as error:
        try:
            # Python writes a missing number as NaN, which is not JSON. The round trip makes it null.
            return _decode(msgspec.json.encode(json.loads(line)))
        except (ValueError, RecursionError, msgspec.DecodeError):
            return RowError(f"The line is not a JSON object ({error}). Write one object a line.")
