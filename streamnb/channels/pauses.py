"""Keeps to a platform's `retry_after`, for all the models that post through one bot."""

import time

_EVERY_CHAT = ""


class Pauses:
    """Most limits are on one chat, and a busy staff chat must not hold back replies to customers."""

    def __init__(self) -> None:
        self._ends: dict[str, float] = {}
        self._last_refused: str | None = None

    def seconds_left(self, chat: str = _EVERY_CHAT) -> float:
        return max(0, self._ends.get(chat, 0) - time.monotonic())

    def refused(self, chat: str, seconds: float) -> None:
        """Two chats in a row are a sign that the limit is on the whole bot."""
        now = time.monotonic()
        ends = {name: end for name, end in self._ends.items() if end > now}
        is_general = self._last_refused in ends and self._last_refused != chat
        self._ends = ends | {_EVERY_CHAT if is_general else chat: now + seconds}
        self._last_refused = chat

    def accepted(self) -> None:
        self._last_refused = None
