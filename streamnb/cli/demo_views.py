"""The three ways to watch the demo: live, as plain lines, and as JSON."""

from collections import deque
from typing import Any, NamedTuple, Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from streamnb.cli.output import Record, counted, emit, note, printable, say, verdict
from streamnb.cli.scoreboard import headline, label_table, percent, print_metrics
from streamnb.demo.replay import WORKERS, Exchange, Round
from streamnb.schemas import Metrics, Rejection

_SPARKS = "▁▂▃▄▅▆▇█"
_FRAME_LINES = 13


class Show(NamedTuple):
    source: str
    messages: int
    window: int
    refused: int


class PlainView:
    def __init__(self, show: Show) -> None:
        self.show = show
        self.played = 0
        self.metrics: Metrics | None = None
        self.refused = show.refused

    @property
    def sample(self) -> str:
        return f"the last {counted(min(self.played, self.show.window), 'message')}"

    def add(self, played: Round) -> None:
        self.played += len(played.exchanges)
        self.refused += sum(isinstance(exchange.receipt, Rejection) for exchange in played.exchanges)
        self.metrics = played.metrics
        self.draw(played)

    def draw(self, played: Round) -> None:
        emit(map(_record, played.exchanges), False, _line)
        before, step = self.played - len(played.exchanges), max(1, self.show.messages // 10)
        if self.metrics and before // step < self.played // step:
            print(f"After {counted(self.played, 'message')} (sample `all`):  {headline(self.metrics)}")

    def summarise(self) -> None:
        refused = f", and skipped {counted(self.refused, 'row')}" if self.refused else ""
        print(f"\nClassified {counted(self.played, 'message')}, each before its label was learned{refused}.")
        if self.metrics:
            print_metrics([self.metrics], self.sample)
        note("Next, try your own messages: `streamnb demo FILE`, or see `streamnb --help`.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self.summarise()


class JsonView(PlainView):
    def draw(self, played: Round) -> None:
        emit(map(_record, played.exchanges), True, str)

    def summarise(self) -> None:
        totals = {
            "kind": "summary",
            "messages": self.played,
            "refused": self.refused,
            "window": self.show.window,
        }
        say(totals | (self.metrics.to_flat() if self.metrics else {}), True, "")


class LiveView(PlainView):
    def __init__(self, show: Show) -> None:
        super().__init__(show)
        self._recent: deque[Exchange] = deque(maxlen=40)
        self._history: list[Metrics] = []
        self._console = Console()
        self._live = Live(
            Text("Starting the workers."),
            console=self._console,
            auto_refresh=False,
            transient=True,
        )

    def draw(self, played: Round) -> None:
        self._recent.extend(played.exchanges)
        if self.metrics:
            self._history.append(self.metrics.model_copy(update={"labels": {}, "confusion": {}}))
        self._live.update(self._frame(), refresh=True)

    def __enter__(self) -> Self:
        self._live.start(refresh=True)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._live.stop()
        if error is None:
            self._console.print(self._trends())
        super().__exit__(error)

    def _frame(self) -> RenderableType:
        metrics = self.metrics or Metrics(sample="all", support=0, version=0)
        free = max(2, self._console.height - _FRAME_LINES)
        labels = min(len(metrics.labels), free // 2)
        more = f", commonest {labels} of {len(metrics.labels)} labels" if labels < len(metrics.labels) else ""
        title = f"{self.played:,} of {self.show.messages:,} messages · {WORKERS} workers"
        return Group(
            Panel(self._messages(min(free - labels, 14)), title=title, title_align="left"),
            Panel(
                Group(label_table(metrics, bars=True, most=labels), Text(), self._trends()),
                title=f"Sample `all`: {self.sample}{more}",
                title_align="left",
            ),
        )

    def _messages(self, count: int) -> Table:
        table = Table(box=None, expand=True, pad_edge=False)
        for name, ratio in (("message", 5), ("served", 2), ("feedback", 2)):
            table.add_column(name, ratio=ratio, no_wrap=True)
        for text, truth, result, receipt in list(self._recent)[-count:]:
            served = f"{result.confidence:4.0%} {result.label}" if result.label else f"     {result.reason}"
            if isinstance(receipt, Rejection):
                mark, style = f"! {receipt.code}", "red"
            elif not result.label:
                mark, style = f"+ {truth}", "yellow"
            else:
                mark, style = (f"✓ {truth}", "green") if result.label == truth else (f"✗ {truth}", "red")
            cells = ((text[:300], ""), (served, "bold" if result.label else "dim"), (mark, style))
            table.add_row(*(Text(printable(cell), cell_style) for cell, cell_style in cells))
        return table

    def _trends(self) -> Table:
        """Draw macro precision and recall since the start, across a line that fills as the demo goes."""
        table = Table.grid(padding=(0, 1))
        width = max(1, (self._console.width - 28) * self.played // self.show.messages)
        points = [
            self._history[(i + 1) * (len(self._history) - 1) // width] for i in range(width) if self._history
        ]
        for name, colour in (("precision", "cyan"), ("recall", "magenta")):
            shares = [getattr(point, name) for point in points]
            line = "".join(" " if share is None else _SPARKS[min(int(share * 8), 7)] for share in shares)
            table.add_row(
                f"macro {name}", percent(shares[-1] if shares else None).rjust(6), Text(line, colour)
            )
        return table


def _record(exchange: Exchange) -> dict[str, Any]:
    text, truth, result, receipt = exchange
    fate = {"error": receipt.code} if isinstance(receipt, Rejection) else {"outcome": receipt.outcome}
    return {"kind": "message", "text": text, "truth": truth, **result.model_dump(exclude_none=True), **fate}


def _line(record: Record) -> str:
    agreed = "confirmed" if record["label"] == record["truth"] else f"-> {record['truth']}"
    return f"{verdict(record):<22} {record.get('error', agreed):<14} {record['text']}"
