"""What a worker does beside answering. A chore that Redis refuses rests, and holds up no other."""

import time
from collections.abc import Callable

from streamnb.errors import StoreError, StoreUnavailableError, UnusableModelError
from streamnb.store.connection import Connection
from streamnb.store.health import REPORT_EVERY, report_health, sign_off
from streamnb.store.keys import Keys
from streamnb.store.mix import watch_mix
from streamnb.store.retention import Sweeper
from streamnb.store.server_checks import read_facts, risks_of_loss
from streamnb.worker.journal import Journal
from streamnb.worker.learner import Learner

_REST = 2.0
_FORGETTING_COMMITS = 20


class Chores:
    def __init__(self, connection: Connection, learner: Learner, journal: Journal, worker: str) -> None:
        self.tolerates_damage = True
        """The copy in memory is whole, so a worker can go on answering until the stored one is repaired."""
        self._connection = connection
        self._learner, self._replica = learner, learner.replica
        self._journal = journal
        self._worker = worker
        self._keys = Keys(self._replica.model)
        self._sweeper = Sweeper(connection, self._keys)
        self._resume: dict[str, float] = {}
        self._full_until = 0.0
        self._reported_at, self._reported = time.monotonic() - REPORT_EVERY, 0

    def attempt(self, name: str, chore: Callable[[], object]) -> bool:
        """Do a chore, unless Redis has just refused it, and return whether it found work."""
        if time.monotonic() < self._resume.get(name, 0):
            return False
        try:
            return bool(chore())
        except StoreUnavailableError:
            raise
        except (StoreError, UnusableModelError) as error:
            if isinstance(error, UnusableModelError) and not (self.tolerates_damage and self._replica.head):
                raise
            self._journal.failed(error)
            if name == "learn" and getattr(error, "code", None) == "OOM":
                self._full_until = time.monotonic() + _REST
            self._resume[name] = time.monotonic() + _REST
            return False

    def check_server(self) -> None:
        if not self._connection.address.memory_server:
            for finding in risks_of_loss(read_facts(self._connection, self._keys)):
                self._journal.at_risk(finding)

    def keep_house(self) -> None:
        self._trim()
        self.attempt("forget", self._forget_expired)
        self.attempt("watch", self._watch_mix)
        if time.monotonic() - self._reported_at >= REPORT_EVERY:
            self.attempt("report", self._report)

    def finish(self, *, thoroughly: bool) -> None:
        self.keep_house()
        while thoroughly and self._trim():
            pass
        self.attempt(
            "sign off", lambda: self._connection.perform(sign_off(self._replica.model, self._worker))
        )

    def _trim(self) -> bool:
        recipe, is_full = self._replica.counts.recipe, time.monotonic() < self._full_until
        return self.attempt("trim", lambda: self._sweeper.sweep(recipe, is_full=is_full))

    def _forget_expired(self) -> None:
        for _ in range(_FORGETTING_COMMITS if self._replica.counts.recipe.forgets else 0):
            if not self._learner.forget():
                break

    def _watch_mix(self) -> None:
        counts = self._replica.counts
        examples = sum(counts.size(key).examples for key in counts.labels)
        watch_mix(self._connection, self._keys, counts.recipe, examples, self._replica.version)

    def _report(self) -> None:
        now, answered = time.monotonic(), self._journal.messages
        rate = (answered - self._reported) / (now - self._reported_at)
        self._reported_at, self._reported = now, answered
        if damage := self._connection.perform(report_health(self._replica.model, self._worker, rate)):
            raise UnusableModelError(damage)
