"""Everything that one step of learning writes, and the script that writes it at once."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from streamnb.fields import spell
from streamnb.model.metrics import Scored
from streamnb.store.commands import Command, flatten, script
from streamnb.store.keys import Keys
from streamnb.store.records import Change, Example, HashWrites, LabelChange, Progress, Waiting

_LOG_BYTES = 32 * 1024 * 1024
"""Over a second of learning at full speed, so that an idle worker finds no gap when it next looks."""
_encoder = msgspec.json.Encoder()

WindowChanges = Mapping[str, tuple[Collection[Scored], Collection[Scored]]]
"""By sample: what leaves its sequence, and what joins it."""


class Receipts(NamedTuple):
    """As columns."""

    entries: Sequence[str] = ()
    ids: Sequence[str] = ()
    outcomes: Sequence[str] = ()
    labels: Sequence[str] = ()
    labels_now: Sequence[str] = ()


@dataclass
class Commit:
    change: Change
    progress: Progress
    examples: Mapping[str, Example | None]
    parked: Mapping[str, list[Waiting]] = field(default_factory=dict)
    windows: dict[str, tuple[Sequence[Scored], Sequence[Scored]]] = field(default_factory=dict)
    """By sample: what leaves its sequence, and what joins it."""
    metrics: dict[str, dict[str, str]] = field(default_factory=dict)
    alerts: list[list[str]] = field(default_factory=list)
    errors: Sequence[list[str]] = ()
    receipts: Receipts = field(default_factory=Receipts)
    awaits_replicas: bool = False

    def command(self, keys: Keys, position: int) -> tuple[Command, int, int]:
        """Return the script, the log's position after it, and how many bytes it carries."""
        change, labels = msgspec.json.encode(self.change), self.change.labels
        # A position counts bytes, so trimming by id bounds the log's size.
        position += len(change)
        state = {"head": self.change.after, "cursor": self.progress.cursor, "progress": self.progress}
        numbers = {
            "version": self.change.version,
            "temperature": self.change.temperature,
            "position": position,
        }
        hashes = {
            keys.model: (text_fields(state | numbers), []),
            keys.labels: label_writes(labels),
            keys.ledger: hash_writes(self.examples),
            keys.parked: hash_writes(
                {example_id: queue or None for example_id, queue in self.parked.items()}
            ),
            keys.latest_metrics: hash_writes(self.metrics),
        }
        sorted_sets = order_writes(keys, self.examples, self.windows)
        since = [
            part
            for name, queue in self.parked.items()
            if queue
            for part in (queue[0].entry.partition("-")[0], name)
        ]
        sorted_sets[keys.parked_since] = (since, hashes[keys.parked][1])
        streams = {
            keys.metrics: list(map(flatten, self.metrics.values())),
            keys.alerts: self.alerts,
            keys.errors: self.errors,
        }
        parts = [list(part.values()) for part in (hashes, sorted_sets, streams)]
        writes = msgspec.json.encode([*parts, [str(self.change.version), *self.receipts]])
        touched = [
            keys.log,
            *hashes,
            *sorted_sets,
            *streams,
            keys.unconfirmed if self.awaits_replicas else keys.receipts,
            *label_keys(keys, (label.key for label in labels)),
        ]
        command = script("learn", touched, change, writes, position, max(0, position - _LOG_BYTES))
        return command, position, len(change) + len(writes)


def hash_writes(values: Mapping[str, object]) -> HashWrites:
    """Values are stored as JSON, and None deletes a field."""
    kept = [name for name, value in values.items() if value is not None]
    deleted = [name for name, value in values.items() if value is None]
    return _in_turn(kept, _to_json([value for value in values.values() if value is not None])), deleted


def text_fields(values: Mapping[str, object]) -> list[str]:
    """Return names and values in turn. Only the values that are not text become JSON."""
    return flatten({name: spell(value) for name, value in values.items()})


def order_writes(
    keys: Keys, examples: Mapping[str, Example | None], windows: WindowChanges
) -> dict[str, HashWrites]:
    """Return the scores and members to add, and the members to remove, for `ages` and each window."""
    ages = _in_turn(
        [str(example.order) for example in examples.values() if example],
        [name for name, example in examples.items() if example],
    )
    writes = {keys.ages: (ages, [name for name, example in examples.items() if not example])}
    for sample, (left, joined) in windows.items():
        members = _in_turn([str(row.order) for row in joined], _to_json(joined))
        writes[keys.window(sample)] = (members, _to_json(left))
    return writes


def window_member(row: Scored) -> str:
    return _to_json([row])[0]


def label_writes(labels: Sequence[LabelChange]) -> HashWrites:
    return hash_writes({label.key: label.state if label.state.examples else None for label in labels})


def label_keys(keys: Keys, labels: Iterable[str]) -> list[str]:
    return [key for label in labels for key in (keys.counts(label), keys.notes(label))]


def _to_json(values: Iterable[object]) -> list[str]:
    return _encoder.encode_lines(values).decode().split("\n")[:-1]


def _in_turn(first: list[str], second: list[str]) -> list[str]:
    both = first + second
    both[::2], both[1::2] = first, second
    return both
