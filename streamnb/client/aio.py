"""The asyncio client."""

from collections.abc import AsyncIterator, Iterable
from typing import Any, Self

from streamnb.client.batching import Batcher
from streamnb.client.direct import DirectClassifier
from streamnb.client.operations import SOURCE_OF, TIMEOUT, Operations, Published, Sendable, accepted, wait_for
from streamnb.client.waiting import Waiters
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
from streamnb.store.async_connection import AsyncConnection
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys


class AsyncClient:
    """`Client` for asyncio: the same methods, awaited. Use it from one event loop."""

    def __init__(self, url: str | None = None, model: str | None = None) -> None:
        settings = Settings.load(redis_url=url, model=model)
        self.model = settings.model
        self._connection = AsyncConnection(settings.url)
        self._perform = self._connection.perform
        self._plans = Operations(settings.model, self._connection.address.block_ms)
        self._waiters = {
            kind: Waiters(self._connection, Keys(self.model), source) for kind, source in SOURCE_OF.items()
        }
        # Loading a model is long work for the processor, so it runs on a thread.
        self._thread_connection = Connection(settings.url)
        self._batcher = Batcher(
            self._connection, DirectClassifier(self._thread_connection, self.model), self.model
        )

    async def init(self, recipe: Recipe | None = None) -> bool:
        return await self._perform(self._plans.init(recipe))

    async def send(self, text: str | None = None, **fields: Any) -> Ticket:
        return (await self.send_many([Message.parse({"text": text, **fields})]))[0]

    async def send_many(self, messages: Iterable[Sendable]) -> list[Ticket]:
        return await self._perform(self._plans.send(messages))

    async def result(self, ticket: Ticket, timeout: float | None = TIMEOUT) -> Result:
        return accepted(await self.results([ticket], timeout))

    async def results(
        self, tickets: Iterable[Ticket], timeout: float | None = TIMEOUT
    ) -> list[Result | Rejection]:
        found = await self._waiters[Result].answers(*wait_for(tickets, timeout))
        return self._plans.read_answers(Result, found)

    async def feedback(self, id: str | None = None, label: str | None = None, **fields: Any) -> Ticket:
        return (await self.feedback_many([Feedback.parse({"id": id, "label": label, **fields})]))[0]

    async def feedback_many(self, feedback: Iterable[Feedback]) -> list[Ticket]:
        return await self._perform(self._plans.feedback(feedback))

    async def retract(self, id: str) -> Ticket:
        return await self.feedback(id, retract=True)

    async def receipt(self, ticket: Ticket, timeout: float | None = TIMEOUT) -> Receipt:
        return accepted(await self.receipts([ticket], timeout))

    async def receipts(
        self, tickets: Iterable[Ticket], timeout: float | None = TIMEOUT
    ) -> list[Receipt | Rejection]:
        found = await self._waiters[Receipt].answers(*wait_for(tickets, timeout))
        return self._plans.read_answers(Receipt, found)

    async def classify(self, text: Input, *, explain: bool = False) -> Prediction:
        return (await self.classify_many([text], explain=explain))[0]

    async def classify_many(self, texts: Iterable[Input], *, explain: bool = False) -> list[Prediction]:
        return await self._batcher.classify(texts, explain)

    async def metrics(self, sample: Sample | None = None) -> Metrics | None:
        return await self._perform(self._plans.metrics(sample))

    async def status(self) -> Health:
        return await self._perform(self._plans.status())

    async def conversation(self, name: str) -> Conversation | None:
        return await self._perform(self._plans.conversation(name))

    async def follow(
        self, kind: type[Published], after: str | None = None
    ) -> AsyncIterator[tuple[str, Published]]:
        """As `Client.follow`, except that "new" counts from the first step of the loop."""
        positions = await self._perform(self._plans.start_following(kind, after))
        while True:
            for item in await self._perform(self._plans.follow_on(kind, positions)):
                yield item

    async def close(self) -> None:
        for waiters in self._waiters.values():
            await waiters.close()
        self._thread_connection.close()
        await self._connection.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
