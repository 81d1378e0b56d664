"""Runs a worker as the main job of a process."""

import gc
import logging
import signal
import threading
from typing import TYPE_CHECKING

from streamnb.config import Settings

if TYPE_CHECKING:
    from streamnb.worker.journal import Journal


def run_process(settings: Settings, *, drain: bool = False) -> "Journal":
    """Log to standard error and work until SIGTERM or SIGINT. A second signal ends the process at once."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("streamnb").setLevel(logging.INFO)
    stop = threading.Event()

    def stop_soon(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # On a thread, because the signal may have interrupted the holder of the event's lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop_soon)

    from streamnb.worker.loop import Worker  # Slow to import, so the handlers go first.

    worker = Worker(settings)
    # A batch is thousands of short-lived lists with no cycles, which are not worth searching.
    gc.freeze()
    gc.set_threshold(50_000)
    worker.run(stop, drain=drain)
    return worker.journal
