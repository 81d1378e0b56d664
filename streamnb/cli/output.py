"""Prints for people or for programs. Users' text never gets to control the terminal."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, repeat
from json.encoder import encode_basestring_ascii
from typing import Any, TextIO, cast

from streamnb.errors import ConfigError

Record = Mapping[str, Any]

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    r"""Spell out control characters, line breaks and changes of direction.

    >>> print(printable("a\x1b[2J\nb"))
    a\x1b[2J\nb
    """
    if text.isprintable():
        return text
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def note(text: str) -> None:
    """Tell the user something that is not part of the command's output."""
    print(printable(text), file=sys.stderr, flush=True)


def emit(records: Iterable[Record], as_json: bool, describe: Callable[[Record], str]) -> None:
    """Print a line for each record."""
    if as_json:
        write("".join(f"{json.dumps(record)}\n" for record in records))
    else:
        write(plain_lines(map(describe, records)))


def write(text: str) -> None:
    print(text, end="", flush=True)


def plain_lines(lines: Iterable[str]) -> str:
    return "\n".join([*map(printable, lines), ""])


def json_lines(columns: Mapping[str, Sequence[str | None]]) -> str:
    """Return an object a line, from columns of values that are JSON already. None is left out.

    >>> print(json_lines({"a": [None, "1"], "b": json_strings(["x", "é"])}), end="")
    {"b": "x"}
    {"a": 1, "b": "\\u00e9"}

    At least one column must have no gap.
    """
    parts: list[Iterable[str]] = [repeat("{")]
    before, after = "", ", "
    for name, column in columns.items():
        if None not in column:
            parts += repeat(f'{before}"{name}": '), cast(Sequence[str], column)
            before, after = ", ", ""
        elif any(column):
            parts.append([f'{before}"{name}": {value}{after}' if value else "" for value in column])
    return "".join(chain.from_iterable(zip(*parts, repeat("}\n"))))


def json_strings(column: Sequence[str | None]) -> list[str | None]:
    return [text if text is None else encode_basestring_ascii(text) for text in column]


def csv_output() -> TextIO:
    """Return where to print CSV: exact for a file or a pipe, and harmless on a terminal."""
    return cast(TextIO, _Terminal()) if sys.stdout.isatty() else sys.stdout


class _Terminal:
    def write(self, rows: str) -> None:
        write(plain_lines(rows.split("\n")[:-1]))


def check_one_format(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise ConfigError("Both --json and --csv were given. Use one or the other.")


def say(record: Record, as_json: bool, sentence: str) -> None:
    emit([record], as_json, lambda _: sentence)


def verdict(answer: Record) -> str:
    """Describe a result or a prediction."""
    details = map(answer.get, ("reason", "guess", "source", "rule"))
    return verdict_of(answer["label"], f"{answer['confidence']:.4f}", *details)


def verdict_of(
    label: str, confidence: str, reason: str | None, guess: str | None, source: str | None, rule: str | None
) -> str:
    if not label:
        return f"no label ({reason}, best guess {guess} {confidence})" if guess else f"no label ({reason})"
    if rule:
        source = f"rule {rule}"
    return f"{label} {confidence} ({source})" if source else f"{label} {confidence}"


def classified(record: Record) -> str:
    return f"{verdict(record)}  {content(record)}"


def content(record: Record) -> str:
    """Describe a message or an example by its text and its values."""
    values = record.get("values") and json.dumps(record["values"], ensure_ascii=False)
    return " ".join(filter(None, (record.get("text"), values)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
