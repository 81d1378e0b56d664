"""The rules that stream fields obey.

They work on whole columns, so that a worker checks a batch without building an object per entry.
The schemas apply the same functions to columns of one value.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, filterfalse, repeat
from typing import TypeVar

import msgspec

from streamnb.errors import InvalidInputError

T = TypeVar("T")

MAX_BYTES = {
    "text": 256 * 1024,
    "meta": 16 * 1024,
    "values": 16 * 1024,
    "id": 512,
    "conversation": 512,
    "author": 512,
    "by": 512,
    "label": 128,
    "role": 32,
    "weight": 32,
    "retract": 32,
    "silent": 32,
    "late": 32,
    "first_sent": 32,
    "undo": 32,
    "sample": 32,
}
LONGEST_FIELD = max(MAX_BYTES.values())
MAX_LABELS = 1_000
MAX_WEIGHT = 1_000_000
MAX_VALUE = 1e100

MESSAGE_FIELDS = ("text", "id", "conversation", "author", "role", "meta", "values", "silent", "late")
FIRST_SENT = "first_sent"
"""The field in which a copy or a replay of a message gives the time of the original, in milliseconds."""
ROLES = ("user", "agent", "bot")
FEEDBACK_PREFIX = "fb:"
ROW_PREFIX = "row:"
RESERVED_PREFIXES = (FEEDBACK_PREFIX, ROW_PREFIX)

RawColumn = Sequence[bytes | None]
"""One field of several entries, with None where an entry lacks it."""

Column = list[str | None]

Fields = dict[str, Column]
"""Several entries, as columns of equal length by name. A field that none of them has may be left out."""

_numbers = msgspec.json.Decoder(dict[str, int | float])


def decode(name: str, column: RawColumn) -> Column:
    """Return a field's values as text, or refuse one that is too large or not UTF-8."""
    longest = max(map(len, filter(None, column)), default=0)
    if longest > MAX_BYTES[name]:
        raise InvalidInputError(
            "too_large", f"`{name}` is too long. Shorten it to at most {MAX_BYTES[name]:,} bytes."
        )
    try:
        return [None if value is None else value.decode() for value in column]
    except UnicodeDecodeError as error:
        raise InvalidInputError(
            "bad_encoding", f"`{name}` is not UTF-8 at byte {error.start}. Send it encoded as UTF-8."
        ) from None


def check_text(name: str, value: str) -> None:
    """Refuse a Python value that `decode` would refuse on the stream, or that is not a string."""
    if not isinstance(value, str):
        raise InvalidInputError(
            "bad_field", f"A {name} is {type(value).__name__}, not str. Convert it with str()."
        )
    if not value.isascii() or len(value) > MAX_BYTES[name]:
        decode(name, [value.encode(errors="surrogatepass")])


def check_texts(name: str, values: Sequence[str]) -> None:
    """As `check_text`, for texts that are only classified, so that a lone surrogate does no harm."""
    # No character takes more than four bytes.
    if not set(map(type, values)) <= {str} or 4 * max(map(len, values), default=0) > MAX_BYTES[name]:
        for value in values:
            if not isinstance(value, str) or 4 * len(value) > MAX_BYTES[name]:
                check_text(name, value)


def check_column(name: str, column: Column) -> None:
    """As `check_text`, for each value that is not None."""
    values = [value for value in column if value is not None]
    check_texts(name, values)
    try:
        "".join(filterfalse(str.isascii, values)).encode()
    except UnicodeEncodeError:
        for value in values:
            check_text(name, value)


def clean_columns(columns: Fields) -> Fields:
    """Return columns that can go on a stream, with `values` in their one spelling, or refuse them."""
    if "values" in columns:
        numbers = (given if given is None else parse_values(given) for given in columns["values"])
        columns = columns | {"values": [one if one is None else spell(one) for one in numbers]}
    for name, column in columns.items():
        check_column(name, column)
    return columns


def clean_messages(columns: Fields) -> Fields:
    """As `clean_columns`, with the rules of messages too."""
    columns = clean_columns(columns)
    no_texts: Fields = {"text": [None] * max(1, count_rows(columns))}
    check_messages(no_texts | columns)
    return columns


