"""Which column or JSON key holds which field, and which fields a row needs."""

from collections.abc import Collection, Sequence

from streamnb.files.rows import BadRow, Kind, Layout, Row

_FIELDS = {
    Kind.EXAMPLES: ("text", "label", "weight"),
    Kind.MESSAGES: ("text", "id", "conversation", "author", "role", "meta", "values"),
    Kind.FEEDBACK: ("id", "text", "label", "by", "weight", "retract", "values"),
}

# A row needs one field of each group. The first is the one that a column option can name.
_NEEDS = {
    Kind.EXAMPLES: (("text",), ("label",)),
    Kind.MESSAGES: (("text", "values"),),
    Kind.FEEDBACK: (("text", "id", "values"), ("label", "retract")),
}

_OTHER_NAMES = {
    "text": ("message", "review", "tweet", "content", "body", "comment", "sentence", "utterance"),
    "label": ("sentiment", "category", "intent", "class"),
}

_KNOWN_NAMES = frozenset[str]().union(*_FIELDS.values(), *_OTHER_NAMES.values())


class ColumnError(Exception):
    """The names of the columns do not say where a field is."""


def fold(name: str) -> str:
    return name.strip().casefold()


class Columns:
    """Finds the fields of one kind of row among the names that a file uses."""

    def __init__(self, kind: Kind, layout: Layout) -> None:
        self._fields, self._needs = _FIELDS[kind], _NEEDS[kind]
        options = {"text": layout.text_column, "label": layout.label_column}
        self._chosen = {field: name for field in self._fields if (name := options.get(field)) is not None}

    def count_known(self, names: Sequence[str]) -> int:
        """Return how many of these are column names that mean something, for any kind of row."""
        return len(_KNOWN_NAMES.union(map(fold, self._chosen.values())).intersection(map(fold, names)))

    def are_among(self, names: Sequence[str]) -> bool:
        """Return whether every needed field has at least one candidate."""
        return not self._unmet([field for field in self._fields if self._candidates(field, names)])

    def find(self, names: Sequence[str]) -> dict[str, int]:
        """Return the index of each field that is present."""
        found = {}
        for field in self._fields:
            candidates = self._candidates(field, names)
            if len(candidates) > 1:
                rivals = [names[index].strip() for index in candidates]
                can_choose = field in _OTHER_NAMES and len(set(rivals)) > 1
                raise ColumnError(
                    f"The {field} could be in {' or '.join(map(repr, rivals))}. {_listing(names)} "
                    + (f"Choose one with --{field}-column." if can_choose else "Rename all but one.")
                )
            if candidates:
                found[field] = candidates[0]
        return found

    def require(self, names: Sequence[str]) -> dict[str, int]:
        """Like `find`, but a field that is needed, or was named by the user, must be present."""
        found = self.find(names)
        for field, name in self._chosen.items():
            if field not in found:
                raise ColumnError(
                    f"No column is named {name!r}. {_listing(names)} Give one of them to --{field}-column."
                )
        if unmet := [group[0] for group in self._unmet(found)]:
            options = " and ".join(f"--{field}-column" for field in unmet)
            raise ColumnError(
                f"Found no {' or '.join(unmet)} column. {_listing(names)} "
                f"Choose with {options}, or add a header row if there is none."
            )
        return found

    def row(self, line: int, fields: dict[str, str]) -> Row | BadRow:
        """Return the row that these non-empty fields make, or what it lacks."""
        if "retract" in fields:
            flag = fold(fields.pop("retract"))
            if flag not in ("0", "false"):
                fields["retract"] = "1" if flag == "true" else flag
        # Nearly every row has the first field of the first and last group, so try that before searching.
        needs = self._needs
        if (needs[0][0] in fields and needs[-1][0] in fields) or not (unmet := self._unmet(fields)):
            return Row(line, fields)
        lacking = " and no ".join(" or ".join(f for f in group if f != "values") for group in unmet)
        return BadRow(line, f"The row has no {lacking}. Fill that in, or remove the row.")

    def _unmet(self, fields: Collection[str]) -> list[tuple[str, ...]]:
        return [group for group in self._needs if not any(field in fields for field in group)]

    def _candidates(self, field: str, names: Sequence[str]) -> list[int]:
        wanted = self._chosen.get(field, field).strip()
        taken = {fold(name) for other, name in self._chosen.items() if other != field}
        free = {index: name for index, name in enumerate(names) if fold(name) not in taken}
        other_names = () if field in self._chosen else _OTHER_NAMES.get(field, ())
        return (
            [index for index, name in free.items() if name.strip() == wanted]
            or [index for index, name in free.items() if fold(name) == fold(wanted)]
            or [index for index, name in free.items() if fold(name) in other_names]
        )


def _listing(names: Sequence[str], most: int = 40) -> str:
    # With no header row, the "names" are somebody's texts.
    shown = [repr(name.strip()[:60]) for name in names[:most] if name.strip()]
    return f"The columns are {', '.join(shown) or 'unnamed'}{' and more' if len(names) > most else ''}."
