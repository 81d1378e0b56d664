"""What the kernel made of a batch of texts."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.bayes import CERTAIN, LOW_CONFIDENCE, REMEMBERED, RULED
from streamnb.model.probing import Records
from streamnb.schemas import Prediction

_REASONS = np.array([None, None, None, "low_confidence", "not_ready", "no_known_tokens"], dtype=object)
_SOURCES = np.array([None, "rule", "example", None, None, None], dtype=object)
_FOUR_DECIMALS = np.array([f"{parts / CERTAIN:.4f}" for parts in range(CERTAIN + 1)], dtype=object)


class Scores(NamedTuple):
    """One column at a time, so that a worker builds no object per message."""

    tasks: Records
    matrix: NDArray[np.float64]
    """Probabilities by text and slot, if they were asked for."""
    names: NDArray[Any]
    """The label in each slot. A free slot, and one past the last, have the empty name."""
    rules: Sequence[str | None] = ()
    """The name of the rule that decided each text, if any rule did."""

    def ruled(self, rules: Mapping[int, str], slots: Sequence[int]) -> "Scores":
        """Let rules, named by the place of their text, give these labels."""
        places = list(rules)
        self.tasks["verdict"][places], self.tasks["confidence"][places] = RULED, CERTAIN
        self.tasks["best"][places] = self.tasks["answer"][places] = slots
        self.tasks["margin"][places] = np.inf
        if len(self.matrix) == len(self.tasks):
            self.matrix[places] = 0
            self.matrix[places, slots] = 1
        return self._replace(rules=list(map(rules.get, range(len(self.tasks)))))

    def labels(self) -> list[str]:
        """Return each text's label, which is empty where the model abstains."""
        labels: list[str] = self.names[self.tasks["answer"]].tolist()
        return labels

    def guesses(self) -> list[str | None]:
        slots = np.where(self.tasks["verdict"] == LOW_CONFIDENCE, self.tasks["best"], -1)
        return [guess or None for guess in self.names[slots].tolist()]

    def reasons(self) -> list[Any]:
        reasons: list[Any] = _REASONS[self.tasks["verdict"]].tolist()
        return reasons

    def sources(self) -> list[Any]:
        sources: list[Any] = _SOURCES[self.tasks["verdict"]].tolist()
        return sources

    def any_source(self) -> bool:
        return bool(self.rules) or REMEMBERED in self.tasks["verdict"].tolist()

    def margins(self) -> NDArray[np.float64]:
        """Return how far ahead each best label is: 0 with nothing to go on, and infinite with a source."""
        return self.tasks["margin"]

    def confidences(self) -> list[str]:
        confidences: list[str] = _FOUR_DECIMALS[self.tasks["confidence"]].tolist()
        return confidences

    def ranked(self) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Return each text's slots that have a label, likeliest first, and their probabilities."""
        slots = self.names.nonzero()[0]
        order = slots[(-self.matrix[:, slots]).argsort(kind="stable")]
        return order, self.matrix[np.arange(len(order))[:, None], order]

    def unscored(self) -> list[int]:
        """Return the places of the texts that have no probabilities."""
        places: list[int] = (self.tasks["verdict"] > LOW_CONFIDENCE).nonzero()[0].tolist()
        return places

    def probabilities(self) -> Iterator[dict[str, float]]:
        """Yield each text's probability of every label, highest first."""
        order, chances = self.ranked()
        rows: list[dict[str, float]] = list(map(dict, map(zip, self.names[order].tolist(), chances.tolist())))
        for place in self.unscored():
            rows[place] = {}
        return iter(rows)

    def predictions(self, version: int) -> list[Prediction]:
        return Prediction.from_columns(
            len(self.tasks),
            label=self.labels(),
            confidence=(self.tasks["confidence"] / CERTAIN).tolist(),
            version=repeat(version),
            reason=self.reasons(),
            guess=self.guesses(),
            source=self.sources(),
            rule=self.rules or repeat(None),
            probabilities=self.probabilities(),
        )
