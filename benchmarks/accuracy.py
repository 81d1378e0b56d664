"""Measures streamnb's answers beside its peers': python benchmarks/accuracy.py DATA_FOLDER

streamnb is trained by its own commands, on a real Redis, and asked through `Client`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import audit
import numpy as np
import peers
import redis
from datasets import ACCURACY_SETS, read
from sklearn.metrics import f1_score

from streamnb import Client
from streamnb.store.local_server import scratch_server

SENTIMENT_SETS = ("airline_tweets", "tweeteval_sentiment")
BINS = 10
DRAWS = 5


class Scores(NamedTuple):
    macro_f1: float
    calibration_error: float


def macro_f1(truths: list[str], answers: list[str]) -> float:
    """An abstention counts as a miss."""
    return 100 * f1_score(truths, answers, labels=sorted(set(truths)), average="macro")


def run(url: str, model: str, *arguments: object) -> None:
    command = [sys.executable, "-m", "streamnb", *map(str, arguments), "--redis-url", url, "--model", model]
    subprocess.run(command, check=True, capture_output=True)


def learn(url: str, model: str, rows: list[tuple[str, str]]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rows.jsonl")
        file.write_text("\n".join(json.dumps({"text": text, "label": label}) for text, label in rows))
        run(url, model, "learn", file)


def test(url: str, model: str, folder: Path) -> Scores:
    texts, truths = read(folder / "test.jsonl")
    with Client(url, model) as client:
        answers = client.classify_many(texts)
    given = [
        (answer.confidence, answer.label == truth)
        for answer, truth in zip(answers, truths, strict=True)
        if answer.label
    ]
    confidences, right = np.array(given).T
    gaps = np.bincount(np.minimum(confidences * BINS, BINS - 1).astype(int), confidences - right)
    return Scores(macro_f1(truths, [answer.label for answer in answers]), abs(gaps).sum() / len(given))


def print_table(title: str, columns: list[str], rows: dict[str, list[float]]) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, values in rows.items():
        print(
            f"| {name} | {' | '.join(f'{value:.3f}' if value < 1 else f'{value:.2f}' for value in values)} |"
        )


def compare(url: str, data: Path) -> None:
    rivals: dict[str, Callable[[list[str], list[str]], peers.Classifier]] = {
        "River": peers.river,
        "fastText, tuned": peers.tuned_fasttext,
        "LinearSVC": peers.linear_svc,
    }
    rows = {}
    for name in ACCURACY_SETS:
        folder = data / name
        training, (texts, truths) = read(folder / "train.jsonl"), read(folder / "test.jsonl")
        theirs = [macro_f1(truths, build(*training)(texts)[0]) for build in rivals.values()]
        run(url, name, "learn", folder / "train.jsonl")
        default = test(url, name, folder)
        run(url, name, "tune")
        tuned = test(url, name, folder)
        rows[name] = [
            *theirs,
            default.macro_f1,
            tuned.macro_f1,
            default.calibration_error,
            tuned.calibration_error,
        ]
    rows["**Mean**"] = list(map(fmean, zip(*rows.values(), strict=True)))
    print_table("Macro-F1", [*rivals, "streamnb", "After `tune`", "Calibration error", "After `tune`"], rows)


def later_feedback(url: str, data: Path) -> None:
    """Tune on half of the examples, and then teach the rest, sorted by label."""
    rows = {}
    for name in ACCURACY_SETS:
        redis.Redis.from_url(url).flushall()
        examples = list(zip(*read(data / name / "train.jsonl"), strict=True))
        half = len(examples) // 2
        learn(url, name, examples[:half])
        run(url, name, "tune")
        rows[name] = [test(url, name, data / name).macro_f1]
        learn(url, name, examples[:half] + sorted(examples[half:], key=lambda example: example[1]))
        rows[name].append(test(url, name, data / name).macro_f1)
    rows["**Mean**"] = list(map(fmean, zip(*rows.values(), strict=True)))
    print_table("Macro-F1", ["Tuned on half", "Then taught the rest"], rows)


def learning_curve(url: str, model: str, folder: Path) -> list[float]:
    """Return macro-F1 after each number of examples, averaged over several draws of them."""
    examples = list(zip(*read(folder / "train.jsonl"), strict=True))

    def after(rows: list[tuple[str, str]]) -> float:
        redis.Redis.from_url(url).flushall()
        learn(url, model, rows)
        return test(url, model, folder).macro_f1

    draws = ([examples[at * size : (at + 1) * size] for at in range(DRAWS)] for size in (10, 100, 1_000))
    return [*(fmean(map(after, rows)) for rows in draws), after(examples)]


def day_one(url: str, data: Path) -> None:
    untrained, curves = {}, {}
    for name in SENTIMENT_SETS:
        redis.Redis.from_url(url).flushall()
        texts, truths = read(data / name / "test.jsonl")
        untrained[name] = [macro_f1(truths, peers.vader(texts)), *test(url, "sentiment", data / name)]
        curves[name] = learning_curve(url, "sentiment", data / name)
        curves[f"{name}, without the lexicon"] = learning_curve(url, "other", data / name)
    print_table("Untrained", ["VADER", "streamnb", "Calibration error"], untrained)
    print_table("Macro-F1 by examples learned", ["10", "100", "1,000", "All"], curves)


if __name__ == "__main__":
    parts = {"compare": compare, "later-feedback": later_feedback, "day-one": day_one, "audit": audit.report}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    for part in options.only:
        with scratch_server() as server:
            parts[part](server, options.data)
