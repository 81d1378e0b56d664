"""Works out how far a model had got from what it left in other keys, once its own hash is lost."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from streamnb.fields import ROW_PREFIX
from streamnb.store import streams
from streamnb.store.commands import entry_order, to_dict, to_text_dict
from streamnb.store.connection import Connection
from streamnb.store.damage import decoded
from streamnb.store.extent import Extent
from streamnb.store.inspecting import types_of
from streamnb.store.keys import Keys
from streamnb.store.records import Change, Example, Waiting
from streamnb.store.streams import is_position

_QUEUES_PER_READ = 200
_LAST_ANSWERS = 16


class Cursor(NamedTuple):
    entry: str
    doubtful: list[str]
    """Feedback up to it whose answers would be gone by now, if it had any."""


def find_cursor(connection: Connection, keys: Keys, examples: Mapping[str, Example]) -> Cursor:
    """Return a cursor past all feedback that may have been answered. `examples` are the ledger's."""
    extents = {stream: Extent.read(connection, stream) for stream in (keys.receipts, keys.errors)}
    # Whatever the cursor passed was answered or parked in the same commit.
    taken = max(
        (one.entry for queue in all_parked(connection, keys).values() for one in queue),
        key=entry_order,
        default="0-0",
    )
    for stream in (keys.unconfirmed, *filter(extents.get, extents)):
        taken = max(taken, *_answered(connection, stream), "0-0", key=entry_order)
    gaps_until = max((extent.gaps_until for extent in extents.values() if extent), default=0)
    given = (one.confirmed or one.at for name, one in examples.items() if not name.startswith(ROW_PREFIX))
    gaps_until = max(gaps_until, 0 if extents[keys.receipts] else max(given, default=0))
    doubtful = []
    # An answer is never older than its feedback, so that of any later entry would have been found.
    if gaps_until and Extent.read(connection, keys.feedback):
        doubtful = [
            entry.decode() for entry, _ in streams.scan(connection, keys.feedback, taken, str(gaps_until))
        ]
    return Cursor(doubtful[-1] if doubtful else taken, doubtful)


def find_version(connection: Connection, keys: Keys) -> int:
    """Return the highest version that anyone may have seen."""
    versions = [0]
    for stream, kind in types_of(connection, [keys.log, keys.results, keys.receipts, keys.health]).items():
        for entry in connection.perform(streams.latest(stream, _LAST_ANSWERS)) if kind == "stream" else ():
            change = decoded(entry.fields.get("change", ""), Change)
            versions.append(change.version if change else decoded(entry.fields.get("version", ""), int) or 0)
    # A rebuild leaves no trace in the log, and a direct `classify` none anywhere.
    return max(versions) + 1_000 * any(versions)


def all_parked(connection: Connection, keys: Keys) -> dict[str, list[Waiting]]:
    return {
        raw_id.decode(errors="replace"): queue
        for page in connection.scan_hash(keys.parked, _QUEUES_PER_READ)
        for raw_id, raw_queue in to_dict(page).items()
        if (queue := decoded(raw_queue, list[Waiting]))
    }


def _answered(connection: Connection, stream: str) -> Iterator[str]:
    for _, flat in streams.scan(connection, stream):
        answer = to_text_dict(flat)
        if answer.get("stream", "feedback") == "feedback" and is_position(answer.get("entry", "")):
            yield answer["entry"]
