"""Takes what a Python caller wants classified, in any of its forms."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

from streamnb.fields import check_texts
from streamnb.schemas import Message

Input = str | Mapping[str, Any] | Message
"""A text, named numbers, or a message (or its fields) that may have both and an author."""


class Inputs(NamedTuple):
    texts: Sequence[str]
    values: Sequence[str | None] | None = None
    authors: Sequence[str | None] | None = None


def to_columns(items: Sequence[Input]) -> Inputs:
    if set(map(type, items)) <= {str}:
        inputs = Inputs(cast(Sequence[str], items))
    else:
        rows = list(map(_to_fields, items))
        texts = [row.get("text", "") for row in rows]
        inputs = Inputs(texts, [row.get("values") for row in rows], [row.get("author") for row in rows])
    check_texts("text", inputs.texts)
    return inputs


def _to_fields(item: Input) -> dict[str, str]:
    if isinstance(item, Mapping):
        item = Message.parse(item if isinstance(item.get("text"), str) else {"values": item})
    return item.to_fields() if isinstance(item, Message) else {"text": item}
