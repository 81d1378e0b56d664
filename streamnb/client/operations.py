"""What the clients do, written once as plans that either of them can perform."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from streamnb.config import Recipe, check_recipe, recipe_for
from streamnb.errors import InvalidInputError
from streamnb.fields import Fields, several
from streamnb.schemas import (
    SAMPLES,
    Alert,
    Conversation,
    Feedback,
    Health,
    Message,
    Metrics,
    Receipt,
    Rejection,
    Reply,
    Result,
    Sample,
    Ticket,
)
from streamnb.store import streams
from streamnb.store.commands import Plan, entry_order
from streamnb.store.health import read_health
from streamnb.store.keys import Keys
from streamnb.store.models import ensure_model, require_model

Sendable = str | Message | dict[str, Any]
"""A text, a message, or a message's fields."""
Answer = TypeVar("Answer", Result, Receipt)
Published = TypeVar("Published", Result, Receipt, Metrics, Rejection, Alert, Health, Reply)

TIMEOUT = 30.0
"""Long enough for a worker that is starting for the first time, or taking over from a dead one."""

STREAM_OF = {
    Result: "results",
    Receipt: "receipts",
    Metrics: "metrics",
    Rejection: "errors",
    Alert: "alerts",
    Health: "health",
    Reply: "replies",
}
SOURCE_OF = {Result: "messages", Receipt: "feedback"}


class Operations:
    def __init__(self, model: str, block_ms: int) -> None:
        self.model = model
        self._keys = Keys(model)
        self._block_ms = block_ms
        self._model_exists = False

    def init(self, recipe: Recipe | None) -> Plan[bool]:
        check_recipe(recipe)
        outcome = yield from ensure_model(self.model, recipe or recipe_for(self.model), replace=bool(recipe))
        return outcome != "kept"

    def require_model(self) -> Plan[None]:
        if not self._model_exists:
            yield from require_model(self.model)
            self._model_exists = True

    def send(self, messages: Iterable[Sendable]) -> Plan[list[Ticket]]:
        return self._append("messages", _checked(Message, messages))

    def feedback(self, feedback: Iterable[Feedback]) -> Plan[list[Ticket]]:
        return self._append("feedback", _checked(Feedback, feedback))

    def answers(
        self, kind: type[Answer], tickets: Iterable[Ticket], timeout: float | None
    ) -> Plan[list[Answer | Rejection]]:
        wait = wait_for(tickets, timeout)
        found = yield from streams.await_answers(self._keys, SOURCE_OF[kind], *wait, self._block_ms)
        return self.read_answers(kind, found)

    def read_answers(self, kind: type[Answer], found: Iterable[streams.Entry]) -> list[Answer | Rejection]:
        return [
            Rejection.from_fields(fields) if stream == self._keys.errors else kind.from_fields(fields)
            for stream, _, fields in found
        ]

    def metrics(self, sample: Sample | None) -> Plan[Metrics | None]:
        if sample not in (None, *SAMPLES):
            raise InvalidInputError(
                "bad_field", f"There is no sample {sample!r}. Choose {' or '.join(SAMPLES)}."
            )
        yield from self.require_model()
        latest = map(Metrics.from_fields, (yield from streams.latest_metrics(self._keys)))
        by_sample = {metrics.sample: metrics for metrics in latest}
        audit = by_sample.get("audit")
        return by_sample.get(sample or ("audit" if audit and audit.support else "all"))

    def status(self) -> Plan[Health]:
        yield from self.require_model()
        return (yield from read_health(self.model))[0]

    def conversation(self, name: str) -> Plan[Conversation | None]:
        from streamnb.store.talks import read_conversation  # NumPy is slow to import.

        yield from self.require_model()
        talk = yield from read_conversation(self._keys, str(name))
        return Conversation.model_validate(talk) if talk else None

    def start_following(self, kind: type[Published], after: str | None) -> Plan[dict[str, str]]:
        if kind not in STREAM_OF:
            kinds = ", ".join(one.__name__ for one in STREAM_OF)
            raise InvalidInputError(
                "bad_field", f"{kind!r} cannot be followed. Pass one of the classes {kinds}."
            )
        if after is not None and not streams.is_position(after := str(after)):
            raise InvalidInputError(
                "bad_field", '`after` is no position. Pass one that `follow` gave, or "0".'
            )
        yield from self.require_model()
        stream = self._keys.stream(STREAM_OF[kind])
        if after is None:
            entries = yield from streams.latest(stream)
            after = entries[0].position if entries else "0"
        return {stream: after}

    def follow_on(
        self, kind: type[Published], positions: dict[str, str]
    ) -> Plan[list[tuple[str, Published]]]:
        entries = yield from streams.read_on(positions, self._block_ms)
        return [(entry.position, kind.from_fields(entry.fields)) for entry in entries]

    def _append(self, source: str, columns: Fields) -> Plan[list[Ticket]]:
        yield from self.require_model()
        return (yield from streams.append(self._keys, source, columns)).tickets()


def wait_for(given: Iterable[Ticket], timeout: float | None) -> tuple[list[str], str, float]:
    """Return the tickets' entries, the position after which their answers come, and the seconds to wait."""
    tickets = list(given)
    if not all(isinstance(ticket, Ticket) for ticket in tickets):
        raise InvalidInputError(
            "bad_field", "That is not a `Ticket`. Pass what `send` or `feedback` returned."
        )
    after = min({ticket.after for ticket in tickets}, key=entry_order, default="0-0")
    return [ticket.entry for ticket in tickets], after, math.inf if timeout is None else timeout


def accepted(answers: Sequence[Answer | Rejection]) -> Answer:
    """Return the one answer, or raise why a worker rejected the entry."""
    [answer] = answers
    if isinstance(answer, Rejection):
        raise InvalidInputError(answer.code, answer.detail)
    return answer


def _checked(kind: type[Message | Feedback], given: Iterable[object]) -> Fields:
    """Return the items as columns, or say which of several is refused."""
    items = list(several(given))
    try:
        return kind.to_columns(items)
    except InvalidInputError:
        for index, item in enumerate(items if len(items) > 1 else ()):
            try:
                kind.to_columns([item])
            except InvalidInputError as error:
                detail = f"Nothing was sent, because of the item at index {index}: {error}"
                raise InvalidInputError(error.code, detail) from None
        raise
