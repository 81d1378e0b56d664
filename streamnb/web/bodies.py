"""Checks a body before it is validated. Pydantic reports every fault, and a million take seconds."""

import re
from itertools import islice
from typing import Any

from pydantic import BaseModel, field_validator, model_validator
from pydantic_core import PydanticKnownError

from streamnb.errors import InvalidInputError
from streamnb.fields import MAX_BYTES
from streamnb.web.description import FLAGS, describe_rules

MAX_PARTS = 500_000
_MOST_VALUES = MAX_BYTES["values"] // len('"":0,')
# Each item of a list or an object follows a comma or a bracket that is outside any string.
_TOO_MANY_PARTS = re.compile(
    rb'(?:(?:[^",\[{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{]){%d}+' % (MAX_PARTS + 1), re.DOTALL
)


def has_too_many_parts(json: bytes) -> bool:
    """Tell without building any of them."""
    return sum(map(json.count, b",[{")) > MAX_PARTS and bool(_TOO_MANY_PARTS.match(json))


class Body(BaseModel, json_schema_extra=describe_rules):
    @field_validator("values", mode="before", check_fields=False)
    @classmethod
    def _count_values(cls, values: Any) -> Any:
        most = _MOST_VALUES if isinstance(values, dict) else MAX_BYTES["values"]
        if isinstance(values, dict | str) and len(values) > most:
            raise InvalidInputError(
                "too_large", f"`values` is too long. Shorten it to at most {MAX_BYTES['values']:,} bytes."
            )
        for value in values.values() if isinstance(values, dict) else ():
            _require_number(value)
        return values

    @field_validator("weight", mode="before", check_fields=False)
    @classmethod
    def _check_weight(cls, weight: Any) -> Any:
        return _require_number(weight)

    @field_validator("silent", "late", "explain", mode="before", check_fields=False)
    @classmethod
    def _check_flag(cls, flag: Any) -> Any:
        if flag not in FLAGS:
            raise PydanticKnownError("bool_type")
        return flag


def _require_number(value: Any) -> Any:
    """Pydantic would take `true` for 1."""
    if type(value) not in (int, float):
        raise PydanticKnownError("float_type")
    return value


class ClosedBody(Body, extra="forbid"):
    @model_validator(mode="before")
    @classmethod
    def _keep_one_unknown_field(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = cls.model_fields
        unknown = islice((name for name in given if name not in known), 1)
        return {name: given[name] for name in (*known, *unknown) if name in given}
