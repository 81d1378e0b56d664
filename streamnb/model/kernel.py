"""Multinomial Naive Bayes, compiled: one pass over a batch tokenises, scores and learns.

Each function that fills an array returns how far it got, so that Python can make room and go on.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.alphabet import Codes
from streamnb.model.features import (
    LONGEST_NAME,
    NEWLINE,
    Keys,
    Reader,
    add_to_set,
    key_of_name,
    probe,
    read_features,
    write_name,
)
from streamnb.model.jit import kernel, step
from streamnb.model.table import Records, Table, add_count, change_alpha, count_of, find_row, has_room
from streamnb.model.text import Packed
from streamnb.model.vectors import add_lanes, prefetch

RECIPE = np.dtype(
    [(name, "f8") for name in ("alpha", "prior_weight", "min_confidence")]
    + [(name, "?") for name in ("pairs", "char_grams", "length_weighting", "scale_alpha", "damp_scores")]
)
TASK = np.dtype(
    [
        # What to do with a text: score it, then add it to a label with a weight, which may be negative.
        ("score", "i8"),
        ("label", "i8"),
        ("weight", "i8"),
        # What scoring gave.
        ("verdict", "i8"),
        ("best", "i8"),
        ("confidence", "i8"),
    ]
)
ANSWERED, LOW_CONFIDENCE, NOT_READY, NO_KNOWN_TOKENS = range(4)
CERTAIN = 10_000
"""Confidence is a whole number of these parts, so that the threshold sees what is published."""

_ZERO = ord("0")
_LONGEST_COUNT = 22
_EXAMPLE_MASS = 2048
_ALPHA_STEPS_PER_DOUBLING = 8
_TIE = 1e-12  # Equal evidence, summed in another order, differs by rounding.


@kernel
def run_tasks(
    table: Table,
    reader: Reader,
    recipes: Records,
    texts: Packed,
    tasks: Records,
    probabilities: NDArray[np.float64],
    start: int,
) -> int:
    """Do each text's task in turn. `probabilities` has a row for each, or one that they all reuse."""
    recipe = recipes[0]
    for index in range(start, len(tasks)):
        task = tasks[index]
        keys = reader.keys[: _read(reader, recipe, texts, index)]
        if task["weight"] > 0 and not has_room(table, keys):
            return index
        if task["score"]:
            _score(table, recipe, keys, reader.seen, task, probabilities[min(index, len(probabilities) - 1)])
        if task["weight"]:
            _learn(table, recipe, keys, task["label"], task["weight"])
    return len(tasks)


@kernel
def list_counts(
    table: Table, reader: Reader, recipes: Records, texts: Packed, label: int, listed: Keys, out: Codes
) -> int:
    """Write a line with the name, and one with the count, for each distinct feature of the texts.

    Return the length written, or -1 if `out` or the empty set `listed` is too small.
    """
    written = distinct = 0
    for index in range(len(texts.bounds) - 1):
        for feature in range(_read(reader, recipes[0], texts, index)):
            if written + LONGEST_NAME + _LONGEST_COUNT > len(out) or 2 * distinct > len(listed):
                return -1
            if add_to_set(listed, len(listed), reader.keys[feature]):
                distinct += 1
                written = write_name(reader, feature, out, written)
                written = _write_count(count_of(table, reader.keys[feature], label), out, written)
    return written


@kernel
def set_counts(
    table: Table, reader: Reader, names: Packed, counts: NDArray[np.int64], label: int, start: int
) -> int:
    """Give named features these counts, whatever they had."""
    for index in range(start, len(counts)):
        key = key_of_name(names.codes[names.bounds[index] : names.bounds[index + 1]], reader.powers)
        reader.keys[0] = key
        if not has_room(table, reader.keys[:1]):
            return index
        add_count(table, key, label, counts[index] - count_of(table, key, label))
    return len(counts)


@step
def _read(reader: Reader, recipe: Any, texts: Packed, index: int) -> int:
    text = texts.codes[texts.bounds[index] : texts.bounds[index + 1]]
    return read_features(reader, text, recipe["pairs"], recipe["char_grams"])


