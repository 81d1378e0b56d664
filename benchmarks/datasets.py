"""Reads the labelled data sets that the benchmarks are pointed at."""

import json
import random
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


def unseen_messages(folder: Path, count: int) -> list[str]:
    """Return distinct messages of natural length, each the start of one test text and the end of another."""
    texts, trained = read(folder / "test.jsonl")[0], set(read(folder / "train.jsonl")[0])
    chance = random.Random(0)
    messages: dict[str, None] = {}
    while len(messages) < count:
        first, second = chance.sample(texts, 2)
        message = first[: _middle(first)] + second[_middle(second) :]
        if message not in trained:
            messages[message] = None
    return list(messages)


def _middle(text: str) -> int:
    blank = text.find(" ", len(text) // 2)
    return blank if blank > 0 else len(text) // 2
