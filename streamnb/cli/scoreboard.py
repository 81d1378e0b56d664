"""Shows metrics as a table."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from streamnb.cli.output import counted, printable
from streamnb.schemas import LabelMetrics, Metrics

_MOST_LABELS_TWICE = 10
_MEANINGS = {
    "audit": "a random sample of the traffic, with 95% intervals",
    "all": "whatever people chose to label, not a random sample",
}


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def with_interval(scores: Metrics | LabelMetrics, name: str) -> str:
    low, high = (getattr(scores, f"{name}_{end}", None) for end in ("low", "high"))
    return percent(getattr(scores, name)) + ("" if low is None else f" ({low * 100:.0f}-{high:.0%})")


def headline(metrics: Metrics) -> str:
    names = ("accuracy", "precision", "recall", "coverage")
    return "  ".join(f"{name} {with_interval(metrics, name)}" for name in names)


def label_table(metrics: Metrics, *, bars: bool = False, most: int | None = None) -> Table:
    """Return precision and recall per label. If only `most` fit, they are the commonest."""
    table = Table(box=box.SIMPLE_HEAD if bars else None, show_edge=False, pad_edge=False, expand=bars)
    table.add_column(
        "label", overflow="ellipsis" if bars else "fold", no_wrap=bars, max_width=28 if bars else None
    )
    for name in ("precision", "recall"):
        table.add_column(name, justify="right", no_wrap=True)
        if bars:
            table.add_column(ratio=1)
    table.add_column("F1", justify="right", no_wrap=True)
    table.add_column("support", justify="right", no_wrap=True)
    shown = sorted(metrics.labels, key=lambda key: -metrics.labels[key].support)[:most]
    for key in sorted(shown):
        scores = metrics.labels[key]
        cells: list[str | ProgressBar] = []
        for name, colour in (("precision", "cyan"), ("recall", "magenta")):
            cells.append(with_interval(scores, name))
            if bars:
                cells.append(
                    ProgressBar(1, getattr(scores, name) or 0, complete_style=colour, finished_style=colour)
                )
        table.add_row(
            Text(printable(metrics.name_of(key))), *cells, percent(scores.f1), f"{scores.support:,}"
        )
    return table


def print_metrics(samples: Sequence[Metrics], meaning: str | None = None) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    for number, metrics in enumerate(samples):
        title = f"Sample `{metrics.sample}`: {meaning or _MEANINGS[metrics.sample]}."
        scores = f"{counted(metrics.support, 'answer')} scored:  {headline(metrics)}"
        console.print("\n" * bool(number) + f"{title}\n{scores}", soft_wrap=True)
        if metrics.labels and (number == 0 or len(metrics.labels) <= _MOST_LABELS_TWICE):
            console.print("", label_table(metrics))
