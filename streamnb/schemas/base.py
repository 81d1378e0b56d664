"""What all the schemas share."""

from collections import deque
from collections.abc import Iterable, Mapping
from itertools import repeat
from operator import itemgetter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
)

from streamnb import fields
from streamnb.errors import InvalidInputError
from streamnb.fields import Fields

Role = Literal["user", "agent", "bot"]
Reason = Literal["not_ready", "no_known_tokens", "low_confidence"]
Outcome = Literal["learned", "relabelled", "retracted", "unchanged"]
Sample = Literal["audit", "all"]
SAMPLES: tuple[Sample, ...] = ("audit", "all")
Queue = Literal["audit", "unsure"]
Values = Annotated[
    dict[str, int | float],
    BeforeValidator(lambda values: fields.parse_values(values) if isinstance(values, str) else values),
]


class Schema(BaseModel):
    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, hide_input_in_errors=True, defer_build=True
    )

    @classmethod
    def from_columns(cls, count: int, **columns: Iterable[object]) -> list[Self]:
        """Build many at once from our own values, unchecked. A field with no column has its default."""
        cells = (columns.get(name, repeat(field.default)) for name, field in cls.model_fields.items())
        # What `model_construct` sets, which takes it ten times as long.
        state = {
            "__dict__": map(dict, map(zip, repeat(tuple(cls.model_fields)), zip(*cells, strict=False))),
            "__pydantic_fields_set__": repeat(set(columns)),
            "__pydantic_extra__": repeat(None),
            "__pydantic_private__": repeat(None),
        }
        built = list(map(object.__new__, repeat(cls, count)))
        for name, values in state.items():
            deque(map(object.__setattr__, built, repeat(name), values), maxlen=0)
        return built


class Input(Schema):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Build one from its fields, raising `InvalidInputError` with the code a worker would give."""
        try:
            return cls.model_validate(given)
        except ValidationError as invalid:
            problem = invalid.errors()[0]
            cause = problem.get("ctx", {}).get("error")
            if isinstance(cause, InvalidInputError):
                raise cause from None
            name = ".".join(map(str, problem["loc"])) or cls.__name__
            raise InvalidInputError("bad_field", f"`{name}` is not valid. {problem['msg']}.") from None

    def to_fields(self) -> dict[str, str]:
        """Return the flat fields of its stream entry."""
        return {
            name: fields.spell(value)
            for name, value in self.__dict__.items()
            if value is not None and value is not False
        }

    @classmethod
    def to_columns(cls, items: Iterable[Any]) -> Fields:
        """As `to_fields`, for many. Each is one of these already, or what `parse` takes."""
        rows = [(item if isinstance(item, cls) else cls.parse(item)).__dict__ for item in items]
        columns: Fields = {}
        for name in cls.model_fields:
            column = list(map(itemgetter(name), rows))
            kinds = set(map(type, column)) - {type(None)}
            if kinds == {str}:
                columns[name] = column
            elif kinds and (kinds != {bool} or any(column)):
                columns[name] = [None if one is None or one is False else fields.spell(one) for one in column]
        return columns

    def _checked_fields(self) -> dict[str, str]:
        flat = self.to_fields()
        for name, value in flat.items():
            fields.check_text(name, value)
        return flat


class Output(Schema):
    @classmethod
    def from_fields(cls, flat: Mapping[str, str]) -> Self:
        """Build one from the flat fields of its stream entry."""
        return cls.model_validate(flat)
