"""A learner's side of the store: what it reads before a commit, and the commit itself.

The reads take no lock. Everything that they see changes only together with the head, and the
commit checks the head.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import msgspec

from streamnb.model.metrics import Confusion, Scored
from streamnb.store.commands import RawEntry, flatten, script, to_dict
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.models import new_token
from streamnb.store.records import Change, Example, Waiting
from streamnb.store.status import Status

T = TypeVar("T")

_LEASE_MS = 2_000
_LOG_BYTES = 16 * 1024 * 1024
_example = msgspec.json.Decoder(Example)
_queue = msgspec.json.Decoder(list[Waiting])
_cells = msgspec.json.Decoder(list[tuple[str, str, int]])
_scored = msgspec.json.Decoder(Scored)


class HeadMovedError(Exception):
    """Another learner committed first. Nothing was written."""


class Progress(NamedTuple):
    """How far the fold over the feedback stream has got."""

    cursor: str
    order: int
    """How many pieces of feedback have been given a place in the metrics' order."""
    confusion: Confusion


@dataclass
class Commit:
    change: Change
    progress: Progress
    examples: Mapping[str, Example | None]
    parked: Mapping[str, list[Waiting]] = field(default_factory=dict)
    left_window: Sequence[Scored] = ()
    joined_window: Sequence[Scored] = ()
    receipts: Sequence[list[str]] = ()
    errors: Sequence[list[str]] = ()
    metrics: Sequence[list[str]] = ()


class Ledger:
    def __init__(self, connection: Connection, keys: Keys) -> None:
        self._connection = connection
        self._keys = keys
        self._token = new_token()
        self._parked_scan = b"0"

    def in_turn(self, work: Callable[[], T]) -> T | None:
        """Do the work, unless another learner is at it or gets there first.

        The lease only spares others wasted effort. It is the head that keeps commits in order.
        """
        [taken] = self._connection.run(("SET", self._keys.lease, self._token, "NX", "PX", _LEASE_MS))
        if not taken:
            return None
        try:
            return work()
        except HeadMovedError:
            return None
        finally:
            self._connection.run(script("release", [self._keys.lease], self._token))

    def progress(self) -> tuple[str, Progress]:
        """Return the head, and the progress at that head."""
        [stored] = self._connection.run(("HMGET", self._keys.model, "head", "cursor", "order", "confusion"))
        head, cursor, order, cells = (value or b"" for value in stored)
        confusion = Confusion(
            {(true, served): count for true, served, count in _cells.decode(cells or b"[]")}
        )
        return head.decode(), Progress(cursor.decode() or "0-0", int(order or 0), confusion)

    def read_feedback(self, cursor: str, count: int) -> tuple[list[RawEntry], Status]:
        """Return feedback past the cursor, and a status that knows every message sent before it."""
        entries, status = self._connection.run(
            ("XRANGE", self._keys.feedback, f"({cursor}", "+", "COUNT", count), Status.command(self._keys)
        )
        return entries, Status.from_reply(status)

    def some_parked(self, count: int) -> dict[str, list[Waiting]]:
        """Return about `count` of the parked queues. Successive calls go round all of them."""
        [(self._parked_scan, page)] = self._connection.run(
            ("HSCAN", self._keys.parked, self._parked_scan, "COUNT", count)
        )
        return {raw_id.decode(): _queue.decode(queue) for raw_id, queue in to_dict(page).items()}

    def parked(self, ids: Iterable[str], head: str) -> dict[str, list[Waiting]]:
        return self._look_up(self._keys.parked, ids, _queue, head)

    def examples(self, ids: Iterable[str], head: str) -> dict[str, Example]:
        return self._look_up(self._keys.ledger, ids, _example, head)

    def window(self, ranks: range) -> list[Scored]:
        """Return the scored examples at these ranks, newest first."""
        [members] = self._connection.run(("ZREVRANGE", self._keys.window, ranks.start, ranks.stop - 1))
        return list(map(_scored.decode, members))

    def commit(self, commit: Commit, position: int) -> int:
        """Store everything in one step, and return the log's new position."""
        keys, labels = self._keys, commit.change.labels
        change = msgspec.json.encode(commit.change)
        # A position counts bytes, so trimming by id bounds the log's size.
        position += len(change)
        cursor, order, confusion = commit.progress
        state = {
            "head": commit.change.after,
            "version": str(commit.change.version),
            "position": str(position),
            "cursor": cursor,
            "order": str(order),
            "confusion": _to_json([(*cell, count) for cell, count in confusion.items()]),
        }
        writes = {
            "model": _hash_writes(state, encode=False),
            "labels": _hash_writes(
                {label.key: label.state if label.state.examples else None for label in labels}
            ),
            "ledger": _hash_writes(commit.examples),
            "parked": _hash_writes(
                {example_id: queue or None for example_id, queue in commit.parked.items()}
            ),
            "left": list(map(_to_json, commit.left_window)),
            "joined": [part for row in commit.joined_window for part in (str(row.order), _to_json(row))],
            "receipts": commit.receipts,
            "errors": commit.errors,
            "metrics": commit.metrics,
        }
        hashes = [keys.model, keys.labels, keys.ledger, keys.parked]
        streams = [keys.log, keys.receipts, keys.errors, keys.metrics]
        [done] = self._connection.run(
            script(
                "learn",
                [*hashes, keys.window, *streams, *(keys.counts(label.key) for label in labels)],
                *(change, msgspec.json.encode(writes), position, max(0, position - _LOG_BYTES)),
            )
        )
        if not done:
            raise HeadMovedError
        return position

    def _look_up(
        self, key: str, ids: Iterable[str], decoder: "msgspec.json.Decoder[T]", head: str
    ) -> dict[str, T]:
        wanted = list(ids)
        if not wanted:
            return {}
        values, head_now = self._connection.run(("HMGET", key, *wanted), ("HGET", self._keys.model, "head"))
        # Rows from a later head need not fit the counts in memory.
        if head_now != head.encode():
            raise HeadMovedError
        return {name: decoder.decode(value) for name, value in zip(wanted, values, strict=True) if value}


def _to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _hash_writes(values: Mapping[str, Any], *, encode: bool = True) -> tuple[list[str], list[str]]:
    """Return the fields to set, with their values, and the fields to delete."""
    kept = {name: _to_json(value) if encode else value for name, value in values.items() if value is not None}
    return flatten(kept), [name for name in values if name not in kept]
