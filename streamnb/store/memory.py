"""A stand-in for Redis inside this process, for tests and for the demo."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from streamnb.store.address import MEMORY_SERVERS


@contextmanager
def memory_server() -> Iterator[str]:
    """Yield the URL of an empty fakeredis server. It works in this process, until the block ends."""
    from fakeredis import FakeServer

    url = f"memory://{secrets.token_hex(4)}"
    MEMORY_SERVERS[url] = FakeServer(version=(7, 0))
    try:
        yield url
    finally:
        del MEMORY_SERVERS[url]
