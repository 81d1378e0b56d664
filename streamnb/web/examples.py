"""Routes on what the model has learned."""

import asyncio
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel

from streamnb.client.operations import TIMEOUT
from streamnb.errors import InvalidInputError, UnreadableFileError
from streamnb.files import Kind, Layout, layout_for, open_rows
from streamnb.files.examples import read_examples
from streamnb.schemas import Receipt, Values
from streamnb.store import records
from streamnb.store.examples import newest_examples
from streamnb.store.replica import Replica
from streamnb.store.snapshot import read_snapshot
from streamnb.web.desks import Desk, ModelDesk
from streamnb.web.messages import Timeout, Verdict, teach
from streamnb.web.problems import cut_short
from streamnb.worker.learner import Learner
from streamnb.worker.training import train

Limit = Annotated[int, Query(ge=1, le=1_000)]

_MOST_PROBLEMS = 100


class Example(BaseModel, use_attribute_docstrings=True):
    id: str
    text: str
    values: Values | None = None
    label: str
    weight: int
    by: str | None = None
    at: int
    """When it was labelled, in milliseconds since 1970."""
    served: str | None = None
    """What the model had answered, case-folded."""

    @classmethod
    def of(cls, name: str, example: records.Example) -> Self:
        own = {field: getattr(example, field) for field in ("text", "values", "weight", "by", "at")}
        return cls(id=name, label=example.shown_label, served=example.served or None, **own)


class Examples(BaseModel):
    total: int
    examples: list[Example]


class NewExample(Verdict):
    id: str | None = None


class Labels(BaseModel, use_attribute_docstrings=True):
    labels: list[str]
    closed: bool
    """Whether no other label is allowed."""


class Word(BaseModel):
    label: str
    feature: str
    count: int
    elsewhere: int
    ratio: float


class BadRow(BaseModel):
    line: int
    detail: str


class Learned(BaseModel, use_attribute_docstrings=True):
    rows: int
    learned: int = 0
    relabelled: int = 0
    unchanged: int = 0
    forgotten: int = 0
    refused: int = 0
    problems: list[BadRow]
    """The first hundred of the refused rows."""


router = APIRouter(tags=["Examples"])


@router.post("/examples")
async def add_example(desk: ModelDesk, example: NewExample, timeout: Timeout = TIMEOUT) -> Receipt:
    """Learn a text with its label. Retract it at `/messages/{id}/label`, with the receipt's `id`."""
    return await teach(desk, example.model_dump(), timeout)


@router.get("/examples", response_model_exclude_none=True)
def list_examples(
    desk: ModelDesk,
    search: str = "",
    label: str = "",
    offset: Annotated[int, Query(ge=0, le=100_000)] = 0,
    limit: Limit = 50,
) -> Examples:
    """List the examples, newest first. `search` wants each of its words in the text, in any case."""
    words, key = search.casefold().split(), desk.connection.perform(desk.key_of(label))

    def is_wanted(example: records.Example) -> bool:
        return key in ("", example.label) and all(map(example.text.casefold().__contains__, words))

    total, newest = newest_examples(
        desk.connection, desk.keys, offset + limit, is_wanted if words or key else None
    )
    return Examples(total=total, examples=[Example.of(*row) for row in list(newest.items())[offset:]])


@router.post(
    "/examples/upload",
    openapi_extra={
        "requestBody": {
            "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
        }
    },
)
async def upload(
    desk: ModelDesk,
    request: Request,
    name: Annotated[str, Query(max_length=255, description="The file's name, for its suffix.")] = "upload",
    text_column: str = "",
    label_column: str = "",
    value_columns: str = "",
    encoding: str = "",
) -> Learned:
    """Learn a training file, as `streamnb learn` does. The body is the file itself."""
    recipe = (await desk.perform(read_snapshot(desk.model))).recipe
    typed = layout_for(text_column or None, label_column or None, encoding or "utf-8", value_columns)
    layout = replace(typed, finds_values=recipe.gaussian)
    suffixes = [suffix for suffix in Path(name).suffixes[-2:] if suffix[1:9].isalnum() and len(suffix) < 9]
    with tempfile.NamedTemporaryFile(suffix="".join(suffixes)) as file:
        async for chunk in request.stream():
            file.write(chunk)
        file.flush()
        try:
            return await asyncio.to_thread(_learn, desk, file.name, layout)
        except UnreadableFileError as error:
            raise UnreadableFileError(str(error).replace(file.name, name)) from None


@router.get("/labels")
async def list_labels(desk: ModelDesk) -> Labels:
    snapshot = await desk.perform(read_snapshot(desk.model))
    names = [label.name for label in snapshot.known_labels().values()]
    return Labels(labels=names, closed=bool(snapshot.recipe.labels))


@router.get("/words")
def list_words(desk: ModelDesk, label: str = "", top: Limit = 10) -> list[Word]:
    """List the most telling words of each label, as `streamnb words` does."""
    found = desk.wordlist.words(label or None, top)
    return [Word(count=word.occurrences, **word._asdict()) for word in found]


def _learn(desk: Desk, path: str, layout: Layout) -> Learned:
    outcomes, problems = Counter[str](), list[BadRow]()

    def count(outcome: str) -> None:
        if desk.stopping.is_set():
            raise cut_short()  # The same file again learns only the rest.
        outcomes[outcome] += 1

    def refuse(line: int, problem: object) -> None:
        count("refused")
        if len(problems) < _MOST_PROBLEMS:
            problems.append(BadRow(line=line, detail=str(problem)))

    with open_rows(path, Kind.EXAMPLES, layout) as rows:
        examples = read_examples(rows, refuse)
        for line, outcome in train(Learner(desk.connection, Replica(desk.connection, desk.model)), examples):
            if isinstance(outcome, InvalidInputError):
                refuse(line, outcome)
            else:
                count(outcome)
    return Learned(rows=outcomes.total(), problems=problems, **outcomes)
