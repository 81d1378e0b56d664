"""What the bot's rules may say. They act on a message after it is answered."""

import re
import tomllib
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from streamnb.config.parsing import Phrases, Words, from_list, parse_duration
from streamnb.config.settings import MODEL_NAME
from streamnb.errors import ConfigError

MAX_BOT_RULES = 48
FALLBACK = "fallback"
WEBHOOK_VARIABLE = r"STREAMNB_WEBHOOK_[A-Z0-9_]+"
"""Only these can be read, or a rule could send any secret of a worker's elsewhere."""

_REPLY_COOLDOWN = 60.0
_Text = Annotated[str, Field(pattern=r"\S", max_length=4_000)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Mood = Annotated[float, Field(ge=-1, le=1)]
_One = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])


class BotRule(BaseModel):
    """It fires on a message that meets each condition that it has."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    name: str = Field(min_length=1, max_length=128)
    """The rule named `fallback` fires only if no rule with a reply fits, and hands over to a person."""

    label: Annotated[Words, _One] = ()
    min_confidence: _Share = 0
    max_confidence: _Share = 1
    abstained: bool | None = None
    mood_below: _Mood | None = None
    mood_above: _Mood | None = None
    keywords: Phrases = ()
    authors: Words = ()
    roles: Annotated[tuple[Literal["user", "agent", "bot"], ...], BeforeValidator(from_list)] = Field(
        ("user",), min_length=1
    )

    reply: _Text | None = None
    alert: _Text | None = None
    copy_to_stream: Annotated[str, Field(min_length=1, max_length=512)] | None = None
    copy_to_model: Annotated[str, Field(pattern=f"^{MODEL_NAME}$")] | None = None
    webhook: str | None = None
    """A URL, or `$` and the name of the variable that holds it."""
    secret: Annotated[str, Field(pattern=rf"^\${WEBHOOK_VARIABLE}$")] = "$STREAMNB_WEBHOOK_SECRET"
    """The variable that holds the key to sign the webhook with."""
    cooldown: Annotated[float, BeforeValidator(parse_duration), Field(ge=0)] = Field(
        default_factory=lambda given: _REPLY_COOLDOWN if given.get("reply") else 0.0
    )
    """Seconds for which it rests in a conversation after firing."""

    @property
    def sends_on(self) -> bool:
        return bool(self.copy_to_stream or self.copy_to_model or self.webhook)

    @field_validator("copy_to_stream")
    @classmethod
    def _leave_our_keys_alone(cls, stream: str | None) -> str | None:
        if stream and stream.startswith("streamnb:{"):
            raise ValueError(
                "That is one of a model's keys. Use `copy_to_model`, or name a stream of your own"
            )
        return stream

    @field_validator("webhook")
    @classmethod
    def _hold_no_password(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(rf"\${WEBHOOK_VARIABLE}", url):
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.password:
                raise ValueError(
                    "Give an http or https URL. Put one that is secret in a variable: $STREAMNB_WEBHOOK_NAME"
                )
        return url

    @model_validator(mode="after")
    def _be_able_to_act(self) -> Self:
        if not (self.reply or self.alert or self.sends_on) and self.name != FALLBACK:
            raise ValueError("Give it a `reply`, `alert`, `copy_to_stream`, `copy_to_model` or `webhook`")
        is_empty = self.min_confidence > self.max_confidence or (self.label and self.abstained)
        if is_empty or (
            self.mood_above is not None and self.mood_below is not None and self.mood_above >= self.mood_below
        ):
            raise ValueError("No message can meet all its conditions. Drop or change one")
        return self


def read_bot_rules(source: str) -> list[BotRule]:
    """Read TOML that has any number of `[[rule]]`, and at most one `[fallback]`."""
    try:
        tables: dict[str, Any] = tomllib.loads(source)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"The rules are not valid TOML: {error}. Correct that place.") from None
    listed, fallback = tables.pop("rule", []), tables.pop(FALLBACK, None)
    if tables or not isinstance(listed, list) or not isinstance(fallback, dict | None):
        stray = f"`{next(iter(tables))}` is not part of a rule" if tables else "The brackets are wrong"
        raise ConfigError(f"{stray}. Start each rule with [[rule]], and the fallback with [fallback].")
    rules = []
    for number, table in enumerate(
        [*listed, *([] if fallback is None else [{**fallback, "name": FALLBACK}])], 1
    ):
        try:
            rules.append(rule := BotRule.model_validate(table))
            if empty := [
                key for key in ("label", "keywords", "authors") if key in table and not getattr(rule, key)
            ]:
                raise ConfigError(
                    f"Rule {rule.name!r} has an empty `{empty[0]}`, so it would fire on everything. "
                    "List something in brackets, or remove the line."
                )
        except ValidationError as invalid:
            problem, name = invalid.errors()[0], table.get("name") if isinstance(table, dict) else None
            reason = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "extra_forbidden":
                reason = f"There is no such key. Choose from {', '.join(BotRule.model_fields)}"
            key = f", at `{problem['loc'][0]}`" if problem["loc"] else ""
            raise ConfigError(
                f"Rule {number if name is None else repr(name)} is not valid{key}. {reason}."
            ) from None
    return rules
