"""Sends commands on redis-py's connections, and returns raw replies. `routing` decides where they go."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

import hiredis
import redis
import redis.asyncio

from streamnb.errors import ConfigError, StoreError, StoreUnavailableError
from streamnb.store.address import Address, Node
from streamnb.store.commands import Command, Plan
from streamnb.store.exchanges import Exchange, Steps
from streamnb.store.failures import NodeError
from streamnb.store.pipelines import first_key
from streamnb.store.routing import Router
from streamnb.store.topology import Topology

T = TypeVar("T")

_REFUSALS = (redis.ResponseError, redis.BusyLoadingError)
_FAILURES = (redis.RedisError, OSError)
_COMMANDS_AT_ONCE = 64
_EXCHANGES_AT_ONCE = 32
"""For each server. Other coroutines wait, or a burst of them would use up the process's files."""


class Line:
    """One connection, on which replies come in the order that commands were sent. Nothing is resent."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def send(self, *commands: Command) -> None:
        self._connection.send_packed_command(_pack(commands))

    def receive(self) -> Any:
        return self._connection.read_response()


class _RoutedLine(Line):
    """Connects once it knows a key, and fails as soon as its server is known to be replaced."""

    def __init__(self, connect: Callable[[str | None], Any], check: Callable[[], None], key: str | None):
        super().__init__(connect(key) if key else None)
        self._connect = connect
        self._check = check
        self._held: list[Command] = []

    def send(self, *commands: Command) -> None:
        if self._connection:
            self._check()
            super().send(*commands)
        else:
            self._held += commands
            if key := first_key(commands):
                self._open(key)

    def receive(self) -> Any:
        if not self._connection:
            self._open(None)
        return super().receive()

    def _open(self, key: str | None) -> None:
        self._connection = self._connect(key)
        super().send(*self._held)


class _Pools:
    """One of redis-py's pools for each server, from its sync or its async package."""

    def __init__(self, address: Address, package: Any, fake_class: str) -> None:
        self._address = address
        self._package = package
        self._fake_class = fake_class
        self._pools: dict[Node, Any] = {}
        try:
            pool = self[address.seeds[0]]
            pool.connection_class(**pool.connection_kwargs)
        except (TypeError, ValueError, redis.RedisError):
            raise ConfigError(
                "The Redis URL has an option that redis-py refuses. Check what follows its ?."
            ) from None

    def __getitem__(self, node: Node) -> Any:
        if node not in self._pools:
            options = self._address.options(self._package.connection.parse_url, node)
            if self._address.memory_server:
                import fakeredis

                options["connection_class"] = getattr(fakeredis, self._fake_class)
            self._pools.setdefault(node, self._package.ConnectionPool(**options))
        return self._pools[node]

    def all(self) -> list[Any]:
        return list(self._pools.values())


