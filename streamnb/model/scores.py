"""What the kernel made of a batch of texts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.bayes import CERTAIN, LOW_CONFIDENCE, REMEMBERED, RULED
from streamnb.model.table import Records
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

    def probabilities(self) -> Iterator[dict[str, float]]:
        """Yield each text's probability of every label, highest first."""
        names = self.names.tolist()
        orders = np.argsort(-self.matrix, axis=1, kind="stable").tolist()
        verdicts = self.tasks["verdict"].tolist()
        for verdict, order, row in zip(verdicts, orders, self.matrix.tolist(), strict=False):
            scored = verdict <= LOW_CONFIDENCE
            yield {names[slot]: row[slot] for slot in order if names[slot]} if scored else {}

    def predictions(self, version: int) -> list[Prediction]:
        columns: dict[str, list[Any]] = {
            "label": self.labels(),
            "confidence": self.confidences(),
            "reason": self.reasons(),
            "guess": self.guesses(),
            "source": self.sources(),
            "probabilities": list(self.probabilities()),
        }
        if self.rules:
            columns["rule"] = list(self.rules)
        rows = (
            dict(zip(columns, row, strict=True), version=version)
            for row in zip(*columns.values(), strict=True)
        )
        return list(map(Prediction.model_validate, rows))
