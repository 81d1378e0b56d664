"""What goes into the streams and what comes out of them."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import msgspec
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from streamnb import fields
from streamnb.errors import InvalidInputError

Role = Literal["user", "agent", "bot"]
Reason = Literal["not_ready", "no_known_tokens", "low_confidence"]
Outcome = Literal["learned", "relabelled", "retracted", "unchanged"]
Sample = Literal["audit", "all"]
SAMPLES: tuple[Sample, ...] = ("audit", "all")
Queue = Literal["audit", "unsure"]
Values = Annotated[
    dict[str, int | float],
    BeforeValidator(lambda values: fields.parse_values(values) if isinstance(values, str) else values),
]


def _from_json(given: object) -> object:
    return json.loads(given) if isinstance(given, str) else given


class _Schema(BaseModel):
    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, hide_input_in_errors=True, defer_build=True
    )


class _Input(_Schema):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Build one from its fields, raising `InvalidInputError` with the code a worker would give."""
        try:
            return cls.model_validate(given)
        except ValidationError as invalid:
            problem = invalid.errors()[0]
            cause = problem.get("ctx", {}).get("error")
            if isinstance(cause, InvalidInputError):
                raise cause from None
            name = ".".join(map(str, problem["loc"]))
            raise InvalidInputError("bad_field", f"`{name}` is not valid. {problem['msg']}.") from None

    def to_fields(self) -> dict[str, str]:
        """Return the flat fields of its stream entry."""
        return {
            name: fields.spell(value)
            for name, value in self.__dict__.items()
            if value is not None and value is not False
        }

    def _checked_fields(self) -> dict[str, str]:
        flat = self.to_fields()
        for name, value in flat.items():
            fields.check_text(name, value)
        return flat


class Message(_Input):
    """A text to classify: one entry of the `messages` stream."""

    text: str | None = None
    """What was written, up to 256 KiB."""
    id: str | None = None
    """Your own name for it. The default is its stream entry id. An id sent again is an edit."""
    conversation: str | None = None
    """The thread that it belongs to. It is copied to the result."""
    author: str | None = None
    """Who wrote it."""
    role: Role | None = None
    """Which side wrote it, `user` if left out. It is copied to the result."""
    meta: str | None = None
    """Anything else, up to 16 KiB. It is copied to the result, unread."""
    values: Values | None = None
    """Named numbers, in place of or beside `text`. A `gaussian` model reads them."""
    silent: bool = False
    """The bot gives it no reply, and does not hand it over."""
    late: bool = False
    """It was written long before it was sent, so the bot treats it as past `reply_max_age`."""

    @model_validator(mode="after")
    def _obey_the_contract(self) -> Self:
        fields.check_messages(
            {name: [value] for name, value in {"text": None, **self._checked_fields()}.items()}
        )
        return self


class Feedback(_Input):
    """A verdict on a message or a text: one entry of the `feedback` stream."""

    id: str | None = None
    """The message or example that it is about."""
    label: Annotated[str, AfterValidator(fields.clean_label)] | None = None
    """The right label."""
    text: str | None = None
    """The text to learn. The default is the text of the message."""
    values: Values | None = None
    """Named numbers, in place of or beside `text`. The default is those of the message."""
    author: str | None = None
    conversation: str | None = None
    """Whose text it is and where it is from, for `forget`. The default is those of the message."""
    by: str | None = None
    """Who gave the verdict."""
    weight: int = 1
    """How many examples it counts as, up to 1,000,000."""
    retract: bool = False
    """Unlearn `id`, as if it had never been labelled."""
    undo: int | None = Field(default=None, ge=0)
    """Take back what `by` said of `id` since this time, in milliseconds since 1970."""
    sample: Sample | None = None
    """`audit` counts it in the audit metrics, if `id` was drawn from the audit queue."""

    @model_validator(mode="after")
    def _obey_the_contract(self) -> Self:
        fields.check_weight(self.weight)
        fields.check_ids([self.id])
        if values := self._checked_fields().get("values"):
            fields.parse_values(values)
        actions = (self.label is not None) + self.retract + (self.undo is not None)
        if actions == 0:
            raise InvalidInputError("missing_field", "The feedback has no `label`. Add one, or `retract`.")
        if actions > 1:
            raise InvalidInputError(
                "bad_field", "`label`, `retract` and `undo` exclude each other. Send one."
            )
        if self.label is None and self.id is None:
            raise InvalidInputError("missing_field", "A retraction has no `id`. Name what to unlearn.")
        if self.id is None and self.text is None and self.values is None:
            raise InvalidInputError("missing_field", "The feedback has no `id` and no `text`. Add either.")
        return self


