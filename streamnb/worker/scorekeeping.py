"""Brings the rolling metrics and the watch on accuracy up to date with a commit."""

from collections.abc import Mapping

from streamnb.fields import ROW_PREFIX
from streamnb.model.counts import Counts
from streamnb.model.drift import WATCHED_LABELS, find_fall
from streamnb.model.metrics import Confusion, Scored, edge_ranks, slide, summarise, tally
from streamnb.schemas import SAMPLES, Sample
from streamnb.store.commands import flatten
from streamnb.store.commit import Commit
from streamnb.store.ledger import Ledger
from streamnb.store.records import Example, Tally


def keep_score(
    commit: Commit, stored: Mapping[str, Example], ledger: Ledger, counts: Counts, last_order: int
) -> None:
    """`last_order` is the last place that was given out before this commit."""
    replaced = {example_id: stored[example_id] for example_id in stored.keys() & commit.examples}
    for sample in SAMPLES:
        left, joined = scored_rows(replaced, sample), scored_rows(commit.examples, sample)
        if same := left and set(left).intersection(joined):
            left, joined = ([row for row in rows if row not in same] for rows in (left, joined))
        if left or joined:
            commit.windows[sample] = left, joined
            size = counts.recipe.metrics_window
            confusion = _slide(commit, sample, ledger, size, last_order)
            commit.progress.tallies[sample] = Tally(size, [(*cell, n) for cell, n in confusion.items()])
            commit.metrics[sample] = metrics_entry(sample, confusion, counts, commit.change.version)
    if "audit" in commit.windows:
        _watch(commit, ledger)


def scored_rows(examples: Mapping[str, Example | None], sample: Sample) -> list[Scored]:
    if sample == "audit":
        return [
            Scored(one.audit[0], name, one.label, one.served, one.audit[1])
            for name, one in examples.items()
            if one and one.audit and not name.startswith(ROW_PREFIX)
        ]
    return [
        Scored(one.order, name, one.label, one.served)
        for name, one in examples.items()
        if one and not name.startswith(ROW_PREFIX)
    ]


def _slide(commit: Commit, sample: Sample, ledger: Ledger, size: int, last_order: int) -> Confusion:
    left, joined = commit.windows[sample]
    newest = [row for row in joined if row.order > last_order]
    if len(newest) >= size:
        return tally(sorted(newest)[-size:])
    stored = commit.progress.tallies.get(sample)
    if stored and stored.window == size:
        confusion = Confusion({(true, served): count for true, served, count in stored.cells})
    else:
        confusion = tally(ledger.window(sample, range(size)))
    edge = ledger.window(sample, edge_ranks(size, max(len(left), len(joined))))
    return slide(confusion, size, edge, left, joined)


def metrics_entry(sample: Sample, confusion: Confusion, counts: Counts, version: int) -> dict[str, str]:
    names = {key: label.name for key, label in counts.rules.allowed.items()}
    names |= {key: counts.slots.names[slot] for key, slot in counts.slots.by_key.items()}
    return summarise(confusion, version, sample, lambda key: names.get(key, key)).to_fields()


def _watch(commit: Commit, ledger: Ledger) -> None:
    left, joined = commit.windows["audit"]
    audited = {*ledger.window("audit", range(WATCHED_LABELS))}.difference(left).union(joined)
    # What follows an alert is the new usual, so one fall gives one alert.
    recent = [row for row in audited if row.sent > commit.progress.alerted]
    if joined and (drift := find_fall(recent)):
        commit.alerts.append(flatten(drift.to_fields(commit.change.version)))
        commit.progress.alerted = max(row.sent for row in recent)
