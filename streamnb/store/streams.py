"""A user's side of the streams: adding entries, following them and waiting for answers."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from streamnb.errors import NoAnswerError
from streamnb.store.commands import Plan, entry_order, flatten, to_text_dict
from streamnb.store.keys import Keys

_ENTRIES_PER_READ = 1_000


class Entry(NamedTuple):
    stream: str
    """The full key."""
    position: str
    fields: dict[str, str]


def append(stream: str, entries: Iterable[Mapping[str, str]]) -> Plan[list[str]]:
    added = yield [("XADD", stream, "*", *flatten(fields)) for fields in entries]
    return [entry.decode() for entry in added]


def latest(stream: str, count: int = 1) -> Plan[list[Entry]]:
    """Return the last entries, oldest first."""
    [entries] = yield [("XREVRANGE", stream, "+", "-", "COUNT", count)]
    return [Entry(stream, entry.decode(), to_text_dict(flat)) for entry, flat in reversed(entries)]


def read_on(positions: dict[str, str], block_ms: int) -> Plan[list[Entry]]:
    """Wait briefly for entries past `positions`, and move those on."""
    read = ("XREAD", "COUNT", _ENTRIES_PER_READ, "BLOCK", block_ms)
    [streams] = yield [(*read, "STREAMS", *positions, *positions.values())]
    entries = [
        Entry(stream.decode(), entry.decode(), to_text_dict(flat))
        for stream, found in streams or ()
        for entry, flat in found
    ]
    positions.update((entry.stream, entry.position) for entry in entries)
    return entries


def await_answers(
    keys: Keys, source: str, entries: Sequence[str], timeout: float, block_ms: int
) -> Plan[list[Entry]]:
    """Return the answer or the error for each of these entries of `messages` or `feedback`."""
    if not entries:
        return []
    # An answer is never older than its question, so nothing before the first of them need be read.
    start = f"{max(0, min(map(entry_order, entries))[0] - 2)}-0"
    positions = {keys.results if source == "messages" else keys.receipts: start, keys.errors: start}
    missing, answers = set(entries), {}
    remaining = _countdown(timeout)
    while missing:
        batch = yield from read_on(positions, max(1, int(min(block_ms, remaining() * 1000))))
        for answer in batch:
            entry = answer.fields.get("entry") or answer.fields.get("id")
            if entry in missing and answer.fields.get("stream", source) == source:
                missing.remove(entry)
                answers[entry] = answer
        if missing and remaining() <= 0 and len(batch) < _ENTRIES_PER_READ:
            raise NoAnswerError(
                f"No answer came in {timeout:g} s. The entry stays queued: "
                f"check that `streamnb worker --model {Keys.model_of(keys.prefix)}` is running."
            )
    return [answers[entry] for entry in entries]


def _countdown(seconds: float) -> Callable[[], float]:
    deadline = time.monotonic() + seconds
    return lambda: deadline - time.monotonic()
