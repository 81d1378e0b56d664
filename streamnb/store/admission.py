"""Adds what a chat platform delivers to a stream once, however often it is delivered."""

from hashlib import blake2b

from streamnb.schemas import Feedback, Message
from streamnb.store.commands import Plan, flatten, script
from streamnb.store.keys import Keys

_REMEMBERED_SECONDS = 2 * 86_400
"""Telegram keeps an unconfirmed update for a day, which is the longest of the platforms."""


def admit_message(keys: Keys, message: Message, order: int) -> Plan[bool]:
    """`order` rises with each edit. An edit that leaves the text as it was is dropped too."""
    subject = f"message {message.id}"
    noted = order, _digest(subject + (message.text or "")), _REMEMBERED_SECONDS
    touched = [keys.messages, keys.admitted(_digest(subject))]
    [entry] = yield [script("admit", touched, *noted, *flatten(message.to_fields()))]
    return entry is not None


def admit_verdict(keys: Keys, feedback: Feedback, order: int, emoji: str) -> Plan[None]:
    """Take a label or its withdrawal, which came by a reaction, or with no `emoji`, by a command."""
    touched = [keys.feedback, keys.admitted(_digest(f"label {feedback.by} {feedback.id}"))]
    others = {name: value for name, value in feedback.to_fields().items() if name not in ("label", "undo")}
    said = order, emoji, feedback.label or "", _REMEMBERED_SECONDS
    yield [script("admit_verdict", touched, *said, *flatten(others))]


def admit_command(keys: Keys, message_id: str) -> Plan[bool]:
    """Return whether a command has yet to be answered."""
    [is_new] = yield [
        ("SET", keys.admitted(_digest(f"command {message_id}")), 1, "NX", "EX", _REMEMBERED_SECONDS)
    ]
    return bool(is_new)


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=12).hexdigest()
