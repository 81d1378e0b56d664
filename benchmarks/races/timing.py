"""Takes turns, times work and checks that it was done."""

import gc
import statistics
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

SAMPLE_SECONDS = 0.7


def take_turns(batches: Iterable[T], *sides: Callable[[T], float]) -> list[float]:
    """Give each batch to each side, and return each side's median. Drift in the machine's speed hits all."""
    rounds = [[_turn(side, batch) for side in sides] for batch in batches]
    return [statistics.median(figures) for figures in zip(*rounds, strict=True)]


def _turn(side: Callable[[T], float], batch: T) -> float:
    # Each side pays for collecting its own garbage, but not for a walk over this process's heap.
    gc.freeze()
    try:
        return side(batch)
    finally:
        gc.unfreeze()


def timed(work: Callable[[], T]) -> tuple[float, T]:
    started = time.perf_counter()
    outcome = work()
    return time.perf_counter() - started, outcome


def sampled_rate(work: Callable[[T], object], items: list[T]) -> float:
    """Return the rate of a slow peer on as many of the items as it gets through in a short time."""
    started, done = time.perf_counter(), 0
    while done < len(items) and time.perf_counter() - started < SAMPLE_SECONDS:
        chunk = items[done : done + 20]
        for item in chunk:
            work(item)
        done += len(chunk)
    return done / (time.perf_counter() - started)


def expect(what: str, found: int, wanted: int) -> None:
    if found != wanted:
        raise SystemExit(f"The run is broken: it gave {found:,} {what}, and not {wanted:,}.")


def expect_labels(answers: list, wanted: int) -> None:
    """An abstention is an answer too, but a model that mostly abstains is not at work."""
    expect("answers", len(answers), wanted)
    if sum(map(bool, answers)) < 0.9 * wanted:
        raise SystemExit("The run is broken: over a tenth of its answers have no label.")
