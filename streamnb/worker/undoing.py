"""Takes back one person's labels."""

import time
from typing import NamedTuple

from streamnb.model.labels import LabelRules
from streamnb.schemas import Feedback
from streamnb.store import streams
from streamnb.store.commands import entry_order
from streamnb.store.connection import Connection
from streamnb.store.examples import scan_examples
from streamnb.store.keys import Keys
from streamnb.store.replica import Replica
from streamnb.store.snapshot import read_snapshot
from streamnb.worker.learner import Learner

_PAUSE = 0.005


class Undone(NamedTuple):
    id: str
    label: str
    restored: str | None
    """The label that stands afterwards. None if the example is retracted."""
    text: str


def undo_labels(connection: Connection, model: str, by: str, since: int, *, dry_run: bool) -> list[Undone]:
    """The undoing goes through the feedback stream, so it has receipts, and spares any later verdict."""
    keys, learner = Keys(model), Learner(connection, Replica(connection, model))
    if not dry_run:
        _learn_all_sent(connection, keys, learner)  # Their latest labels may still be waiting.
    allowed = LabelRules(connection.perform(read_snapshot(model)).recipe).allowed
    undone = {}
    for name, example in scan_examples(connection, keys):
        if (kept := example.without(by, since, allowed)) is not None:
            undone[name] = Undone(
                name, example.shown_label, kept[-1].shown_label if kept else None, example.text
            )
    if not dry_run:
        entries = Feedback.to_columns(Feedback(id=name, by=by, undo=since) for name in undone)
        connection.perform(streams.append(keys, "feedback", entries))
        _learn_all_sent(connection, keys, learner)
    return sorted(undone.values())


def _learn_all_sent(connection: Connection, keys: Keys, learner: Learner) -> None:
    for last in connection.perform(streams.latest(keys.feedback)):
        while entry_order(learner.ledger.progress().cursor) < entry_order(last.position):
            if not learner.step():
                time.sleep(_PAUSE)
