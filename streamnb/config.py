"""Settings, which belong to a process, and recipes, which are stored with a model."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from streamnb import fields
from streamnb.errors import ConfigError

DEFAULT_MODEL = "sentiment"
SENTIMENTS = ("negative", "neutral", "positive")

FEATURES_VERSION = 1
"""Stored with each recipe. Any change to the features that a text gives must raise it."""


class Settings(BaseSettings):
    """Each can be set in the environment, as `STREAMNB_` and its name in capitals."""

    model_config = SettingsConfigDict(env_prefix="STREAMNB_", env_ignore_empty=True, frozen=True)

    redis_url: SecretStr | None = None
    model: str = DEFAULT_MODEL
    data_dir: Path | None = None
    """Where the private local server keeps its files. The default is the user's data folder."""
    batch_size: int = Field(default=250, ge=1, le=5_000)
    """The most messages that a worker reads at once."""
    reclaim_after: float = Field(default=10, gt=0, allow_inf_nan=False)
    """Seconds after which another worker takes over unanswered messages."""

    @field_validator("model")
    @classmethod
    def _fit_in_a_key(cls, name: str) -> str:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
            raise ValueError("Use 1 to 64 of a-z, 0-9, _ and -, starting with a letter or a digit")
        return name

    @classmethod
    def load(cls, **given: Any) -> Self:
        """Read the environment, overridden by whatever is given and is not None."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as invalid:
            raise ConfigError(_explain(invalid)) from None

    @property
    def url(self) -> str:
        if self.redis_url is None:
            raise ConfigError(
                "No Redis URL is set. Set STREAMNB_REDIS_URL; "
                "`streamnb url` prints the address of the private local server."
            )
        return self.redis_url.get_secret_value()


_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(r"(\d+(?:\.\d+)?) *([smhdw]|(?:sec|second|min|minute|hr|hour|day|week)s?)")


def parse_duration(given: object) -> object:
    """Turn a time such as "90m" or "2 days" into seconds. Anything else is returned as it is.

    >>> parse_duration("1.5h"), parse_duration("2 Days"), parse_duration("5ms")
    (5400.0, 172800.0, '5ms')
    """
    match = _DURATION.fullmatch(str(given).strip().lower())
    return float(match[1]) * _SECONDS[match[2][0]] if match else given


def _with_a_unit(given: object) -> object:
    if isinstance(seconds := parse_duration(given), str):
        raise ValueError("Give it a unit, as in 90d, 12h or 30min")
    return seconds


class Recipe(BaseModel):
    """How a model reads text, learns and answers."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    labels: tuple[str, ...] = Field(default=(), max_length=fields.MAX_LABELS)
    """The only labels allowed. If empty, labels come from feedback."""
    aliases: dict[str, str] = {}
    """Other names for labels."""
    pairs: bool = True
    """Count pairs of adjacent tokens."""
    char_grams: bool = True
    """Count each run of four characters in a word."""
    length_weighting: bool = True
    """Let long and short examples count alike."""
    alpha: float = Field(default=16, ge=1e-10, le=1e10)
    """What smoothing adds to every count."""
    scale_alpha: bool = True
    """Scale `alpha` by the size of each label, so that a small label is not smoothed away."""
    damp_scores: bool = True
    """Divide a text's score by the square root of its number of features."""
    prior_weight: float = Field(default=0.25, ge=0, le=100)
    """How much a label's share of the examples counts: 1 is in full, 0 is not at all."""
    bias: dict[str, Annotated[float, Field(ge=-100, le=100)]] = {}
    """What is added to each label's score. `tune` sets it."""
    lexicon: bool = False
    """Weigh in the English sentiment lexicon, so as to answer before any training."""
    remember: bool = True
    """Answer a text that was learned with the label that it was given."""
    calibrate: bool = True
    """Fit the temperature to the examples, so that confidence means what it says."""
    min_confidence: float = Field(default=0, ge=0, le=1)
    """Abstain below this confidence."""
    metrics_window: int = Field(default=1_000, ge=1, le=1_000_000)
    """How many of the latest labelled ids the metrics cover."""
    review_size: int = Field(default=1_000, ge=0, le=100_000)
    """How many messages each review queue holds."""
    audit_share: float = Field(default=0.25, ge=0, le=1)
    """The most of the traffic that goes to the audit queue."""
    max_examples: int | None = Field(default=None, ge=1)
    """Forget the oldest examples beyond this many."""
    max_age: Annotated[float, BeforeValidator(_with_a_unit), Field(gt=0)] | None = None
    """Forget examples older than this many seconds. It may be written like `30d`."""

    @field_validator("max_examples", "max_age", mode="before")
    @classmethod
    def _switch_off(cls, limit: object) -> object:
        return None if str(limit).lower() in ("", "none", "off") else limit

    @field_validator("aliases", "bias", mode="before")
    @classmethod
    def _read_json(cls, mapping: object) -> object:
        return json.loads(mapping or "{}") if isinstance(mapping, str) else mapping

    @field_validator("bias")
    @classmethod
    def _key_by_label(cls, bias: dict[str, float]) -> dict[str, float]:
        return {fields.label_key(label): amount for label, amount in bias.items()}

    @field_validator("lexicon")
    @classmethod
    def _speak_of_sentiments(cls, lexicon: bool, info: ValidationInfo) -> bool:
        if lexicon and info.data.get("labels") != SENTIMENTS:
            raise ValueError(f"It needs the labels {','.join(SENTIMENTS)}, which the preset `sentiment` sets")
        return lexicon

    @field_validator("labels", mode="before")
    @classmethod
    def _split_at_commas(cls, labels: object) -> object:
        return (labels.split(",") if labels else ()) if isinstance(labels, str) else labels

    @field_validator("labels")
    @classmethod
    def _offer_a_choice(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        if len(labels) == 1 or len(set(map(fields.label_key, labels))) < len(labels):
            raise ValueError("Name two or more labels, each once")
        return tuple(map(fields.clean_label, labels))

    @field_validator("aliases")
    @classmethod
    def _compare_like_labels(cls, aliases: dict[str, str]) -> dict[str, str]:
        return {fields.label_key(alias): fields.clean_label(label) for alias, label in aliases.items()}

    @field_validator("aliases")
    @classmethod
    def _lead_to_labels(cls, aliases: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        allowed = set(map(fields.label_key, info.data.get("labels", ())))
        if allowed and not allowed.issuperset(map(fields.label_key, aliases.values())):
            raise ValueError("Each alias must name one of `labels`")
        return aliases

    @property
    def forgets(self) -> bool:
        return self.max_examples is not None or self.max_age is not None

    def scores_like(self, other: "Recipe") -> bool:
        """Say whether both give a text the same probabilities, after the same examples."""
        around = {"labels", "aliases", "min_confidence", "metrics_window", "review_size", "audit_share"}
        around |= {"max_examples", "max_age"}
        return self.model_dump(exclude=around) == other.model_dump(exclude=around)

    def changed(self, changes: Mapping[str, object]) -> Self:
        """Return a copy with some settings replaced. Values may be given as text."""
        if unknown := sorted(changes.keys() - type(self).model_fields.keys()):
            raise ConfigError(
                f"A recipe has no setting `{unknown[0]}`. Choose from {', '.join(type(self).model_fields)}."
            )
        try:
            return self.model_validate({**self.model_dump(), **changes})
        except ValidationError as invalid:
            raise ConfigError(_explain(invalid)) from None


_SHORT_FORMS = {label[:3]: label for label in SENTIMENTS}

PRESETS: dict[str, dict[str, object]] = {
    "default": {},
    "plain": {
        "length_weighting": False,
        "alpha": 1,
        "scale_alpha": False,
        "damp_scores": False,
        "prior_weight": 1,
        "remember": False,
        "calibrate": False,
    },
    "sentiment": {"labels": SENTIMENTS, "aliases": _SHORT_FORMS, "lexicon": True},
}


def recipe_for(model: str, preset: str | None = None) -> Recipe:
    """Return the recipe that a new model of this name starts with."""
    preset = preset or ("sentiment" if model == DEFAULT_MODEL else "default")
    if preset not in PRESETS:
        raise ConfigError(f"There is no preset `{preset}`. Choose from {', '.join(PRESETS)}.")
    return fit_to_model(model, Recipe().changed(PRESETS[preset]))


def fit_to_model(model: str, recipe: Recipe) -> Recipe:
    """Give the default model's recipe its fixed labels. Any other recipe is returned as it is."""
    if model != DEFAULT_MODEL:
        return recipe
    if recipe.labels not in ((), SENTIMENTS):
        raise ConfigError(
            f"The model `{model}` always has the labels {', '.join(SENTIMENTS)}. Name another with --model."
        )
    return recipe.changed({"labels": SENTIMENTS, "aliases": recipe.aliases | _SHORT_FORMS})


def _explain(invalid: ValidationError) -> str:
    # Never the value itself: it may be a URL with a password.
    problem = invalid.errors()[0]
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    return f"The setting `{problem['loc'][0]}` is not valid. {reason}."
