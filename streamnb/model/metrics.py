"""Rolling precision and recall, from a confusion matrix that follows a sliding window."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from statistics import fmean
from typing import Any, NamedTuple

from msgspec import Struct

from streamnb.schemas import LabelMetrics, Metrics

Confusion = Counter[tuple[str, str]]
"""Counts by true and served label key. An abstention is served the empty label."""


class Scored(Struct, array_like=True, frozen=True, order=True, gc=False):
    """A labelled id. The window holds those with the highest `order`."""

    order: int
    id: str
    true: str
    served: str
    sent: int = 0
    """For the audit: when its message was sent."""


class Hits(NamedTuple):
    """How often a label was served rightly, was the true one, and was served."""

    right: int
    true: int
    served: int

    @property
    def precision(self) -> float | None:
        return share(self.right, self.served)

    @property
    def recall(self) -> float | None:
        return share(self.right, self.true)

    def f_score(self, beta: float = 1) -> float:
        """Return F-beta, in which recall counts `beta` times as much as precision.

        >>> Hits(right=1, true=1, served=4).f_score(), Hits(right=1, true=1, served=4).f_score(2)
        (0.4, 0.625)
        """
        return (1 + beta**2) * self.right / (beta**2 * self.true + self.served)


def hits_by_label(confusion: Confusion) -> dict[str, Hits]:
    """Return the hits of each label that was true or served, in order. An abstention is a miss."""
    true_counts, served_counts = defaultdict[str, int](int), defaultdict[str, int](int)
    for (true, served), count in confusion.items():
        true_counts[true] += count
        served_counts[served] += count
    return {
        key: Hits(confusion.get((key, key), 0), true_counts[key], served_counts[key])
        for key in sorted(true_counts.keys() | served_counts.keys())
        if key
    }


def edge_ranks(window: int, changes: int) -> range:
    """Return the ranks, counted from the newest, that this many changes can move across the window's edge."""
    return range(max(0, window - changes), window + changes)


def slide(
    confusion: Confusion,
    window: int,
    edge: Sequence[Scored],
    left: Sequence[Scored],
    joined: Sequence[Scored],
) -> Confusion:
    """Return the matrix after some ids have left the sequence and others have joined it.

    `edge` is what stood at `edge_ranks` before. The work follows the changes, not the window's size.
    A retraction lets an older id back in, as if the retracted one had never been labelled.
    """
    inside = window - edge_ranks(window, max(len(left), len(joined))).start
    newer_than_edge = [row for row in left if not edge or row.order > edge[0].order]
    kept = confusion.copy()
    kept.subtract(tally([*edge[:inside], *newer_than_edge]))
    candidates = sorted([*set(edge).difference(left), *joined], reverse=True)
    kept.update(tally(candidates[: window - kept.total()]))
    return +kept


def tally(rows: Iterable[Scored]) -> Confusion:
    return Counter((row.true, row.served) for row in rows)


def summarise(
    confusion: Confusion, version: int, sample: str = "all", name_of: Callable[[str], str] = str
) -> Metrics:
    """Score a confusion matrix. What has nothing under it is left out, since 0 would read as "always wrong".

    >>> metrics = summarise(Counter({("a", "a"): 1, ("b", "a"): 1, ("b", ""): 2}), version=1)
    >>> metrics.labels["a"].precision, metrics.labels["b"].precision, metrics.coverage
    (0.5, None, 0.5)
    """
    answered = Counter({cell: count for cell, count in confusion.items() if cell[1]})
    hits = hits_by_label(answered)
    names = {key: name_of(key) for key in hits}
    matrix: dict[str, dict[str, int]] = {}
    for true, served in sorted(answered):
        matrix.setdefault(names[true], {})[names[served]] = answered[true, served]
    labels = {key: _label_metrics(own, sample) for key, own in hits.items()}
    right = sum(own.right for own in hits.values())
    return Metrics(
        sample=sample,
        support=answered.total(),
        coverage=share(answered.total(), confusion.total()),
        accuracy=share(right, answered.total()),
        **_bounds(sample, "accuracy", right, answered.total()),
        precision=_mean(scores.precision for scores in labels.values()),
        recall=_mean(scores.recall for scores in labels.values()),
        f1=_mean(scores.f1 for scores in labels.values()),
        labels=labels,
        confusion=matrix,
        version=version,
    )


@lru_cache(maxsize=4_096)  # Most labels stand as they stood at the last commit.
def _label_metrics(hits: Hits, sample: str) -> LabelMetrics:
    return LabelMetrics(
        precision=hits.precision,
        recall=hits.recall,
        f1=hits.f_score(),
        support=hits.true,
        **_bounds(sample, "precision", hits.right, hits.served),
        **_bounds(sample, "recall", hits.right, hits.true),
    )


def _bounds(sample: str, name: str, right: int, total: int) -> dict[str, Any]:
    # An interval would lend `all` a precision that a chosen sample does not have.
    known = sample == "audit" and total > 0
    return dict(zip((f"{name}_low", f"{name}_high"), wilson(right, total), strict=True)) if known else {}


def wilson(right: float, total: float, z: float = 1.96) -> tuple[float, float]:
    """Return the Wilson interval of a share, by default at 95%.

    >>> [round(bound, 3) for bound in wilson(8, 10)]
    [0.49, 0.943]
    """
    centre = (right + z * z / 2) / (total + z * z)
    reach = z * math.sqrt(right * (total - right) / total + z * z / 4) / (total + z * z)
    return max(0.0, centre - reach), min(1.0, centre + reach)


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _mean(scores: Iterable[float | None]) -> float | None:
    defined = [score for score in scores if score is not None]
    return fmean(defined) if defined else None
