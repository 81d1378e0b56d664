"""Turn a path into numbered lines of text."""

import codecs
import io
import re
import select
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, cast

from streamnb.errors import UnreadableFileError

Lines = Iterator[tuple[int, str]]

MAX_RECORD_CHARS = 16 * 1024 * 1024

_BINARY_FORMATS = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a spreadsheet or a zip archive. Save or unpack it as CSV",
    rb"\x1f\x8b": "compressed with gzip. Unpack it first, or pipe it in through `gzip -dc`",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed. Unpack it first",
    rb"PAR1\x15": "a Parquet file. Export it as CSV or JSON Lines",
}

# Bytes are decoded a block at a time, so an exception would not tell which line is at fault.
# A lone surrogate, which valid text never holds, marks the spot instead.
_UNDECODABLE = "\udc80"
codecs.register_error("streamnb.mark", lambda error: (_UNDECODABLE, cast(UnicodeDecodeError, error).end))


class _Meter(io.RawIOBase):
    """Pass on the bytes that have arrived, counting them. Closing it leaves the stream open."""

    def __init__(self, stream: io.BufferedIOBase, copy: io.BufferedIOBase | None = None) -> None:
        self._stream, self._copy = stream, copy
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._stream.read1(len(buffer))
        buffer[: len(block)] = block
        self.count += len(block)
        if self._copy is not None:
            self._copy.write(block)
        return len(block)


class Source:
    """An open file or standard input. `cleanup` closes whatever is opened here."""

    def __init__(self, path: str, encoding: str, cleanup: ExitStack) -> None:
        self.name = "standard input" if path == "-" else path
        self.suffix = Path(path).suffix.lower()
        self._encoding, self._cleanup = encoding, cleanup
        try:
            "a".encode(encoding)
        except (LookupError, ValueError) as error:
            raise UnreadableFileError(
                f"There is no text encoding named {encoding!r}. Give --encoding a name such as cp1252."
            ) from error
        self._stream = self._open(path)
        self._meter = _Meter(self._stream)
        self.size: int | None = None
        if self._stream.seekable():
            start = self._stream.tell()
            self.size = self._stream.seek(0, io.SEEK_END) - start
            self._stream.seek(start)

    @property
    def position(self) -> int:
        return self._meter.count

    def may_block(self) -> bool:
        """Say whether the next line may be long in coming, as on a pipe that has gone quiet."""
        if self.size is not None:
            return False
        # Windows cannot tell for a pipe.
        return sys.platform == "win32" or not select.select([self._stream], [], [], 0)[0]

    def error(self, problem: str, line: int | None = None) -> UnreadableFileError:
        """Return an error that says where the problem is."""
        return UnreadableFileError(f"{self.name}{f', line {line}' if line else ''}: {problem}")

    def too_long(self, line: int) -> UnreadableFileError:
        return self.error(
            f"The record is longer than {MAX_RECORD_CHARS:,} characters. "
            "Shorten it, or look for a missing line break or closing quote.",
            line,
        )

    def check_whole(self) -> None:
        """Raise now what `lines` would raise later. A pipe is kept in a temporary file."""
        spool = None
        if self.size is None:
            import tempfile  # Slow to import, and seldom needed.

            spool = self._cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        meter = _Meter(self._stream, spool)
        deque(self._decode(meter), maxlen=0)
        self._stream, self.size = spool or self._stream, meter.count
        self._stream.seek(-meter.count, io.SEEK_CUR)
        self._meter = _Meter(self._stream)

    def lines(self) -> Lines:
        """Yield each line as it arrives, with no byte order mark, and with CR or CRLF turned into LF."""
        return self._decode(self._meter)

    def _open(self, path: str) -> io.BufferedIOBase:
        if path == "-":
            if sys.stdin is None:
                raise self.error("It is closed. Pipe something in, or name a file.")
            return cast(io.BufferedIOBase, sys.stdin.buffer)
        if Path(path).is_dir():
            raise self.error("This is a folder. Name a file in it.")
        try:
            return self._cleanup.enter_context(Path(path).open("rb"))
        except OSError as error:
            raise self.error(f"{error.strerror}. Check the path and its permissions.") from error

    def _decode(self, meter: _Meter) -> Lines:
        buffered = io.BufferedReader(meter, 64 * 1024)
        number = 1
        try:
            self._refuse_binary(buffered.peek())
            text = io.TextIOWrapper(buffered, self._encoding, errors="streamnb.mark")
            for number, line in enumerate(iter(partial(text.readline, MAX_RECORD_CHARS + 1), ""), 1):
                # UTF-16 with no byte order mark passes for UTF-8 with NULs between the letters.
                if _UNDECODABLE in line or (number <= 2 and line.count("\0") * 5 >= len(line)):
                    raise UnicodeError
                if len(line) > MAX_RECORD_CHARS:
                    raise self.too_long(number)
                yield number, line.lstrip("\ufeff") if "\ufeff" in line else line
        except UnicodeError as error:
            raise self.error(
                f"This is not {self._encoding} text. Name the file's encoding with --encoding "
                "(often cp1252, utf-16 or utf-16-le on Windows), or save it as UTF-8.",
                number,
            ) from error
        except OSError as error:
            raise self.error(f"Reading failed: {error}. Check the disk, then try again.") from error

    def _refuse_binary(self, start: bytes) -> None:
        for signature, description in _BINARY_FORMATS.items():
            if re.match(signature, start):
                raise self.error(f"streamnb reads text files, and this is {description}.")
