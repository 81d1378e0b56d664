"""What a commit tells the senders of feedback."""

from collections.abc import Sequence
from typing import NamedTuple

from streamnb.model.counts import Counts
from streamnb.store.commit import Receipts
from streamnb.store.records import Waiting
from streamnb.worker.draft import Effect

Applied = tuple[str, str, Effect]
"""A piece of feedback's entry, its example's id, and what it did."""


class Settled(NamedTuple):
    """What a commit does about feedback, beside changing examples."""

    applied: list[Applied]
    errors: list[list[str]]
    parked: dict[str, list[Waiting]]
    """The queues that have changed."""


def write_receipts(applied: Sequence[Applied], counts: Counts) -> Receipts:
    """The counts must have learned these pieces."""
    effects = [effect for _, _, effect in applied]
    examples = [effect.example for effect in effects if effect.example]
    scores = counts.score(
        [one.text for one in examples], [one.values for one in examples], [one.author for one in examples]
    )
    labels_now = iter(scores.labels())
    return Receipts(
        [entry for entry, _, _ in applied],
        [example_id for _, example_id, _ in applied],
        [effect.outcome for effect in effects],
        [effect.label for effect in effects],
        [next(labels_now) if effect.example else "" for effect in effects],
    )