class Connection:
    """Pools of connections, which threads may share.

    `patience` is how many seconds to wait for a failover or a migration, whatever the URL says.
    """

    def __init__(self, url: str, patience: float | None = None) -> None:
        self.address = Address(url)
        self._pools = _Pools(self.address, redis, "FakeRedisConnection")
        self._router = Router(self.address, patience)

    @contextmanager
    def line(self, near: str | None = None) -> Iterator[Line]:
        """Open a line to the server that holds the key `near`, or else the first key that is sent."""
        topology = self._drive(self._router.topology())
        node = self.address.seeds[0]

        def connect(key: str | None) -> Any:
            nonlocal node
            node = self._drive(self._router.locate(key))
            return borrowed.enter_context(self._borrow(node))

        def check() -> None:
            if self._drive(topology.is_replaced(node)):
                raise StoreUnavailableError(f"Redis at {node} is no longer the primary. Connect again.")

        try:
            with ExitStack() as borrowed:
                yield Line(connect(near)) if type(topology) is Topology else _RoutedLine(connect, check, near)
        except NodeError as failure:
            raise self._router.give_up(failure) from None

    def run(self, *commands: Command, near: str | None = None) -> list[Any]:
        """Send commands in one round trip, and return their replies.

        They all go to one server: the one that holds the key `near`, or else their own first key.
        """
        return self._drive(self._router.run(commands, near))

    def start(self, *commands: Command) -> Callable[[], list[Any]]:
        """As `run`, but return once the commands are sent. Call what is returned, once, for the replies."""
        exchanges = self._exchange(self._router.run(commands))
        while commands[-1] not in next(exchanges).commands:
            pass  # It is still finding the server.
        return partial(_finish, exchanges)

    def perform(self, plan: Plan[T]) -> T:
        try:
            commands = next(plan)
            while True:
                try:
                    replies = self._drive(self._router.run(commands))
                except StoreError as failure:
                    commands = plan.throw(failure)
                else:
                    commands = plan.send(replies)
        except StopIteration as done:
            outcome: T = done.value
            return outcome

    def scan_hash(self, key: str, count: int) -> Iterator[list[bytes]]:
        """Yield a hash in pages of names and values. Each page is read only when it is asked for."""
        [(cursor, page)] = self.run(("HSCAN", key, 0, "COUNT", count))
        node = self._drive(self._router.locate(key)) if cursor != b"0" else None
        yield page
        while cursor != b"0":
            [(cursor, page)] = self.run(("HSCAN", key, cursor, "COUNT", count))
            # On another server the cursor would skip some fields and repeat others.
            if self._drive(self._router.locate(key)) != node:
                raise StoreUnavailableError(f"The model left Redis at {node} while it was read. Try again.")
            yield page

    def close(self) -> None:
        for pool in self._pools.all():
            pool.disconnect()

    def _drive(self, steps: Steps[T]) -> T:
        return _finish(self._exchange(steps))

    def _exchange(self, steps: Steps[T]) -> Generator[Exchange, None, T]:
        """Take the steps, stopping whenever commands have been sent and their replies are not yet read."""
        try:
            step = next(steps)
            while True:
                try:
                    replies = yield from self._take(step)
                except NodeError as failure:
                    step = steps.throw(failure)
                else:
                    step = steps.send(replies)
        except StopIteration as done:
            outcome: T = done.value
            return outcome

    def _take(self, step: Exchange | float) -> Generator[Exchange, None, list[Any]]:
        replies: list[Any] = []
        if not isinstance(step, Exchange):
            time.sleep(step)
            return replies
        with self._borrow(step.node) as connection:
            connection.send_packed_command(_pack(step.commands))
            yield step
            for _ in step.commands:
                try:
                    replies.append(connection.read_response(disconnect_on_error=False))
                except _REFUSALS as refusal:
                    replies.append(refusal)
            if _met_a_replica(replies):
                connection.disconnect()
        return replies

    @contextmanager
    def _borrow(self, node: Node) -> Iterator[Any]:
        pool = self._pools[node]
        try:
            connection = pool.get_connection()
        except _FAILURES as error:
            raise NodeError(node, error, sent=False) from None
        try:
            yield connection
        except BaseException as error:
            connection.disconnect()  # It may have replies still unread.
            if isinstance(error, redis.RedisError):
                raise NodeError(node, error, sent=True) from None
            raise
        finally:
            pool.release(connection)


class AsyncConnection:
    """`Connection` for one event loop."""

    def __init__(self, url: str, patience: float | None = None) -> None:
        self.address = Address(url)
        self._pools = _Pools(self.address, redis.asyncio, "FakeAsyncRedisConnection")
        self._router = Router(self.address, patience)
        self._turns = defaultdict[Node, asyncio.Semaphore](lambda: asyncio.Semaphore(_EXCHANGES_AT_ONCE))
        self._timeouts: dict[Node, NodeError] = {}

    async def run(self, *commands: Command, near: str | None = None) -> list[Any]:
        return await self._drive(self._router.run(commands, near))

    async def perform(self, plan: Plan[T]) -> T:
        try:
            commands = next(plan)
            while True:
                try:
                    replies = await self._drive(self._router.run(commands))
                except StoreError as failure:
                    commands = plan.throw(failure)
                else:
                    commands = plan.send(replies)
        except StopIteration as done:
            outcome: T = done.value
            return outcome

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
        except _FAILURES as error:
            raise NodeError(step.node, error, sent=False) from None
        try:
            await connection.send_packed_command(list(_pack(step.commands)))
            # redis-py sends under `asyncio.wait_for`, which can swallow a cancellation before Python 3.12.
            if _cancellations() > cancellations:
                raise asyncio.CancelledError
            while unread := len(step.commands) - len(replies):
                replies += await _read(connection, min(unread, _COMMANDS_AT_ONCE))
            if _met_a_replica(replies):
                await connection.disconnect(nowait=True)
        except BaseException as error:
            await connection.disconnect(nowait=True)
            if isinstance(error, redis.RedisError):
                raise NodeError(step.node, error, sent=True) from None
            raise
        finally:
            await pool.release(connection)
        return replies


def _finish(exchanges: Generator[Exchange, None, T]) -> T:
    try:
        while True:
            next(exchanges)
    except StopIteration as done:
        outcome: T = done.value
        return outcome


def _pack(commands: Sequence[Any]) -> Iterator[bytes]:
    """Pack a long pipeline in parts, so that Redis runs one while the next is packed."""
    for start in range(0, len(commands), _COMMANDS_AT_ONCE):
        yield b"".join(map(hiredis.pack_command, commands[start : start + _COMMANDS_AT_ONCE]))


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
                except _REFUSALS as refusal:
                    replies.append(refusal)
    except TimeoutError:
        raise redis.TimeoutError("Timeout reading from the socket") from None
    return replies


def _met_a_replica(replies: list[Any]) -> bool:
    """If so, a new connection may do better: a host's name or a proxy can lead to the new primary."""
    return redis.ReadOnlyError in map(type, replies)
