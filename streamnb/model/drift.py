"""Notices when the world changes: accuracy falls, or the mix of served labels shifts."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, field

from streamnb.model.metrics import Scored

WATCHED_LABELS = 1_000

_FEWEST_LABELS = 30
_ABOUT_THE_SAME_TIME = 600_000
_STRETCHES = (20, 40, 70, 100, 140, 200, 300)
_ENOUGH_EVIDENCE = 5

_BLOCK = 500
_MOST_ANSWERS = 10 * _BLOCK
_LEAST_SHIFT = 0.2
_GROWTH = 1.5


class Drift(NamedTuple):
    signal: str
    before: float
    now: float
    detail: str
    label: str = ""

    def to_fields(self, version: int) -> dict[str, str]:
        about = {"label": self.label} if self.label else {}
        shares = {"before": f"{self.before:.4f}", "now": f"{self.now:.4f}"}
        return {
            "kind": "drift",
            "signal": self.signal,
            **about,
            **shares,
            "detail": self.detail,
            "version": str(version),
        }


def find_fall(audited: Sequence[Scored]) -> Drift | None:
    """Test the latest audit labels, in stretches of several lengths, against those before them."""
    answered = [row for row in audited if row.served]
    # Labels need not come in the order of their messages. Among messages of about the same time, a
    # change in how people label shows in the order of the labels.
    timelines = (
        sorted(answered, key=lambda row: (row.sent, row.order)),
        sorted(answered, key=lambda row: (row.sent // _ABOUT_THE_SAME_TIME, row.order)),
    )
    falls = [(0.0, "", "")]
    for timeline in timelines:
        outcomes = "".join("1" if row.served == row.true else "0" for row in timeline)
        for old, new in ((outcomes[:-count], outcomes[-count:]) for count in _STRETCHES):
            if len(old) >= _FEWEST_LABELS and _accuracy(new) < _accuracy(old):
                # A short stretch has more chances to look bad by luck, so it needs more evidence.
                falls.append((_evidence(old, new) - math.log(WATCHED_LABELS / len(new)), old, new))
    evidence, old, new = max(falls)
    if evidence < _ENOUGH_EVIDENCE:
        return None
    detail = (
        f"Audit accuracy fell from {_accuracy(old):.0%} to {_accuracy(new):.0%} over the last {len(new)} "
        "audit labels. Review recent messages, and consider `max_examples` or `max_age`."
    )
    return Drift("accuracy", _accuracy(old), _accuracy(new), detail)


def _accuracy(outcomes: str) -> float:
    return outcomes.count("1") / len(outcomes)


def _evidence(old: str, new: str) -> float:
    """Return the log of how much likelier the outcomes are with two accuracies than with one."""

    def fit(outcomes: str) -> float:
        return sum(count * math.log(count / len(outcomes)) for count in map(outcomes.count, "01") if count)

    return fit(old) + fit(new) - fit(old + new)


class MixWatch(Struct):
    """Compares each block of served labels with the blocks before it."""

    position: str = ""
    """How far the served labels have been read."""
    block: dict[str, int] = field(default_factory=dict)
    usual: dict[str, float] = field(default_factory=dict)
    examples: int = 0
    """The model's size when `usual` was begun."""
    recipe: int = 0
    """A checksum of its recipe then."""

    def observe(self, labels: list[str], examples: int, recipe: int) -> Drift | None:
        block = Counter(self.block) + Counter(labels)
        self.block = dict(block)
        if block.total() < _BLOCK:
            return None
        self.block = {}
        # A model that has changed much answers differently, though the world has not.
        if not self.usual or examples > _GROWTH * self.examples or recipe != self.recipe:
            self.usual, self.examples, self.recipe = dict(block), examples, recipe
            return None
        drift = _shift(self.usual, block)
        merged = {label: self.usual.get(label, 0) + block[label] for label in {*self.usual, *block}}
        fade = min(1, _MOST_ANSWERS / sum(merged.values()))
        self.usual = (
            {} if drift else {label: count * fade for label, count in merged.items() if count * fade > 0.01}
        )
        return drift


def _shift(usual: dict[str, float], block: Counter[str]) -> Drift | None:
    """Report a total variation distance that is large even after what chance would give is taken off."""
    old, new = sum(usual.values()), block.total()
    shares = {label: (usual.get(label, 0) / old, block[label] / new) for label in {*usual, *block}}
    distance = sum(abs(now - before) for before, now in shares.values()) / 2
    pooled = [(before * old + now * new) / (old + new) for before, now in shares.values()]
    chance = sum(math.sqrt(share * (1 - share) * (1 / old + 1 / new) / (2 * math.pi)) for share in pooled)
    if distance - chance < _LEAST_SHIFT:
        return None
    label, (before, now) = max(sorted(shares.items()), key=lambda item: item[1][1] - item[1][0])
    detail = (
        f"{label or 'No label'} rose from {before:.0%} to {now:.0%} of the answers. Review recent messages."
    )
    return Drift("mix", before, now, detail, label)
