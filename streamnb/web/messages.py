"""Routes that send messages, find them again, and label them."""

import asyncio
from collections.abc import Awaitable
from typing import Annotated, Literal, TypeVar

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict
from starlette.convertors import PathConvertor, register_url_convertor

from streamnb.client.operations import TIMEOUT
from streamnb.errors import NoAnswerError
from streamnb.schemas import Feedback, Message, Receipt, Result, Sample, Ticket, Values
from streamnb.store.examples import get_examples
from streamnb.store.forgotten import refuse_forgotten
from streamnb.store.lookup import find_message, find_result
from streamnb.web.bodies import ClosedBody
from streamnb.web.desks import Desk, ModelDesk
from streamnb.web.problems import RefusedError

Timeout = Annotated[float, Query(ge=1, le=300, description="Seconds to wait for a worker.")]
T = TypeVar("T")

_LOOK_EVERY = 0.5


class _Id(PathConvertor):
    regex = "(?s:.*)"  # An id may hold a newline.


register_url_convertor("id", _Id())


class NewMessage(Message, ClosedBody, defer_build=False):  # FastAPI warns of a body whose schema is deferred.
    """A text to classify."""


class Queued(BaseModel):
    id: str
    entry: str


class Stored(BaseModel, use_attribute_docstrings=True):
    """A message, with the fields of its result once it has one."""

    id: str
    entry: str
    status: Literal["waiting", "answered"]
    text: str | None = None
    values: Values | None = None
    conversation: str | None = None
    author: str | None = None
    role: str | None = None
    meta: str | None = None
    label: str | None = None
    """The label that it was served."""
    confidence: float | None = None
    version: int | None = None
    reason: str | None = None
    guess: str | None = None
    source: str | None = None
    rule: str | None = None
    true_label: str | None = None
    """The label that it was learned with."""


class Verdict(ClosedBody):
    model_config = ConfigDict(coerce_numbers_to_str=True, use_attribute_docstrings=True)

    label: str
    text: str | None = None
    """What to learn. The default is the message's text."""
    values: Values | None = None
    by: str | None = None
    weight: int = 1
    sample: Sample | None = None
    """`audit` for a message that was taken from the audit queue."""


router = APIRouter(tags=["Messages"])


@router.post(
    "/messages", responses={202: {"model": Queued, "description": "Queued"}}, response_model_exclude_none=True
)
async def send(
    desk: ModelDesk, message: NewMessage, response: Response, wait: bool = False, timeout: Timeout = TIMEOUT
) -> Result | Queued:
    """Put a message on the stream. With `wait`, reply with its result."""
    [ticket] = await desk.client.send_many([message])
    if not wait:
        response.status_code = 202
        return Queued(id=ticket.id, entry=ticket.entry)
    return await _answer_to(desk, ticket, desk.client.result(ticket, timeout))


@router.put("/messages/{id:id}/label")
async def label(desk: ModelDesk, id: str, verdict: Verdict, timeout: Timeout = TIMEOUT) -> Receipt:
    """Give a message or an example its right label. The reply comes once that is learned."""
    return await teach(desk, {"id": id, **verdict.model_dump()}, timeout)


@router.delete("/messages/{id:id}/label")
async def retract(
    desk: ModelDesk,
    id: str,
    by: str | None = None,
    since: Annotated[
        int | None,
        Query(ge=0, description="Undo only what `by` said since then, in milliseconds since 1970."),
    ] = None,
    timeout: Timeout = TIMEOUT,
) -> Receipt:
    """Unlearn a message or an example."""
    return await teach(desk, {"id": id, "by": by, "retract": since is None, "undo": since}, timeout)


@router.get("/messages/{id:id}", response_model_exclude_none=True)
def find(desk: ModelDesk, id: str) -> Stored:
    """Return a message with its result, for as long as it is retained."""
    found = find_message(desk.connection, desk.keys, id)
    if found is None:
        raise RefusedError(
            404,
            "unknown_id",
            "No message has this id. It may be far back in the backlog, refused, or past retention.",
            "id",
        )
    [(_, example)] = get_examples(desk.connection, desk.keys, [id])
    own = {name: value for name, value in found.fields.items() if name in Message.model_fields}
    result = find_result(desk.connection, desk.keys, found.served) if found.served else {}
    if not result:
        own = Message.parse(own).to_fields()  # No worker has checked it yet.
    state = {"status": "answered" if result else "waiting", "true_label": example and example.shown_label}
    return Stored.model_validate({**own, **result, **state, "id": id, "entry": found.entry})


async def teach(desk: Desk, fields: dict[str, object], timeout: float) -> Receipt:
    feedback = Feedback.parse(fields)
    # A page that was left open still shows what `forget` has erased.
    await asyncio.to_thread(refuse_forgotten, desk.connection, desk.keys, feedback)
    [ticket] = await desk.client.feedback_many([feedback])
    return await _answer_to(desk, ticket, desk.client.receipt(ticket, timeout))


async def _answer_to(desk: Desk, ticket: Ticket, answer: Awaitable[T]) -> T:
    """Wait for a worker, unless the server stops first."""
    waiting = asyncio.ensure_future(answer)
    try:
        while not (await asyncio.wait([waiting], timeout=_LOOK_EVERY))[0]:
            if desk.stopping.is_set():
                raise NoAnswerError("The server is stopping. The entry stays queued.")
        return waiting.result()
    except NoAnswerError as error:
        raise _still_queued(ticket, error) from None
    finally:
        waiting.cancel()


def _still_queued(ticket: Ticket, error: NoAnswerError) -> RefusedError:
    return RefusedError(504, "no_answer", f"{error} Do not send it again.", id=ticket.id, entry=ticket.entry)
