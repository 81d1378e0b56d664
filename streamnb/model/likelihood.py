"""ln P(feature | label), for the multinomial, complement and Bernoulli models.

It is the sum of a label's `unseen`, which depends on the totals and is the same for every feature,
and a weight, which is 0 where the count is 0. So an update costs only its own features.
"""

import math
from typing import Any

import numpy as np

from streamnb.model.features import SCRAMBLE
from streamnb.model.jit import step
from streamnb.model.parts import BERNOULLI, COMPLEMENT, MULTINOMIAL, Model
from streamnb.model.probing import Keys, find_row
from streamnb.model.table import (
    Table,
    add_count,
    add_to_row,
    first_of,
    has_room,
    has_room_for,
    lane_of,
    row_total,
)
from streamnb.model.vectors import LANES, signed, unsigned

_UNSCRAMBLE = np.uint64(pow(int(SCRAMBLE), -1, 1 << 64))
_ALPHA_STEPS_PER_DOUBLING = 8


@step
def can_change(model: Model, keys: Keys, label: int) -> bool:
    """Say whether the tables have room for one label's counts of these keys to change by one amount."""
    settings, rows = model.settings[0], 0
    if settings["kind"] == BERNOULLI:
        # Equal counts stay equal. Reaching `min_count` also brings in the smaller ones of other labels.
        rows = (
            min(len(keys), model.spread.state[0]["vocabulary"] + settings["min_count"])
            + settings["min_count"]
        )
    return has_room(model.counts, keys, label) & has_room_for(
        model.spread, rows, rows * len(model.spread.labels)
    )


@step
def change_count(model: Model, key: np.uint64, label: int, amount: int) -> None:
    if amount == 0:
        return
    settings, counts, state = model.settings[0], model.counts, model.counts.state[0]
    row, least = counts.rows[find_row(counts.rows, key)], settings["min_count"]
    moves_other_labels = settings["kind"] == COMPLEMENT or least > 1
    was_served = row["served"]
    if was_served and moves_other_labels:
        _serve_row(model, row, -1)
    cell = add_to_row(counts, row, key, label, amount)
    if not settings["is_listed"]:
        row["served"] = row_total(counts, row) >= least if least > 1 else row["size"] > 0
    state["served"] += int(row["served"]) - int(was_served)
    if moves_other_labels:
        if row["served"]:
            _serve_row(model, row, 1)
    elif was_served or row["served"]:
        counts.labels[unsigned(label)]["mass"] += amount
        if settings["kind"] == BERNOULLI:
            count = counts.counts[cell, lane_of(label)] if cell >= 0 else 0
            for sign in range(-1, 2, 2):
                _spread_count(model, label, count if sign > 0 else count - amount, sign)
        elif cell >= 0 and not state["is_unweighed"]:
            _weigh(counts, MULTINOMIAL, cell, label, 0)
            # From here on, one pass before the next score costs less than a logarithm for each change.
            state["changes"] += 1
            state["is_unweighed"] = state["changes"] >= state["cells_used"]


@step
def settle_labels(model: Model) -> None:
    """Work out each label's `alpha`, `unseen` and `absent` from the totals."""
    settings, state, labels = model.settings[0], model.counts.state[0], model.counts.labels
    kind, features, mass = settings["kind"], state["served"], 0.0
    for index in range(len(labels)):
        mass += labels[index]["mass"]
    if _fit_alphas(model, mass / max(1, state["labels_ready"])):
        if kind == MULTINOMIAL:
            _weigh_stale_lanes(model.counts)
        elif kind == COMPLEMENT:
            _weigh_complements(model.counts)
    state["changes"] = state["is_unweighed"] = 0
    for index in range(len(labels)):
        label = labels[index]
        alpha, label["unseen"], label["absent"] = label["alpha"], 0, 0
        if not (label["examples"] and features):
            continue
        if kind == MULTINOMIAL:
            label["unseen"] = math.log(_smooth(0, alpha) / _smooth(label["mass"], alpha * features))
        elif kind == COMPLEMENT:
            # Measured against P(feature) over all labels, which cancels when they are compared.
            others = _smooth(mass - label["mass"], alpha * features)
            label["unseen"] = math.log(others / _smooth(mass, alpha * features))
        else:
            label["unseen"] = log_odds(label, 0)
            label["absent"] = features * math.log(_lacking(label, 0) / (label["examples"] + 2 * alpha))
    if kind == BERNOULLI:
        _add_spread(model)