def to_columns(rows: Sequence[Mapping[str, str]]) -> Fields:
    return {name: [row.get(name) for row in rows] for name in dict.fromkeys(chain.from_iterable(rows))}


def to_rows(columns: Fields) -> Iterator[dict[str, str]]:
    for cells in zip(*columns.values(), strict=True):
        yield {name: cell for name, cell in zip(columns, cells, strict=True) if cell is not None}


def count_rows(columns: Fields) -> int:
    return max(map(len, columns.values()), default=0)


def spell(value: object) -> str:
    """Return a value as a stream's field."""
    if isinstance(value, str):
        return value
    return "1" if value is True else msgspec.json.encode(value).decode()


def check_messages(columns: Mapping[str, Column]) -> None:
    """Raise if any message in these columns breaks a rule. There must be a column for `text`."""
    texts = columns["text"]
    if None in texts and (None, None) in zip(texts, columns.get("values", texts), strict=True):
        raise InvalidInputError("missing_field", "The message has no `text` field. Add one.")
    if ids := columns.get("id"):
        check_ids(ids)
        if any(map(str.startswith, filter(None, ids), repeat(RESERVED_PREFIXES))):
            raise InvalidInputError(
                "bad_field", "An `id` that starts with `fb:` or `row:` names an example. Choose another."
            )
    if "role" in columns and not set(columns["role"]) <= {*ROLES, None}:
        raise InvalidInputError("bad_field", f"`role` is unknown. Use one of {', '.join(ROLES)}.")
    for values in columns.get("values", ()):
        if values is not None:
            parse_values(values)


def several(items: Iterable[T]) -> Iterable[T]:
    """Refuse what would be taken for a list of its characters, its keys or its columns' names."""
    if isinstance(items, str | bytes | Mapping):
        kind = "dict" if isinstance(items, Mapping) else "string"
        raise InvalidInputError("bad_field", f"One {kind} was given where a list belongs. Put it in a list.")
    if hasattr(items, "columns"):
        raise InvalidInputError(
            "bad_field", "A data frame was given where a list belongs. Give one column, or its rows as dicts."
        )
    return items


def read_time(given: str | None) -> int:
    """Return the milliseconds in a field, or 0 if it holds none."""
    return int(given) if given and given.isdecimal() and len(given) < 19 else 0


def first_sent(entry: str, message: Mapping[str, str]) -> str:
    """Return the FIRST_SENT for a copy or a replay of a message."""
    return str(read_time(message.get(FIRST_SENT)) or entry.partition("-")[0])


def check_ids(ids: Sequence[str | None]) -> None:
    if "" in ids:
        raise InvalidInputError("bad_field", "`id` is empty. Fill it in, or leave the field out.")


def parse_values(values: str) -> dict[str, float]:
    try:
        numbers = _numbers.decode(values)
    except msgspec.DecodeError:
        raise InvalidInputError(
            "bad_field", '`values` is not a JSON object of numbers. Write it like {"price": 9.5}.'
        ) from None
    if max(map(abs, numbers.values()), default=0) > MAX_VALUE:
        raise InvalidInputError("too_large", f"One of `values` is beyond ±{MAX_VALUE:g}. Scale it down.")
    return numbers


def clean_label(label: str) -> str:
    """Return a label without its outer blanks, or refuse it."""
    label = label.strip()
    if not label:
        raise InvalidInputError("bad_field", "`label` is empty. Name the right label.")
    check_text("label", label)
    return label


def label_key(label: str) -> str:
    """Return the form in which labels are compared, and which names their keys and fields.

    >>> label_key(" Straße ") == label_key("STRASSE")
    True
    """
    return unicodedata.normalize("NFC", label.strip().casefold())


def check_weight(weight: int) -> None:
    if not isinstance(weight, int) or weight < 1:
        raise InvalidInputError("bad_field", f"`weight` is {weight!r}. Use a whole number, 1 or more.")
    if weight > MAX_WEIGHT:
        raise InvalidInputError("too_large", f"`weight` is {weight:,}. Use at most {MAX_WEIGHT:,}.")
