"""Describes other systems' webhooks: how each proves itself, and where its fields are."""

import hmac
import os
import re
import time
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from streamnb.config.parsing import explain
from streamnb.config.settings import MODEL_NAME
from streamnb.errors import ConfigError, InvalidInputError
from streamnb.schemas import Message, Role

_SIGNATURE_SECONDS = 300

_Choices = Annotated[
    list[bool | int | str], BeforeValidator(lambda given: given if isinstance(given, list) else [given])
]


class Source(BaseModel):
    """Each of `text` to `revision` is a path into the event, such as `sender.id` or `parts.0.body`."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    secret: str = Field(pattern=r"^\$[A-Z][A-Z0-9_]*$")
    signature_header: str | None = None
    timestamp_header: str | None = None
    model: Annotated[str, Field(pattern=f"^{MODEL_NAME}$")] | None = None

    text: str
    id: str
    conversation: str | None = None
    author: str | None = None
    role: str | None = None
    revision: str | None = None

    roles: dict[str, Role] = {"user": "user", "agent": "agent"}
    only: dict[str, _Choices] = {}
    unless: dict[str, _Choices] = {}

    def is_authentic(self, headers: Mapping[str, str], token: str, body: bytes) -> bool:
        secret = os.environ[self.secret[1:]].encode()
        if not self.signature_header:
            return hmac.compare_digest(token.encode(), secret)
        if self.timestamp_header:
            sent = headers.get(self.timestamp_header, "")
            if not re.fullmatch(r"[0-9]{1,12}", sent) or abs(time.time() - int(sent)) > _SIGNATURE_SECONDS:
                return False
            body = f"{sent}.".encode() + body
        given = headers.get(self.signature_header, "").removeprefix("sha256=")
        return hmac.compare_digest(given.encode(), hmac.new(secret, body, "sha256").hexdigest().encode())

    def message_in(self, event: Any, name: str) -> tuple[Message, int] | None:
        """Return the event's message and its revision, or None if it is filtered out or has no text."""
        if not all(_is_among(_at(event, path), choices) for path, choices in self.only.items()):
            return None
        if any(_is_among(_at(event, path), choices) for path, choices in self.unless.items()):
            return None
        role = self.roles.get(_text_at(event, self.role)) if self.role else "user"
        if not (role and (text := _text_at(event, self.text)).strip()):
            return None
        paths = {"id": self.id, "conversation": self.conversation, "author": self.author}
        names = {
            field: f"{name}:{found}" for field, path in paths.items() if (found := _text_at(event, path))
        }
        if "author" in names and role != "user":
            # A help desk numbers its agents apart from its customers, and `forget` must not mix them up.
            names["author"] = f"{name}:{role}:{_text_at(event, self.author)}"
        if "id" not in names:
            raise InvalidInputError(
                "missing_field", f"`{self.id}` is missing. Send it, or map `id` elsewhere."
            )
        if not re.fullmatch(r"[0-9]{1,15}", revision := _text_at(event, self.revision) or "0"):
            raise InvalidInputError("bad_field", f"`{self.revision}` is not valid. Send a whole number.")
        return Message.parse({"text": text, "role": role, **names}), int(revision)


def read_sources(file: Path) -> dict[str, Source]:
    try:
        tables = tomllib.loads(file.read_text("utf-8-sig"))
        sources = TypeAdapter(dict[Annotated[str, Field(pattern=f"^{MODEL_NAME}$")], Source]).validate_python(
            tables
        )
    except ValidationError as invalid:
        raise ConfigError(f"In {file}: {explain(invalid)}") from None
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot read {file}: {error}. Point STREAMNB_INBOUND at a TOML file.") from None
    for name, source in sources.items():
        if not os.environ.get(source.secret[1:]):
            raise ConfigError(f"The webhook `{name}` needs {source.secret}. Set it to the sender's secret.")
        if source.timestamp_header and not source.signature_header:
            raise ConfigError(f"The webhook `{name}` has only a `timestamp_header`. Add `signature_header`.")
    return sources


def _at(event: Any, path: str) -> Any:
    """
    >>> _at({"parts": [{"body": "hi"}]}, "parts.0.body"), _at({"parts": []}, "parts.0.body")
    ('hi', None)
    """
    for step in path.split("."):
        if isinstance(event, list) and step.isdecimal() and int(step) < len(event):
            event = event[int(step)]
        else:
            event = event.get(step) if isinstance(event, dict) else None
    return event


def _is_among(found: Any, choices: list[bool | int | str]) -> bool:
    return found in choices or ("*" in choices and found is not None)


def _text_at(event: Any, path: str | None) -> str:
    found = _at(event, path) if path else None
    if isinstance(found, dict | list):
        raise InvalidInputError("bad_field", f"`{path}` holds several values. Map the field to one of them.")
    return "" if found is None else str(found).lower() if isinstance(found, bool) else str(found)
