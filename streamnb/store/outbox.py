"""Jobs that are delivered at least once, with backoff, and that end in `errors` if they cannot be."""

import math
from collections.abc import Collection, Iterable

import msgspec

from streamnb.errors import InvalidInputError
from streamnb.store.commands import entry_order, flatten, now_ms, script
from streamnb.store.connection import Connection
from streamnb.store.damage import Decoder
from streamnb.store.inspecting import scan_members
from streamnb.store.keys import Keys
from streamnb.store.rejections import rejection

COPIES, WEBHOOKS = "copies", "webhooks"

WAITS = (1, 5, 30, 120, 600, 1_800)
"""The seconds between attempts."""
_CLAIM_MS = 30_000
_LONGEST_QUEUED_MS = 86_400_000
_LONGEST_WAIT = 3_600
_SHOWN_TARGETS = ("model", "stream", "place")
"""What an error repeats of a target. A URL may be a secret."""


class Job(msgspec.Struct, frozen=True, omit_defaults=True):
    key: str
    """The same on every attempt, so that the receiver can drop a repeat."""
    entry: str
    id: str
    """The message that it is about."""
    fields: dict[str, str]
    target: dict[str, str] = {}
    """Where it goes."""
    failures: int = 0


_job = Decoder(Job, "a delivery").decode


class Outbox:
    def __init__(self, connection: Connection, keys: Keys, name: str) -> None:
        self._connection = connection
        self._name, self._key, self._errors = name, keys.outbox(name), keys.errors
        self._claimed_at = 0

    def add(self, jobs: Collection[Job]) -> None:
        if jobs:
            self._connection.run(("ZADD", self._key, "NX", *scheduled(jobs, 0)))

    def claim(self, count: int) -> list[Job]:
        """Return jobs that are due. One that is neither done nor failed in 30 seconds is due again."""
        [(now, found)] = self._connection.run(script("claim_jobs", [self._key], now_ms(), count, _CLAIM_MS))
        jobs, self._claimed_at = [], int(now)
        for job in map(_job, found):
            if int(now) - int(job.target.get("queued", now)) > _LONGEST_QUEUED_MS:
                self.failed(job, "It waited for a day behind other deliveries.", is_final=True)
            else:
                jobs.append(job)
        return jobs

    def done(self, jobs: Collection[Job]) -> None:
        if jobs:
            self._connection.run(("ZREM", self._key, *map(msgspec.json.encode, jobs)))

    def put_off(self, job: Job, seconds: float) -> None:
        """Return a job that was claimed, at no cost in attempts. Whole seconds keep such jobs in order."""
        due = math.ceil(self._claimed_at / 1000 + seconds) * 1000
        self._connection.run(("ZADD", self._key, "XX", due, msgspec.json.encode(job)))

    def failed(self, job: Job, cause: str, retry_after: float | None = None, is_final: bool = False) -> None:
        """`cause` goes into the error, so it must hold no secret."""
        outcome: tuple[str | bytes, bytes | int]
        if is_final or job.failures >= len(WAITS):
            outcome = "", msgspec.json.encode(self._error_for(job, cause))
        else:
            wait = max(WAITS[job.failures], min(retry_after or 0, _LONGEST_WAIT))
            outcome = (
                msgspec.json.encode(msgspec.structs.replace(job, failures=job.failures + 1)),
                round(wait * 1000),
            )
        self._connection.run(
            script("fail_job", [self._key, self._errors], msgspec.json.encode(job), *outcome, now_ms())
        )

    def _error_for(self, job: Job, cause: str) -> list[str]:
        """It holds enough for `errors replay` to make the job again."""
        error = InvalidInputError("undelivered", f"{cause} Attempts: {job.failures + 1}.")
        given = [part.encode() for part in flatten({**job.fields, "id": job.id})]
        target = msgspec.json.encode(
            {name: job.target[name] for name in _SHOWN_TARGETS if name in job.target}
        )
        route = {"outbox": self._name, "key": job.key, "target": target.decode()}
        return rejection("delivery", job.entry, job.id, given, error) + flatten(route)

    def erase(self, ids: Collection[str]) -> None:
        for page in scan_members(self._connection, self._key):
            self.done([job for job in map(_job, page) if job.id in ids])


def scheduled(jobs: Iterable[Job], now: int) -> list[str]:
    """Each is due at once, in the order of the entries."""
    parts = []
    for job in jobs:
        milliseconds, sequence = entry_order(job.entry or "0")
        parts += [
            repr(min(now, milliseconds - 1 + min(sequence, 4_095) / 4_096)),
            msgspec.json.encode(job).decode(),
        ]
    return parts
