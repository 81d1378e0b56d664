"""Routes on what the model has learned."""

from typing import Annotated, Self

from fastapi import APIRouter, Query
from pydantic import BaseModel

from streamnb.client.operations import TIMEOUT
from streamnb.schemas import Receipt, Values
from streamnb.store import records
from streamnb.store.examples import newest_examples
from streamnb.store.snapshot import read_snapshot
from streamnb.web.desks import ModelDesk
from streamnb.web.messages import Timeout, Verdict, teach

Limit = Annotated[int, Query(ge=1, le=1_000)]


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
