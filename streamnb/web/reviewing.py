"""Routes on the review queues."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from streamnb.schemas import Queue, ReviewItem
from streamnb.store.review import ReviewQueues
from streamnb.store.served import find_served
from streamnb.web.desks import ModelDesk


class Taken(ReviewItem):
    priority: float
    """Its place in the queue, for putting it back."""


class Returned(BaseModel):
    id: Annotated[str, Field(min_length=1, max_length=512)]
    queue: Queue
    priority: Annotated[float, Field(allow_inf_nan=False, strict=True)]


class Queues(BaseModel):
    audit: int
    unsure: int
    items: list[ReviewItem]


router = APIRouter(tags=["Review"])


@router.get("/review", response_model_exclude_none=True)
def peek(desk: ModelDesk, limit: Annotated[int, Query(ge=0, le=100)] = 10) -> Queues:
    """Return the length and the first messages of each queue, without taking them."""
    (audit, audited), (unsure, doubted) = (desk.reviewer.peek(queue, limit) for queue in ("audit", "unsure"))
    return Queues(audit=audit, unsure=unsure, items=audited + doubted)


@router.post(
    "/review/next",
    response_model=Taken,
    response_model_exclude_none=True,
    responses={204: {"description": "The queue is empty"}},
)
def take(desk: ModelDesk, queue: Queue = "audit") -> Taken | Response:
    """Take a message, which nobody else will get. Label one from the audit queue with `sample` = `audit`."""
    item = desk.reviewer.take(queue)
    return Taken(**dict(item)) if item else Response(status_code=204)


@router.post("/review/put-back", status_code=204)
def put_back(desk: ModelDesk, item: Returned) -> None:
    """Leave a message that was taken for someone else."""
    queues = ReviewQueues(desk.connection, desk.keys)
    # Otherwise a chosen message could be passed off as a random one.
    is_fair = item.queue != "audit" or queues.was_drawn_for_audit(item.id)
    if is_fair and find_served(desk.connection, desk.keys, [item.id]):
        queues.put_back(item.queue, item.id, item.priority)
