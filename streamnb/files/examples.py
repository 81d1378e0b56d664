"""Read labelled rows a column at a time."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, cast

from streamnb.fields import Column, Fields, clean_columns, clean_label
from streamnb.files.columns import PEOPLE
from streamnb.files.reader import Rows
from streamnb.files.rows import Refuse
from streamnb.schemas import Feedback

_ROWS_AT_ONCE = 1_000


class Examples(NamedTuple):
    """Rows that would each pass as `Feedback`. Each has a text, values or both."""

    lines: Sequence[int]
    texts: Column
    labels: list[str]
    weights: list[int]
    values: Column
    authors: Sequence[str | None] = ()
    conversations: Sequence[str | None] = ()
    """Empty if no row has any."""

    def rows(self) -> Iterator[tuple[int, str | None, str, int, str | None]]:
        return zip(self.lines, self.texts, self.labels, self.weights, self.values, strict=True)


def read_examples(rows: Rows, refuse: Refuse) -> Iterator[Examples]:
    """Yield the good rows of a file of examples, and tell `refuse` of the others."""
    for lines, fields in rows.batches(_clean, refuse, _ROWS_AT_ONCE):
        texts, weights, values = (
            fields.get(name, [None] * len(lines)) for name in ("text", "weight", "values")
        )
        people = (fields.get(name, []) for name in PEOPLE)
        labels = cast(list[str], fields["label"])
        yield Examples(lines, texts, labels, list(map(_weight, weights)), values, *people)


def _clean(fields: Fields) -> Fields:
    labels = {label: clean_label(label or "") for label in set(fields["label"])}
    for weight in set(fields.get("weight", ())):
        _weight(weight)
    content = clean_columns({name: fields[name] for name in ("text", "values") if name in fields})
    return fields | content | {"label": [labels[label] for label in fields["label"]]}


@lru_cache(maxsize=1_024)
def _weight(given: str | None) -> int:
    return 1 if given is None else Feedback.parse({"id": "any", "retract": True, "weight": given}).weight
