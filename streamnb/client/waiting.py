"""Reads answers once for all the coroutines that wait for them."""

import asyncio
from collections import defaultdict
from collections.abc import Coroutine, Sequence

from streamnb.errors import StoreUnavailableError
from streamnb.store import streams
from streamnb.store.commands import entry_order
from streamnb.store.connection import AsyncConnection
from streamnb.store.keys import Keys
from streamnb.store.streams import Entry


class _Waiter:
    def __init__(self, entries: Sequence[str]) -> None:
        self.missing, self.answers = set(entries), dict[str, Entry]()
        self.done: asyncio.Future[Exception | None] = asyncio.get_running_loop().create_future()

    def finish(self, error: Exception | None = None) -> None:
        if not self.done.done():
            self.done.set_result(error)


class Waiters:
    """One task follows the answers to `messages` or `feedback`. Another goes back for those who come late."""

    def __init__(self, connection: AsyncConnection, keys: Keys, source: str) -> None:
        self._connection, self._keys, self._source = connection, keys, source
        self._wanted = defaultdict[str, set[_Waiter]](set)
        self._positions: dict[str, str] = {}
        self._skipped: dict[str, str] = {}
        """Where to go back to, if a waiter's answer may have been read before it came."""
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._is_lagging = False

    async def answers(self, entries: Sequence[str], after: str, timeout: float) -> list[Entry]:
        """As `streams.await_answers`."""
        if not entries:
            return []
        waiter = _Waiter(entries)
        for entry in waiter.missing:
            self._wanted[entry].add(waiter)
        self._read_from(streams.answers_start(self._keys, self._source, after), timeout)
        try:
            await asyncio.wait([waiter.done], timeout=timeout)
            # An answer that is there already counts, however long it takes to read up to it.
            while not waiter.done.done() and self._has_more_to_read():
                await asyncio.wait([waiter.done], timeout=0.01)
        finally:
            for entry in waiter.missing:
                self._wanted[entry].discard(waiter)
                if not self._wanted[entry]:
                    del self._wanted[entry]
        if not waiter.done.done():
            raise streams.no_answer(self._keys, timeout)
        if error := waiter.done.result():
            raise error
        return [waiter.answers[entry] for entry in entries]

    async def close(self) -> None:
        self._fail(StoreUnavailableError("The client was closed during the wait. The entry stays queued."))
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def _read_from(self, start: dict[str, str], timeout: float) -> None:
        if not self._is_running("on"):
            self._positions, self._is_lagging = start, True
            self._start("on", self._follow(timeout))
        elif _is_behind(start, self._positions):
            self._skipped = {
                key: min(at, self._skipped.get(key, at), key=entry_order) for key, at in start.items()
            }
            if not self._is_running("back"):
                self._start("back", self._go_back())

    async def _follow(self, first_timeout: float) -> None:
        block_ms = self._connection.address.block_ms
        wait_ms = max(1, int(min(block_ms, first_timeout * 1000)))
        while self._wanted:
            self._is_lagging, wait_ms = await self._read(self._positions, wait_ms), block_ms

    async def _go_back(self) -> None:
        while self._skipped:
            positions, end, self._skipped = self._skipped, dict(self._positions), {}
            while self._wanted and _is_behind(positions, end) and await self._read(positions, None):
                pass

    async def _read(self, positions: dict[str, str], block_ms: int | None) -> bool:
        """Hand out the next answers, and return whether there may be more."""
        batch = await self._connection.perform(streams.read_on(positions, block_ms))
        for entry, answer in streams.answered(batch, self._source):
            for waiter in self._wanted.pop(entry, ()):
                waiter.missing.remove(entry)
                waiter.answers[entry] = answer
                if not waiter.missing:
                    waiter.finish()
        return len(batch) >= streams.ENTRIES_PER_READ

    def _has_more_to_read(self) -> bool:
        return (self._is_lagging and self._is_running("on")) or self._is_running("back")

    def _is_running(self, name: str) -> bool:
        return name in self._tasks and not self._tasks[name].done()

    def _start(self, name: str, reading: Coroutine[None, None, None]) -> None:
        def pass_on_failure(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and isinstance(error := task.exception(), Exception):
                self._fail(error)

        self._tasks[name] = asyncio.create_task(reading)
        self._tasks[name].add_done_callback(pass_on_failure)

    def _fail(self, error: Exception) -> None:
        for waiter in set[_Waiter]().union(*self._wanted.values()):
            waiter.finish(error)


def _is_behind(positions: dict[str, str], others: dict[str, str]) -> bool:
    return any(entry_order(at) < entry_order(others[key]) for key, at in positions.items())