class Ticket(_Schema):
    """Proof that an entry is on its stream, with which to wait for the answer."""

    id: str
    """The id to give feedback on."""
    entry: str
    """The stream entry id."""
    after: str = Field(exclude=True, repr=False)
    """Where the stream of answers stood just before."""


class _Output(_Schema):
    @classmethod
    def from_fields(cls, flat: Mapping[str, str]) -> Self:
        """Build one from the flat fields of its stream entry."""
        return cls.model_validate(flat)


class _Answer(_Output):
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


class Pull(_Schema):
    """One part of a score."""

    name: str
    towards: dict[str, float]
    """How hard it pulls towards each label, or if negative, away from it."""


class Explanation(_Schema):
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


class Receipt(_Output):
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


class Rejection(_Output):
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
    input: dict[str, str] = {}
    """The entry's fields."""

    @classmethod
    def from_fields(cls, flat: Mapping[str, str]) -> Self:
        given = {name.removeprefix("in:"): value for name, value in flat.items() if name.startswith("in:")}
        return cls.model_validate({**flat, "input": given})


class Alert(_Output):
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


class Reply(_Output):
    """What the bot says to a message: one entry of the `replies` stream."""

    id: str
    """The message's id."""
    conversation: str
    """Empty if the message had none."""
    text: str
    rule: str
    meta: str | None = None


class Conversation(_Schema):
    """What the bot knows of a conversation."""

    mood: float
    """From -1 to 1, as of its last message."""
    escalated: bool
    with_person: bool
    """Whether an agent has joined or it was handed over, so that the bot no longer replies."""
    entry: str
    """The last of its messages that the bot has taken."""


class Health(_Output):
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


class ReviewItem(_Schema):
    """A message that is worth labelling."""

    id: str
    text: str
    values: Values | None = None
    queue: Queue
    guess: str | None = None
    """The label that was served. It is withheld for the audit, so as not to sway the person."""
    priority: float = Field(exclude=True, repr=False)


class LabelMetrics(_Schema):
    """How well one label is served."""

    precision: float | None = None
    """The share of its answers that were right. None if it was never served."""
    recall: float | None = None
    """The share of its messages that were found. None if no message had it."""
    f1: float
    support: int
    """The answered messages that truly have this label."""
    precision_low: float | None = None
    precision_high: float | None = None
    recall_low: float | None = None
    recall_high: float | None = None
    """The 95% Wilson intervals, for the `audit` sample."""


class Metrics(_Output):
    """Rolling scores of the labels that were served: one entry of the `metrics` stream."""

    sample: str
    """`audit` is a random sample of the traffic. `all` is whatever people chose to label."""
    support: int
    """The labelled ids in the window that the model gave a label for."""
    coverage: float | None = None
    """The share of the window that the model gave a label for."""
    accuracy: float | None = None
    accuracy_low: float | None = None
    accuracy_high: float | None = None
    """The 95% Wilson interval, for the `audit` sample."""
    precision: float | None = None
    """The mean over the labels that have one, as are `recall` and `f1`."""
    recall: float | None = None
    f1: float | None = None
    labels: dict[str, LabelMetrics] = {}
    """By case-folded label."""
    confusion: dict[str, dict[str, int]] = {}
    """True label → served label → count."""
    version: int

    def name_of(self, key: str) -> str:
        """Return the shown spelling of a key of `labels`."""
        return self._names.get(key, key)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {fields.label_key(name): name for true, row in self.confusion.items() for name in (true, *row)}

    def to_flat(self) -> dict[str, Any]:
        """Return its values under the names that its stream entry gives them."""
        flat = self.model_dump(exclude_none=True)
        for label, scores in flat.pop("labels").items():
            flat |= {f"{name}:{label}": score for name, score in scores.items()}
        return flat

    def to_fields(self) -> dict[str, str]:
        """Return the flat fields of its stream entry."""
        return {name: fields.spell(value) for name, value in self.to_flat().items()}

    @classmethod
    def from_fields(cls, flat: Mapping[str, str]) -> Self:
        labels: dict[str, dict[str, str]] = {}
        for field, score in flat.items():
            name, _, label = field.partition(":")
            if label and name in LabelMetrics.model_fields:
                labels.setdefault(label, {})[name] = score
        confusion = msgspec.json.decode(flat["confusion"])
        return cls.model_validate({**flat, "labels": labels, "confusion": confusion})
