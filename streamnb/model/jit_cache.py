"""Keeps compiled kernels on disk.

Numba's own cache will not read a folder that it cannot write to, overlooks changes to the files
that a function calls into, and loads the whole compiler before it looks.
"""

import hashlib
import logging
import os
import pickle
import stat
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

log = logging.getLogger("streamnb.model")

_PACKAGE = Path(__file__).parent
_CHECKSUM_BYTES = 4
_KEPT_PER_KERNEL = 12
"""Enough for the releases and processors that may share a folder."""


class KernelCache(NullCache):
    """Reads from whichever folder has a kernel, and writes to the first that will take it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._folder = Path(function.__code__.co_filename).parent

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for path in self._paths(sig, target_context.codegen()):
            if content := _read(path):
                stored = pickle.loads(content)
                return CompileResult._rebuild(target_context, *stored)  # type: ignore[no-untyped-call]
        _say_once("Compiling streamnb for this machine, which takes a few seconds the first time.")
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        for path in self._paths(sig, cres.codegen):
            with suppress(OSError):
                _write(path, dumps(cres._reduce()))  # type: ignore[no-untyped-call]
            if _read(path):
                self._drop_oldest(path.parent)
                return
        _say_once(
            "No folder can keep what was compiled, so the next start compiles again. "
            "Set NUMBA_CACHE_DIR to a folder that this user can write to."
        )

    def _drop_oldest(self, folder: Path) -> None:
        with suppress(OSError):
            for path in sorted(folder.glob(f"{self._name}-*"), key=os.path.getmtime)[:-_KEPT_PER_KERNEL]:
                path.unlink()

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        made_for = (
            _digest_of(_PACKAGE),
            _digest_of(self._folder),
            numba.__version__,
            sys.implementation.cache_tag,
            codegen.magic_tuple(),
            signature,
        )
        name = f"{self._name}-{hashlib.sha256(repr(made_for).encode()).hexdigest()[:24]}.nbc"
        return [folder / name for folder in _folders()]


def _folders() -> list[Path]:
    folders = os.getenv("NUMBA_CACHE_DIR"), _PACKAGE / "__pycache__", platformdirs.user_cache_dir("streamnb")
    return [Path(folder) for folder in folders if folder]


@cache
def _digest_of(folder: Path) -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.glob("*.py"))))).hexdigest()


def _read(path: Path) -> bytes | None:
    """Return what was written, unless it is damaged or may be a stranger's. It is about to be run."""
    with suppress(OSError), path.open("rb") as file:
        if _is_trusted(os.fstat(file.fileno())):
            checksum, content = file.read(_CHECKSUM_BYTES), file.read()
            return content if checksum == _checksum(path, content) else None
    return None


def _is_trusted(file: os.stat_result) -> bool:
    """Say whether only this user, root or someone who can change streamnb itself can have written it."""
    source = Path(__file__).stat()
    user = 0 if sys.platform == "win32" else os.geteuid()
    return file.st_uid in (user, 0, source.st_uid) and not file.st_mode & ~source.st_mode & stat.S_IWOTH


def _checksum(path: Path, content: bytes) -> bytes:
    return zlib.crc32(path.name.encode(), zlib.crc32(content)).to_bytes(_CHECKSUM_BYTES)


def _write(path: Path, content: bytes) -> None:
    """Write whole or not at all, since other processes may be reading and writing the same file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{uuid4().hex}")
    try:
        partial.touch(0o644, exist_ok=False)
        partial.write_bytes(_checksum(path, content) + content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@cache
def _say_once(message: str) -> None:
    # A warning, so that it reaches standard error in a program that has not set up logging.
    log.warning(message)
