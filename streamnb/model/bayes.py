"""Naive Bayes for one text: what learning adds, and what scoring makes of it."""

import math
from typing import Any

import numpy as np

from streamnb.model.evidence import Row, weigh_features
from streamnb.model.features import Reader
from streamnb.model.jit import step
from streamnb.model.lessons import PLAIN_FACTOR
from streamnb.model.likelihood import change_count, settle_labels
from streamnb.model.mood import NEUTRAL, UNREADABLE
from streamnb.model.parts import BERNOULLI, Model
from streamnb.model.probing import Keys, Records, find_row, prefetch_row
from streamnb.model.table import Table, add_count, count_of
from streamnb.model.vectors import LANES

TASK = np.dtype(
    [
        # What to do with a text: score it, then add it to a label with a weight, which may be negative.
        *((name, "i8") for name in ("score", "label", "weight", "factor", "is_feedback")),
        ("has_numbers", "i8"),  # Whether any of its `values` tell the labels apart.
        ("salt", "u8"),  # An even number, which gives the same text with other values another fingerprint.
        # What that gave.
        *((name, "i8") for name in ("verdict", "best", "confidence", "mood", "lowest", "counts_absence")),
        ("answer", "i8"),  # The best label, or -1 if the model abstains.
        ("fingerprint", "u8"),
        ("keyword_lists", "u8"),
        ("margin", "f8"),  # How far the best label's score is ahead of the next. Infinite with a source.
        ("scale", "f8"),  # What the evidence of the features was multiplied by.
    ]
)
SKIP, DECIDE, RAW = range(3)
"""How to score. RAW stops before the temperature, and only reports that a text is remembered."""
ANSWERED, RULED, REMEMBERED, LOW_CONFIDENCE, NOT_READY, NO_KNOWN_TOKENS = range(6)
CERTAIN = 10_000
"""Confidence is a whole number of these parts, so that the threshold sees what is published."""
VOTES_PER_WEIGHT = 1 << 20
"""Leaves room below one weight for what breaks a tie between examples."""
MOODS = 3
MOOD_KEYS = (2, 4, 6, 8)
"""The keys of the notes on each mood. They are even, as no fingerprint is."""

_EXAMPLE_MASS = 2048
_TIE = 1e-12  # Equal evidence, summed in another order, differs by rounding.
_LEXICON_EXAMPLES = 20
_LEXICON_AGREEMENT = 0.6
_DOUBT = 0.1


@step
def mood_key(mood: int) -> np.uint64:
    return np.uint64(MOOD_KEYS[mood])


@step
def learn(model: Model, keys: Keys, task: Any) -> None:
    settings, label, weight = model.settings[0], task["label"], task["weight"]
    share = 1
    if settings["length_weighting"]:
        share = max(1, round(_EXAMPLE_MASS // PLAIN_FACTOR * task["factor"] / max(1, len(keys))))
    for key in keys:
        change_count(model, key, label, weight * share)
    model.counts.labels[label]["examples"] += weight
    model.counts.state[0]["settled"] = False
    if settings["remember"]:
        vote = weight * VOTES_PER_WEIGHT + task["is_feedback"] * (1 if weight > 0 else -1)
        add_count(model.notes, task["fingerprint"], label, vote)
    if task["mood"] != UNREADABLE:
        add_count(model.notes, mood_key(task["mood"]), label, weight)


@step
def score(model: Model, reader: Reader, keys: Keys, task: Any, numbers: Row, scores: Row) -> None:
    """`numbers` is the evidence of its values, if it has any."""
    settings, state, labels = model.settings[0], model.counts.state[0], model.counts.labels
    if not state["settled"]:
        _settle(model)
    if state["labels_ready"] < 2 and not settings["lexicon"]:
        task["verdict"] = NOT_READY
        return
    prefetch_row(model.notes.rows, task["fingerprint"])
    known = weigh_features(model, keys, reader.seen, scores)
    if settings["kind"] == BERNOULLI and (known or (settings["is_listed"] and len(keys))):
        known, task["counts_absence"] = 1, True
        for index in range(len(scores)):
            scores[index] += labels[index]["absent"]
    if not (known or task["has_numbers"]) and task["mood"] == UNREADABLE:
        task["verdict"] = NO_KNOWN_TOKENS
        return
    task["scale"] = state["trust"] / math.sqrt(max(1, len(keys)) if settings["damp_scores"] else 1)
    if settings["lexicon"]:
        _fill_untaught(labels, task, scores)
    for index in range(len(scores)):
        scores[index] = scores[index] * task["scale"] + labels[index]["prior"]
    for index in range(len(scores) if task["has_numbers"] else 0):
        scores[index] += numbers[index]
    if task["mood"] != UNREADABLE:
        for index in range(MOODS):
            scores[index] += labels[index]["moods"][task["mood"]]
    if task["score"] == DECIDE:
        _decide(labels, settings, task, scores)
        _recall(model.notes, task, scores)
    elif model.notes.rows[find_row(model.notes.rows, task["fingerprint"])]["size"]:
        task["verdict"] = REMEMBERED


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
                best = notes.firsts[cell] + lane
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
    task["margin"] = math.inf


@step
def _settle(model: Model) -> None:
    """Work out the parts of the score that depend on the totals."""
    settings, state, labels = model.settings[0], model.counts.state[0], model.counts.labels
    ready, examples = 0, 0.0
    for index in range(len(labels)):
        ready += labels[index]["examples"] > 0
        examples += labels[index]["examples"]
    # The lexicon stands in for some examples of each label, until real ones outweigh it.
    imagined = _LEXICON_EXAMPLES if settings["lexicon"] else 0
    state["trust"] = examples / (examples + imagined) if imagined else 1
    for index in range(len(labels)):
        label = labels[index]
        size = label["examples"] + (imagined if index < MOODS else 0)
        label["prior"] = -math.inf
        if size:
            share = math.log(size / (examples + MOODS * imagined))
            label["prior"] = state["trust"] * settings["prior_weight"] * share + label["bias"]
        if imagined and index < MOODS:
            _weigh_moods(model.notes, label, index)
    state["labels_ready"], state["settled"] = ready, 1
    settle_labels(model)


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
