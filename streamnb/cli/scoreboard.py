"""Shows metrics as a table."""

from rich import box
from rich.console import Console
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from streamnb.cli.output import counted, printable
from streamnb.schemas import Metrics


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def headline(metrics: Metrics) -> str:
    return "  ".join(
        f"{name} {percent(getattr(metrics, name))}"
        for name in ("accuracy", "precision", "recall", "coverage")
    )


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
        for share, colour in ((scores.precision, "cyan"), (scores.recall, "magenta")):
            cells.append(percent(share))
            if bars:
                cells.append(ProgressBar(1, share or 0, complete_style=colour, finished_style=colour))
        table.add_row(
            Text(printable(metrics.name_of(key))), *cells, percent(scores.f1), f"{scores.support:,}"
        )
    return table


def print_metrics(
    metrics: Metrics, sample: str = "whatever people chose to label, not a random sample"
) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(f"Sample `{metrics.sample}`: {sample}.", soft_wrap=True)
    console.print(f"{counted(metrics.support, 'answer')} scored:  {headline(metrics)}", soft_wrap=True)
    if metrics.labels:
        console.print()
        console.print(label_table(metrics))
