"""Times every way in, at the usual size and at ten times that: python benchmarks/interfaces.py DATA_FOLDER"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path

import redis
from datasets import read, unseen_messages

from streamnb import Client, Feedback, NaiveBayes
from streamnb.store.keys import Keys
from streamnb.store.local_server import scratch_server

Timings = Iterator[tuple[str, float]]
SIZES = (10_000, 100_000)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def command(url: str, *arguments: object) -> list[str]:
    return [sys.executable, "-m", "streamnb", *map(str, arguments), "--redis-url", url]


def run(url: str, *arguments: object) -> None:
    subprocess.run(command(url, *arguments), check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def in_python(texts: list[str], labels: list[str]) -> Timings:
    many, one = NaiveBayes(), NaiveBayes()
    yield "`NaiveBayes.learn_many`", seconds(lambda: many.learn_many(texts, labels))
    yield "`NaiveBayes.learn_one`", seconds(lambda: list(map(one.learn_one, texts, labels)))
    yield "`NaiveBayes.predict_many`", seconds(lambda: many.predict_many(texts))
    yield "`NaiveBayes.predict_one`", seconds(lambda: list(map(many.predict_one, texts)))


def through_redis(texts: list[str], labels: list[str]) -> Timings:
    with scratch_server() as url, tempfile.TemporaryDirectory() as folder, Client(url, "fed") as client:
        file = Path(folder, "rows.jsonl")
        rows = [{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)]
        file.write_text("\n".join(map(json.dumps, rows)))
        yield "`learn FILE`, whole process", seconds(lambda: run(url, "learn", "--model", "filed", file))
        classify = ("classify", "--model", "filed", "--json", "--file", file)
        yield "`classify --file`, whole process", seconds(lambda: run(url, *classify))
        client.init()
        client.feedback_many(Feedback(**row) for row in rows)
        drain = ("worker", "--model", "fed", "--drain")
        yield "Feedback stream, whole process", seconds(lambda: run(url, *drain))
        client.classify("load the model")
        yield "`Client.classify_many`", seconds(lambda: client.classify_many(texts))
        yield "`Client.send_many`", seconds(lambda: client.send_many(texts))


def round_trips(folder: Path, texts: list[str], labels: list[str]) -> Iterator[tuple[str, list[float]]]:
    with scratch_server() as url, redis.Redis.from_url(url, protocol=2) as client:
        run(url, "learn", "--model", "m", folder / "train.jsonl")
        keys = Keys("m")

        def ask(source: str, sink: str, fields: dict[str, str]) -> float:
            last = client.xrevrange(sink, count=1)
            after = {sink: last[0][0] if last else "0"}
            return seconds(lambda: (client.xadd(source, fields), client.xread(after, block=0)))

        with subprocess.Popen(command(url, "worker", "--model", "m"), stderr=subprocess.DEVNULL) as worker:
            try:
                ask(keys.messages, keys.results, {"text": "wait for the worker"})
                yield "Redis `PING`", [seconds(client.ping) for _ in texts]
                yield (
                    "Message to result",
                    [ask(keys.messages, keys.results, {"text": text}) for text in texts],
                )
                taught = ({"text": text, "label": label} for text, label in zip(texts, labels, strict=True))
                yield "Feedback to receipt", [ask(keys.feedback, keys.receipts, fields) for fields in taught]
            finally:
                worker.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", default="airline_tweets")
    options = parser.parse_args()
    folder = options.data / options.set
    texts = unseen_messages(folder, max(SIZES))
    labels = [label for label, _ in zip(cycle(read(folder / "train.jsonl")[1]), texts)]
    dict(in_python(texts[:2_000], labels[:2_000]))  # Compile first.

    columns = [
        dict((*in_python(texts[:n], labels[:n]), *through_redis(texts[:n], labels[:n]))) for n in SIZES
    ]
    print(f"| Texts a second | {' | '.join(f'{size:,} texts' for size in SIZES)} |\n|---|--:|--:|")
    for name in columns[0]:
        rates = (f"{size / column[name]:,.0f}" for size, column in zip(SIZES, columns, strict=True))
        print(f"| {name} | {' | '.join(rates)} |")

    print("\n| One at a time | Median, ms | 99th percentile, ms |\n|---|--:|--:|")
    for name, times in round_trips(folder, texts[:2_000], labels[:2_000]):
        percentiles = statistics.quantiles(times, n=100)
        print(f"| {name} | {percentiles[49] * 1e3:.2f} | {percentiles[98] * 1e3:.2f} |")


if __name__ == "__main__":
    main()
