"""The blocking client."""

from collections.abc import Iterable, Iterator
from itertools import chain, count
from typing import Any, Self

from streamnb.client.direct import DirectClassifier
from streamnb.client.operations import TIMEOUT, Operations, Published, Sendable, accepted
from streamnb.config import Recipe, Settings
from streamnb.model.inputs import Input
from streamnb.schemas import (
    Conversation,
    Feedback,
    Health,
    Message,
    Metrics,
    Prediction,
    Receipt,
    Rejection,
    Result,
    Sample,
    Ticket,
)
from streamnb.store.connection import Connection


class Client:
    """Talks to one model. Threads may share a client.

    `url` and `model` default to STREAMNB_REDIS_URL and STREAMNB_MODEL.
    """

    def __init__(self, url: str | None = None, model: str | None = None) -> None:
        settings = Settings.load(redis_url=url, model=model)
        self.model = settings.model
        self.connection = Connection(settings.url)
        """For streamnb's own tools, so that they need no second pool."""
        self._perform = self.connection.perform
        self._plans = Operations(settings.model, self.connection.address.block_ms)
        self._direct = DirectClassifier(self.connection, self.model)

    def init(self, recipe: Recipe | None = None) -> bool:
        """Make the model, or give one that has no examples this recipe. Return whether it did."""
        return self._perform(self._plans.init(recipe))

    def send(self, text: str | None = None, **fields: Any) -> Ticket:
        """Queue a message. It takes the other fields of `Message` by name."""
        return self.send_many([Message.parse({"text": text, **fields})])[0]

    def send_many(self, messages: Iterable[Sendable]) -> list[Ticket]:
        """Queue messages, or none of them if one is refused."""
        return self._perform(self._plans.send(messages))

    def result(self, ticket: Ticket, timeout: float | None = TIMEOUT) -> Result:
        """Wait for a message's result. Raise `InvalidInputError` if a worker rejected it."""
        return accepted(self.results([ticket], timeout))

    def results(self, tickets: Iterable[Ticket], timeout: float | None = TIMEOUT) -> list[Result | Rejection]:
        """Wait for the answers to messages, and return them in the same order."""
        return self._perform(self._plans.answers(Result, tickets, timeout))

    def feedback(self, id: str | None = None, label: str | None = None, **fields: Any) -> Ticket:
        """Queue the right label for a message, or for a `text`. It takes the fields of `Feedback`."""
        return self.feedback_many([Feedback.parse({"id": id, "label": label, **fields})])[0]

    def feedback_many(self, feedback: Iterable[Feedback]) -> list[Ticket]:
        return self._perform(self._plans.feedback(feedback))

    def retract(self, id: str) -> Ticket:
        """Queue the retraction of an example."""
        return self.feedback(id, retract=True)

    def receipt(self, ticket: Ticket, timeout: float | None = TIMEOUT) -> Receipt:
        """Wait until feedback is learned. Raise `InvalidInputError` if a worker rejected it."""
        return accepted(self.receipts([ticket], timeout))

    def receipts(
        self, tickets: Iterable[Ticket], timeout: float | None = TIMEOUT
    ) -> list[Receipt | Rejection]:
        """Wait for the answers to feedback, and return them in the same order."""
        return self._perform(self._plans.answers(Receipt, tickets, timeout))

    def classify(self, text: Input, *, explain: bool = False) -> Prediction:
        """Answer in this process, with the current model and no worker. Nothing is stored."""
        return self.classify_many([text], explain=explain)[0]

    def classify_many(self, texts: Iterable[Input], *, explain: bool = False) -> list[Prediction]:
        return self._direct.classify(texts, explain)

    def metrics(self, sample: Sample | None = None) -> Metrics | None:
        """Return the latest metrics, if any: those of `audit` once that has support, or else of `all`."""
        return self._perform(self._plans.metrics(sample))

    def status(self) -> Health:
        """Return the backlog, the live workers and the model's size."""
        return self._perform(self._plans.status())

    def conversation(self, name: str) -> Conversation | None:
        """Return what the bot knows of a conversation, if anything."""
        return self._perform(self._plans.conversation(name))

    def follow(self, kind: type[Published], after: str | None = None) -> Iterator[tuple[str, Published]]:
        """Yield each new entry of a kind, such as `Result` or `Alert`, with its position.

        Pass a position as `after` to resume from it, or "0" to start at the beginning.
        """
        positions = self._perform(self._plans.start_following(kind, after))
        return chain.from_iterable(self._perform(self._plans.follow_on(kind, positions)) for _ in count())

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
