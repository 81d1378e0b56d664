"""The rolling scores."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import msgspec
from pydantic import Field

from streamnb import fields
from streamnb.schemas.base import Output, Schema


class LabelMetrics(Schema):
    """How well one label is served."""

    precision: float | None = None
    """The share of its answers that were right. None if it was never served."""
    recall: float | None = None
    """The share of its messages that were found. None if no message had it."""
    f1: float
    support: int
    """The answered messages that truly have this label."""
    precision_low: float | None = None
    precision_high: float | None = None
    recall_low: float | None = None
    recall_high: float | None = None
    """The 95% Wilson intervals, for the `audit` sample."""


class Metrics(Output):
    """Rolling scores of the labels that were served: one entry of the `metrics` stream."""

    sample: str
    """`audit` is a random sample of the traffic. `all` is whatever people chose to label."""
    support: int
    """The labelled ids in the window that the model gave a label for."""
    coverage: float | None = None
    """The share of the window that the model gave a label for."""
    accuracy: float | None = None
    accuracy_low: float | None = None
    accuracy_high: float | None = None
    """The 95% Wilson interval, for the `audit` sample."""
    precision: float | None = None
    """The mean over the labels that have one, as are `recall` and `f1`."""
    recall: float | None = None
    f1: float | None = None
    labels: dict[str, LabelMetrics] = Field(default={})
    """By case-folded label."""
    confusion: dict[str, dict[str, int]] = Field(default={})
    """True label → served label → count."""
    version: int

    def name_of(self, key: str) -> str:
        """Return the shown spelling of a key of `labels`."""
        return self._names.get(key, key)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {fields.label_key(name): name for true, row in self.confusion.items() for name in (true, *row)}

    def to_flat(self) -> dict[str, Any]:
        """Return its values under the names that its stream entry gives them."""
        flat = self.model_dump(exclude_none=True)
        for label, scores in flat.pop("labels").items():
            flat |= {f"{name}:{label}": score for name, score in scores.items()}
        return flat

    def to_fields(self) -> dict[str, str]:
        """Return the flat fields of its stream entry."""
        return {name: fields.spell(value) for name, value in self.to_flat().items()}

    @classmethod
    def from_fields(cls, flat: Mapping[str, str]) -> Self:
        labels: dict[str, dict[str, str]] = {}
        for field, score in flat.items():
            name, _, label = field.partition(":")
            if label and name in LabelMetrics.model_fields:
                labels.setdefault(label, {})[name] = score
        confusion = msgspec.json.decode(flat["confusion"])
        return cls.model_validate({**flat, "labels": labels, "confusion": confusion})
