"""The kinds of text that are timed, and how much of each."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from datasets import unseen_examples, unseen_messages


class Kind(NamedTuple):
    title: str
    data_set: str
    joined: int = 1


WORKLOADS = {
    "chat": Kind("Chat, 77 labels", "banking77"),
    "tweets": Kind("Tweets, 3 labels", "airline_tweets"),
    "reviews": Kind("Long reviews, 2 labels", "rt_polarity", joined=10),
    "chinese": Kind("Chinese, 2 labels", "waimai"),
}


@dataclass(frozen=True)
class Workload:
    name: str
    data: Path
    scale: float
    rounds: int
    peers_script: Path

    @property
    def title(self) -> str:
        return WORKLOADS[self.name].title

    @property
    def folder(self) -> Path:
        return self.data / WORKLOADS[self.name].data_set

    @property
    def train(self) -> Path:
        return self.folder / "train.jsonl"

    def size(self, usual: int) -> int:
        """Return how many texts stand for `usual`. Longer ones are fewer."""
        return max(100, round(usual * self.scale / WORKLOADS[self.name].joined))

    def messages(self, *counts: int) -> list[list[str]]:
        """Return a list of each length. No text comes twice, so no cache can help."""
        return _split(unseen_messages(self.folder, sum(counts), WORKLOADS[self.name].joined), counts)

    def examples(self, *counts: int) -> list[list[tuple[str, str]]]:
        """The same, of texts with their labels."""
        texts, labels = unseen_examples(self.folder, sum(counts), WORKLOADS[self.name].joined)
        return _split(list(zip(texts, labels, strict=True)), counts)

    def each_round(self, usual: int) -> list[int]:
        return [self.size(usual)] * self.rounds


def _split(items: list, counts: tuple[int, ...]) -> list[list]:
    return [items[start:end] for start, end in pairwise(accumulate(counts, initial=0))]
