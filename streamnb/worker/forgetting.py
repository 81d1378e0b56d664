"""Retracts the oldest examples, for `max_examples` and `max_age`."""

import math
import time
from collections.abc import Iterable

from streamnb.config import Recipe
from streamnb.store.ledger import Ledger
from streamnb.store.records import Example
from streamnb.worker.draft import Draft
from streamnb.worker.pace import FIRST_ROOM

_EXPIRED_AT_ONCE = 200


def forget_oldest(draft: Draft, recipe: Recipe, ledger: Ledger) -> None:
    """Add the retractions to a draft. If very many are due, the rest wait for the next one."""
    if not recipe.forgets:
        return
    added = sum((example is not None) - (name in draft.stored) for name, example in draft.changed.items())
    excess = ledger.size + added - (recipe.max_examples or math.inf)
    too_old = _oldest_allowed(recipe)
    # Looking at one example is enough to tell that nothing has expired.
    wanted = max(min(excess, len(draft.changed) + _EXPIRED_AT_ONCE), 1 if draft.changed else _EXPIRED_AT_ONCE)
    oldest = ledger.oldest(int(wanted) + len(draft.changed))
    draft.stored = oldest | draft.stored

    held = {name: example for name in {*oldest, *draft.changed} if (example := draft.current(name))}
    forgotten = characters = 0
    for name in sorted(held, key=lambda name: held[name].order)[: int(wanted)]:
        is_due = forgotten < excess or held[name].at < too_old
        if not is_due or (forgotten >= added and characters > FIRST_ROOM):
            return
        draft.retract(name)
        forgotten, characters = forgotten + 1, characters + len(held[name].text)


def count_due(examples: Iterable[Example], recipe: Recipe) -> int:
    """Return how many of a model's examples this recipe would forget at once."""
    too_old = _oldest_allowed(recipe)
    expired = [example.at < too_old for example in examples]
    return int(max(sum(expired), len(expired) - (recipe.max_examples or math.inf)))


def _oldest_allowed(recipe: Recipe) -> float:
    return (time.time() - (recipe.max_age or math.inf)) * 1_000
