"""Starts a stream worker, ours or a peer, and times it on a backlog."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec
import psutil
import redis

from races.programs import KEYS, connect, streamnb, trained_server
from races.timing import expect, expect_labels
from races.workloads import Workload
from streamnb.store.local_server import scratch_server

Entry = tuple[str, ...]
"""Field, value, field, value. The text comes first, where the peers look for it."""

WARM_UP = 3_000
POLL_SECONDS = 0.01
PATIENCE = 120
APPEND = """
for _, fields in ipairs(cmsgpack.unpack(ARGV[1])) do redis.call("XADD", KEYS[1], "*", unpack(fields)) end
"""


def append(client: redis.Redis, stream: str, entries: Sequence[Entry]) -> None:
    """Write entries several times as fast as a pipeline can."""
    for first in range(0, len(entries), 2_000):
        client.eval(APPEND, 1, stream, msgspec.msgpack.encode(entries[first : first + 2_000]))


def as_messages(texts: list[str]) -> list[Entry]:
    return [("text", text) for text in texts]


def as_feedback(examples: list[tuple[str, str]]) -> list[Entry]:
    return [("text", text, "label", label) for text, label in examples]


class Worker:
    def __init__(self, url: str, process: psutil.Popen, log: IO[str], source: str, sink: str) -> None:
        self.url, self.client = url, connect(url)
        self.peak_megabytes = self.started = 0.0
        self._process, self._log, self._source, self._sink = process, log, source, sink

    def answer(self, texts: list[str]) -> float:
        """Return the messages a second at which it clears a backlog."""
        return len(texts) / self.clear(as_messages(texts))

    def clear(self, messages: list[Entry], meanwhile: Callable[[int], None] = lambda _: None) -> float:
        """Return the seconds that a backlog takes. `meanwhile` is told how many are answered so far."""
        seconds = self._time(self._source, self._sink, messages, meanwhile)
        last = self.client.xrevrange(self._sink, count=min(len(messages), 1_000))
        # FastStream wraps its fields in an envelope.
        expect_labels([fields.get(b"label") or fields.get(b"__data__") for _, fields in last], len(last))
        return seconds

    def learn(self, examples: list[tuple[str, str]]) -> float:
        """Return the rate at which it clears a backlog of feedback."""
        seconds = self._time(KEYS.feedback, KEYS.receipts, as_feedback(examples), lambda _: None)
        self.expect_learned(len(examples))
        return len(examples) / seconds

    def expect_learned(self, count: int) -> None:
        receipts = self.client.xrevrange(KEYS.receipts, count=count)
        expect("examples learned", sum(fields[b"outcome"] == b"learned" for _, fields in receipts), count)

    def written(self, stream: str) -> tuple[int, float]:
        """Return how many entries a stream has ever had, and the time of the last."""
        if not self.client.exists(stream):
            return 0, 0
        about = self.client.xinfo_stream(stream)
        return about["entries-added"], int(about["last-generated-id"].split(b"-")[0]) / 1e3

    def wait_for(self, stream: str, total: int, meanwhile: Callable[[int], None] = lambda _: None) -> float:
        """Return the time at which a stream got its last entry, which does not depend on the polling."""
        deadline = time.monotonic() + PATIENCE
        while True:
            count, when = self.written(stream)
            meanwhile(count)
            if self._process.poll() is not None or time.monotonic() > deadline:
                self._log.seek(0)
                errors = self.client.xrange(KEYS.errors, count=3)
                raise SystemExit(f"A worker stopped at {count:,} of {total:,}. {errors}\n{self._log.read()}")
            self.peak_megabytes = max(self.peak_megabytes, self._process.memory_info().rss / 1e6)
            if count >= total:
                expect(f"entries in {stream}", count, total)
                return when
            time.sleep(POLL_SECONDS)

    def _time(self, source: str, sink: str, entries: list[Entry], meanwhile: Callable[[int], None]) -> float:
        self._process.suspend()
        before, _ = self.written(sink)
        append(self.client, source, entries)
        while self.client.info("persistence")["aof_rewrite_in_progress"]:
            time.sleep(POLL_SECONDS)
        self.started = time.time()
        self._process.resume()
        ended = self.wait_for(sink, before + len(entries), lambda count: meanwhile(count - before))
        # An entry's id is rounded down to the millisecond.
        return ended + 0.001 - self.started


@contextmanager
def our_worker(train: Path, preset: str = "default", server: tuple[str, ...] = ()) -> Iterator[Worker]:
    with (
        trained_server(train, preset, server) as url,
        _running(url, streamnb(url, "worker"), KEYS.messages, KEYS.results) as worker,
    ):
        yield worker


@contextmanager
def peer_worker(name: str, workload: Workload) -> Iterator[Worker]:
    with scratch_server() as url:
        with connect(url) as client:
            client.xgroup_create("in", "g", "0", mkstream=True)
        command = [sys.executable, workload.peers_script, name, url, workload.train]
        with _running(url, command, "in", "out") as worker:
            yield worker


@contextmanager
def _running(url: str, command: list, source: str, sink: str) -> Iterator[Worker]:
    with tempfile.TemporaryFile("a+") as log, psutil.Popen(command, stdout=log, stderr=log) as process:
        try:
            worker = Worker(url, process, log, source, sink)
            # A process that is paused while it starts could be timed while it compiles or trains.
            append(worker.client, source, as_messages(["ready?"]))
            worker.wait_for(sink, 1)
            yield worker
        finally:
            if process.poll() is None:
                process.kill()