@step
def _write_count(count: int, out: Codes, at: int) -> int:
    end, rest = at + 1, count
    while rest >= 10:
        end, rest = end + 1, rest // 10
    for digit in range(end - 1, at - 1, -1):
        out[digit], count = _ZERO + count % 10, count // 10
    out[end] = NEWLINE
    return end + 1


@step
def _learn(table: Table, recipe: Any, keys: Keys, label: int, weight: int) -> None:
    share = max(1, round(_EXAMPLE_MASS / len(keys))) if recipe["length_weighting"] else 1
    for key in keys:
        add_count(table, key, label, weight * share)
    table.labels[label]["examples"] += weight


@step
def _score(
    table: Table, recipe: Any, keys: Keys, found: Keys, task: Any, scores: NDArray[np.float64]
) -> None:
    if not table.state[0]["settled"]:
        _settle(table, recipe)
    if table.state[0]["labels_ready"] < 2:
        task["verdict"] = NOT_READY
        return
    known = _sum_weights(table, keys, found, scores)
    if known == 0:
        task["verdict"] = NO_KNOWN_TOKENS
        return
    damping = math.sqrt(len(keys)) if recipe["damp_scores"] else 1.0
    for index in range(len(scores)):
        label = table.labels[index]
        scores[index] = (scores[index] + known * label["unseen"]) / damping + label["prior"]
    _decide(table.labels, recipe, scores, task)


@step
def _sum_weights(table: Table, keys: Keys, found: Keys, scores: NDArray[np.float64]) -> int:
    rows, cells = table.rows, table.cells
    # Separate passes let the cache misses of all features overlap.
    for key in keys:
        prefetch(rows, probe(key, len(rows)))
    known = 0
    for key in keys:
        found[known] = place = find_row(rows, key)
        prefetch(cells, rows[place]["start"])
        known += rows[place]["size"] > 0
    for label in range(len(scores)):
        scores[label] = 0
    for feature in range(known):
        row = rows[found[feature]]
        for cell in range(row["start"], row["start"] + row["size"]):
            add_lanes(scores, cells[cell]["first"], cells, cell)
    return known


@step
def _decide(labels: Records, recipe: Any, scores: NDArray[np.float64], task: Any) -> None:
    """Turn scores into probabilities, in place, and pick a label or abstain."""
    top = -math.inf
    for score in scores:
        top = max(top, score)
    floor = top - _TIE * (1 + abs(top))
    best, leaders, total = 0, 0, 0.0
    for label in range(len(scores)):
        if scores[label] >= floor:
            if leaders == 0 or labels[label]["rank"] < labels[best]["rank"]:
                best = label
            leaders += 1
        scores[label] = math.exp(scores[label] - top)
        total += scores[label]
    for label in range(len(scores)):
        scores[label] /= total
    task["best"], task["confidence"] = best, round(scores[best] * CERTAIN)
    unsure = leaders > 1 or task["confidence"] / CERTAIN < recipe["min_confidence"]
    task["verdict"] = LOW_CONFIDENCE if unsure else ANSWERED


@step
def _settle(table: Table, recipe: Any) -> None:
    """Work out the parts of the score that depend on the totals."""
    state, labels = table.state[0], table.labels
    ready, grand_total = 0, 0.0
    for index in range(len(labels)):
        ready += labels[index]["examples"] > 0
        grand_total += labels[index]["total"]
    for index in range(len(labels)):
        label = labels[index]
        if label["examples"] == 0:
            label["unseen"], label["prior"] = 0, -math.inf
            continue
        alpha = recipe["alpha"]
        if recipe["scale_alpha"]:
            # Moving in steps means that a label's weights are seldom computed again.
            steps = round(_ALPHA_STEPS_PER_DOUBLING * math.log2(label["total"] * ready / grand_total))
            alpha *= 2 ** (steps / _ALPHA_STEPS_PER_DOUBLING)
        if alpha != label["alpha"]:
            change_alpha(table, index, alpha)
        label["unseen"] = math.log(alpha / (label["total"] + alpha * state["vocabulary"]))
        label["prior"] = recipe["prior_weight"] * math.log(label["examples"])
    state["labels_ready"], state["settled"] = ready, 1
