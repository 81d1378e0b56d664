"""Reads the labelled data sets that the benchmarks are pointed at."""

import json
import random
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

ACCURACY_SETS = (
    *("airline_tweets", "banking77", "rt_polarity", "sms_spam"),
    *("tweeteval_emotion", "tweeteval_offensive", "tweeteval_sentiment", "waimai"),
)


def read(path: Path) -> tuple[list[str], list[str]]:
    """Return the texts and labels of a JSON Lines file."""
    with path.open(encoding="utf-8") as lines:
        rows = list(map(json.loads, lines))
    return [row["text"] for row in rows], [row["label"] for row in rows]


def unseen_messages(folder: Path, count: int, joined: int = 1) -> list[str]:
    """Return distinct messages made of test texts, none of which is a training text."""
    texts = read(folder / "test.jsonl")[0]
    return list(_distinct(folder, count, {"": texts}, joined))


def unseen_examples(folder: Path, count: int, joined: int = 1) -> tuple[list[str], list[str]]:
    """Return distinct texts and their labels. Each is made of texts that have that label."""
    by_label = defaultdict(list)
    for part in ("train.jsonl", "test.jsonl"):
        for text, label in zip(*read(folder / part), strict=True):
            by_label[label].append(text)
    examples = _distinct(folder, count, by_label, joined)
    return list(examples), list(examples.values())


def _distinct(folder: Path, count: int, by_label: dict[str, list[str]], joined: int) -> dict[str, str]:
    trained, chance = set(read(folder / "train.jsonl")[0]), random.Random(0)
    makers = {label: _maker(texts, joined, chance) for label, texts in by_label.items()}
    labels = [label for label, texts in by_label.items() for _ in texts]
    made: dict[str, str] = {}
    for _ in range(100 + 20 * count):
        if len(made) == count:
            return made
        label = chance.choice(labels)
        text = makers[label]()
        if text not in trained:
            made.setdefault(text, label)
    raise SystemExit(f"{folder} has too few texts to make {count:,} distinct ones. Ask for fewer.")


def _maker(texts: list[str], joined: int, chance: random.Random) -> Callable[[], str]:
    """Join whole texts, or keep the natural length by splicing the start of one to the end of another."""
    if joined > 1:
        return lambda: " ".join(chance.choices(texts, k=joined))
    starts, ends = [text[: _middle(text)] for text in texts], [text[_middle(text) :] for text in texts]
    return lambda: chance.choice(starts) + chance.choice(ends)


def _middle(text: str) -> int:
    blank = text.find(" ", len(text) // 2)
    return blank if blank > 0 else len(text) // 2