@step
def _smooth(count: float, alpha: float) -> float:
    return count + alpha if alpha else max(count, 1.0)


@step
def _serve_row(model: Model, row: Any, sign: int) -> None:
    """Add a row's counts to what is served, or take them out."""
    counts, kind = model.counts, model.settings[0]["kind"]
    total = row_total(counts, row)
    for cell in range(row["start"], row["start"] + row["size"]):
        for lane in range(LANES):
            label = counts.firsts[cell] + lane
            counts.labels[label]["mass"] += sign * counts.counts[cell, lane]
            if kind == BERNOULLI:
                _spread_count(model, label, counts.counts[cell, lane], sign)
            elif sign > 0:
                _weigh(counts, kind, cell, label, total)


@step
def _spread_count(model: Model, label: int, count: int, sign: int) -> None:
    if count:
        add_count(model.spread, np.uint64(count) * SCRAMBLE, label, sign)


@step
def _weigh(counts: Table, kind: int, cell: int, label: int, total: int) -> None:
    count, alpha = counts.counts[cell, lane_of(label)], counts.labels[label]["alpha"]
    more, less = (total, total - count) if kind == COMPLEMENT else (count, 0)
    weight = math.log(_smooth(more, alpha) / _smooth(less, alpha)) if count else 0.0
    counts.weights[cell, lane_of(label)] = weight


@step
def _fit_alphas(model: Model, mean_mass: float) -> bool:
    """Set each label's `alpha`, mark the labels whose weights are stale, and return whether any is."""
    settings, labels = model.settings[0], model.counts.labels
    any_stale = False
    for index in range(len(labels)):
        label, alpha = labels[index], settings["alpha"]
        if settings["scale_alpha"] and label["mass"]:
            # Moving in steps means that a label's weights are seldom computed again.
            steps = round(_ALPHA_STEPS_PER_DOUBLING * math.log2(label["mass"] / mean_mass))
            alpha *= 2 ** (steps / _ALPHA_STEPS_PER_DOUBLING)
        has_moved = alpha != label["alpha"] and label["examples"] != 0 and not settings["hold_alpha"]
        if has_moved:
            label["alpha"] = alpha
        label["stale"] = 0
        if has_moved or model.counts.state[0]["is_unweighed"]:
            labels[first_of(index)]["stale"] |= 1 << lane_of(index)
            any_stale = True
    return any_stale


@step
def _weigh_stale_lanes(counts: Table) -> None:
    for cell in range(counts.state[0]["cells_used"]):
        first = counts.firsts[cell]
        stale = counts.labels[first]["stale"]
        if stale:
            for lane in range(LANES):
                if stale >> lane & 1:
                    _weigh(counts, MULTINOMIAL, cell, first + lane, 0)


@step
def _weigh_complements(counts: Table) -> None:
    for place in range(len(counts.rows)):
        row = counts.rows[place]
        total = row_total(counts, row)
        for cell in range(row["start"], row["start"] + row["size"]):
            for lane in range(LANES):
                _weigh(counts, COMPLEMENT, cell, counts.firsts[cell] + lane, total)


@step
def _lacking(label: Any, count: int) -> float:
    """Return the smoothed number of a label's examples that lack a feature."""
    return _smooth(label["examples"] - (count if label["alpha"] else max(count, 1)), label["alpha"])


@step
def log_odds(label: Any, count: int) -> float:
    return math.log(_smooth(count, label["alpha"]) / _lacking(label, count))


@step
def _add_spread(model: Model) -> None:
    """Correct `absent` for the features that a label has, once per distinct count and not per feature."""
    spread = model.spread
    for place in range(len(spread.rows)):
        row = spread.rows[place]
        count = signed(row["key"] * _UNSCRAMBLE)
        for cell in range(row["start"], row["start"] + row["size"]):
            for lane in range(LANES):
                features = spread.counts[cell, lane]
                if features:
                    label = model.counts.labels[spread.firsts[cell] + lane]
                    _correct_absent(label, count, features)


@step
def _correct_absent(label: Any, count: int, features: int) -> None:
    label["absent"] += features * math.log(_lacking(label, count) / _lacking(label, 0))
