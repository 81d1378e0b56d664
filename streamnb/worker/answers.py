"""Turns a batch of raw messages into answers, a column at a time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from streamnb.errors import InvalidInputError
from streamnb.fields import FIRST_SENT, MESSAGE_FIELDS, Column, check_messages, decode
from streamnb.model.counts import Counts
from streamnb.model.scores import Scores
from streamnb.store.columns import to_columns
from streamnb.store.commands import RawEntry
from streamnb.store.inbox import Answers, Batch
from streamnb.store.rejections import poison, rejection

_KNOWN = {name.encode(): name for name in (*MESSAGE_FIELDS, FIRST_SENT)}
_ECHOED = ("conversation", "role", "meta")


class Answered(NamedTuple):
    answers: Answers
    texts: Sequence[str]
    values: Column | None
    """If the model reads them, and any message has them."""
    scores: Scores
    columns: dict[str, Column]


def answer(batch: Batch, counts: Counts, version: int) -> Answered:
    entries, rejections = batch.entries, {}
    decode_entries = _refuse_as_poison if batch.is_poison else _decode
    try:
        columns = decode_entries(entries)
    except InvalidInputError:
        rejections = _find_bad(entries, decode_entries)
        entries = [entry for entry in entries if entry[0].decode() not in rejections]
        columns = _decode(entries)
    texts = cast(list[str], columns["text"])
    scores = counts.score(texts, columns.get("values"), columns.get("author"))
    labels = scores.labels()
    optional = {name: columns[name] for name in _ECHOED if name in columns}
    if "" in labels:
        optional |= {"reason": scores.reasons(), "guess": scores.guesses()}
    if scores.any_source():
        optional["source"] = scores.sources()
    if scores.rules:
        optional["rule"] = list(scores.rules)
    ids = [entry.decode() for entry, _ in entries]
    answers = Answers(ids, columns.get("id", ()), labels, scores.confidences(), optional, version, rejections)
    return Answered(
        answers, texts, columns.get("values") if counts.recipe.gaussian else None, scores, columns
    )


def _refuse_as_poison(_entries: Sequence[RawEntry]) -> dict[str, Column]:
    raise poison()


def _decode(entries: Sequence[RawEntry]) -> dict[str, Column]:
    rows = [flat for _, flat in entries]
    if not all(rows):
        raise InvalidInputError(
            "deleted", "The message was deleted or trimmed before it was answered. Send it again."
        )
    columns = {name: decode(name, column) for name, column in to_columns(rows, _KNOWN).items()}
    texts = columns.setdefault("text", [None] * len(rows))
    check_messages(columns)
    if None in texts:
        columns["text"] = [text or "" for text in texts]
    return columns


def _find_bad(
    entries: Sequence[RawEntry], check: Callable[[Sequence[RawEntry]], object]
) -> dict[str, list[str]]:
    """Halve a batch that fails, so that a few bad messages do not cost a check for each of the others."""
    try:
        check(entries)
    except InvalidInputError as error:
        if middle := len(entries) // 2:
            return _find_bad(entries[:middle], check) | _find_bad(entries[middle:], check)
        entry = entries[0][0].decode()
        return {entry: rejection("messages", entry, entry, entries[0][1], error)}
    return {}
