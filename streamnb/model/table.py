"""The counts in memory: an open-addressed table from a feature's key to its row of cells.

A cell holds LANES neighbouring labels, which the processor adds in one step. A row has only the
cells with a count above zero, so memory follows the non-zero counts however many labels there are.

Compiled code never allocates: it asks `has_room`, and if there is none it returns to Python, which
calls `with_room`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.jit import hot_loop, kernel, step
from streamnb.model.probing import Keys, Records, find_row, put_rows
from streamnb.model.vectors import LANES, WINDOW, aligned_zeros, find_in_window, prefetch, signed, unsigned

Firsts = NDArray[np.uint16]

# A served row is one that scoring reads. It stays in the table even with no counts.
ROW = np.dtype([("key", "u8"), ("start", "i4"), ("room", "i2"), ("size", "u1"), ("served", "?")])
LABEL = np.dtype(
    [
        ("examples", "i8"),
        ("total", "i8"),
        ("mass", "i8"),  # The total over the served rows.
        ("rank", "i8"),  # Its place in alphabetical order, which breaks ties alike in every worker.
        ("alpha", "f8"),  # What the weights of its cells were computed with.
        ("stale", "i8"),  # In a cell's first label: a bit for each lane whose weights are out of date.
        ("unseen", "f8"),  # ln P(a feature that only other labels have | label)
        ("absent", "f8"),  # ln P(no feature at all | label), where absence counts
        ("prior", "f8"),
        ("bias", "f8"),
        ("moods", "f8", 3),  # ln P(the lexicon's verdict | label)
    ]
)
STATE = np.dtype(
    [
        ("rows_used", "i8"),
        ("cells_used", "i8"),
        ("vocabulary", "i8"),
        ("served", "i8"),
        ("labels_ready", "i8"),
        ("settled", "i8"),  # Whether `alpha`, `unseen` and `prior` reflect the counts.
        ("changes", "i8"),  # How many counts have changed since then.
        ("is_unweighed", "i8"),  # Whether `weights` is left alone, to be computed afresh if it is needed.
        ("rows_wanted", "i8"),
        ("cells_wanted", "i8"),
        ("is_full", "i8"),
        ("trust", "f8"),  # How much the examples count beside the lexicon.
    ]
)

_AHEAD = 64


class Table(NamedTuple):
    rows: Records
    firsts: Firsts
    """Each cell's first label. Its three parts lie apart, so that a pass reads only what it needs."""
    weights: NDArray[np.float64]
    counts: NDArray[np.int64]
    labels: Records
    state: Records


def new_table(rows: int = 1024, cells: int = 1024) -> Table:
    state = np.zeros(1, STATE)
    state["is_unweighed"] = True
    return Table(
        aligned_zeros(rows, ROW),
        np.zeros(cells + WINDOW, np.uint16),
        aligned_zeros(cells * LANES, np.float64).reshape(cells, LANES),
        aligned_zeros(cells * LANES, np.int64).reshape(cells, LANES),
        np.zeros(0, LABEL),
        state,
    )


def with_room(table: Table) -> Table:
    """If `has_room` has found it too small, return a compacted copy with as much room again."""
    [state] = table.state
    if not state["is_full"]:
        return table
    rows, cells = _in_use(table.rows)
    larger = new_table(
        1 << int(3 * (rows + state["rows_wanted"])).bit_length(), 2 * int(cells + state["cells_wanted"])
    )._replace(labels=table.labels, state=table.state)
    _copy_rows(table, larger)
    state["is_full"] = False
    return larger


