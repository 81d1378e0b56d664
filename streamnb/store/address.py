"""Turns a Redis URL into the options of a connection, without ever repeating a password."""

import math
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from redis.connection import parse_url

from streamnb.errors import ConfigError

MEMORY_SERVERS: dict[str, Any] = {}
"""The fakeredis servers that are open in this process, by URL."""

_SOCKET_TIMEOUT = 10.0
_MALFORMED = (
    "The Redis URL is malformed. Write it like redis://:PASSWORD@HOST:6379/0, rediss://… or "
    "unix:///PATH, with timeouts above zero, and percent-encode any / ? # or @ in the password."
)


class Address:
    def __init__(self, url: str) -> None:
        self._url = url
        self.memory_server = MEMORY_SERVERS.get(url)
        given = {} if self.memory_server else self._parse(parse_url)
        self.timeout: float = given.get("socket_timeout") or _SOCKET_TIMEOUT
        # Blocking reads end well inside the socket's timeout, so a quiet stream is no error.
        self.block_ms = 50 if self.memory_server else max(1, int(min(500, self.timeout * 500)))
        self._name: str = given.get("path") or f"{given.get('host', 'localhost')}:{given.get('port', 6379)}"

    def __str__(self) -> str:
        return self._url if self.memory_server else self._name

    def without_secrets(self) -> str:
        """Return the URL with no login, and no option but `db`, since others can hold passwords too."""
        parts = urlsplit(self._url)
        database = "".join(f"?{option}" for option in parts.query.split("&") if option.startswith("db="))
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}{database}"

    def options(self, parse: Callable[[str], Any]) -> dict[str, Any]:
        """Return the arguments for a pool, given redis-py's sync or async URL parser."""
        given = {"server": self.memory_server} if self.memory_server else self._parse(parse)
        return {
            "socket_connect_timeout": 3,
            "max_connections": 10_000,
            **given,
            "socket_timeout": self.timeout,
            # The URL may not change the shape of replies, slip a PING into a pipeline, or retry a write.
            "protocol": 2,
            "decode_responses": False,
            "encoding": "utf-8",
            "health_check_interval": 0,
            "retry": None,
        }

    def _parse(self, parse: Callable[[str], Any]) -> dict[str, Any]:
        try:
            parts = urlsplit(self._url)
            # An @ past the host means that part of the password would be taken for the host.
            is_socket = parts.scheme == "unix" and parts.netloc[-1:] in ("", "@")
            if is_socket or "@" not in parts.path + parts.query + parts.fragment:
                given = dict(parse(self._url))
                if all(
                    0 < given.get(name, 1) < math.inf for name in ("socket_timeout", "socket_connect_timeout")
                ):
                    return given
        except ValueError:
            pass  # redis-py's own message can quote the password.
        raise ConfigError(_MALFORMED)
