"""What an adapter gives the shared code, and what it is given."""

import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Protocol

import msgspec

RETRY_SECONDS = 2.0


class Place(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where a message is. It travels to the reply as `meta`."""

    platform: str
    chat: str
    thread: str = ""
    message: str = ""
    at: float = 0
    """When it was written, in seconds since 1970."""

    def id_of(self, message: str) -> str:
        # A platform numbers messages within each chat.
        return f"{self.platform}:{self.chat}:{message}"

    def to_meta(self) -> str:
        return msgspec.json.encode(self).decode()

    @staticmethod
    def from_meta(meta: str) -> "Place | None":
        try:
            return msgspec.json.decode(meta, type=Place)
        except msgspec.DecodeError:
            return None


@dataclass(frozen=True)
class Post:
    """What a person wrote."""

    place: Place
    order: int
    """The same when an event is retried, and higher for a later one."""
    author: str
    conversation: str
    text: str
    is_edit: bool
    parent: str | None
    """The message that it answers."""
    joins: str | None = None
    """The conversation that it belongs to instead, if its author is staff."""


@dataclass(frozen=True)
class Reaction:
    place: Place
    order: int
    author: str
    added: Collection[str] = ()
    removed: Collection[str] = ()


Event = Post | Reaction


@dataclass(frozen=True)
class Staff:
    members: Collection[str]
    chat: str | None
    """Where alerts go."""
    reactions: Mapping[str, str]
    """The label that each emoji stands for."""


class UndeliveredError(Exception):
    def __init__(self, cause: str, retry_after: float | None = None, is_final: bool = False) -> None:
        super().__init__(cause)
        self.retry_after, self.is_final = retry_after, is_final


class Platform(Protocol):
    name: str
    user_id: tuple[str, str]
    chat_id: tuple[str, str]
    """The pattern that each fits, and an example."""

    def open(self) -> str:
        """Check the token, and return the bot's name."""

    def listen(self, take: Callable[[Event], None], stop: threading.Event) -> None:
        """Hand over each event, and acknowledge it only if `take` returns."""

    def send(self, place: Place, text: str, quote: str = "") -> str:
        """Post plain text and return its number, or raise `UndeliveredError`. `quote` holds users' words."""

    def close(self) -> None: ...
