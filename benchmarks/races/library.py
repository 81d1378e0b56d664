"""`NaiveBayes` and `Client`, called from Python."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import peers
from datasets import read

from races.figures import Figure, rates
from races.programs import KEYS, MODEL, connect
from races.timing import expect, expect_labels, sampled_rate, take_turns, timed
from races.workers import WARM_UP
from races.workloads import Workload
from streamnb import Client, NaiveBayes
from streamnb.store.local_server import scratch_server

BATCH = 100_000
ONE_BY_ONE = 50_000


def _trained(train: Path) -> NaiveBayes:
    model = NaiveBayes()
    model.learn_many(*read(train))
    return model


def _answering_rate(predict: Callable[[list[str]], list], texts: list[str]) -> float:
    seconds, answers = timed(lambda: predict(texts))
    expect_labels(answers, len(texts))
    return len(texts) / seconds


def predict_many(workload: Workload) -> Iterator[Figure]:
    warm_up, *batches = workload.messages(WARM_UP, *workload.each_round(BATCH))
    model, fasttext = _trained(workload.train), peers.fasttext_model(*read(workload.train))
    sides = (
        partial(_answering_rate, model.predict_many),
        lambda texts: _answering_rate(
            lambda lines: fasttext.predict(lines)[0], [*map(peers.one_line, texts)]
        ),
    )
    take_turns([warm_up], *sides)
    ours, theirs = take_turns(batches, *sides)
    yield rates("`predict_many`", ours, "fastText's `predict`", theirs, bar=2)


def predict_one(workload: Workload) -> Iterator[Figure]:
    warm_up, *batches = workload.messages(200, *workload.each_round(ONE_BY_ONE))
    model = _trained(workload.train)
    sides = (
        partial(_answering_rate, lambda texts: [model.predict_one(text) for text in texts]),
        partial(sampled_rate, peers.river_model(*read(workload.train)).predict_one),
    )
    take_turns([warm_up], *sides)
    ours, theirs = take_turns(batches, *sides)
    yield rates("`predict_one`", ours, "River", theirs, bar=5)


def learn_one(workload: Workload) -> Iterator[Figure]:
    warm_up, *batches = workload.examples(200, *workload.each_round(ONE_BY_ONE))
    model, river = _trained(workload.train), peers.river_model(*read(workload.train))

    def learn(examples: list[tuple[str, str]]) -> float:
        # Reading the model makes it finish any work that it has put off.
        seconds, (learned, _) = timed(lambda: ([model.learn_one(x, y) for x, y in examples], model.labels))
        expect("examples learned", sum(learned), len(examples))
        return len(examples) / seconds

    sides = learn, partial(sampled_rate, lambda example: river.learn_one(*example))
    take_turns([warm_up], *sides)
    ours, theirs = take_turns(batches, *sides)
    yield rates("`learn_one`", ours, "River", theirs, bar=5)


def send_many(workload: Workload) -> Iterator[Figure]:
    warm_up, *batches = workload.messages(WARM_UP, *workload.each_round(BATCH))
    with scratch_server() as url, Client(url, MODEL) as client, connect(url) as plain:
        client.init()

        def pipeline(texts: list[str]) -> list[bytes]:
            entries, writes = [], plain.pipeline(transaction=False)
            for first in range(0, len(texts), peers.BATCH):
                for text in texts[first : first + peers.BATCH]:
                    writes.xadd(KEYS.messages, {"text": text})
                entries += writes.execute()
            return entries

        def rate(send: Callable[[list[str]], list], texts: list[str]) -> float:
            seconds, tickets = timed(lambda: send(texts))
            expect("tickets", len(tickets), len(texts))
            expect("messages", plain.xtrim(KEYS.messages, 0, approximate=False), len(texts))
            return len(texts) / seconds

        sides = partial(rate, client.send_many), partial(rate, pipeline)
        take_turns([warm_up], *sides)
        ours, theirs = take_turns(batches, *sides)
    yield rates("`Client.send_many`", ours, "redis-py's pipeline", theirs, bar=2)
