"""Unlearns some ids, and erases them from every key, while workers go on."""

import time
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial

from streamnb.config import Recipe
from streamnb.model.ranking import tally
from streamnb.store.connection import Connection
from streamnb.store.erasure import Erasure, Subject, in_steps
from streamnb.store.models import find_recipe
from streamnb.store.overdraft import Overdraft
from streamnb.store.rejections import forgotten
from streamnb.store.replica import Replica
from streamnb.worker.learner import Learner
from streamnb.worker.rebuild import change_recipe
from streamnb.worker.receipts import Settled
from streamnb.worker.study import Study

_MOST_PASSES = 4
"""More input on the same ids may come during each."""
_WORKERS_SETTLE = 0.6
"""Seconds in which workers make their last offers for review, and read the end of the log."""


def forget(connection: Connection, model: str, subject: Subject) -> Counter[str]:
    """Return how many ids, examples and entries of each stream it erased, with the copies in other models."""
    return _forget(Overdraft(connection), model, subject, ())


def find_all(connection: Connection, model: str, subject: Subject, via: tuple[str, ...] = ()) -> set[str]:
    """Return the ids that `forget` would erase."""
    ids, via = Erasure(connection, model).find_ids(subject), (*via, model)
    copies = _copies(connection, subject._replace(ids=ids), via)
    return ids.union(*(find_all(connection, other, theirs, via) for other, theirs in copies))


def _forget(connection: Connection, model: str, subject: Subject, via: tuple[str, ...]) -> Counter[str]:
    erasure, learner = Erasure(connection, model), Learner(connection, Replica(connection, model))
    learner.replica.sync()
    # Erasing the messages cuts the link from an author to the ids, so those are stored first.
    ids = erasure.note(erasure.find_ids(subject))
    for number in range(_MOST_PASSES if ids else 0):
        found = False
        # Feedback goes before its messages, or it would get `unknown_id`.
        for stream in ("feedback", "messages"):
            found |= erasure.erase_input(stream, ids)
            for some in in_steps(ids) if found or not number else ():
                while learner.ledger.await_turn(partial(_unlearn, learner, some, erasure.erased)):
                    pass
        if number and not found:
            break
        erasure.erase_talks(subject.conversations)
        learner.calibrate()
        _drop_from_selection(connection, model, learner.replica.counts.recipe)
        time.sleep(_WORKERS_SETTLE)
    if ids:
        erasure.erase_outputs(ids)
    # Before `finish`, so that an interrupted run still knows the ids.
    elsewhere, via = Counter[str](), (*via, model)
    for other, copies in _copies(connection, subject._replace(ids=ids), via):
        elsewhere += _forget(connection, other, copies, via)
    if ids:
        erasure.finish(ids)
    return erasure.erased + elsewhere | Counter(ids=len(ids))


def _copies(connection: Connection, subject: Subject, via: tuple[str, ...]) -> Iterator[tuple[str, Subject]]:
    """Yield each model that the last of `via` copies to, and what to forget there."""
    recipe = connection.perform(find_recipe(via[-1]))
    for other in sorted(
        {rule.copy_to_model for rule in recipe.bot_rules if rule.copy_to_model} if recipe else ()
    ):
        if other not in via and connection.perform(find_recipe(other)):
            yield other, subject._replace(ids=Erasure(connection, other).copies_among(subject.ids, via[-1]))


def _drop_from_selection(connection: Connection, model: str, recipe: Recipe) -> None:
    """Selected features are words from the examples, and the recipe spells them out."""
    if recipe.selected_by:
        present = set(tally(recipe, Study(connection, model).lessons()).names)
        kept = [name for name in recipe.selected if name in present]
        change_recipe(connection, model, {"selected": kept, "selected_by": recipe.selected_by})


def _unlearn(learner: Learner, ids: Collection[str], erased: Counter[str]) -> bool:
    """Retract examples and dismiss parked feedback. Return whether any may be left.

    It commits even if there are none, so that a learner who has read their messages starts again.
    """
    with learner.chain() as chain:
        parked, draft, retracted = learner.ledger.parked(ids), chain.draft(ids), 0
        for name in draft.stored:
            if not draft.is_full:
                draft.retract(name)
                retracted += 1
        errors = [forgotten("feedback", one.entry, name) for name, queue in parked.items() for one in queue]
        chain.commit(draft, Settled([], errors, {name: [] for name in parked}))
    erased.update(examples=retracted, unanswered=len(errors))
    return draft.is_full
