"""Runs streamnb's commands, and starts servers that hold a trained model."""

import json
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import redis

from races.timing import timed
from streamnb.store.keys import Keys
from streamnb.store.local_server import scratch_server

PACKAGE = Path(find_spec("streamnb").origin).parent
MODEL = "race"
KEYS = Keys(MODEL)


def streamnb(url: str, *arguments: object) -> list[str]:
    return [sys.executable, "-m", "streamnb", *map(str, arguments), "--redis-url", url, "--model", MODEL]


def run(command: list, **options: Any) -> tuple[float, str]:
    """Return the seconds that a whole process takes, and what it printed."""
    seconds, ended = timed(lambda: subprocess.run(command, capture_output=True, text=True, **options))
    if ended.returncode:
        raise SystemExit(f"`{' '.join(map(str, command))}` failed:\n{ended.stderr}")
    return seconds, ended.stdout


def connect(url: str) -> redis.Redis:
    return redis.Redis.from_url(url, protocol=2, socket_timeout=120)


def write_examples(path: Path, examples: Iterable[tuple[str, str]]) -> Path:
    rows = (json.dumps({"text": text, "label": label}, ensure_ascii=False) for text, label in examples)
    path.write_text("".join(f"{row}\n" for row in rows), "utf-8")
    return path


@contextmanager
def trained_server(train: Path, preset: str = "default", options: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield the URL of a fresh server whose model has learned a file."""
    keys = _trained_keys(train, preset)
    with scratch_server(options) as url:
        with connect(url) as client:
            for key, lifetime, value in keys:
                client.restore(key, lifetime, value)
        yield url


@cache
def _trained_keys(train: Path, preset: str) -> list[tuple[bytes, int, bytes]]:
    with scratch_server() as url, connect(url) as client:
        run(streamnb(url, "init", "--preset", preset))
        run(streamnb(url, "learn", train))
        keys = [(key, max(0, client.pttl(key)), client.dump(key)) for key in client.keys("*")]
        return [key for key in keys if key[2]]
