"""Classifies what many coroutines ask at about the same time in one go."""

import asyncio
from collections.abc import Iterable
from itertools import islice

from streamnb.client.direct import DirectClassifier
from streamnb.fields import several
from streamnb.model.inputs import Input, to_columns
from streamnb.schemas import Prediction
from streamnb.store.async_connection import AsyncConnection
from streamnb.store.keys import Keys

_CHARACTERS_ON_THE_LOOP = 2_000
"""A request with more than this goes to a thread, so that it holds up no other."""


class Batcher:
    """One look at the model's head serves every request that came before it, so each is still current."""

    def __init__(self, connection: AsyncConnection, direct: DirectClassifier, model: str) -> None:
        self._connection = connection
        self._direct = direct
        self._read_head = ("HGET", Keys(model).model, "head")
        self._waiting: list[tuple[list[Input], asyncio.Future[list[Prediction]]]] = []
        self._task: asyncio.Task[None] | None = None

    async def classify(self, texts: Iterable[Input], explain: bool) -> list[Prediction]:
        items = list(several(texts))
        # Checked alone, so that one bad request does not fail the others.
        if explain or sum(map(len, to_columns(items).texts)) + 50 * len(items) > _CHARACTERS_ON_THE_LOOP:
            return await asyncio.to_thread(self._direct.classify, items, explain)
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[list[Prediction]] = loop.create_future()
        self._waiting.append((items, answer))
        if self._task is None or self._task.done():
            self._task = loop.create_task(self._serve())
        return await answer

    async def _serve(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            try:
                predictions = iter(await self._classify([item for items, _ in batch for item in items]))
            except Exception as error:
                for _, answer in batch:
                    if not answer.done():
                        answer.set_exception(error)
                continue
            for items, answer in batch:
                own = list(islice(predictions, len(items)))
                if not answer.done():
                    answer.set_result(own)

    async def _classify(self, items: list[Input]) -> list[Prediction]:
        [head] = await self._connection.run(self._read_head)
        at_once = self._direct.classify_if_current((head or b"").decode(), items)
        return await asyncio.to_thread(self._direct.classify, items, False) if at_once is None else at_once
