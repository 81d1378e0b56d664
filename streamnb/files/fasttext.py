"""Read fastText's format: a line of text with a word such as __label__billing in it."""

import re

from streamnb.fields import Fields
from streamnb.files.columns import Columns
from streamnb.files.lines import Lines
from streamnb.files.rows import Block, Blocks, Kind

_LABEL = re.compile(r"__label__(?<!\S__label__)(\S*)\s*")
_RUNS_ON = re.compile("[,;].")


def has_label(line: str) -> bool:
    """Return whether a line starts or ends with a label, as opposed to a message that mentions one."""
    words = line.split()
    return any(word.startswith("__label__") for word in words[:1] + words[-1:])


def read_fasttext(lines: Lines, kind: Kind, columns: Columns) -> Blocks:
    for numbers, texts in lines.filled():
        rows = list(map(_LABEL.split, texts))
        labels = [list(dict.fromkeys(parts[1::2])) for parts in rows]
        fields: Fields = {"text": ["".join(parts[::2]).strip() or None for parts in rows]}
        if kind is not Kind.MESSAGES:
            fields["label"] = [own[0] if own else None for own in labels]
        block = Block(numbers, fields)
        problems = {place: problem for place, own in enumerate(labels) if (problem := _problem(own, kind))}
        yield from block.split(columns.lacking(block) | problems)


def _problem(labels: list[str], kind: Kind) -> str | None:
    # In a CSV file with no header, the first word of the text would pass for part of the label.
    if labels and _RUNS_ON.search(labels[0]):
        return f"The label runs into the text, in {labels[0][:60]!r}. Put a space after the label."
    if kind is Kind.MESSAGES:
        return None
    if len(labels) > 1:
        return f"The line has {len(labels)} labels, and an example has one. Keep the one that fits best."
    if not labels or not labels[0]:
        return "The line has no label. Start it with a word such as __label__billing."
    return None
