"""The work of `classify`: scoring batches, and printing the answers a column at a time."""

import json
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import msgspec

from streamnb.cli.inputs import Batches
from streamnb.cli.output import (
    content,
    csv_output,
    emit,
    json_lines,
    json_strings,
    plain_lines,
    verdict_of,
    write,
)
from streamnb.client.direct import DirectClassifier
from streamnb.client.sync import Client
from streamnb.errors import UnreadableFileError
from streamnb.fields import Column, Fields, check_texts, clean_columns, count_rows, parse_values, to_rows
from streamnb.files import CsvWriter
from streamnb.model.inputs import Inputs

if TYPE_CHECKING:
    from streamnb.model.scores import Scores

T = TypeVar("T")

_CSV_COLUMNS = ("id", "text", "values", "label", "confidence", "reason", "source", "rule")
_PROBABILITIES_AT_ONCE = 20_000
_SWITCH_SECONDS = 0.0002
"""How long the kernel's thread may have to wait for the GIL, each time that it needs it."""


class _Answers(NamedTuple):
    fields: Fields
    scores: "Scores"
    version: int

    def split(self, most: int) -> Iterator["_Answers"]:
        tasks, matrix, rules = self.scores.tasks, self.scores.matrix, self.scores.rules
        for start in range(0, len(tasks), most):
            some = slice(start, start + most)
            scores = self.scores._replace(tasks=tasks[some], matrix=matrix[some], rules=rules[some])
            yield _Answers({name: column[some] for name, column in self.fields.items()}, scores, self.version)

    def details(self) -> Fields:
        scores = self.scores
        return {
            "reason": scores.reasons(),
            "guess": scores.guesses(),
            "source": scores.sources(),
            "rule": list(scores.rules) or [None] * len(scores.tasks),
        }

    def values(self) -> list[dict[str, float] | None]:
        return [parse_values(one) if one else None for one in self.fields.get("values", ())]


def clean(columns: Fields) -> Fields:
    """Return the id and the fields that the model reads, checked."""
    texts = [text or "" for text in columns.get("text") or [""] * count_rows(columns)]
    check_texts("text", texts)
    ids = {"id": columns["id"]} if "id" in columns else {}
    others: Fields = {name: columns[name] for name in ("author", "values") if name in columns}
    return ids | {"text": cast(Column, texts)} | clean_columns(others)


def classify_batches(client: Client, batches: Batches, explain: bool, as_json: bool, as_csv: bool) -> None:
    classifier = DirectClassifier(client.connection, client.model)
    if explain:
        for fields in batches.each:
            _explain(classifier, fields, as_json)
        return

    def score(fields: Fields) -> _Answers:
        return _Answers(fields, *classifier.score(_inputs(fields), probabilities=as_json))

    table = CsvWriter(csv_output(), _CSV_COLUMNS) if as_csv else None
    for answers in (map if batches.is_live else _one_ahead)(score, batches.each):
        if table:
            table.write_columns(_csv(answers))
        elif as_json:
            for some in answers.split(max(1, _PROBABILITIES_AT_ONCE // len(answers.scores.names))):
                write(_json(some))
        else:
            write(_plain(answers))


def _one_ahead(score: Callable[[Fields], T], batches: Iterator[Fields]) -> Iterator[T]:
    """As `map`, but score on a thread, while this one prints the last batch and reads the next."""
    # The first loads the model and may compile, which Ctrl-C could not stop on a thread.
    yield from map(score, islice(batches, 1))
    sys.setswitchinterval(_SWITCH_SECONDS)
    with ThreadPoolExecutor(1) as thread:
        waiting: deque[Future[T]] = deque()
        try:
            for batch in batches:
                waiting.append(thread.submit(score, batch))
                if len(waiting) > 1:
                    yield waiting.popleft().result()
        except UnreadableFileError:
            yield from map(Future.result, waiting)  # They come before the line that it names.
            raise
        yield from map(Future.result, waiting)


def _inputs(fields: Fields) -> Inputs:
    return Inputs(cast(list[str], fields["text"]), fields.get("values"), fields.get("author"))


def _plain(answers: _Answers) -> str:
    scores, texts = answers.scores, cast(list[str], answers.fields["text"])
    if values := answers.values():
        texts = [content({"text": text, "values": own}) for text, own in zip(texts, values, strict=True)]
    verdicts = map(verdict_of, scores.labels(), scores.confidences(), *answers.details().values())
    return plain_lines(map("  ".join, zip(verdicts, texts, strict=True)))


def _csv(answers: _Answers) -> dict[str, list[Any]]:
    scores = answers.scores
    columns = answers.fields | answers.details() | {"values": answers.values()}
    filled = {name: column for name, column in columns.items() if any(column)}
    return filled | {"label": scores.labels(), "confidence": list(map(float, scores.confidences()))}


def _json(answers: _Answers) -> str:
    fields, scores, version = answers
    columns = {name: json_strings(column) for name, column in fields.items()}
    if values := answers.values():
        columns["values"] = [None if own is None else json.dumps(own) for own in values]
    columns["label"] = json_strings(scores.labels())
    columns["confidence"] = list(map(_shortest, scores.confidences()))
    columns["version"] = [str(version)] * len(scores.tasks)
    columns |= {name: json_strings(column) for name, column in answers.details().items() if any(column)}
    return json_lines(columns | {"probabilities": _probabilities(scores)})


@cache
def _shortest(number: str) -> str:
    return repr(float(number))


@cache
def _key(label: str) -> str:
    return f", {json.dumps(label)}: "


def _probabilities(scores: "Scores") -> list[str]:
    """Return each text's JSON object. With many labels, a dict each would take longer than all the rest."""
    order, chances = scores.ranked()
    objects = ["{}"] * len(order)
    if order.size:
        keys = scores.names.copy()
        keys[:] = list(map(_key, keys))
        parts = [""] * (2 * order.size)
        parts[::2] = keys[order].ravel().tolist()
        parts[1::2] = msgspec.json.encode(chances.ravel().tolist()).decode()[1:-1].split(",")
        width = 2 * order.shape[1]
        rows = ("".join(parts[start : start + width]) for start in range(0, len(parts), width))
        objects = [f"{{{row[2:]}}}" for row in rows]
    for place in scores.unscored():
        objects[place] = "{}"
    return objects


def _explain(classifier: DirectClassifier, fields: Fields, as_json: bool) -> None:
    from streamnb.cli.explaining import print_explained

    predictions = classifier.predict(_inputs(fields), explain=True)
    records = (
        row
        | ({"values": parse_values(row["values"])} if "values" in row else {})
        | one.model_dump(exclude_none=True)
        for row, one in zip(to_rows(fields), predictions, strict=True)
    )
    if as_json:
        emit(records, as_json, str)
    else:
        print_explained(records)
