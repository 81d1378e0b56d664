"""Multinomial Naive Bayes for one text: what learning adds, and what scoring makes of it.

Beside the counts of features, a model keeps *notes*: counts about whole texts, in a table of the
same kind. There is one for each text that was learned, and one for each mood of the lexicon.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.features import Keys, Reader, probe
from streamnb.model.jit import step
from streamnb.model.lessons import PLAIN_FACTOR
from streamnb.model.mood import NEUTRAL, UNREADABLE
from streamnb.model.table import Records, Table, add_count, change_alpha, count_of, find_row
from streamnb.model.vectors import LANES, add_lanes, prefetch, unsigned

Row = NDArray[np.float64]

RECIPE_SETTINGS = {
    **dict.fromkeys(("alpha", "prior_weight", "min_confidence"), "f8"),
    **dict.fromkeys(("pairs", "char_grams", "length_weighting", "scale_alpha", "damp_scores"), "?"),
    **dict.fromkeys(("lexicon", "remember"), "?"),
}
SETTINGS = np.dtype([*RECIPE_SETTINGS.items(), ("temperature", "f8"), ("hold_alpha", "?")], align=True)
TASK = np.dtype(
    [
        # What to do with a text: score it, then add it to a label with a weight, which may be negative.
        *((name, "i8") for name in ("score", "label", "weight", "factor", "vote")),
        # What that gave.
        *((name, "i8") for name in ("verdict", "best", "confidence", "mood", "lowest")),
        ("fingerprint", "u8"),
        ("margin", "f8"),  # How far the best label's score is ahead of the next.
        ("scale", "f8"),  # What the evidence of the features was multiplied by.
    ]
)
SKIP, DECIDE, RAW = range(3)
"""How to score. RAW stops before the temperature, and only reports that a text is remembered."""
ANSWERED, REMEMBERED, LOW_CONFIDENCE, NOT_READY, NO_KNOWN_TOKENS = range(5)
CERTAIN = 10_000
"""Confidence is a whole number of these parts, so that the threshold sees what is published."""
VOTES_PER_WEIGHT = 1 << 20
"""Leaves room below one weight for what breaks a tie between examples."""
MOODS = 3
MOOD_KEYS = (2, 4, 6, 8)
"""The keys of the notes on each mood. They are even, as no fingerprint is."""

_EXAMPLE_MASS = 2048
_ALPHA_STEPS_PER_DOUBLING = 8
_TIE = 1e-12  # Equal evidence, summed in another order, differs by rounding.
_LEXICON_EXAMPLES = 20
_LEXICON_AGREEMENT = 0.6
_DOUBT = 0.1


class Model(NamedTuple):
    counts: Table
    notes: Table
    lexicon: Records
    settings: Records


@step
def mood_key(mood: int) -> np.uint64:
    return np.uint64(MOOD_KEYS[mood])


@step
def learn(model: Model, keys: Keys, task: Any) -> None:
    settings, label, weight = model.settings[0], task["label"], task["weight"]
    share = 1
    if settings["length_weighting"]:
        share = max(1, round(_EXAMPLE_MASS // PLAIN_FACTOR * task["factor"] / len(keys)))
    for key in keys:
        add_count(model.counts, key, label, weight * share)
    model.counts.labels[label]["examples"] += weight
    if settings["remember"]:
        add_count(model.notes, task["fingerprint"], label, task["vote"])
    if task["mood"] != UNREADABLE:
        add_count(model.notes, mood_key(task["mood"]), label, weight)


@step
def score(model: Model, reader: Reader, keys: Keys, task: Any, scores: Row) -> None:
    settings, state, labels = model.settings[0], model.counts.state[0], model.counts.labels
    if not state["settled"]:
        _settle(model)
    if state["labels_ready"] < 2 and not settings["lexicon"]:
        task["verdict"] = NOT_READY
        return
    prefetch(model.notes.rows, probe(task["fingerprint"], len(model.notes.rows)))
    if weigh_features(model.counts, keys, reader.seen, scores) == 0 and task["mood"] == UNREADABLE:
        task["verdict"] = NO_KNOWN_TOKENS
        return
    task["scale"] = state["trust"] / math.sqrt(len(keys) if settings["damp_scores"] else 1)
    if settings["lexicon"]:
        _fill_untaught(labels, task, scores)
    for index in range(len(scores)):
        scores[index] = scores[index] * task["scale"] + labels[index]["prior"]
    if task["mood"] != UNREADABLE:
        for index in range(MOODS):
            scores[index] += labels[index]["moods"][task["mood"]]
    if task["score"] == DECIDE:
        _decide(labels, settings, task, scores)
        _recall(model.notes, task, scores)
    elif model.notes.rows[find_row(model.notes.rows, task["fingerprint"])]["size"]:
        task["verdict"] = REMEMBERED


@step
def weigh_features(counts: Table, keys: Keys, found: Keys, scores: Row) -> int:
    """Sum ln P(feature | label) over the features that have any count, and return their number."""
    rows, cells = counts.rows, counts.cells
    # Separate passes let the cache misses of all features overlap.
    for key in keys:
        prefetch(rows, probe(key, len(rows)))
    known = 0
    for key in keys:
        found[unsigned(known)] = place = unsigned(find_row(rows, key))
        prefetch(cells, rows[place]["start"])
        known += rows[place]["size"] > 0
    for label in range(len(scores)):
        scores[label] = known * counts.labels[label]["unseen"]
    for feature in range(known):
        row = rows[found[feature]]
        for cell in range(row["start"], row["start"] + row["size"]):
            add_lanes(scores, cells[unsigned(cell)]["first"], cells, cell)
    return known


@step
def _fill_untaught(labels: Records, task: Any, scores: Row) -> None:
    """Give a label that has no examples the lowest score of those that have."""
    lowest = NEUTRAL
    for index in range(MOODS):
        if labels[index]["examples"] and (not labels[lowest]["examples"] or scores[index] < scores[lowest]):
            lowest = index
    task["lowest"] = lowest
    for index in range(MOODS):
        if not labels[index]["examples"]:
            scores[index] = scores[lowest]


@step
def _decide(labels: Records, settings: Any, task: Any, scores: Row) -> None:
    """Turn scores into probabilities, in place, and pick a label or abstain."""
    top = second = -math.inf
    for value in scores:
        second, top = max(second, min(top, value)), max(top, value)
    floor = top - _TIE * (1 + abs(top))
    best, total = -1, 0.0
    for label in range(len(scores)):
        if scores[label] >= floor and (best < 0 or labels[label]["rank"] < labels[best]["rank"]):
            best = label
        scores[label] = math.exp((scores[label] - top) * settings["temperature"])
        total += scores[label]
    for label in range(len(scores)):
        scores[label] /= total
    task["best"], task["confidence"], task["margin"] = best, round(scores[best] * CERTAIN), top - second
    unsure = second >= floor or task["confidence"] / CERTAIN < settings["min_confidence"]
    task["verdict"] = LOW_CONFIDENCE if unsure else ANSWERED


@step
def _recall(notes: Table, task: Any, probabilities: Row) -> None:
    """If this very text was learned, answer with the label that has the most weight for it."""
    row = notes.rows[find_row(notes.rows, task["fingerprint"])]
    best, most, second, total = 0, 0, 0, 0
    for cell in range(row["start"], row["start"] + row["size"]):
        for lane in range(LANES):
            votes = notes.counts[cell, lane]
            if votes > most:
                best = notes.cells[cell]["first"] + lane
            second, most = max(second, min(most, votes)), max(most, votes)
            total += votes // VOTES_PER_WEIGHT
    if most == second:
        return
    # People make mistakes too, so the model's own view keeps a little weight.
    for label in range(len(probabilities)):
        weight = count_of(notes, task["fingerprint"], label) // VOTES_PER_WEIGHT
        probabilities[label] = (weight + _DOUBT * (probabilities[label] + (label == best))) / (
            total + 2 * _DOUBT
        )
    task["verdict"], task["best"], task["confidence"] = REMEMBERED, best, round(probabilities[best] * CERTAIN)


@step
def _settle(model: Model) -> None:
    """Work out the parts of the score that depend on the totals."""
    settings, state, labels = model.settings[0], model.counts.state[0], model.counts.labels
    ready, grand_total, examples = 0, 0.0, 0.0
    for index in range(len(labels)):
        ready += labels[index]["examples"] > 0
        grand_total += labels[index]["total"]
        examples += labels[index]["examples"]
    # The lexicon stands in for some examples of each label, until real ones outweigh it.
    imagined = _LEXICON_EXAMPLES if settings["lexicon"] else 0
    state["trust"] = examples / (examples + imagined) if imagined else 1
    for index in range(len(labels)):
        label = labels[index]
        size = label["examples"] + (imagined if index < MOODS else 0)
        label["prior"] = state["trust"] * settings["prior_weight"] * math.log(size) if size else -math.inf
        label["prior"] += label["bias"]
        label["unseen"] = 0
        if label["examples"]:
            if not settings["hold_alpha"]:
                _fit_alpha(model.counts, settings, index, label["total"] * ready / grand_total)
            label["unseen"] = -math.log(label["total"] / label["alpha"] + state["vocabulary"])
        if imagined and index < MOODS:
            _weigh_moods(model.notes, label, index)
    state["labels_ready"], state["settled"] = ready, 1


@step
def _fit_alpha(counts: Table, settings: Any, label: int, relative_size: float) -> None:
    alpha = settings["alpha"]
    if settings["scale_alpha"]:
        # Moving in steps means that a label's weights are seldom computed again.
        alpha *= 2 ** (
            round(_ALPHA_STEPS_PER_DOUBLING * math.log2(relative_size)) / _ALPHA_STEPS_PER_DOUBLING
        )
    if alpha != counts.labels[label]["alpha"]:
        change_alpha(counts, label, alpha)


@step
def _weigh_moods(notes: Table, label: Any, index: int) -> None:
    """Set ln P(mood | label), from how the lexicon has judged the label's examples."""
    total = 0.0
    for mood in range(MOODS):
        expected = _LEXICON_AGREEMENT if mood == index else (1 - _LEXICON_AGREEMENT) / (MOODS - 1)
        label["moods"][mood] = count_of(notes, mood_key(mood), index) + _LEXICON_EXAMPLES * expected
        total += label["moods"][mood]
    for mood in range(MOODS):
        label["moods"][mood] = math.log(label["moods"][mood] / total)
