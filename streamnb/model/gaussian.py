"""The Gaussian model of a message's `values`: each is normal within a label.

The sums are exact decimals, because a sum of floats depends on its order and does not retract.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import MAX_PREC, Context, Decimal, localcontext
from hashlib import blake2b
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.fields import parse_values
from streamnb.model.bayes import DECIDE
from streamnb.model.probing import Records

Numbers = dict[str, float]

NOTE_PREFIX = "="
"""Starts the name under which a field's sums are stored, among a label's notes."""

_EXACT = Context(prec=MAX_PREC)
_VARIANCE_SMOOTHING = 1e-9
"""This share of the widest field's variance is added to every variance, as scikit-learn does."""
_MOST_SMOOTHING = 1e-5
"""But no more than this share of the field's own, or a timestamp would blur all the other fields."""
_FARTHEST = 1e290
_SEPARATOR = "\0"
_decode = msgspec.json.Decoder(Numbers).decode


class _Sums(NamedTuple):
    weight: Decimal
    values: Decimal
    squares: Decimal

    def normal(self) -> tuple[float, float]:
        """Return the mean and the variance."""
        scatter = self.weight * self.squares - self.values * self.values
        return float(self.values) / float(self.weight), float(scatter) / float(self.weight) ** 2


def attach(text: str, values: str | None) -> str:
    """Return one string for a prepared text and its values, however those were spelled."""
    numbers = {name: value + 0.0 for name, value in parse_values(values or "{}").items()}
    return text + _SEPARATOR + msgspec.json.encode(numbers, order="sorted").decode()


def detach(attached: Sequence[str]) -> tuple[list[str], list[str]]:
    parts = [one.rpartition(_SEPARATOR) for one in attached]
    return [text for text, _, _ in parts], [values or "{}" for _, _, values in parts]


class Gaussians:
    def __init__(self) -> None:
        self.weights = Counter[int]()
        """By slot: the summed weight of all its values."""
        self._sums: dict[str, dict[int, _Sums]] = {}
        self._normals: dict[str, NDArray[np.float64]] = {}
        """By field: a row of means and a row of variances, by slot."""
        self._variances: dict[str, float] = {}
        self._changed: set[str] = set()
        self._slots, self._smoothing = 0, 0.0

    def run_tasks(self, values: Sequence[str], tasks: Records, slots: int) -> NDArray[np.float64]:
        """Do for the values what the kernel will do for the texts, and return their evidence."""
        rows = list(map(_decode, values))
        salts = b"".join(blake2b(one.encode(), digest_size=8).digest() for one in values)
        tasks["salt"] = np.frombuffer(salts, "<u8") << np.uint64(1)
        evidence, scored = np.zeros((max(1, len(rows)), slots)), 0
        # What is scored before the next lesson is scored in one go.
        for end in [*np.flatnonzero(tasks["weight"]).tolist(), len(rows) - 1]:
            some = slice(scored, scored := end + 1)
            if tasks["score"][some].any():
                places, _, densities = self.densities(rows[some], slots)
                # A huge term that all labels share would drown the rest in rounding.
                deciding = tasks["score"][some][places] == DECIDE
                densities[deciding] -= densities[deciding].max(axis=1, keepdims=True, initial=-np.inf)
                np.add.at(evidence[some], places, densities)
                tasks["has_numbers"][some][places] = True
            if some.start <= end and tasks["weight"][end]:
                self._add(rows[end], int(tasks["label"][end]), int(tasks["weight"][end]))
        return evidence

    def densities(
        self, rows: Sequence[Numbers], slots: int
    ) -> tuple[list[int], list[str], NDArray[np.float64]]:
        """Return the row, the field and the log densities by label of each value of a known field."""
        self._fit(slots)
        found = [
            (place, name, value)
            for place, row in enumerate(rows if self._smoothing else ())
            for name, value in row.items()
            if name in self._normals
        ]
        if not found:
            return [], [], np.zeros((0, slots))
        places, names, values = map(list, zip(*found, strict=True))
        fields = {name: number for number, name in enumerate(set(names))}
        numbers = [fields[name] for name in names]
        normals = np.array([self._normals[name] for name in fields])[numbers]
        added = [
            min(self._smoothing, _MOST_SMOOTHING * self._variances[name]) or self._smoothing
            for name in fields
        ]
        means, variances = normals[:, 0], normals[:, 1] + np.array(added)[numbers, None]
        with np.errstate(over="ignore"):
            distances = np.minimum((np.array(values)[:, None] - means) ** 2 / variances, _FARTHEST)
        return places, names, -(np.log(2 * math.pi * variances) + distances) / 2

    def notes_of(self, slot: int, values: Iterable[str]) -> list[str]:
        """Return the name of each field of these values, and then its sums, or "0" if it has none."""
        notes = []
        for name in sorted({name for one in values for name in _decode(one)}):
            sums = self._sums.get(name, {}).get(slot, (Decimal(0),))
            notes += [NOTE_PREFIX + name, " ".join(f"{part.normalize(_EXACT):zf}" for part in sums)]
        return notes

    def restore(self, slot: int, note: str, sums: str) -> None:
        self._set(note.removeprefix(NOTE_PREFIX), slot, _Sums(*map(Decimal, f"{sums} 0 0".split()[:3])))

    def _add(self, row: Numbers, slot: int, weight: int) -> None:
        with localcontext(_EXACT):
            for name, value in row.items():
                count, values, squares = self._sums.get(name, {}).get(slot, (Decimal(0),) * 3)
                exact = Decimal(repr(value))
                self._set(
                    name,
                    slot,
                    _Sums(count + weight, values + weight * exact, squares + weight * exact * exact),
                )

    def _set(self, name: str, slot: int, sums: _Sums) -> None:
        by_slot = self._sums.setdefault(name, {})
        self.weights[slot] += int(sums.weight) - int(by_slot.pop(slot, (0,))[0])
        if sums.weight:
            by_slot[slot] = sums
        elif not by_slot:
            del self._sums[name]
        self._changed.add(name)

    def _fit(self, slots: int) -> None:
        changed = self._changed if slots == self._slots else {*self._changed, *self._sums}
        if not changed:
            return
        with localcontext(_EXACT):
            for name in changed:
                self._normals.pop(name, None)
                self._variances.pop(name, None)
                if by_slot := self._sums.get(name):
                    # A label that has never had this field is taken to be like all the labels together.
                    pooled = _Sums(
                        *(sum(parts, Decimal(0)) for parts in zip(*by_slot.values(), strict=True))
                    ).normal()
                    normals = [by_slot[slot].normal() if slot in by_slot else pooled for slot in range(slots)]
                    self._normals[name], self._variances[name] = np.array(normals).T, pooled[1]
        self._changed, self._slots = set(), slots
        self._smoothing = _VARIANCE_SMOOTHING * max(self._variances.values(), default=0)
