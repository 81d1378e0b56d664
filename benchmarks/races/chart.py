"""Draws each ratio against its bar."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FixedLocator, NullLocator

from races.figures import Table

COLOURS, MARKERS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7"), "osD^"
TICKS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500)


def draw(table: Table, path: Path) -> None:
    # A ratio of times, where less is better, cannot share an axis with ratios of rates.
    rows = [
        cells for cells in table.values() if all(cell.bar and not cell.is_time for cell in cells.values())
    ]
    canvas = Canvas(figsize=(9, 1.4 + 0.55 * len(rows)), layout="constrained")
    axes = canvas.subplots()
    legend, names = {}, []
    for place, cells in enumerate(rows):
        if place % 2 == 0:
            axes.axhspan(place - 0.5, place + 0.5, color="#f2f2f2", linewidth=0)
        for at, (column, cell) in enumerate(cells.items()):
            height = 0.8 / len(cells)
            middle = place - 0.4 + (at + 0.5) * height
            [legend[column]] = axes.plot(cell.ratio, middle, MARKERS[at], color=COLOURS[at], zorder=3)
            [bar] = axes.plot([cell.bar] * 2, [middle - height / 2, middle + height / 2], color="black")
        legend["The bar"] = bar
        names.append(f"{cell.subject}\nagainst {cell.peer}".replace("`", ""))
    axes.axvline(1, color="grey", linestyle=":")
    axes.set(xscale="log", ylim=(len(rows) - 0.5, -0.5), xlabel="Times as fast as the peer")
    axes.xaxis.set(major_locator=FixedLocator(TICKS), minor_locator=NullLocator(), major_formatter="{x:g}x")
    axes.set_yticks(range(len(rows)), names, fontsize=9)
    axes.tick_params(left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    canvas.legend(legend.values(), legend, loc="outside upper center", ncols=len(legend), frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        canvas.savefig(path, dpi=130, metadata={"Date": None})
