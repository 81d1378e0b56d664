"""What a worker tells its operator. Users' text never goes into the log."""

import logging
import time
from typing import NamedTuple

from streamnb.store.findings import Finding
from streamnb.store.inbox import Answers
from streamnb.worker.learner import Learner

_REPORT_EVERY = 30.0


class Totals(NamedTuple):
    results: int
    receipts: int
    errors: int

    def __str__(self) -> str:
        hint = " (`streamnb tail errors` shows them)" if self.errors else ""
        return f"results {self.results:,}, receipts {self.receipts:,}, errors {self.errors:,}{hint}."


class Journal:
    def __init__(self, log: logging.Logger, learner: Learner) -> None:
        self._results = self._rejections = 0
        self._log = log
        self._learner = learner
        self._has_connected = False
        self._warned: dict[str, float] = {}
        self._reported_at = time.monotonic()
        self._reported = self.totals()

    def created(self, model: str) -> None:
        if self._has_connected:
            self._log.error(
                "Redis has lost the model `%s` and all that it had learned. Made it again, empty. "
                "Turn on Redis's append-only file to keep it.",
                model,
            )
        else:
            self._log.info("Made the model `%s`.", model)

    def connected(self, name: str, address: object) -> None:
        replica = self._learner.replica
        self._log.info(
            "Worker %s is serving `%s` from %s: version %d, %d labels, %s features.",
            *(name, replica.model, address, replica.version),
            *(len(replica.counts.labels), f"{replica.counts.vocabulary:,}"),
        )
        self._has_connected = True

    def at_risk(self, finding: Finding) -> None:
        self._log.warning(
            "Redis may lose `%s`. %s %s", self._learner.replica.model, finding.cause, finding.cure
        )

    def failed(self, error: Exception) -> None:
        now = time.monotonic()
        self._warned = {problem: at for problem, at in self._warned.items() if now - at < _REPORT_EVERY}
        if str(error) not in self._warned:
            self._log.warning("%s Retrying until it works.", error)
            self._warned[str(error)] = now

    def answered(self, answers: Answers) -> None:
        self._results += len(answers.entries)
        self._rejections += len(answers.rejections)

    @property
    def messages(self) -> int:
        return self._results + self._rejections

    def took_over(self, count: int) -> None:
        self._log.warning("Took over %d messages that were left unanswered.", count)

    def report(self) -> None:
        """Log the totals now and then, if they have moved."""
        if time.monotonic() - self._reported_at > _REPORT_EVERY and self.totals() != self._reported:
            self._reported, self._reported_at = self.totals(), time.monotonic()
            self._log.info("So far, for `%s`: %s", self._learner.replica.model, self._reported)

    def stopped(self) -> None:
        self._log.info("Stopped serving `%s`. In all: %s", self._learner.replica.model, self.totals())

    def totals(self) -> Totals:
        return Totals(self._results, self._learner.receipts, self._rejections + self._learner.rejections)
