"""Sums the likelihoods of a text's features, for every label at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.jit import hot_loop, step
from streamnb.model.likelihood import log_odds
from streamnb.model.parts import BERNOULLI, Model
from streamnb.model.probing import Keys, Records, find_row
from streamnb.model.table import Firsts, Table
from streamnb.model.vectors import LANES, add_lanes, prefetch, signed, unsigned

Row = NDArray[np.float64]


@step
def weigh_features(model: Model, keys: Keys, found: Keys, scores: Row) -> int:
    """Sum ln P(feature | label) over the served features, and return their number.

    For Bernoulli, each is the log odds of presence, to be added to the label's `absent`.
    """
    table = model.counts
    known = _find_served(table.rows, table.weights, keys, found)
    for label in range(len(scores)):
        scores[label] = known * table.labels[label]["unseen"]
    if model.settings[0]["kind"] == BERNOULLI:
        for feature in range(known):
            for cell in _cells(found[feature]):
                _add_odds(table, cell, scores)
    elif len(scores) == LANES:
        _add_lone_cells(table.weights, found[:known], scores)
    else:
        _add_cells(table.firsts, table.weights, found[:known], scores)
    return known


@hot_loop
def _find_served(rows: Records, weights: Row, keys: Keys, found: Keys) -> int:
    """List where the cells of each served row are, and start loading them."""
    known = 0
    for feature in range(len(keys)):
        row = rows[find_row(rows, keys[feature])]
        start, size, served = row["start"], row["size"], row["served"]
        prefetch(weights, start * LANES)
        found[unsigned(known)] = start << 8 | size
        known += served
    return known


@step
def _cells(found: Any) -> range:
    start = signed(found) >> 8
    return range(start, start + (signed(found) & 255))


@hot_loop
def _add_cells(firsts: Firsts, weights: Row, found: Keys, scores: Row) -> None:
    for feature in range(len(found)):
        for cell in _cells(found[feature]):
            add_lanes(scores, firsts[unsigned(cell)], weights, cell * LANES)


@hot_loop
def _add_lone_cells(weights: Row, found: Keys, scores: Row) -> None:
    """With no more labels than one cell holds, the sums can stay in registers."""
    a, b, c, d = scores[0], scores[1], scores[2], scores[3]
    for feature in range(len(found)):
        for cell in _cells(found[feature]):
            at = unsigned(cell)
            a, b, c, d = a + weights[at, 0], b + weights[at, 1], c + weights[at, 2], d + weights[at, 3]
            break  # Tells the compiler that there is no second.
    scores[0], scores[1], scores[2], scores[3] = a, b, c, d


@step
def _add_odds(counts: Table, cell: int, scores: Row) -> None:
    # These move with every example of the label, so they are not kept in the cell.
    first = counts.firsts[cell]
    for lane in range(LANES):
        if counts.counts[cell, lane]:
            label = counts.labels[first + lane]
            scores[first + lane] += log_odds(label, counts.counts[cell, lane]) - label["unseen"]
