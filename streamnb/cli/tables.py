"""Prints rows as aligned columns, JSON Lines or CSV."""

from collections.abc import Sequence

from rich.cells import cell_len

from streamnb.cli.output import check_one_format, csv_output, emit, printable
from streamnb.files import CsvWriter

_WIDEST = 40


def print_table(
    columns: Sequence[str], rows: Sequence[Sequence[object]], as_json: bool, as_csv: bool
) -> None:
    check_one_format(as_json, as_csv)
    records = (dict(zip(columns, row, strict=True)) for row in rows)
    if as_csv:
        CsvWriter(csv_output(), columns).write(records)
    elif as_json:
        emit(records, as_json, str)
    elif rows:
        shown = map(_column, columns, zip(*rows, strict=True))
        print("\n".join("  ".join(cells).rstrip() for cells in zip(*shown, strict=True)))


def _column(name: str, values: Sequence[object]) -> list[str]:
    is_text = isinstance(values[0], str)
    cells = [
        name,
        *(printable(format(value, ",.4f" if isinstance(value, float) else "")) for value in values),
    ]
    width = min(_WIDEST, max(map(cell_len, cells)))
    pads = (" " * (width - cell_len(cell)) for cell in cells)
    return [cell + pad if is_text else pad + cell for cell, pad in zip(cells, pads, strict=True)]
