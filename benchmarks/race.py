"""Races one warm streamnb worker process against the peers, on the same backlog.

python benchmarks/race.py DATA_FOLDER [--sets airline_tweets waimai]

Each contestant gets a fresh Redis, trains on the set's train.jsonl and answers some messages to
warm up. It is then paused while the backlog is written, and timed from when it is resumed.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
import redis
from datasets import read, unseen_messages
from peers import PEERS

from streamnb.config import SENTIMENTS
from streamnb.store.keys import Keys
from streamnb.store.local_server import DURABLE, scratch_server

OURS, OURS_DURABLE, OURS_LEXICON = "streamnb", "streamnb, appendfsync always", "streamnb, with the lexicon"
WARM_UP = 3_000
LONGEST_HEAT = 10


class Heat(NamedTuple):
    rate: float
    megabytes: float


@contextmanager
def contestant(name: str, url: str, train: Path, peers: Path) -> Iterator[tuple[psutil.Popen, str, str]]:
    """Yield a trained, running process, with the streams that it reads and writes."""
    if name in PEERS:
        redis.Redis.from_url(url).xgroup_create("in", "g", "0", mkstream=True)
        command, streams = [sys.executable, peers, name, url, train], ("in", "out")
    else:
        program, target = [sys.executable, "-m", "streamnb"], ["--redis-url", url, "--model", "race"]
        if name == OURS_LEXICON:
            subprocess.run(
                [*program, "init", *target, "--preset", "sentiment"], check=True, stdout=subprocess.DEVNULL
            )
        subprocess.run([*program, "learn", *target, train], check=True, stdout=subprocess.DEVNULL)
        command, streams = [*program, "worker", *target], (Keys("race").messages, Keys("race").results)
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process, *streams
    finally:
        process.kill()
        process.wait()


def write(client: redis.Redis, stream: str, texts: list[str], own_ids: bool) -> None:
    for first in range(0, len(texts), 5_000):
        writes = client.pipeline(transaction=False)
        for number, text in enumerate(texts[first : first + 5_000], first):
            writes.xadd(
                stream, {"text": text, "id": f"m-{len(texts)}-{number}"} if own_ids else {"text": text}
            )
        writes.execute()


def run_heat(name: str, folder: Path, messages: list[str], options: argparse.Namespace) -> Heat:
    with (
        scratch_server(DURABLE if name == OURS_DURABLE else ()) as url,
        contestant(name, url, folder / "train.jsonl", options.peers_script) as (process, source, sink),
        redis.Redis.from_url(url) as client,
    ):
        write(client, source, messages[:WARM_UP], options.own_ids)
        while client.xlen(sink) < WARM_UP:
            if process.poll() is not None:
                sys.exit(f'{name} did not start. Install the peers with `pip install ".[bench]"`.')
            time.sleep(0.05)
        process.suspend()
        write(client, source, messages[WARM_UP:], options.own_ids)
        while client.info("persistence")["aof_rewrite_in_progress"]:
            time.sleep(0.05)
        started, memory = time.perf_counter(), 0
        process.resume()
        while True:
            time.sleep(0.01)
            answered, elapsed = client.xlen(sink), time.perf_counter() - started
            memory = max(memory, process.memory_info().rss)
            if answered >= len(messages) or elapsed > LONGEST_HEAT:
                return Heat((answered - WARM_UP) / elapsed, memory / 1e6)


def race(folder: Path, options: argparse.Namespace) -> None:
    messages = unseen_messages(folder, WARM_UP + options.messages)
    messages = [" ".join(messages[at - back] for back in range(options.join)) for at in range(len(messages))]
    heats: dict[str, list[Heat]] = {name: [] for name in options.only}
    if not set(read(folder / "train.jsonl")[1]) <= set(SENTIMENTS):
        heats.pop(OURS_LEXICON, None)
    # Taking turns spreads any drift in the machine's speed over all of them.
    for _ in range(options.rounds):
        for name in heats:
            heats[name].append(run_heat(name, folder, messages, options))
    rates = {name: statistics.median(heat.rate for heat in runs) for name, runs in heats.items()}
    print(f"\n{folder.name}: {options.messages:,} messages, median of {options.rounds}\n")
    print("| Worker | Messages/s | Range | streamnb is | MB |\n|---|--:|--:|--:|--:|")
    for name, runs in heats.items():
        ratio = f"{rates[OURS] / rates[name]:.1f}x" if name in PEERS and OURS in rates else ""
        spread = f"{min(runs).rate:,.0f}–{max(runs).rate:,.0f}"
        memory = max(heat.megabytes for heat in runs)
        print(f"| {name} | {rates[name]:,.0f} | {spread} | {ratio} | {memory:,.0f} |", flush=True)


def main() -> None:
    everyone = [OURS, OURS_LEXICON, OURS_DURABLE, *PEERS]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="has a folder for each set, with train.jsonl and test.jsonl")
    parser.add_argument("--sets", nargs="+", default=["airline_tweets"])
    parser.add_argument("--messages", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=everyone, default=everyone)
    parser.add_argument("--join", type=int, default=1, help="make each message this many times as long")
    parser.add_argument("--own-ids", action="store_true", help="give each message an `id`")
    parser.add_argument("--peers-script", type=Path, default=Path(__file__).with_name("peers.py"))
    options = parser.parse_args()
    for name in options.sets:
        race(options.data / name, options)


if __name__ == "__main__":
    main()
