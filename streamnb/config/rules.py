"""What a rule may say. Rules decide a label before the model is asked."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from streamnb import fields
from streamnb.config.parsing import Phrases, Words

_MOST_STEPS = 5_000
_UNICODE_CLASS = re.compile(r"(\\\\)|\\[pP](?:\{[^}]*\}|\w)")


class Rule(BaseModel):
    """It decides a message that meets each condition that it has."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    name: str = Field(min_length=1, max_length=128)
    """What the result calls it."""
    label: Annotated[str, AfterValidator(fields.clean_label)]
    keywords: Phrases = ()
    """The text has one of these words or phrases, in any case."""
    pattern: str = ""
    """The text has a match of this RE2 expression, in any case."""
    authors: Words = ()
    """The message's `author` is one of these."""

    @field_validator("pattern")
    @classmethod
    def _compile(cls, pattern: str) -> str:
        if pattern:
            compile_pattern(pattern)
        return pattern

    @model_validator(mode="after")
    def _have_a_condition(self) -> Self:
        if not (self.keywords or self.pattern or self.authors):
            raise ValueError("Give the rule `keywords`, a `pattern` or `authors`")
        return self


def check_cost(rules: Sequence[Rule]) -> None:
    """Bound the work per character, which at worst is one step for each instruction of RE2's programs."""
    # A Unicode class is a thousand instructions, of which a character takes only a few.
    plain = (
        _UNICODE_CLASS.sub(lambda found: found[1] or r"\d", rule.pattern) for rule in rules if rule.pattern
    )
    if (steps := sum(compile_pattern(pattern).programsize for pattern in plain)) > _MOST_STEPS:
        raise ValueError(
            f"The patterns come to {steps:,} steps, and the limit is {_MOST_STEPS:,}. "
            "Use smaller counts in braces, and put lists of words in `keywords`"
        )


def compile_pattern(pattern: str) -> Any:
    """RE2 never backtracks, so a search takes time in step with the text."""
    import re2

    options = re2.Options()
    options.case_sensitive, options.never_capture, options.log_errors = False, True, False
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        raise ValueError(
            f"RE2 refuses it ({error.args[0].decode(errors='replace')}). "
            "Correct it, and note that RE2 has no lookaround and no backreferences"
        ) from None
