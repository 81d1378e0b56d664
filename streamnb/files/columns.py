"""Which column or JSON key holds which field, and which fields a row needs."""

import re
from collections.abc import Collection, Sequence

from streamnb.errors import InvalidInputError
from streamnb.fields import Fields, check_text
from streamnb.files.numerals import is_number
from streamnb.files.rows import Block, Kind, Layout

PEOPLE = ("author", "conversation")
"""What lets `forget` find an example. There, an unusable one spoils no row."""

_FIELDS = {
    Kind.EXAMPLES: ("text", "label", "weight", "values", *PEOPLE),
    Kind.MESSAGES: ("text", "id", "conversation", "author", "role", "meta", "values"),
    Kind.FEEDBACK: ("id", "text", "label", "by", "weight", "retract", "values", *PEOPLE),
}

# A row needs one field of each group. The first is the one that a column option can name.
_NEEDS = {
    Kind.EXAMPLES: (("text", "values"), ("label",)),
    Kind.MESSAGES: (("text", "values"),),
    Kind.FEEDBACK: (("text", "id", "values"), ("label", "retract")),
}

_OTHER_NAMES = {
    "text": ("message", "review", "tweet", "content", "body", "comment", "sentence", "utterance"),
    "label": ("sentiment", "category", "intent", "class"),
}

_FLAGS: dict[str | None, str | None] = {"0": None, "false": None, "true": "1"}

_CONTRACT_NAMES = frozenset[str]().union(*_FIELDS.values())
_KNOWN_NAMES = _CONTRACT_NAMES.union(*_OTHER_NAMES.values())

# The second is what pandas calls the first when it reads its own file back.
_UNNAMED = re.compile(r"|unnamed: [\d.]+")


class ColumnError(Exception):
    """The names of the columns do not say where a field is."""


def fold(name: str) -> str:
    return name.strip().casefold()


