"""Drives a model as a user's program would, with a plain Redis client and the contract's key names."""

import json
import random
import string
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import fakeredis
import redis

from streamnb import Client, NaiveBayes, Recipe
from streamnb.config import Settings
from streamnb.files.examples import Examples
from streamnb.store.address import MEMORY_SERVERS
from streamnb.store.keys import GROUP
from streamnb.worker.loop import Worker
from streamnb.worker.training import train

MODEL = "desk"


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return value


def expected_counts(examples):
    """Return the counts of (text, label, weight) examples, by the manual's formula. A factor may follow."""
    reader, counts = NaiveBayes(), {}
    for text, label, weight, *factor in examples:
        features = reader.features(text)
        share = weight * max(1, round(8 * (factor or [256])[0] / len(features)))
        counts.setdefault(label, Counter()).update(dict.fromkeys(features, share))
    return {label: dict(features) for label, features in counts.items()}


def noisy_examples(count, seed=0, shares=(6, 3, 1)):
    """Return (text, label) pairs in which a third of the words hint at the label."""
    chance = random.Random(seed)
    labels = chance.choices("abc", shares, k=count)
    hints = {"a": range(0, 60), "b": range(40, 100), "c": range(80, 140)}

    def word(label):
        number = chance.choice(hints[label] if chance.random() < 0.33 else range(300))
        return "".join(random.Random(number).choices(string.ascii_lowercase, k=5))

    return [(" ".join(word(label) for _ in range(chance.randint(4, 14))), label) for label in labels]


class Rig:
    def __init__(self, url):
        self.url = url
        server = MEMORY_SERVERS.get(url)
        self.redis = (
            fakeredis.FakeRedis(server=server, protocol=2)
            if server
            else redis.Redis.from_url(url, protocol=2)
        )
        self.redis.flushall()
        self.client = Client(url, MODEL)
        self._processes = []

    @contextmanager
    def spare_memory(self, size):
        self.redis.config_set("maxmemory", self.redis.info("memory")["used_memory"] + size)
        try:
            yield
        finally:
            self.redis.config_set("maxmemory", 0)

    def close(self):
        for process in self._processes:
            process.kill()
            process.communicate()
        self.client.close()
        self.redis.close()

    def key(self, name):
        return f"streamnb:{{{MODEL}}}:{name}"

    def init(self, **settings):
        self.client.init(Recipe(**settings))

    def worker(self, **settings):
        return Worker(Settings.load(**{"redis_url": self.url, "model": MODEL, **settings}))

    def drain(self, **settings):
        self.worker(**settings).run(drain=True)

    def spawn(self, *arguments, **options):
        command = [sys.executable, "-m", "streamnb", *arguments, "--redis-url", self.url, "--model", MODEL]
        self._processes.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options))
        return self._processes[-1]

    def send(self, text=None, **fields):
        return self.add("messages", {"text": text, **fields})

    def feedback(self, **fields):
        return self.add("feedback", fields)

    def add(self, stream, fields):
        given = {name: value for name, value in fields.items() if value is not None}
        return self.redis.xadd(self.key(stream), given).decode()

    def teach(self):
        self.feedback(text="refund my card", label="billing")
        self.feedback(text="parcel is late", label="delivery")
        self.drain()

    def read(self, stream):
        entries = self.redis.xrange(self.key(stream))
        return [{name.decode(): value.decode() for name, value in fields.items()} for _, fields in entries]

    def column(self, stream, name):
        return [fields.get(name) for fields in self.read(stream)]

    def length(self, stream):
        return self.redis.xlen(self.key(stream))

    def counts(self):
        prefix = self.key("counts:")
        return {
            key.decode().removeprefix(prefix): {
                name.decode(): int(count) for name, count in self.redis.hgetall(key).items()
            }
            for key in self.redis.keys(prefix + "*")
        }

    def learn(self, examples):
        """Learn (text, label) pairs as the rows of a file."""
        self.client.init()
        rows = (Examples([line], [text], [label], [1], [None]) for line, (text, label) in enumerate(examples))
        return [outcome for _, outcome in train(self.worker().learner, rows)]

    def ledger(self):
        return {
            name.decode(): json.loads(row) for name, row in self.redis.hgetall(self.key("ledger")).items()
        }

    def everything(self):
        """Return the contents of every key, as text."""
        readers = {
            b"stream": self.redis.xrange,
            b"hash": lambda key: sorted(self.redis.hgetall(key).items()),
            b"zset": lambda key: self.redis.zrange(key, 0, -1),
            b"set": self.redis.smembers,
            b"string": self.redis.get,
            b"none": str,
        }
        return {key.decode(): repr(readers[self.redis.type(key)](key)) for key in self.redis.keys("*")}

    @contextmanager
    def serving(self, **settings):
        """Run a worker on a thread until the block ends."""
        stop, worker = threading.Event(), self.worker(**settings)
        with ThreadPoolExecutor() as threads:
            running = threads.submit(worker.run, stop)
            try:
                yield worker
            finally:
                stop.set()
                running.result()

    def hold(self, count, consumer="dead"):
        """Read messages as a worker that then never answers."""
        self.redis.xreadgroup(GROUP, consumer, {self.key("messages"): ">"}, count=count)

    def pending(self):
        return self.redis.xpending(self.key("messages"), GROUP)["pending"]

    def consumers(self):
        return [
            consumer["name"].decode() for consumer in self.redis.xinfo_consumers(self.key("messages"), GROUP)
        ]
