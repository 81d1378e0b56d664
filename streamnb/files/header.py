"""Find a table's header row, below any titles."""

from collections.abc import Iterable, Sequence

from streamnb.files.columns import Columns
from streamnb.files.numerals import is_missing, is_number

_MAX_ROWS_TO_HEADER = 20


def find_header(rows: Iterable[Sequence[str]], columns: Columns) -> int:
    """Return the header's index, reading no further than needed. If no row fits, return the likeliest."""
    above: list[Sequence[str]] = []
    rows = iter(rows)
    for index, names in zip(range(_MAX_ROWS_TO_HEADER), rows, strict=False):
        known = columns.count_known(names)
        # Below a real header that lacks the text, one cell of data may happen to say "message".
        below_titles = all(_filled(title) < max(_filled(names), 2) for title in above)
        if known and columns.are_among(names) and (below_titles or known > 1):
            # A title may be a column's name, such as "Review".
            below = next(rows, ()) if _filled(names) == 1 else ()
            is_title = _filled(below) > 1 and columns.count_known(below) > 0 and columns.are_among(below)
            return index + (is_title and _filled(next(rows, ())) > 1)
        if columns.finds_values and any(map(is_number, names)):
            for nearest in reversed(range(index)):
                if _could_head(above[nearest], names) and columns.are_among(above[nearest]):
                    return nearest
        above.append(names)
    # Its names go into the error message.
    return next((index for index, names in enumerate(above) if _filled(names) > 1), 0)


def _could_head(names: Sequence[str], numbers: Sequence[str]) -> bool:
    """Recognise a header with no known name: it has a word above each cell, except perhaps an index."""
    words = [name for name in names if not is_missing(name)]
    has_index = not names[0].strip()
    return len(words) + has_index >= _filled(numbers) and not any(map(is_number, words))


def _filled(names: Sequence[str]) -> int:
    return sum(bool(name.strip()) for name in names)
