"""A user's side of the streams: adding entries, following them and waiting for answers."""

import re
import time
from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat
from typing import NamedTuple

from streamnb.errors import NoAnswerError, StoreError
from streamnb.fields import FEEDBACK_PREFIX, Fields, to_rows
from streamnb.schemas import Ticket
from streamnb.store.commands import (
    Command,
    Plan,
    RawEntry,
    entry_order,
    fitting_count,
    flatten,
    to_dict,
    to_text_dict,
)
from streamnb.store.connection import Connection
from streamnb.store.damage import Decoder
from streamnb.store.keys import Keys

ENTRIES_PER_READ = ENTRIES_PER_WRITE = 1_000
_FIRST_PAGE, _PAGE_BYTES = 64, 500_000
_metrics = Decoder(dict[str, str], "its latest metrics")


class Entry(NamedTuple):
    stream: str
    """The full key."""
    position: str
    fields: dict[str, str]


class Queued(NamedTuple):
    """What was added to a stream, as the columns of its tickets."""

    ids: list[str]
    entries: list[str]
    afters: list[str]

    def tickets(self) -> list[Ticket]:
        return Ticket.from_columns(len(self.ids), id=self.ids, entry=self.entries, after=self.afters)


def append(keys: Keys, source: str, columns: Fields) -> Plan[Queued]:
    """Add checked entries to `messages` or `feedback`."""
    entries: list[str] = []
    afters: list[str] = []
    writes = _writes(keys.stream(source), columns)
    while some := list(islice(writes, ENTRIES_PER_WRITE)):
        try:
            last, *added = yield [("XREVRANGE", keys.answers_to(source), "+", "-", "COUNT", 1), *some]
        except StoreError as failure:
            raise _with_progress(failure, len(entries), len(some)) from None
        entries += map(bytes.decode, added)
        afters += [last[0][0].decode() if last else "0-0"] * len(added)
    ids = entries if source == "messages" else [FEEDBACK_PREFIX + entry for entry in entries]
    if "id" in columns:
        ids = [own or default for own, default in zip(columns["id"], ids, strict=True)]
    return Queued(ids, entries, afters)


def _with_progress(failure: StoreError, queued: int, in_doubt: int) -> StoreError:
    """Say what got through, or the caller would send it all again."""
    if queued:
        progress = f"The first {queued:,} entries are queued, and some of the next {in_doubt:,} may be."
    elif failure.code == "OOM" and in_doubt > 1:  # Memory can run out halfway through a pipeline.
        progress = f"Some of these {in_doubt:,} entries may be queued."
    else:
        return failure
    return type(failure)(f"{failure} {progress}", failure.code)


def _writes(stream: str, columns: Fields) -> Iterator[Command]:
    start = ("XADD", stream, "*")
    if not columns or any(None in column for column in columns.values()):
        return ((*start, *flatten(row)) for row in to_rows(columns))
    cells = chain.from_iterable((repeat(name), column) for name, column in columns.items())
    return zip(*map(repeat, start), *cells, strict=False)


def latest(stream: str, count: int = 1) -> Plan[list[Entry]]:
    """Return the last entries, oldest first."""
    [entries] = yield [("XREVRANGE", stream, "+", "-", "COUNT", count)]
    return [Entry(stream, entry.decode(), to_text_dict(flat)) for entry, flat in reversed(entries)]


def scan(connection: Connection, stream: str, after: str = "0-0", until: str = "+") -> Iterator[RawEntry]:
    """Yield a stream's entries, from reads that are short enough never to hold Redis up."""
    count = _FIRST_PAGE
    while entries := connection.run(("XRANGE", stream, f"({after}", until, "COUNT", count))[0]:
        yield from entries
        after, count = entries[-1][0].decode(), min(2 * count, fitting_count(entries, _PAGE_BYTES))


def latest_metrics(keys: Keys) -> Plan[list[dict[str, str]]]:
    """Return the fields of each sample's last entry, however far back in the stream that is."""
    [stored] = yield [("HVALS", keys.latest_metrics)]
    return list(map(_metrics.decode, stored))


def read_on(positions: dict[str, str], block_ms: int | None) -> Plan[list[Entry]]:
    """Wait briefly, or with None not at all, for entries past `positions`, and move those on."""
    wait: Command = ("BLOCK", block_ms) if block_ms else ()
    [streams] = yield [
        ("XREAD", "COUNT", ENTRIES_PER_READ, *wait, "STREAMS", *positions, *positions.values())
    ]
    entries = [
        Entry(stream.decode(), entry.decode(), to_text_dict(flat))
        for stream, found in streams or ()
        for entry, flat in found
    ]
    positions.update((entry.stream, entry.position) for entry in entries)
    return entries


def await_answers(
    keys: Keys, source: str, entries: Sequence[str], after: str, timeout: float, block_ms: int
) -> Plan[list[Entry]]:
    """Return the answer or the error for each of these entries of `messages` or `feedback`."""
    positions, missing, answers = answers_start(keys, source, after), set(entries), {}
    deadline = time.monotonic() + timeout
    while missing:
        batch = yield from read_on(
            positions, max(1, int(min(block_ms, (deadline - time.monotonic()) * 1000)))
        )
        for entry, answer in answered(batch, source):
            if entry in missing:
                missing.remove(entry)
                answers[entry] = answer
        if missing and time.monotonic() >= deadline and len(batch) < ENTRIES_PER_READ:
            raise no_answer(keys, timeout)
    return [answers[entry] for entry in entries]


def answers_start(keys: Keys, source: str, after: str) -> dict[str, str]:
    """Return the positions from which to read the answers to a ticket."""
    # Errors have ids of their own, but none that matters is older than the answer at `after`.
    return {keys.answers_to(source): after, keys.errors: f"{max(0, entry_order(after)[0] - 1)}-0"}


def answered(batch: Sequence[Entry], source: str) -> Iterator[tuple[str, Entry]]:
    """Yield each answer to `messages` or `feedback`, after the entry that it answers."""
    for answer in batch:
        if answer.fields.get("stream", source) == source:
            yield answer.fields.get("entry") or answer.fields.get("id", ""), answer


def no_answer(keys: Keys, timeout: float) -> NoAnswerError:
    return NoAnswerError(
        f"No answer came in {timeout:g} s. The entry stays queued: "
        f"check that `streamnb worker --model {Keys.model_of(keys.prefix)}` is running."
    )


def messages_of(keys: Keys, results: Sequence[Entry]) -> Plan[list[dict[str, str]]]:
    """Return the fields of each result's message, or none if that has been trimmed."""
    entries = [result.fields.get("entry") or result.fields.get("id", "") for result in results]
    reads = [("XRANGE", keys.messages, *[entry if is_position(entry) else "0-0"] * 2) for entry in entries]
    return [to_text_dict(found[0][1]) if found else {} for found in ((yield reads) if reads else ())]


def count_added(stream: str) -> Plan[int]:
    """Return how many entries a stream has ever had."""
    if not (yield [("EXISTS", stream)])[0]:
        return 0
    [about] = yield [("XINFO", "STREAM", stream)]
    return int(to_dict(about)[b"entries-added"])


def is_position(text: str) -> bool:
    return re.fullmatch(r"[0-9]{1,19}(-[0-9]{1,19})?", text) is not None
