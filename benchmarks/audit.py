"""Simulates a team that labels, to test the audit intervals and the drift alert. `accuracy.py` runs it."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import redis
from datasets import read

from streamnb import Feedback, Reviewer
from streamnb.config import Settings
from streamnb.files.examples import Examples
from streamnb.store.keys import Keys
from streamnb.worker.loop import Worker
from streamnb.worker.training import train

SETS = ("airline_tweets", "rt_polarity", "waimai", "tweeteval_sentiment")
TRAINING_ROWS = 2_000
MESSAGES_A_ROUND, AUDITS_A_ROUND = 100, 20
CORRECTED_SHARE = 0.5


class Desk:
    """A trained model with a worker, and a labeller who corrects mistakes and works the audit queue."""

    def __init__(self, reviewer: Reviewer, worker: Worker, rows: list[tuple[str, str]], seed: int) -> None:
        self.client, self._reviewer, self._worker = reviewer.client, reviewer, worker
        self._chance = random.Random(seed)
        self._rows = iter(self._chance.sample(rows, len(rows)))
        self._truths: dict[str, str] = {}
        self.swap: dict[str, str] = {}
        self.served_right: list[bool] = []
        examples = (
            Examples([0], [text], [label], [1], [None]) for text, label in islice(self._rows, TRAINING_ROWS)
        )
        list(train(worker.learner, examples))

    def play(self, audits: int) -> None:
        for _ in range(audits // AUDITS_A_ROUND):
            texts, labels = zip(*islice(self._rows, MESSAGES_A_ROUND), strict=True)
            tickets = self.client.send_many(texts)
            self._worker.run(drain=True)
            corrections = []
            for result, label in zip(self.client.results(tickets), labels, strict=True):
                truth = self._truths[result.id] = self.swap.get(label, label)
                self.served_right += [result.label == truth] * bool(result.label)
                if result.label != truth and self._chance.random() < CORRECTED_SHARE:
                    corrections.append(Feedback(id=result.id, label=truth, by="agent"))
            self.client.feedback_many(corrections)
            for item in islice(iter(lambda: self._reviewer.take("audit"), None), AUDITS_A_ROUND):
                self._reviewer.label(item, self._truths[item.id])
            self._worker.run(drain=True)


@contextmanager
def desk(url: str, data: Path, seed: int) -> Iterator[Desk]:
    redis.Redis.from_url(url).flushall()
    worker = Worker(Settings.load(redis_url=url, model="desk"))
    worker.run(drain=True)
    rows = list(zip(*read(data / SETS[seed % len(SETS)] / "train.jsonl"), strict=True))
    with Reviewer("auditor", url, "desk") as reviewer:
        yield Desk(reviewer, worker, rows, seed)


def drift_alerts(url: str, signal: bytes | None = None) -> int:
    alerts = redis.Redis.from_url(url, protocol=2).xrange(Keys("desk").alerts)
    return sum(signal in (None, fields[b"signal"]) for _, fields in alerts)


def report(url: str, data: Path) -> None:
    covered, true, chosen = 0, 0.0, 0.0
    for seed in range(100):
        with desk(url, data, seed) as run:
            run.play(audits=200)
            audit, accuracy = run.client.metrics("audit"), sum(run.served_right) / len(run.served_right)
            covered += audit.accuracy_low <= accuracy <= audit.accuracy_high
            true, chosen = true + accuracy, chosen + run.client.metrics("all").accuracy
    print(f"The audit interval covered the true accuracy in {covered} of 100 runs.")
    print(f"On average the truth was {true:.0f}%, and the sample `all` read {chosen:.0f}%.")

    delays, repeats, false_alarms = [], 0, 0
    for seed in range(20):
        with desk(url, data, seed) as run:
            run.play(audits=300)
            confusion = run.client.metrics("audit").confusion
            first, second = sorted(confusion, key=lambda label: -sum(confusion[label].values()))[:2]
            run.swap, alerts = {first: second, second: first}, [drift_alerts(url, b"accuracy")]
            for _ in range(400 // AUDITS_A_ROUND):
                run.play(AUDITS_A_ROUND)
                alerts.append(drift_alerts(url, b"accuracy"))
            delays.append(AUDITS_A_ROUND * alerts.count(alerts[0]))
            repeats += alerts[-1] > alerts[0] + 1
        with desk(url, data, 100 + seed) as run:
            run.play(audits=1_000)
            false_alarms += drift_alerts(url) > 0
    print(f"Audit labels from a swap to its alert: {sorted(delays)}. Runs with a repeat: {repeats}.")
    print(f"Steady runs of 1,000 audit labels with any drift alert: {false_alarms} of 20.")
