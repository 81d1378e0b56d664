"""Shows each word's pull, in colour."""

from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamnb.cli.output import Record, classified, printable

_MOST_LABELS = 4
_MOST_WORDS = 40
_NOTICEABLE, _STRONG = 0.02, 0.25


def print_explained(records: Iterable[Record]) -> None:
    console = Console()
    for record in records:
        console.print(Text(printable(classified(record))), soft_wrap=True)
        if explanation := record.get("explanation"):
            console.print(_table(explanation))
        if record.get("source"):
            console.print("This very text was learned, and that decides. The table shows the statistics.")
        console.print()


def _table(explanation: Record) -> Table:
    labels = list(explanation["scores"])[:_MOST_LABELS]
    table = Table(box=None, pad_edge=False, show_footer=True)
    table.add_column("pull of", "score", overflow="fold")
    for label in labels:
        table.add_column(
            Text(printable(label)), _pull(explanation["scores"][label]), justify="right", overflow="fold"
        )

    words = explanation["words"]
    strongest = sorted(words, key=lambda word: -max(abs(word["towards"][label]) for label in labels))
    rest = strongest[_MOST_WORDS:]
    shown = {word["name"] for word in strongest[:_MOST_WORDS]}
    rows = [(word["name"], word["towards"]) for word in words if word["name"] in shown]
    if rest:
        rows.append(
            (f"({len(rest)} more)", {label: sum(word["towards"][label] for word in rest) for label in labels})
        )
    rows += [(f"({other['name']})", other["towards"]) for other in explanation["others"]]
    for name, towards in rows:
        table.add_row(Text(printable(name)), *(_pull(towards[label]) for label in labels))
    return table


def _pull(amount: float) -> Text:
    colour = "dim" if abs(amount) < _NOTICEABLE else "green" if amount > 0 else "red"
    return Text(f"{amount:+z.2f}", f"bold {colour}" if abs(amount) >= _STRONG else colour)