class Columns:
    """Finds the fields of one kind of row among the names that a file uses."""

    def __init__(self, kind: Kind, layout: Layout) -> None:
        self._fields, self._needs = _FIELDS[kind], _NEEDS[kind]
        self.optional = () if kind is Kind.MESSAGES else PEOPLE
        options = {"text": layout.text_column, "label": layout.label_column}
        self._chosen = {field: name for field in self._fields if (name := options.get(field)) is not None}
        self._value_names = {fold(name): name for name in layout.value_columns}
        self._reserved = (_CONTRACT_NAMES - {"weight"}).union(fold(name) for name in options.values() if name)
        self._known = _KNOWN_NAMES.union(map(fold, self._chosen.values()), self._value_names)
        self.has_chosen_values = bool(layout.value_columns)
        self.finds_values = layout.finds_values and not layout.value_columns

    def count_known(self, names: Sequence[str]) -> int:
        """Return how many of these are column names that mean something, for any kind of row."""
        return len(self._known.intersection(map(fold, names)))

    def are_among(self, names: Sequence[str]) -> bool:
        """Return whether every needed field has at least one candidate."""
        present = [field for field in self._fields if self._candidates(field, names)]
        return not self._unmet(present + self._gathered(names))

    def find_values(self, names: Sequence[str]) -> list[tuple[str, int]]:
        """Return the name and index of each column that may go into `values`."""
        places = [(names[index].strip(), index) for index in self._value_candidates(names)]
        if len(dict(places)) < len(places):
            raise ColumnError(f"Two columns have the same name. {_listing(names)} Rename one.")
        if self.finds_values and places and "weight" in self._fields and self._candidates("weight", names):
            raise ColumnError(
                f"`weight` could be a measurement, or how many examples a row counts as. {_listing(names)} "
                "Name the measurements with --value-columns."
            )
        return places

    def require_values(self, names: Sequence[str]) -> None:
        """Raise unless every column that the user chose for `values` is present."""
        present = set(map(fold, names))
        for folded, name in self._value_names.items():
            if folded not in present:
                raise ColumnError(
                    f"No column is named {name!r}. {_listing(names)} Give some of them to --value-columns."
                )

    def find(self, names: Sequence[str]) -> dict[str, int]:
        """Return the index of each field that is present."""
        found = {}
        for field in self._fields:
            candidates = self._candidates(field, names)
            if len(candidates) > 1 and field not in self.optional:
                rivals = [names[index].strip() for index in candidates]
                can_choose = field in _OTHER_NAMES and len(set(rivals)) > 1
                raise ColumnError(
                    f"The {field} could be in {' or '.join(map(repr, rivals))}. {_listing(names)} "
                    + (f"Choose one with --{field}-column." if can_choose else "Rename all but one.")
                )
            if candidates:
                found[field] = candidates[0]
        return found

    def require(self, names: Sequence[str], has_numbers: bool = True) -> dict[str, int]:
        """Like `find`, but a field that is needed, or was named by the user, must be present."""
        found = self.find(names)
        for field, name in self._chosen.items():
            if field not in found:
                raise ColumnError(
                    f"No column is named {name!r}. {_listing(names)} Give one of them to --{field}-column."
                )
        gathered = self._gathered(names) if has_numbers else []
        if unmet := [group[0] for group in self._unmet([*found, *gathered])]:
            options = " and ".join(f"--{field}-column" for field in unmet)
            numbers = " For a gaussian model of numbers, use --value-columns." * ("text" in unmet)
            raise ColumnError(
                f"Found no {' or '.join(unmet)} column. {_listing(names)} "
                f"Choose with {options}, or add a header row if there is none.{numbers}"
            )
        return found

    def tidy(self, fields: Fields) -> Fields:
        """Spell `retract` as the stream does, and drop the optional cells that it would refuse."""
        for name in fields.keys() & self.optional:
            fields[name] = [cell if cell and _is_usable(name, cell) else None for cell in fields[name]]
        if "retract" in fields:
            flags = (flag and fold(flag) for flag in fields["retract"])
            fields["retract"] = [_FLAGS.get(flag, flag) for flag in flags]
        return fields

    def lacking(self, block: Block) -> dict[int, str]:
        """Return the place of each row that lacks a field, and what to tell the user."""
        places: dict[int, list[str]] = {}
        unsaid = None if self.finds_values or self.has_chosen_values else "values"
        for group in self._needs:
            columns = [block.fields[field] for field in group if field in block.fields]
            if all(None in column for column in columns):
                wanted = " or ".join(field for field in group if field != unsaid)
                for place, *cells in zip(range(len(block.lines)), *columns, strict=True):
                    if cells.count(None) == len(cells):
                        places.setdefault(place, []).append(wanted)
        return {
            place: f"The row has no {' and no '.join(wanted)}. Fill that in, or remove the row."
            for place, wanted in places.items()
        }

    def _unmet(self, fields: Collection[str]) -> list[tuple[str, ...]]:
        return [group for group in self._needs if not any(field in fields for field in group)]

    def _gathered(self, names: Sequence[str]) -> list[str]:
        # Names that are all numbers are a row of data.
        is_named = (self.has_chosen_values or not is_number(names[i]) for i in self._value_candidates(names))
        return ["values"] if any(is_named) else []

    def _value_candidates(self, names: Sequence[str]) -> list[int]:
        if not self.finds_values or self._candidates("values", names):
            return [index for index, name in enumerate(names) if fold(name) in self._value_names]
        used = {index for field in self._fields for index in self._candidates(field, names)}
        return [
            index
            for index, name in enumerate(map(fold, names))
            if index not in used and name not in self._reserved and not _UNNAMED.fullmatch(name)
        ]

    def _candidates(self, field: str, names: Sequence[str]) -> list[int]:
        if field == "values" and self.has_chosen_values:
            return []
        wanted = self._chosen.get(field, field).strip()
        taken = {fold(name) for other, name in self._chosen.items() if other != field}
        taken.update(() if field in self._chosen else self._value_names)
        free = {index: name for index, name in enumerate(names) if fold(name) not in taken}
        other_names = () if field in self._chosen else _OTHER_NAMES.get(field, ())
        return (
            [index for index, name in free.items() if name.strip() == wanted]
            or [index for index, name in free.items() if fold(name) == fold(wanted)]
            or [index for index, name in free.items() if fold(name) in other_names]
        )


def _is_usable(field: str, cell: str) -> bool:
    try:
        check_text(field, cell)
    except InvalidInputError:
        return False
    return True


def _listing(names: Sequence[str], most: int = 40) -> str:
    # With no header row, the "names" are somebody's texts.
    shown = [repr(name.strip()[:60]) for name in names[:most] if name.strip()]
    return f"The columns are {', '.join(shown) or 'unnamed'}{' and more' if len(names) > most else ''}."
