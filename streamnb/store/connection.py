"""Sends commands on redis-py's connections, and returns raw replies. `routing` decides where they go."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

import redis

from streamnb.errors import StoreUnavailableError
from streamnb.store.address import Address, Node
from streamnb.store.commands import Command, Plan
from streamnb.store.exchanges import Exchange, Steps
from streamnb.store.failures import NodeError
from streamnb.store.pipelines import first_key
from streamnb.store.pools import FAILURES, REFUSALS, Pools, met_a_replica, pack
from streamnb.store.routing import Router
from streamnb.store.topology import Topology

T = TypeVar("T")


class Line:
    """One connection, on which replies come in the order that commands were sent. Nothing is resent."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def send(self, *commands: Command) -> None:
        self._connection.send_packed_command(pack(commands))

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


class Connection:
    """Pools of connections, which threads may share.

    `patience` is how many seconds to wait for a failover or a migration, whatever the URL says.
    """

    def __init__(self, url: str, patience: float | None = None) -> None:
        self.address = Address(url)
        self._pools = Pools(self.address, redis, "FakeRedisConnection")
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
        return self._drive(self._router.perform(plan))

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
            connection.send_packed_command(pack(step.commands))
            yield step
            for _ in step.commands:
                try:
                    replies.append(connection.read_response(disconnect_on_error=False))
                except REFUSALS as refusal:
                    replies.append(refusal)
            if met_a_replica(replies):
                connection.disconnect()
        return replies

    @contextmanager
    def _borrow(self, node: Node) -> Iterator[Any]:
        pool = self._pools[node]
        try:
            connection = pool.get_connection()
        except FAILURES as error:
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


def _finish(exchanges: Generator[Exchange, None, T]) -> T:
    try:
        while True:
            next(exchanges)
    except StopIteration as done:
        outcome: T = done.value
        return outcome
