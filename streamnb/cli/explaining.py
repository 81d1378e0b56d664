"""Shows each word's pull, in colour."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from statistics import fmean

from rich.cells import cell_len, chop_cells
from rich.color import ColorSystem
from rich.console import Console
from rich.style import Style

from streamnb.cli.output import Record, classified, printable, write

_Row = tuple[str, list[float]]

_NARROWEST = len("+10.00")
_MOST_LABELS = 4
_MOST_WORDS = 40
_NOTICEABLE, _STRONG = 0.02, 0.25


def print_explained(records: Iterable[Record]) -> None:
    console = Console()
    for record in records:
        lines = [printable(classified(record))]
        if explanation := record.get("explanation"):
            lines += _lay_out(*_pulls(explanation), console)
        if record.get("source"):
            decider = "A rule" if record.get("rule") else "An example of this very text"
            lines.append(f"{decider} decides, whatever the statistics say.")
        write("\n".join(lines) + "\n\n")


def _pulls(explanation: Record) -> tuple[list[str], list[_Row]]:
    """Return the likeliest labels, and each word's pull on them. The last row is their sum."""
    labels = list(explanation["scores"])[:_MOST_LABELS]

    def pulls(towards: Record) -> list[float]:
        """Centre on the labels shown, since what they all share says nothing about the choice."""
        mean = fmean(towards[label] for label in labels)
        return [towards[label] - mean for label in labels]

    rows = {word["name"]: pulls(word["towards"]) for word in explanation["words"]}
    weakest = sorted(rows, key=lambda word: -max(map(abs, rows[word])))[_MOST_WORDS:]
    if weakest:
        rows[f"({len(weakest)} more)"] = list(map(sum, zip(*map(rows.pop, weakest), strict=True)))
    rows |= {f"({other['name']})": pulls(other["towards"]) for other in explanation["others"]}
    return labels, [*rows.items(), ("score", pulls(explanation["scores"]))]


def _lay_out(labels: list[str], rows: list[_Row], console: Console) -> Iterator[str]:
    """Rich's own tables take ten times as long as explaining does. Long labels fold to fit a terminal."""
    names = ["pull of", *(printable(name) for name, _ in rows)]
    first = min(max(map(cell_len, names)), console.width // 2)
    room = max(_NARROWEST, (console.width - first) // len(labels) - 2)
    headings = [chop_cells(printable(label), room) for label in labels]
    widths = [max(_NARROWEST, *map(cell_len, parts)) for parts in headings]
    colours = None if console.no_color or not console.color_system else ColorSystem.STANDARD

    def line(name: str, cells: Iterable[tuple[str, str]]) -> str:
        padded = (
            " " * (width - cell_len(text)) + Style.parse(style).render(text, color_system=colours)
            for width, (text, style) in zip(widths, cells, strict=True)
        )
        return "  ".join([name + " " * (first - cell_len(name)), *padded]).rstrip()

    for name, *parts in zip_longest(names[:1], *headings, fillvalue=""):
        yield line(name, ((part, "bold") for part in parts))
    for name, (_, amounts) in zip(names[1:], rows, strict=True):
        *start, end = chop_cells(name, first) or [""]
        yield from start
        yield line(end, map(_pull, amounts))


def _pull(amount: float) -> tuple[str, str]:
    colour = "dim" if abs(amount) < _NOTICEABLE else "green" if amount > 0 else "red"
    return f"{amount:+z.2f}", f"bold {colour}" if abs(amount) >= _STRONG else colour
