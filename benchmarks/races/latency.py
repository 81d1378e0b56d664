"""The time from one XADD to its answer, as a user of redis-py sees it."""

import multiprocessing
import random
import statistics
import time
from collections.abc import Iterator
from multiprocessing.synchronize import Event

import redis

from races.backlogs import BACKLOG
from races.figures import Figure, per_second
from races.programs import KEYS, connect
from races.timing import timed
from races.workers import PATIENCE, WARM_UP, Worker, append, as_messages, our_worker
from races.workloads import Workload

PROBES = 1_000
LOAD_SECONDS = 2
TICK_SECONDS = 0.001


def lone_message(workload: Workload) -> Iterator[Figure]:
    sizes = [WARM_UP, workload.size(BACKLOG), *[PROBES] * (workload.rounds + 1)]
    warm_up, backlog, under_load, *rounds = workload.messages(*sizes)
    pings, idle = [], []
    with our_worker(workload.train) as worker:
        client = worker.client
        worker.answer(warm_up)
        for texts in rounds:
            pings += [timed(client.ping)[0] for _ in texts]
            idle += [_ask(client, text) for text in texts]
        half = worker.answer(backlog) / 2
        *_, load = workload.messages(*sizes, round(half * LOAD_SECONDS))
        loaded, achieved = _ask_under_load(worker, under_load, load)
        warm_up, examples = workload.examples(200, 300)
        worker.learn(warm_up)
        taught = [_teach(client, text, label) for text, label in examples]
    ping, median = statistics.median(pings), statistics.median(idle)
    detail = f"{median * 1e3:.3f} / {ping * 1e3:.3f} ms"
    yield Figure("A lone message, median", detail, "One `PING`", median / ping, bar=6, is_time=True)
    yield Figure("Its median and p99, idle", _spread(idle))
    yield Figure("The same at half load", f"{_spread(loaded)} at {per_second(achieved)}")
    yield Figure("The same for feedback, idle", _spread(taught))


def _spread(times: list[float]) -> str:
    percentiles = statistics.quantiles(times, n=100, method="inclusive")
    return f"{percentiles[49] * 1e3:.2f}, {percentiles[98] * 1e3:.2f} ms"


def _ask(client: redis.Redis, text: str) -> float:
    return _round_trip(client, KEYS.messages, {"text": text}, KEYS.results, b"id")


def _teach(client: redis.Redis, text: str, label: str) -> float:
    return _round_trip(client, KEYS.feedback, {"text": text, "label": label}, KEYS.receipts, b"entry")


def _round_trip(client: redis.Redis, source: str, fields: dict, sink: str, naming_field: bytes) -> float:
    [(after, _)] = client.xrevrange(sink, count=1)
    started = time.perf_counter()
    entry = client.xadd(source, fields)
    while reply := client.xread({sink: after}, block=PATIENCE * 500):
        for after, answer in reply[0][1]:  # noqa: B007
            if answer[naming_field] == entry:
                return time.perf_counter() - started
    raise SystemExit(f"The run is broken: an entry of {source} got no answer.")


def _ask_under_load(worker: Worker, texts: list[str], load: list[str]) -> tuple[list[float], float]:
    """Return the times of lone messages, and the rate at which the load really arrived."""
    before, _ = worker.written(KEYS.results)
    flowing = multiprocessing.Event()
    producer = multiprocessing.Process(target=_produce, args=(worker.url, load, flowing), daemon=True)
    producer.start()
    flowing.wait(PATIENCE)
    started, times = time.perf_counter(), []
    while flowing.is_set() and producer.is_alive():
        times.append(_ask(worker.client, texts[len(times) % len(texts)]))
        # Pauses spread the probes evenly. Without them, most would fall into the quick moments.
        time.sleep(random.uniform(0.002, 0.006))
    achieved = len(load) / (time.perf_counter() - started)
    producer.join()
    worker.wait_for(KEYS.results, before + len(load) + len(times))
    return times, achieved


def _produce(url: str, texts: list[str], flowing: Event) -> None:
    """Spread the texts over the time of the load, with one call a tick."""
    client, entries, sent = connect(url), as_messages(texts), 0
    flowing.set()
    started = time.perf_counter()
    while sent < len(entries):
        time.sleep(TICK_SECONDS)
        due = round(len(entries) * (time.perf_counter() - started) / LOAD_SECONDS)
        append(client, KEYS.messages, entries[sent:due])
        sent = due
    flowing.clear()
