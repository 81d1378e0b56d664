"""Checks feedback entries a column at a time, and turns them into the pieces that a draft takes."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import repeat

from msgspec import Struct

from streamnb.errors import InvalidInputError
from streamnb.fields import FEEDBACK_PREFIX, decode
from streamnb.schemas import Feedback
from streamnb.store.columns import to_columns
from streamnb.store.commands import RawEntry, flatten, to_dict

_KNOWN = {name.encode(): name for name in Feedback.model_fields}
_FREE_TEXT = ("id", "text", "by", "author", "conversation")


class Piece(Struct, gc=False):
    """The fields of a valid `Feedback`, from the stream or from a row of a file."""

    id: str
    """The example that it is about."""
    text: str | None
    label: str | None
    """None retracts the example, or with `undo`, takes back verdicts on it."""
    values: str | None
    weight: int
    undo: int | None = None
    sample: str | None = None
    by: str | None = None
    author: str | None = None
    conversation: str | None = None


def to_pieces(entries: Sequence[RawEntry]) -> list[Piece | InvalidInputError]:
    """Return each entry's piece, or why it is refused."""
    try:
        return [*_to_pieces(entries)]
    except InvalidInputError as error:
        if len(entries) == 1:
            return [error]
    half = len(entries) // 2
    return to_pieces(entries[:half]) + to_pieces(entries[half:])


def known_fields(entry: RawEntry) -> dict[str, str]:
    """Return the fields of a valid entry, as they are kept while it is parked."""
    return {_KNOWN[name]: value.decode() for name, value in to_dict(entry[1]).items() if name in _KNOWN}


def to_entry(entry: str, fields: Mapping[str, str]) -> RawEntry:
    return entry.encode(), [part.encode() for part in flatten(fields)]


def _to_pieces(entries: Sequence[RawEntry]) -> list[Piece]:
    raw = to_columns([flat for _, flat in entries], _KNOWN)
    columns = {name: decode(name, column) for name, column in raw.items()}
    # Once decoded, free text can break a rule only by being missing or empty. So most entries are alike.
    alike = [
        [value and "any" for value in column] if name in _FREE_TEXT else column
        for name, column in columns.items()
    ]
    checked = map(_check, repeat(tuple(columns)), zip(*alike, strict=True) if alike else [()])
    ids, texts, *people = (columns.get(name, [None] * len(entries)) for name in _FREE_TEXT)
    names = [own or FEEDBACK_PREFIX + entry.decode() for own, (entry, _) in zip(ids, entries, strict=True)]
    return list(map(Piece, names, texts, *zip(*checked, strict=True), *people))


@lru_cache(maxsize=2_048)
def _check(
    names: tuple[str, ...], given: tuple[str | None, ...]
) -> tuple[str | None, str | None, int, int | None, str | None]:
    feedback = Feedback.parse({name: one for name, one in zip(names, given, strict=True) if one is not None})
    values = feedback.to_fields().get("values")
    return feedback.label, values, feedback.weight, feedback.undo, feedback.sample
