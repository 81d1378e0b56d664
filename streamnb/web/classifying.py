"""The route that answers at once, from the server's own copy of the model."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from streamnb.errors import StreamnbError
from streamnb.fields import MAX_BYTES
from streamnb.model.inputs import Input
from streamnb.schemas import Message, Prediction, Values
from streamnb.web.bodies import MAX_PARTS, Body, has_too_many_parts
from streamnb.web.desks import desks_of
from streamnb.web.problems import RefusedError, refusal_for

MAX_TEXTS, MAX_EXPLAINED = 10_000, 100
_BYTES_ON_THE_LOOP = 20_000
_PATH = re.compile(r"(?:/models/(?P<model>[^/]+))?/classify")


class Question(Body, use_attribute_docstrings=True):
    """What to classify. Other fields are ignored."""

    text: str | Annotated[list[str], Field(fail_fast=True)] | None = Field(None, examples=["It is late"])
    """A list gets a list of answers."""
    values: Values | None = None
    author: str | None = None
    """For rules on authors."""
    explain: bool = False
    """Add each word's pull, for at most 100 texts of a request."""

    def texts(self) -> list[Any]:
        return self.text if isinstance(self.text, list) else [self.text]

    def inputs(self) -> list[Input]:
        texts = self.texts()
        if self.text is not None and self.values is None and self.author is None:
            return texts
        return [Message.parse({"text": text, "values": self.values, "author": self.author}) for text in texts]


class _Options(BaseModel):
    explain: bool = False


_questions = TypeAdapter[list[Question]](Annotated[list[Question], Field(fail_fast=True)])
_predictions = TypeAdapter(list[Prediction])
_anything = TypeAdapter[list[Any]](list[Any])


async def classify(request: Request) -> Response:
    """Classify a text, or a list of them, and store nothing. The model is at least as new as any receipt."""
    body = await request.body()
    explain_all = bool(request.scope["query_string"]) and _wants_explaining(request)
    if len(body) > _BYTES_ON_THE_LOOP:
        inputs, explained, is_list = await asyncio.to_thread(_read, body, explain_all)
    else:
        inputs, explained, is_list = _read(body, explain_all)
    desks = await desks_of(request)
    # Classifying looks at the stored model anyway, so an open desk needs no other check.
    desk = desks.open.get(model := desks.model_for(request)) or await desks.get(model)
    answers = await desk.client.classify_many(inputs, explain=len(explained) == len(inputs))
    if 0 < len(explained) < len(inputs):
        fuller = await desk.client.classify_many([inputs[at] for at in explained], explain=True)
        for at, answer in zip(explained, fuller, strict=True):
            answers[at] = answer
    reply = _predictions.dump_json(answers, exclude_none=True)
    return Response(reply if is_list else reply[1:-1], media_type="application/json")


def _wants_explaining(request: Request) -> bool:
    try:
        return _Options.model_validate(dict(request.query_params)).explain
    except ValidationError as invalid:
        raise refusal_for(invalid) from None


def _read(body: bytes, explain_all: bool) -> tuple[list[Input], list[int], bool]:
    """Return what to classify, the places of those to explain, and whether the reply is a list."""
    if len(body) > MAX_PARTS and has_too_many_parts(body):
        raise _too_much(f"{MAX_PARTS:,} items")
    try:
        if is_list := body.lstrip().startswith(b"["):
            if len(items := _anything.validate_json(body)) > MAX_TEXTS:
                raise _too_much(f"{MAX_TEXTS:,} texts")
            questions = _questions.validate_python(
                {"text": one} if type(one) is str else one for one in items
            )
        else:
            questions = [Question.model_validate_json(body)]
            is_list = isinstance(questions[0].text, list)
    except ValidationError as invalid:
        raise refusal_for(invalid) from None
    if is_list:
        _check_sizes(questions, explain_all)
    inputs: list[Input] = []
    explained: list[int] = []
    for question in questions:
        first = len(inputs)
        inputs += question.inputs()
        if explain_all or question.explain:
            explained += range(first, len(inputs))
    return inputs, explained, is_list


def _check_sizes(questions: list[Question], explain_all: bool) -> None:
    if sum(len(one.texts()) for one in questions) > MAX_TEXTS:
        raise _too_much(f"{MAX_TEXTS:,} texts")
    # Each text of a list gets a copy of the values.
    if sum(len(one.texts()) * len(one.values or ()) for one in questions) > MAX_PARTS:
        raise _too_much(f"{MAX_PARTS:,} items", "values")
    # An explanation has a number for every word and label.
    explained = [text or "" for one in questions if explain_all or one.explain for text in one.texts()]
    if len(explained) > MAX_EXPLAINED or sum(map(len, explained)) > MAX_BYTES["text"]:
        raise _too_much(f"{MAX_EXPLAINED} texts or {MAX_BYTES['text']:,} characters to explain", "explain")


def _too_much(limit: str, field: str = "text") -> RefusedError:
    return RefusedError(413, "too_large", f"The body has over {limit}. Send it in parts.", field)


class Shortcut:
    """Takes `/classify` straight to its handler. FastAPI's routing costs more than classifying does."""

    def __init__(self, app: FastAPI) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (found := _PATH.fullmatch(scope["path"])):
            await self._app(scope, receive, send)
            return
        scope["app"], scope["path_params"] = self._app, found.groupdict() if found[1] else {}
        try:
            response = await classify(Request(scope, receive))
        except (RefusedError, StreamnbError, ClientDisconnect) as error:
            response = refusal_for(error).reply()
        await response(scope, receive, send)


class _DirectRoute(APIRoute):
    """Its endpoint is only a signature for the docs, since `classify` reads the body itself."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return classify


def _described(
    body: Question | Annotated[list[Question | str], Field(max_length=MAX_TEXTS)], explain: bool = False
) -> None: ...


router = APIRouter(tags=["Classify"])
router.add_api_route(
    "/classify",
    _described,
    methods=["POST"],
    name="classify",
    description=classify.__doc__,
    response_model=Prediction | list[Prediction],
    route_class_override=_DirectRoute,
)
