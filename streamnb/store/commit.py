"""Everything that one step of learning writes, and the script that writes it at once."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from streamnb.model.metrics import Scored
from streamnb.store.commands import Command, flatten, script
from streamnb.store.keys import Keys
from streamnb.store.records import Change, Example, HashWrites, LabelChange, Progress, Waiting

_LOG_BYTES = 16 * 1024 * 1024

WindowChanges = Mapping[str, tuple[Collection[Scored], Collection[Scored]]]
"""By sample: what leaves its sequence, and what joins it."""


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
    receipts: Sequence[list[str]] = ()
    awaits_replicas: bool = False

    def command(self, keys: Keys, position: int) -> tuple[Command, int]:
        """Return the script, and the log's position after it."""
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
            keys.model: hash_writes(state | numbers),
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
            keys.unconfirmed if self.awaits_replicas else keys.receipts: self.receipts,
        }
        writes = msgspec.json.encode([list(part.values()) for part in (hashes, sorted_sets, streams)])
        touched = [
            keys.log,
            *hashes,
            *sorted_sets,
            *streams,
            *label_keys(keys, (label.key for label in labels)),
        ]
        return script("learn", touched, change, writes, position, max(0, position - _LOG_BYTES)), position


def hash_writes(values: Mapping[str, object]) -> HashWrites:
    """None deletes a field. Values that are not text are stored as JSON."""
    kept = {name: _to_text(value) for name, value in values.items() if value is not None}
    return flatten(kept), [name for name in values if name not in kept]


def order_writes(
    keys: Keys, examples: Mapping[str, Example | None], windows: WindowChanges
) -> dict[str, HashWrites]:
    """Return the scores and members to add, and the members to remove, for `ages` and each window."""
    ages = [part for name, example in examples.items() if example for part in (str(example.order), name)]
    writes = {keys.ages: (ages, [name for name, example in examples.items() if not example])}
    for sample, (left, joined) in windows.items():
        members = [part for row in joined for part in (str(row.order), window_member(row))]
        writes[keys.window(sample)] = (members, list(map(window_member, left)))
    return writes


def window_member(row: Scored) -> str:
    return _to_text(row)


def label_writes(labels: Sequence[LabelChange]) -> HashWrites:
    return hash_writes({label.key: label.state if label.state.examples else None for label in labels})


def label_keys(keys: Keys, labels: Iterable[str]) -> list[str]:
    return [key for label in labels for key in (keys.counts(label), keys.notes(label))]


def _to_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
