"""Checks that a model's keys have their types, and that its streams are being read."""

import time
from collections.abc import Iterator
from typing import Any

from streamnb.store.commands import entry_order, to_dict
from streamnb.store.connection import Connection
from streamnb.store.findings import Finding
from streamnb.store.inspecting import types_of, wrong_types
from streamnb.store.keys import GROUP, STREAMS, Keys
from streamnb.store.remains import Remains
from streamnb.store.server_checks import ask


def check_types(connection: Connection, keys: Keys) -> Iterator[Finding]:
    """Look at the keys that cannot be rebuilt from the ledger."""
    expected = {
        **dict.fromkeys((*map(keys.stream, STREAMS), keys.unconfirmed), "stream"),
        **dict.fromkeys((keys.parked, keys.ids, keys.older_ids, keys.workers, keys.forgotten), "hash"),
        **dict.fromkeys((keys.served, keys.parked_since, keys.alerted, keys.replayed), "zset"),
        **dict.fromkeys(map(keys.review, ("audit", "unsure", "seen", "drawn")), "zset"),
        **dict.fromkeys((keys.mix, keys.lease, keys.attempts, keys.confirming, keys.bot_lease), "string"),
        **dict.fromkeys((keys.cues, keys.edits), "zset"),
        **dict.fromkeys((keys.talks, keys.older_talks), "hash"),
        keys.forgetting: "set",
    }
    cure = "If another program wrote it, move that out of `streamnb:`. Then delete the key."
    for cause in wrong_types(connection, expected).values():
        yield Finding("keys", "problem", cause, cure)
    if connection.run(("PTTL", keys.lease))[0] == -1:
        yield Finding(
            "keys", "problem", f"{keys.lease} never expires, so nobody may learn.", "Delete the key."
        )


class GroupChecks:
    def __init__(self, connection: Connection, model: str, patience: float) -> None:
        """`patience` is how many seconds an entry may wait before that is worth saying."""
        self._connection, self._model, self._keys, self._patience = connection, model, Keys(model), patience
        # Entry ids follow the server's clock.
        clock = ask(connection, self._keys, ("TIME",))
        self._now = int(clock[0]) + int(clock[1]) / 1e6 if clock else time.time()
        self._start = f"Start `streamnb worker --model {model}`, or read the log of those that run."

    def run(self) -> Iterator[Finding]:
        keys = self._keys
        kinds = types_of(self._connection, [*map(keys.stream, STREAMS), keys.unconfirmed])
        for stream in (stream for stream, kind in kinds.items() if kind == "stream"):
            listed = map(to_dict, self._ask("XINFO", "GROUPS", stream))
            delivered = {group[b"name"]: group[b"last-delivered-id"] for group in listed}
            if stream == keys.messages:
                yield from self._workers(delivered.pop(GROUP.encode(), None))
            if stream == keys.feedback:
                yield from self._learning()
            if stream == keys.unconfirmed:
                yield from self._withheld()
            for name, last in delivered.items():
                yield from self._users(stream, name, last)

    def _workers(self, delivered: bytes | None) -> Iterator[Finding]:
        messages = self._keys.messages
        if delivered is None:
            cause = f"{messages} has no group `{GROUP}`. A worker makes it again, and answers nothing twice."
            yield Finding("groups", "problem", cause, self._start)
            return
        for entry, _, idle, _ in self._ask(
            "XPENDING", messages, GROUP, "IDLE", int(self._patience * 1_000), "-", "+", 1
        ):
            cause = f"The message {entry.decode()} was taken {idle / 1_000:,.0f} s ago, and has no answer."
            yield Finding("groups", "problem", cause, self._start)
        if (age := self._age_after(messages, delivered.decode())) > self._patience:
            idle_times = (to_dict(one)[b"idle"] for one in self._ask("XINFO", "CONSUMERS", messages, GROUP))
            cause = f"Messages have waited for {age:,.0f} s"
            if any(idle < self._patience * 1_000 for idle in idle_times):
                yield Finding("groups", "warning", f"{cause}, though workers are reading.", "Add workers.")
            else:
                yield Finding("groups", "problem", f"{cause}, and no worker is reading.", self._start)

    def _learning(self) -> Iterator[Finding]:
        keys, progress = self._keys, Remains.read(self._connection, self._model).progress()
        if not progress or (age := self._age_after(keys.feedback, progress.cursor)) <= self._patience:
            return
        cause = f"Feedback has waited for {age:,.0f} s"
        time.sleep(min(1, self._patience))
        if Remains.read(self._connection, self._model).progress() == progress:
            yield Finding("groups", "problem", f"{cause}, and no worker is learning.", self._start)
        else:
            yield Finding("groups", "warning", f"{cause}, though it is being learned.", "Let it catch up.")

    def _withheld(self) -> Iterator[Finding]:
        unconfirmed = self._keys.unconfirmed
        if (age := self._age_after(unconfirmed, "0-0")) > min(1, self._patience):
            yield Finding(
                "groups",
                "problem" if age > self._patience else "warning",
                f"Receipts ({self._ask('XLEN', unconfirmed):,}) have waited for replicas for {age:,.0f} s.",
                "Bring the replicas back, or lower `wait_replicas`. A running worker then publishes them.",
            )

    def _users(self, stream: str, group: bytes, delivered: bytes) -> Iterator[Finding]:
        pending = self._ask("XPENDING", stream, group)[1]
        age = self._age(pending) if pending else self._age_after(stream, delivered.decode())
        if age > self._patience:
            yield Finding(
                "groups",
                "warning",
                f"The group {group.decode(errors='replace')!r} on {stream} has yet to acknowledge an entry "
                f"from {age:,.0f} s ago, so nothing after that can be trimmed.",
                "Start its consumer, or remove it with XGROUP DESTROY.",
            )

    def _age_after(self, stream: str, entry: str) -> float:
        following = self._ask("XRANGE", stream, f"({entry}", "+", "COUNT", 1)
        return self._age(following[0][0]) if following else 0

    def _age(self, entry: bytes) -> float:
        return self._now - entry_order(entry.decode())[0] / 1_000

    def _ask(self, *command: str | bytes | int) -> Any:
        return self._connection.run(command)[0]
