"""What the server holds for each model, and how a route gets it."""

import asyncio
import threading
from functools import cached_property
from typing import Annotated, TypeVar

from fastapi import Depends, Request

from streamnb.client.aio import AsyncClient
from streamnb.client.review import Reviewer
from streamnb.config import Settings
from streamnb.errors import ConfigError, UnknownModelError
from streamnb.model.labels import LabelRules
from streamnb.store.async_connection import AsyncConnection
from streamnb.store.commands import Plan
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.models import require_model
from streamnb.store.snapshot import read_snapshot
from streamnb.worker.wordlist import Wordlist

T = TypeVar("T")


class Desk:
    def __init__(self, desks: "Desks", model: str) -> None:
        self.model, self.keys = model, Keys(model)
        self.client = AsyncClient(desks.settings.url, model)
        self.connection = desks.connection
        """For routes that run on a thread."""
        self.wordlist = Wordlist(self.connection, model)
        self.stopping = desks.stopping
        self._desks = desks

    @cached_property
    def reviewer(self) -> Reviewer:
        return Reviewer("", self._desks.settings.url, self.model)

    def key_of(self, label: str) -> Plan[str]:
        """Return the key that a filter means by a label or its alias."""
        return label and LabelRules((yield from read_snapshot(self.model)).recipe).key_of(label)

    async def perform(self, plan: Plan[T]) -> T:
        return await self._desks.async_connection.perform(plan)

    async def close(self) -> None:
        if "reviewer" in vars(self):
            self.reviewer.close()
        await self.client.close()


class Desks:
    def __init__(self, settings: Settings, stopping: threading.Event) -> None:
        self.settings, self.stopping = settings, stopping
        self.connection, self.async_connection = Connection(settings.url), AsyncConnection(settings.url)
        self.open: dict[str, Desk] = {}

    async def get(self, model: str) -> Desk:
        """Return a model's desk, if the model exists now."""
        try:
            if model not in self.open:
                Settings.load(model=model)
            await self.async_connection.perform(require_model(model))
        except (ConfigError, UnknownModelError) as error:
            if gone := self.open.pop(model, None):
                await gone.close()
            raise UnknownModelError(str(error)) from None
        if model not in self.open:
            self.open[model] = Desk(self, model)
        return self.open[model]

    def model_for(self, request: Request) -> str:
        return str(request.path_params.get("model", self.settings.model))

    async def close(self) -> None:
        await asyncio.gather(self.async_connection.close(), *(desk.close() for desk in self.open.values()))
        self.connection.close()


async def desks_of(request: Request) -> Desks:
    desks: Desks = request.app.state.desks
    return desks


async def _desk_of(request: Request) -> Desk:
    desks = await desks_of(request)
    return await desks.get(desks.model_for(request))


AllDesks = Annotated[Desks, Depends(desks_of)]
ModelDesk = Annotated[Desk, Depends(_desk_of)]
