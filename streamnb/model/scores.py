"""What the kernel made of a batch of texts."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.bayes import CERTAIN, LOW_CONFIDENCE, REMEMBERED
from streamnb.model.table import Records
from streamnb.schemas import Prediction

_REASONS = np.array([None, None, "low_confidence", "not_ready", "no_known_tokens"], dtype=object)
_SOURCES = np.array([None, "example", None, None, None], dtype=object)
_FOUR_DECIMALS = np.array([f"{parts / CERTAIN:.4f}" for parts in range(CERTAIN + 1)], dtype=object)


class Scores(NamedTuple):
    """One column at a time, so that a worker builds no object per message."""

    tasks: Records
    matrix: NDArray[np.float64]
    """Probabilities by text and slot, if they were asked for."""
    names: NDArray[Any]
    """The label in each slot. A free slot, and one past the last, have the empty name."""

    def labels(self) -> list[str]:
        """Return each text's label, which is empty where the model abstains."""
        return self._best_where(self.tasks["verdict"] <= REMEMBERED)

    def guesses(self) -> list[str | None]:
        return [guess or None for guess in self._best_where(self.tasks["verdict"] == LOW_CONFIDENCE)]

    def reasons(self) -> list[Any]:
        return list(_REASONS[self.tasks["verdict"]])

    def sources(self) -> list[Any]:
        return list(_SOURCES[self.tasks["verdict"]])

    def any_remembered(self) -> bool:
        return bool((self.tasks["verdict"] == REMEMBERED).any())

    def margins(self) -> NDArray[np.float64]:
        """Return how far ahead each best label is: 0 with nothing to go on, and infinite for an example."""
        return np.where(self.tasks["verdict"] == REMEMBERED, np.inf, self.tasks["margin"])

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
        rows = (
            dict(zip(columns, row, strict=True), version=version)
            for row in zip(*columns.values(), strict=True)
        )
        return list(map(Prediction.model_validate, rows))

    def _best_where(self, wanted: NDArray[np.bool_]) -> list[str]:
        labels: list[str] = self.names[np.where(wanted, self.tasks["best"], -1)].tolist()
        return labels
