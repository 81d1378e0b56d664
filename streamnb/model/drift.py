"""Notices when the world changes: accuracy falls, or the mix of served labels shifts."""

import math
from collections import Counter
from typing import NamedTuple

from msgspec import Struct, field

_FEWEST_LABELS = 30
_MOST_LABELS = 1_000
_STRETCHES = (10, 15, 25, 40, 60, 90, 130, 200, 300)
_ENOUGH_EVIDENCE = 10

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


class AccuracyWatch(Struct):
    """Tests the latest audit labels, in stretches of several lengths, against those before them."""

    outcomes: str = ""
    """A 1 for each answer that was right and a 0 for each that was not, since the last alert."""

    def observe(self, is_right: bool) -> Drift | None:
        self.outcomes = outcomes = self.outcomes[1 - _MOST_LABELS :] + str(int(is_right))
        splits = [
            (outcomes[:-count], outcomes[-count:])
            for count in _STRETCHES
            if len(outcomes) - count >= _FEWEST_LABELS
        ]
        falls = [(_evidence(old, new), old, new) for old, new in splits if _accuracy(new) < _accuracy(old)]
        evidence, old, new = max(falls, default=(0, "", ""))
        if evidence < _ENOUGH_EVIDENCE:
            return None
        self.outcomes = ""  # What follows is the new usual, so one fall gives one alert.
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

    def observe(self, labels: list[str], examples: int) -> Drift | None:
        block = Counter(self.block) + Counter(labels)
        del block[""]
        self.block = dict(block)
        if block.total() < _BLOCK:
            return None
        self.block = {}
        # A model that has learned much since answers differently, though the world has not changed.
        if not self.usual or examples > _GROWTH * self.examples:
            self.usual, self.examples = dict(block), examples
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
    detail = f"{label} rose from {before:.0%} to {now:.0%} of the served labels. Review recent messages."
    return Drift("mix", before, now, detail, label)
