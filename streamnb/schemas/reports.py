"""What the workers and the bot tell of their own accord."""

import json
from typing import Annotated

from pydantic import (
    BeforeValidator,
    Field,
)

from streamnb.schemas.base import Output, Queue, Schema, Values


def _from_json(given: object) -> object:
    return json.loads(given) if isinstance(given, str) else given


class Alert(Output):
    """Something that a person should look at: one entry of the `alerts` stream."""

    kind: str
    """`drift` in the traffic or its labels, `retention` that is held back, or `damage` to the model.
    From the bot: `escalation`, `recovered`, `handover` or `rule`."""
    conversation: str | None = None
    mood: float | None = None
    id: str | None = None
    """The message that set it off."""
    ids: Annotated[list[str], BeforeValidator(_from_json)] | None = None
    """The messages behind a change of mood."""
    rule: str | None = None
    late: bool = False
    """Whether that message was older than `reply_max_age` by then."""
    edit: bool = False
    stream: str | None = None
    group: str | None = None
    """The consumer group that keeps a stream from being trimmed."""
    signal: str | None = None
    """What showed it: audit `accuracy`, or the `mix` of served labels."""
    label: str | None = None
    """The label whose share rose most."""
    before: float | None = None
    now: float | None = None
    """The accuracy, or that label's share."""
    detail: str
    version: int


class Reply(Output):
    """What the bot says to a message: one entry of the `replies` stream."""

    id: str
    """The message's id."""
    conversation: str
    """Empty if the message had none."""
    text: str
    rule: str
    meta: str | None = None


class Conversation(Schema):
    """What the bot knows of a conversation."""

    mood: float
    """From -1 to 1, as of its last message."""
    escalated: bool
    with_person: bool
    """Whether an agent has joined or it was handed over, so that the bot no longer replies."""
    entry: str
    """The last of its messages that the bot has taken."""


class Health(Output):
    """How a model and its workers are doing: one entry of the `health` stream."""

    worker: str | None = None
    """Who reported it."""
    backlog: int | None = None
    """The messages not yet answered. A worker leaves it out while Redis cannot tell without counting."""
    oldest_age: float
    """Seconds since the oldest of them was sent, or 0."""
    feedback_age: float
    """Seconds since the oldest feedback that has no answer yet was sent, or 0."""
    throughput: float
    """Messages answered a second, by all workers, over the last few seconds."""
    deliveries: int
    """The copies and webhooks that are waiting, or being retried."""
    workers: int
    """How many are live."""
    version: int
    examples: int
    labels: int
    counts: int
    """How many counts are above zero."""


class ReviewItem(Schema):
    """A message that is worth labelling."""

    id: str
    text: str
    values: Values | None = None
    queue: Queue
    guess: str | None = None
    """The label that was served. It is withheld for the audit, so as not to sway the person."""
    priority: float = Field(exclude=True, repr=False)