def table_serving(keys: Keys) -> Table:
    """Return an empty table whose served features are fixed to be these distinct keys."""
    table, rows = new_table(rows=1024 << (len(keys) // 256).bit_length()), np.zeros(len(keys), ROW)
    rows["key"], rows["served"] = keys, True
    put_rows(table.rows, rows)
    table.state["rows_used"] = table.state["served"] = len(keys)
    return table


def with_labels(table: Table, count: int) -> Table:
    labels = np.zeros(count, LABEL)
    labels["alpha"] = 1
    labels[: len(table.labels)] = table.labels
    return table._replace(labels=labels)


@step
def count_of(table: Table, key: np.uint64, label: int) -> int:
    row = table.rows[find_row(table.rows, key)]
    cell = _find_cell(table.firsts, row, label)
    return int(table.counts[cell, lane_of(label)]) if cell < row["start"] + row["size"] else 0


@step
def row_total(table: Table, row: Any) -> int:
    total = 0
    for cell in range(row["start"], row["start"] + row["size"]):
        for lane in range(LANES):
            total += table.counts[cell, lane]
    return total


@step
def has_room(table: Table, keys: Keys, label: int) -> bool:
    """Say whether a label's counts of these keys can change, and start loading them."""
    return has_room_for(table, len(keys), _cells_wanted(table.rows, table.firsts, table.counts, keys, label))


@hot_loop
def _cells_wanted(rows: Records, firsts: Firsts, counts: NDArray[np.int64], keys: Keys, label: int) -> int:
    cells = 0
    for index in range(len(keys)):
        row = rows[find_row(rows, keys[index])]
        cell = _find_cell(firsts, row, label)
        prefetch(counts, cell * LANES)
        cells += (cell == row["start"] + row["room"]) * _more_room(row)
    return cells


@step
def has_room_for(table: Table, rows: int, cells: int) -> bool:
    state = table.state[0]
    state["rows_wanted"], state["cells_wanted"] = rows, cells
    lacks_rows = 2 * (state["rows_used"] + rows) > len(table.rows)
    state["is_full"] = lacks_rows or state["cells_used"] + cells > len(table.counts)
    return not state["is_full"]


@step
def add_count(table: Table, key: np.uint64, label: int, amount: int) -> None:
    if amount:
        add_to_row(table, table.rows[find_row(table.rows, key)], key, label, amount)


@step
def add_to_row(table: Table, row: Any, key: np.uint64, label: int, amount: int) -> int:
    """Change one count, with its label's total and the vocabulary. Return its cell, or -1 if that is gone."""
    state, counts = table.state[0], table.counts
    state["settled"] = 0
    table.labels[unsigned(label)]["total"] += amount
    cell = _find_cell(table.firsts, row, label)
    if cell == row["start"] + row["size"]:
        state["rows_used"] += row["key"] == 0
        state["vocabulary"] += row["size"] == 0
        row["key"] = key
        if row["size"] == row["room"]:
            _move_row(table, row, table, row, _more_room(row))
        cell = row["start"] + row["size"]
        row["size"] += 1
        table.firsts[unsigned(cell)] = first_of(label)
        for lane in range(LANES):
            counts[unsigned(cell), lane] = 0
        if not state["is_unweighed"]:
            for lane in range(LANES):
                table.weights[unsigned(cell), lane] = 0
    counts[unsigned(cell), lane_of(label)] = count = counts[unsigned(cell), lane_of(label)] + amount
    if count:
        return cell
    for lane in range(LANES):
        if counts[cell, lane]:
            return cell
    row["size"] -= 1
    _copy_cell(table, row["start"] + row["size"], table, cell)
    state["vocabulary"] -= row["size"] == 0
    return -1


@step
def first_of(label: int) -> int:
    """Return the first label of the cells that can hold this one."""
    return label & -LANES


@step
def lane_of(label: int) -> int:
    return label & (LANES - 1)


@step
def _find_cell(firsts: Firsts, row: Any, label: int) -> int:
    """Return the cell that holds a label, or else the row's end."""
    cell = signed(row["start"])
    end = cell + row["size"]
    while True:
        offset = find_in_window(firsts, cell, first_of(label))
        cell += offset
        if (offset < WINDOW) | (cell >= end):
            return min(cell, end)


@step
def _more_room(row: Any) -> int:
    return max(1, 2 * int(row["room"]))


@step
def _copy_cell(source: Table, source_cell: int, target: Table, target_cell: int) -> None:
    old, new = unsigned(source_cell), unsigned(target_cell)
    target.firsts[new] = source.firsts[old]
    for lane in range(LANES):
        target.counts[new, lane] = source.counts[old, lane]
    if not source.state[0]["is_unweighed"]:
        for lane in range(LANES):
            target.weights[new, lane] = source.weights[old, lane]


@step
def _move_row(source: Table, source_row: Any, target: Table, target_row: Any, room: int) -> None:
    start = target.state[0]["cells_used"]
    for offset in range(source_row["size"]):
        _copy_cell(source, source_row["start"] + offset, target, start + offset)
    target_row["key"], target_row["size"] = source_row["key"], source_row["size"]
    target_row["start"], target_row["room"], target_row["served"] = start, room, source_row["served"]
    target.state[0]["cells_used"] += room


@kernel
def _in_use(rows: Records) -> tuple[int, int]:
    """Count the rows and the cells that a copy needs."""
    kept = cells = 0
    for place in range(len(rows)):
        kept += (rows[place]["size"] > 0) | rows[place]["served"]
        cells += (rows[place]["size"] > 0) * rows[place]["room"]
    return kept, cells


@kernel
def _copy_rows(source: Table, target: Table) -> None:
    state = target.state[0]
    state["rows_used"] = state["cells_used"] = 0
    for place in range(len(source.rows)):
        row, ahead = source.rows[place], source.rows[(place + _AHEAD) & (len(source.rows) - 1)]
        if not state["is_unweighed"]:
            prefetch(source.weights, ahead["start"] * LANES)
        prefetch(source.counts, ahead["start"] * LANES)
        if row["size"] or row["served"]:
            state["rows_used"] += 1
            room = row["room"] if row["size"] else 0
            _move_row(source, row, target, target.rows[find_row(target.rows, row["key"])], room)
