"""Delivers copies and webhooks on threads of their own, so that a slow one delays no message."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

from streamnb.errors import StreamnbError
from streamnb.store.commands import flatten
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.models import require_model
from streamnb.store.outbox import COPIES, WEBHOOKS, Job, Outbox

log = logging.getLogger("streamnb.worker")

_COPIES_AT_ONCE = 200
_PUT_OFF = 1.0
_WEBHOOKS_AT_ONCE, _TO_ONE_RECEIVER = 12, 4


class Courier:
    def __init__(self, connection: Connection, model: str) -> None:
        self._connection = connection
        self._copies, self._webhooks = (Outbox(connection, Keys(model), name) for name in (COPIES, WEBHOOKS))
        self._threads = ThreadPoolExecutor(1 + _WEBHOOKS_AT_ONCE, "streamnb-courier")
        self._running: dict[int, Future[None]] = {}
        self._turns: dict[str, threading.Semaphore] = {}
        self._lock = threading.Lock()
        self._has_put_off = False
        self._stopping = threading.Event()

    def wake(self, *, copies: bool, webhooks: bool) -> None:
        """Set threads to work on what is due. Each ends when nothing is."""
        if copies:
            self._start(0, self._copy_some)
        if webhooks:
            any(self._start(place, self._post_one) for place in range(1, 1 + _WEBHOOKS_AT_ONCE))

    def finish(self, *, thoroughly: bool) -> None:
        """Wait for the deliveries under way, and if `thoroughly`, for all that are due."""
        if thoroughly:
            self._deliver_all_due()
        else:
            self._stopping.set()
            self._wait()
            self._stopping.clear()

    def _deliver_all_due(self) -> None:
        self._wait()
        self.wake(copies=True, webhooks=True)
        self._wait()
        while self._has_put_off:
            self._has_put_off = False
            time.sleep(_PUT_OFF + 1)  # It is rounded up to a whole second.
            self.wake(copies=True, webhooks=True)
            self._wait()

    def _wait(self) -> None:
        while running := [one for one in list(self._running.values()) if not one.done()]:
            wait(running)

    def _start(self, place: int, deliver: Callable[[], bool]) -> bool:
        with self._lock:
            if place in self._running and not self._running[place].done():
                return False
            self._running[place] = self._threads.submit(self._keep_on, deliver)
            return True

    def _keep_on(self, deliver: Callable[[], bool]) -> None:
        try:
            # What Redis refuses stays in its outbox, and the worker's loop reports the trouble.
            with suppress(StreamnbError):
                while not self._stopping.is_set() and deliver():
                    pass
        except Exception as error:
            log.error("A delivery failed with %s, and will be tried again.", type(error).__name__)

    def _copy_some(self) -> bool:
        by_target = defaultdict(list)
        for job in (jobs := self._copies.claim(_COPIES_AT_ONCE)):
            by_target[job.target.get("model"), job.target.get("stream")].append(job)
        for (model, stream), some in by_target.items():
            try:
                if model:
                    self._connection.perform(require_model(model))
                key = stream or Keys(model or "").messages
                self._connection.run(*(("XADD", key, "*", *flatten(job.fields)) for job in some), near=key)
            except StreamnbError as error:
                for job in some:
                    self._copies.failed(job, f"The copy to `{model or stream}` failed. {error}")
            else:
                self._copies.done(some)
        return bool(jobs)

    def _post_one(self) -> bool:
        for job in (jobs := self._webhooks.claim(1)):
            self.wake(copies=False, webhooks=True)  # There may be more, which should not wait for this one.
            turn = self._turns.setdefault(job.target["url"], threading.Semaphore(_TO_ONE_RECEIVER))
            if not turn.acquire(timeout=0.1):
                self._webhooks.put_off(job, _PUT_OFF)  # A receiver that hangs must not take every thread.
                self._has_put_off = True
                continue
            try:
                self._post(job)
            finally:
                turn.release()
        return bool(jobs)

    def _post(self, job: Job) -> None:
        from streamnb.bot.webhooks import post  # httpx is slow to import.

        if failure := post(job):
            if not job.failures:
                log.warning("Rule %r: %s", job.fields["rule"], failure.cause)
            self._webhooks.failed(job, *failure)
        else:
            self._webhooks.done([job])
