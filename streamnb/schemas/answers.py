"""What users get back for a message or for feedback."""

from collections.abc import Mapping
from typing import Self

from pydantic import (
    Field,
)

from streamnb.schemas.base import Outcome, Output, Reason, Role, Schema


class Ticket(Schema):
    """Proof that an entry is on its stream, with which to wait for the answer."""

    id: str
    """The id to give feedback on."""
    entry: str
    """The stream entry id."""
    after: str = Field(exclude=True, repr=False)
    """Where the stream of answers stood just before."""


class _Answer(Output):
    label: str
    """The best label, or empty if the model abstains."""
    confidence: float
    """The estimated chance that `label` (or `guess`) is right, to four decimals."""
    version: int
    """The version of the model that answered. It rises whenever answers may change."""
    reason: Reason | None = None
    """Why `label` is empty."""
    guess: str | None = None
    """The best label, when the reason is `low_confidence`."""
    source: str | None = None
    """What outranked the statistics: a `rule`, or an `example` of this very text."""
    rule: str | None = None
    """The name of that rule."""


class Pull(Schema):
    """One part of a score."""

    name: str
    towards: dict[str, float]
    """How hard it pulls towards each label, or if negative, away from it."""


class Explanation(Schema):
    """Why a text scores as it does. The pulls of `words` and `others` sum to `scores`."""

    scores: dict[str, float]
    """Each label's score, highest first. Their softmax is the probabilities, unless a `source` decides."""
    log_joint: dict[str, float]
    """The scores before they are centred and the temperature applies. Unadjusted, ln P(label, message)."""
    words: list[Pull]
    """Each distinct token, with its runs of characters and its share of each run of tokens."""
    others: list[Pull]
    """What belongs to no word, such as the prior."""


class Prediction(_Answer):
    """The model's direct answer for a text."""

    probabilities: dict[str, float]
    """The chance of each label, highest first. Empty when there is nothing to go on."""
    explanation: Explanation | None = None
    """If it was asked for, and there is anything to go on."""


class Result(_Answer):
    """A worker's answer to a message: one entry of the `results` stream."""

    id: str
    """The message's id."""
    entry: str | None = None
    """The message's stream entry id, if it had an id of its own."""
    conversation: str | None = None
    role: Role | None = None
    meta: str | None = None


class Receipt(Output):
    """What feedback did: one entry of the `receipts` stream."""

    entry: str
    """The feedback's stream entry id."""
    id: str
    """The example's id, with which to relabel or retract it."""
    outcome: Outcome
    label: str
    """The label learned or retracted. Empty if there was nothing to retract."""
    version: int
    """Every message sent from now on is classified at this version or a later one."""
    now: str
    """The label that this version gives the text. Empty if it abstains."""


class Rejection(Output):
    """An entry that could not be handled: one entry of the `errors` stream."""

    stream: str
    """Where the entry came from."""
    entry: str
    """Its stream entry id."""
    id: str
    code: str
    """The kind of problem, such as `missing_field` or `unknown_id`."""
    detail: str
    """The cause and the cure."""
    replayable: bool = True
    """Whether `input` is the whole entry, and not a shortened or escaped form of it."""
    input: dict[str, str] = Field(default={})
    """The entry's fields."""

    @classmethod
    def from_fields(cls, flat: Mapping[str, str]) -> Self:
        given = {name.removeprefix("in:"): value for name, value in flat.items() if name.startswith("in:")}
        return cls.model_validate({**flat, "input": given})
