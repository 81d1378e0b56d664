"""Reads answers once for all the coroutines that wait for them."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence

from streamnb.errors import StoreUnavailableError
from streamnb.store import streams
from streamnb.store.async_connection import AsyncConnection
from streamnb.store.commands import entry_order
from streamnb.store.keys import Keys
from streamnb.store.streams import Entry


class _Waiter:
    def __init__(self, entries: Sequence[str]) -> None:
        self.missing, self.answers = set(entries), dict[str, Entry]()
        self.done: asyncio.Future[Exception | None] = asyncio.get_running_loop().create_future()

    def finish(self, error: Exception | None = None) -> None:
        if not self.done.done():
            self.done.set_result(error)


class _Sweep:
    """A read that does not wait for new answers."""

    def __init__(self, positions: dict[str, str]) -> None:
        self.positions = dict(positions)
        self.to_the_end = False
        """Otherwise it stops where the follower has got to."""
        self.done: asyncio.Future[Exception | None] = asyncio.get_running_loop().create_future()


class Waiters:
    """One task follows the answers to `messages` or `feedback`. Another sweeps up what that has passed."""

    def __init__(self, connection: AsyncConnection, keys: Keys, source: str) -> None:
        self._connection, self._keys, self._source = connection, keys, source
        self._wanted = defaultdict[str, set[_Waiter]](set)
        self._positions: dict[str, str] = {}
        self._next_sweep: _Sweep | None = None
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def answers(self, entries: Sequence[str], after: str, timeout: float) -> list[Entry]:
        """As `streams.await_answers`."""
        if not entries:
            return []
        waiter, start = _Waiter(entries), streams.answers_start(self._keys, self._source, after)
        for entry in waiter.missing:
            self._wanted[entry].add(waiter)
        if self._start(self._follow):
            self._positions = start
        elif _is_behind(start, self._positions):
            self._sweep_from(start)
        try:
            if not (await asyncio.wait([waiter.done], timeout=timeout))[0]:
                # An answer that is there already counts, however long it takes to read up to it.
                last_look = self._sweep_from(self._positions)
                last_look.to_the_end = True
                await asyncio.wait([waiter.done, last_look.done], return_when=asyncio.FIRST_COMPLETED)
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

    def _sweep_from(self, start: dict[str, str]) -> _Sweep:
        sweep = self._next_sweep = self._next_sweep or _Sweep(start)
        sweep.positions = {key: min(at, sweep.positions[key], key=entry_order) for key, at in start.items()}
        self._start(self._sweep)
        return sweep

    async def _follow(self) -> None:
        while self._wanted:
            await self._read(self._positions, self._connection.address.block_ms)

    async def _sweep(self) -> None:
        while sweep := self._next_sweep:
            self._next_sweep, end, has_more = None, dict(self._positions), True
            while has_more and self._wanted and (sweep.to_the_end or _is_behind(sweep.positions, end)):
                has_more = await self._read(sweep.positions, None)
            sweep.done.set_result(None)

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

    def _start(self, reading: Callable[[], Awaitable[None]]) -> bool:
        """Return False if it is running already."""

        async def run() -> None:
            try:
                await reading()
            except Exception as error:
                self._fail(error)

        if is_idle := reading.__name__ not in self._tasks or self._tasks[reading.__name__].done():
            self._tasks[reading.__name__] = asyncio.create_task(run())
        return is_idle

    def _fail(self, error: Exception) -> None:
        self._next_sweep = None
        for waiter in set[_Waiter]().union(*self._wanted.values()):
            waiter.finish(error)


def _is_behind(positions: dict[str, str], others: dict[str, str]) -> bool:
    return any(entry_order(at) < entry_order(others[key]) for key, at in positions.items())
