"""What a process is told by its environment and its options."""

import os
import re
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from streamnb.config.parsing import explain
from streamnb.errors import ConfigError

DEFAULT_MODEL = "sentiment"
MODEL_NAME = r"[a-z0-9][a-z0-9_-]{0,63}"


def _from_environment(name: str) -> str | None:
    return os.environ.get(f"STREAMNB_{name.upper()}") or None


class Settings(BaseModel):
    """Each can be set in the environment, as `STREAMNB_` and its name in capitals. `load` reads that."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str = DEFAULT_MODEL
    redis_url: SecretStr | None = None
    data_dir: Path | None = None
    """Where the private local server keeps its files. The default is the user's data folder."""
    batch_size: int = Field(default=250, ge=1, le=5_000)
    """The most messages that a worker reads at once."""
    processes: int = Field(default=1, ge=1, le=1_024)
    """How many processes a worker runs."""
    reclaim_after: float = Field(default=10, gt=0, allow_inf_nan=False)
    """Seconds after which another worker takes over unanswered messages."""

    token: SecretStr | None = None
    """Lets an HTTP request do anything."""
    read_token: SecretStr | None = None
    """Lets one read and classify, but not send or teach."""
    allowed_hosts: str = ""
    """The names that the web server is reached by, with commas between them."""
    inbound: Path | None = None
    """The TOML file that describes the webhooks that the web server takes."""

    telegram_token: SecretStr | None = None
    telegram_api_url: str = "https://api.telegram.org"
    slack_bot_token: SecretStr | None = None
    slack_app_token: SecretStr | None = None
    slack_api_url: str = "https://slack.com/api/"

    @field_validator("model")
    @classmethod
    def _fit_in_a_key(cls, name: str) -> str:
        if not re.fullmatch(MODEL_NAME, name):
            raise ValueError("Use 1 to 64 of a-z, 0-9, _ and -, starting with a letter or a digit")
        return name

    @classmethod
    def load(cls, **given: Any) -> Self:
        """Read the environment, overridden by whatever is given and is not None."""
        found = [*((name, _from_environment(name)) for name in cls.model_fields), *given.items()]
        try:
            return cls.model_validate({name: value for name, value in found if value is not None})
        except ValidationError as invalid:
            raise ConfigError(explain(invalid)) from None

    @classmethod
    def load_each(cls, model: str | None = None, **given: Any) -> list[Self]:
        """As `load`, for a worker, whose `model` may be several names with commas between them."""
        names = (model or _from_environment("model") or DEFAULT_MODEL).split(",")
        return [cls.load(model=name, **given) for name in dict.fromkeys(map(str.strip, names))]

    @property
    def url(self) -> str:
        if self.redis_url is None:
            raise ConfigError(
                "No Redis URL is set. Set STREAMNB_REDIS_URL; "
                "`streamnb url` prints the address of the private local server."
            )
        return self.redis_url.get_secret_value()
