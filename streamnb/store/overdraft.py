"""Writes to a Redis that is at `maxmemory`, for `forget`, which must not wait for room."""

from collections.abc import Callable
from typing import Any

from streamnb.store.commands import Command
from streamnb.store.connection import Connection

# Redis lets a script run on if its first write is one that takes no memory.
_FREE_WRITE = b'redis.call("DEL", KEYS[1] .. ":nothing") '
_CALL = b"return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))"
_TAKE_MEMORY = ("HSET", "XADD", "ZADD")


class Overdraft(Connection):
    """Shares the pools of another connection."""

    def __init__(self, connection: Connection) -> None:
        vars(self).update(vars(connection))

    def run(self, *commands: Command, near: str | None = None) -> list[Any]:
        return super().run(*map(_past_the_limit, commands), near=near)

    def start(self, *commands: Command) -> Callable[[], list[Any]]:
        return super().start(*map(_past_the_limit, commands))


def _past_the_limit(command: tuple[Any, ...]) -> Command:
    name, *arguments = command
    if name in _TAKE_MEMORY:
        return ("EVAL", _FREE_WRITE + _CALL, 1, arguments[0], name, *arguments[1:])
    return ("EVAL", _FREE_WRITE + arguments[0], *arguments[1:]) if name == "EVAL" else command
