"""Puts the contract's rules into the OpenAPI description of a body. `fields` and `schemas` enforce them."""

from typing import Any

from streamnb.fields import MAX_BYTES, MAX_VALUE, MAX_WEIGHT, RESERVED_PREFIXES

Schema = dict[str, Any]

FLAGS = [True, False, 1, 0, "1", "0"]
_RULES: dict[str, Schema] = {
    "id": {"minLength": 1},
    "label": {"pattern": r"[^\s\x1c-\x1f\x85]"},
    "weight": {"minimum": 1, "maximum": MAX_WEIGHT},
    "values": {"additionalProperties": {"type": "number", "minimum": -MAX_VALUE, "maximum": MAX_VALUE}},
}


def describe_rules(schema: Schema, body: Any) -> None:
    takes_numbers = body.model_config.get("coerce_numbers_to_str")
    for name, field in schema["properties"].items():
        usual = field.get("anyOf", [field])[0]
        usual |= _RULES.get(name, {})
        if usual.get("type") == "boolean":
            del usual["type"]
            usual["enum"] = FLAGS
        elif usual.get("type") == "string" and "enum" not in usual:
            usual["maxLength"] = MAX_BYTES[name]
            if takes_numbers:
                usual["type"] = ["string", "number"]
    if "label" not in schema["properties"]:
        _require_any(schema, "text", "values")
    if "role" in schema["properties"]:
        reserved = {"type": "string", "pattern": f"^({'|'.join(RESERVED_PREFIXES)})"}
        schema["properties"]["id"]["not"] = reserved
    elif "id" in schema["properties"]:
        _require_any(schema, "id", "text", "values")


def _require_any(schema: Schema, *names: str) -> None:
    schema["anyOf"] = [
        {"required": [name], "properties": {name: {"not": {"type": "null"}}}} for name in names
    ]
