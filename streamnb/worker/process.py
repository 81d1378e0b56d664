"""Runs workers as the main job of a process: one thread for each model."""

import gc
import logging
import signal
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING

from streamnb.config import Settings
from streamnb.errors import ConfigError, StreamnbError, UnusableModelError

if TYPE_CHECKING:
    from streamnb.worker.loop import Worker

_NEXT_LOOK = 10.0


def run_process(
    models: Sequence[Settings],
    *,
    drain: bool = False,
    may_revive: bool = True,
    stop: threading.Event | None = None,
) -> Counter[str]:
    """Log to standard error, work until SIGTERM or SIGINT, and return the totals."""
    stop = stop or prepare_process()

    from streamnb.worker.loop import Worker  # Slow to import, so the handlers go first.

    workers = [Worker(settings, may_revive=may_revive, checks_server=True) for settings in models]
    calm_the_collector()
    if len(workers) == 1:
        workers[0].run(stop, drain=drain)
    else:
        run_together(workers, stop, drain)
    totals = Counter[str]()
    for worker in workers:
        totals.update(worker.journal.totals()._asdict())
    return totals


def calm_the_collector() -> None:
    """Call it after the imports. Serving makes many short-lived objects with few cycles."""
    gc.freeze()
    gc.set_threshold(50_000)


def prepare_process() -> threading.Event:
    """Start logging, and return an event that a signal sets. A second signal ends the process at once."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("streamnb").setLevel(logging.INFO)
    stop = threading.Event()

    def stop_soon(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # On a thread, because the signal may have interrupted the holder of the event's lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop_soon)
    return stop


def run_together(workers: Sequence["Worker"], stop: threading.Event, drain: bool) -> None:
    def serve(worker: "Worker") -> StreamnbError | None:
        while not stop.is_set():
            try:
                worker.run(stop, drain=drain)
                break
            except (UnusableModelError, ConfigError) as error:
                # One model that cannot be served must not take the others down.
                if drain:
                    return error
                worker.journal.failed(error)
                stop.wait(_NEXT_LOOK)
        return None

    # A copy can reach a model that has drained already. It passes through each model once at most.
    for _ in workers:
        with ThreadPoolExecutor(len(workers), "streamnb-worker") as threads:
            running = [threads.submit(serve, worker) for worker in workers]
            if wait(running, return_when=FIRST_EXCEPTION).not_done:
                stop.set()
        for error in filter(None, [one.result() for one in running]):
            raise error
        if stop.is_set() or all(worker.is_drained() for worker in workers):
            break
