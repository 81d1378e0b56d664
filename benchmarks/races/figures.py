"""What a row reports, and how it is printed."""

from typing import NamedTuple


class Figure(NamedTuple):
    subject: str
    detail: str
    peer: str = ""
    ratio: float | None = None
    bar: float | None = None
    is_time: bool = False
    """The ratio is of times and not of rates, so the bar is an upper limit."""

    @property
    def margin(self) -> float:
        """The bar is met at 1 and above."""
        return self.bar / self.ratio if self.is_time else self.ratio / self.bar

    @property
    def cell(self) -> str:
        if self.ratio is None:
            return self.detail
        missed = " ✗" if self.bar and self.margin < 1 else ""
        return f"**{self.ratio:.2f}x**{missed} {self.detail}"


Table = dict[str, dict[str, Figure]]
"""Figures by subject, and then by column."""


def rates(subject: str, ours: float, peer: str, theirs: float, bar: float | None = None) -> Figure:
    return Figure(subject, f"{per_second(ours)} / {per_second(theirs)}", peer, ours / theirs, bar)


def per_second(rate: float) -> str:
    return f"{rate / 1e3:,.0f}k" if rate >= 99_950 else f"{rate / 1e3:#.3g}k"


def markdown(heading: str, table: Table) -> str:
    lines = []
    for subject, figures in table.items():
        first = next(iter(figures.values()))
        bars = dict.fromkeys(f"{figure.bar:g}x" for figure in figures.values() if figure.bar)
        bar = ("at most " if first.is_time and bars else "") + ", ".join(bars)
        cells = {column: figure.cell for column, figure in figures.items()}
        lines.append({heading: subject, "Peer": first.peer, "Bar": bar, **cells})
    columns = list(dict.fromkeys(column for line in lines for column in line))
    columns = [column for column in columns if any(line.get(column) for line in lines)]
    rows = [
        columns,
        ["---"] * len(columns),
        *([line.get(column, "") for column in columns] for line in lines),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
