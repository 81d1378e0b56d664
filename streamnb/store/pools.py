"""What the sync and the async connections share of redis-py."""

from collections.abc import Iterator, Sequence
from typing import Any

import hiredis
import redis

from streamnb.errors import ConfigError
from streamnb.store.address import Address, Node

REFUSALS = (redis.ResponseError, redis.BusyLoadingError)
FAILURES = (redis.RedisError, OSError)
COMMANDS_AT_ONCE = 64


class Pools:
    """One of redis-py's pools for each server, from its sync or its async package."""

    def __init__(self, address: Address, package: Any, fake_class: str) -> None:
        self._address = address
        self._package = package
        self._fake_class = fake_class
        self._pools: dict[Node, Any] = {}
        try:
            pool = self[address.seeds[0]]
            pool.connection_class(**pool.connection_kwargs)
        except (TypeError, ValueError, redis.RedisError):
            raise ConfigError(
                "The Redis URL has an option that redis-py refuses. Check what follows its ?."
            ) from None

    def __getitem__(self, node: Node) -> Any:
        if node not in self._pools:
            options = self._address.options(self._package.connection.parse_url, node)
            if self._address.memory_server:
                import fakeredis

                options["connection_class"] = getattr(fakeredis, self._fake_class)
            self._pools.setdefault(node, self._package.ConnectionPool(**options))
        return self._pools[node]

    def all(self) -> list[Any]:
        return list(self._pools.values())


def pack(commands: Sequence[Any]) -> Iterator[bytes]:
    """Pack a long pipeline in parts, so that Redis runs one while the next is packed."""
    for start in range(0, len(commands), COMMANDS_AT_ONCE):
        yield b"".join(map(hiredis.pack_command, commands[start : start + COMMANDS_AT_ONCE]))


def met_a_replica(replies: list[Any]) -> bool:
    """If so, a new connection may do better: a host's name or a proxy can lead to the new primary."""
    return redis.ReadOnlyError in map(type, replies)
