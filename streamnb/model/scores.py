"""What the kernel made of a batch of texts."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.kernel import ANSWERED, CERTAIN, LOW_CONFIDENCE
from streamnb.model.table import Records
from streamnb.schemas import Prediction

_REASONS = np.array([None, "low_confidence", "not_ready", "no_known_tokens"], dtype=object)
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
        return self._best_where(ANSWERED)

    def guesses(self) -> list[str | None]:
        return [guess or None for guess in self._best_where(LOW_CONFIDENCE)]

    def reasons(self) -> list[Any]:
        return list(_REASONS[self.tasks["verdict"]])

    def confidences(self) -> list[str]:
        confidences: list[str] = _FOUR_DECIMALS[self.tasks["confidence"]].tolist()
        return confidences

    def probabilities(self) -> Iterator[dict[str, float]]:
        """Yield each text's probability of every label, highest first."""
        names = self.names.tolist()
        orders = np.argsort(-self.matrix, axis=1, kind="stable").tolist()
        verdicts = self.tasks["verdict"].tolist()
        for verdict, order, row in zip(verdicts, orders, self.matrix.tolist(), strict=False):
            scored = verdict in (ANSWERED, LOW_CONFIDENCE)
            yield {names[slot]: row[slot] for slot in order if names[slot]} if scored else {}

    def predictions(self, version: int) -> list[Prediction]:
        columns = self.labels(), self.confidences(), self.reasons(), self.guesses(), self.probabilities()
        return [
            Prediction(
                label=label,
                confidence=float(confidence),
                version=version,
                reason=reason,
                guess=guess,
                probabilities=probabilities,
            )
            for label, confidence, reason, guess, probabilities in zip(*columns, strict=True)
        ]

    def _best_where(self, verdict: int) -> list[str]:
        labels: list[str] = self.names[
            np.where(self.tasks["verdict"] == verdict, self.tasks["best"], -1)
        ].tolist()
        return labels
