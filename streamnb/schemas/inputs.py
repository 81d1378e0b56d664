"""What users put on the streams."""

from collections.abc import Iterable
from itertools import chain
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    model_validator,
)

from streamnb import fields
from streamnb.errors import InvalidInputError
from streamnb.fields import Fields
from streamnb.schemas.base import Input, Role, Sample, Values

_TEXT_FIELDS = frozenset(("text", "id", "conversation", "author", "role", "meta"))


class Message(Input):
    """A text to classify: one entry of the `messages` stream."""

    text: str | None = None
    """What was written, up to 256 KiB."""
    id: str | None = None
    """Your own name for it. The default is its stream entry id. An id sent again is an edit."""
    conversation: str | None = None
    """The thread that it belongs to. It is copied to the result."""
    author: str | None = None
    """Who wrote it."""
    role: Role | None = None
    """Which side wrote it, `user` if left out. It is copied to the result."""
    meta: str | None = None
    """Anything else, up to 16 KiB. It is copied to the result, unread."""
    values: Values | None = None
    """Named numbers, in place of or beside `text`. A `gaussian` model reads them."""
    silent: bool = False
    """The bot gives it no reply, and does not hand it over."""
    late: bool = False
    """It was written long before it was sent, so the bot treats it as past `reply_max_age`."""

    @model_validator(mode="after")
    def _obey_the_contract(self) -> Self:
        fields.check_messages(
            {name: [value] for name, value in {"text": None, **self._checked_fields()}.items()}
        )
        return self

    @classmethod
    def to_columns(cls, items: Iterable[Any]) -> Fields:
        """A string is a message with only a text. Strings, and dicts of strings, are checked by column."""
        items = list(items)
        kinds = set(map(type, items))
        if kinds == {str}:
            return fields.clean_messages({"text": items})
        if kinds == {dict} and _TEXT_FIELDS.issuperset(chain.from_iterable(items)):
            columns = fields.to_columns(items)
            if set(map(type, chain.from_iterable(columns.values()))) <= {str, type(None)}:
                return fields.clean_messages(columns)
        return super().to_columns(one if isinstance(one, (cls, dict)) else {"text": one} for one in items)


class Feedback(Input):
    """A verdict on a message or a text: one entry of the `feedback` stream."""

    id: str | None = None
    """The message or example that it is about."""
    label: Annotated[str, AfterValidator(fields.clean_label)] | None = None
    """The right label."""
    text: str | None = None
    """The text to learn. The default is the text of the message."""
    values: Values | None = None
    """Named numbers, in place of or beside `text`. The default is those of the message."""
    author: str | None = None
    conversation: str | None = None
    """Whose text it is and where it is from, for `forget`. The default is those of the message."""
    by: str | None = None
    """Who gave the verdict."""
    weight: int = 1
    """How many examples it counts as, up to 1,000,000."""
    retract: bool = False
    """Unlearn `id`, as if it had never been labelled."""
    undo: int | None = Field(default=None, ge=0)
    """Take back what `by` said of `id` since this time, in milliseconds since 1970."""
    sample: Sample | None = None
    """`audit` counts it in the audit metrics, if `id` was drawn from the audit queue."""

    @model_validator(mode="after")
    def _obey_the_contract(self) -> Self:
        fields.check_weight(self.weight)
        fields.check_ids([self.id])
        if values := self._checked_fields().get("values"):
            fields.parse_values(values)
        actions = (self.label is not None) + self.retract + (self.undo is not None)
        if actions == 0:
            raise InvalidInputError("missing_field", "The feedback has no `label`. Add one, or `retract`.")
        if actions > 1:
            raise InvalidInputError(
                "bad_field", "`label`, `retract` and `undo` exclude each other. Send one."
            )
        if self.label is None and self.id is None:
            raise InvalidInputError("missing_field", "A retraction has no `id`. Name what to unlearn.")
        if self.id is None and self.text is None and self.values is None:
            raise InvalidInputError("missing_field", "The feedback has no `id` and no `text`. Add either.")
        return self
