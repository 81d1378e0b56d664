"""Sends commands from an event loop, as `connection` does from threads."""

import asyncio
import math
from collections import defaultdict
from typing import Any, TypeVar

import redis
import redis.asyncio

from streamnb.store.address import Address, Node
from streamnb.store.commands import Command, Plan
from streamnb.store.exchanges import Exchange, Steps
from streamnb.store.failures import NodeError
from streamnb.store.pools import COMMANDS_AT_ONCE, FAILURES, REFUSALS, Pools, met_a_replica, pack
from streamnb.store.routing import Router

T = TypeVar("T")

_EXCHANGES_AT_ONCE = 32
"""For each server. Other coroutines wait, or a burst of them would use up the process's files."""


class AsyncConnection:
    """`Connection` for one event loop."""

    def __init__(self, url: str, patience: float | None = None) -> None:
        self.address = Address(url)
        self._pools = Pools(self.address, redis.asyncio, "FakeAsyncRedisConnection")
        self._router = Router(self.address, patience)
        self._turns = defaultdict[Node, asyncio.Semaphore](lambda: asyncio.Semaphore(_EXCHANGES_AT_ONCE))
        self._timeouts: dict[Node, NodeError] = {}

    async def run(self, *commands: Command, near: str | None = None) -> list[Any]:
        return await self._drive(self._router.run(commands, near))

    async def perform(self, plan: Plan[T]) -> T:
        return await self._drive(self._router.perform(plan))

    async def close(self) -> None:
        for pool in self._pools.all():
            await pool.disconnect()

    async def _drive(self, steps: Steps[T]) -> T:
        try:
            step = next(steps)
            while True:
                try:
                    replies = await self._take(step)
                except NodeError as failure:
                    step = steps.throw(failure)
                else:
                    step = steps.send(replies)
        except StopIteration as done:
            outcome: T = done.value
            return outcome

    async def _take(self, step: Exchange | float) -> list[Any]:
        if not isinstance(step, Exchange):
            await asyncio.sleep(step)
            return []
        if step.commands[-1][0] == "XREAD":  # It would hold its turn for long. Each reader has only one.
            return await self._exchange(step)
        timeout_before = self._timeouts.get(step.node)
        async with self._turns[step.node]:
            # Behind a frozen server, a long queue would otherwise time out a few at a time.
            if self._timeouts.get(step.node) is not timeout_before:
                raise NodeError(step.node, redis.TimeoutError("It does not answer"), sent=False)
            try:
                return await self._exchange(step)
            except NodeError as failure:
                if failure.is_timeout:
                    self._timeouts[step.node] = failure
                raise

    async def _exchange(self, step: Exchange) -> list[Any]:
        replies: list[Any] = []
        pool, cancellations = self._pools[step.node], _cancellations()
        try:
            connection = await pool.get_connection()
        except FAILURES as error:
            raise NodeError(step.node, error, sent=False) from None
        try:
            await connection.send_packed_command(list(pack(step.commands)))
            # redis-py sends under `asyncio.wait_for`, which can swallow a cancellation before Python 3.12.
            if _cancellations() > cancellations:
                raise asyncio.CancelledError
            while unread := len(step.commands) - len(replies):
                replies += await _read(connection, min(unread, COMMANDS_AT_ONCE))
            if met_a_replica(replies):
                await connection.disconnect(nowait=True)
        except BaseException as error:
            await connection.disconnect(nowait=True)
            if isinstance(error, redis.RedisError):
                raise NodeError(step.node, error, sent=True) from None
            raise
        finally:
            await pool.release(connection)
        return replies


def _cancellations() -> int:
    task = asyncio.current_task()
    return task.cancelling() if task else 0


async def _read(connection: Any, count: int) -> list[Any]:
    """Read replies under one timer, since one each would cost several times as much as the reading."""
    replies: list[Any] = []
    try:
        async with asyncio.timeout(connection.socket_timeout):
            for _ in range(count):
                try:
                    replies.append(
                        await connection.read_response(timeout=math.inf, disconnect_on_error=False)
                    )
                except REFUSALS as refusal:
                    replies.append(refusal)
    except TimeoutError:
        raise redis.TimeoutError("Timeout reading from the socket") from None
    return replies
