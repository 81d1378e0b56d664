"""Classifies in the caller's process, from a copy of the stored model."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from streamnb.errors import UnknownModelError
from streamnb.fields import several
from streamnb.model.inputs import Input, Inputs, to_columns
from streamnb.schemas import Prediction
from streamnb.store.connection import Connection
from streamnb.store.models import require_model

if TYPE_CHECKING:
    from streamnb.model.scores import Scores
    from streamnb.store.replica import Replica


class DirectClassifier:
    def __init__(self, connection: Connection, model: str) -> None:
        self._connection = connection
        self._model = model
        self._lock = threading.Lock()

    @cached_property
    def _replica(self) -> "Replica":
        from streamnb.store.replica import Replica  # It brings in Numba.

        return Replica(self._connection, self._model)

    def classify_if_current(self, head: str, texts: Sequence[Input]) -> list[Prediction] | None:
        """Answer at once if the copy is at this head, and is not busy. It never waits for Redis."""
        if "_replica" not in vars(self) or not self._lock.acquire(blocking=False):
            return None
        try:
            if not head or self._replica.head != head:
                return None
            scores = self._replica.counts.score(*to_columns(texts), probabilities=True)
            return scores.predictions(self._replica.version)
        finally:
            self._lock.release()

    def classify(self, texts: Iterable[Input], explain: bool) -> list[Prediction]:
        return self.predict(to_columns(list(several(texts))), explain)

    def predict(self, inputs: Inputs, explain: bool) -> list[Prediction]:
        from streamnb.model.explanation import predict

        with self._current() as replica:
            return predict(replica.counts, inputs, replica.version, explain)

    def score(self, inputs: Inputs, probabilities: bool) -> tuple["Scores", int]:
        """Return the answers as columns, and the version that gave them."""
        with self._current() as replica:
            scores = replica.counts.score(*inputs, probabilities=probabilities)
            # The next catching up may rename a label or give its slot to another.
            return scores._replace(names=scores.names.copy()), replica.version

    @contextmanager
    def _current(self) -> Iterator["Replica"]:
        with self._lock:
            try:
                self._replica.sync()
            except UnknownModelError:
                self._connection.perform(require_model(self._model))  # It makes the default model.
                self._replica.sync()
            yield self._replica
