"""Turn a path into text."""

import codecs
import gzip
import io
import re
import select
import sys
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

from streamnb.errors import UnreadableFileError

Pieces = Iterator[tuple[int, str]]
"""Text that may be cut anywhere. Each piece has the number of the line that it starts in."""

MAX_RECORD_CHARS = 16 * 1024 * 1024
PIECE_CHARS = 64 * 1024

_BOM = "\ufeff"
_LEADING_BOMS = re.compile(f"\n{_BOM}+")
_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"

_BINARY_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an .xls workbook or a locked one. Save it as .xlsx or CSV, with no password",
    rb"PK\x03\x04|\x1f\x8b|(?s:.{257})ustar[ \0]*\0": "an archive. Unpack it first",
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
        self.suffix = Path(path.lower().removesuffix(".gz")).suffix
        self._encoding, self.cleanup = encoding, cleanup
        try:
            "a".encode(encoding)
        except (LookupError, ValueError) as error:
            raise UnreadableFileError(
                f"There is no text encoding named {encoding!r}. Give --encoding a name such as cp1252."
            ) from error
        self._decoder = codecs.getincrementaldecoder(encoding)
        self._read_from(self._open(path))
        self.size: int | None = None
        if self._stream.seekable():
            start = self._stream.tell()
            self.size = self._stream.seek(0, io.SEEK_END) - start
            self._stream.seek(start)

    @property
    def position(self) -> int:
        return self._meter.count

    def report_progress(self, share: float) -> None:
        """Set `position` for a format that is not read from front to back."""
        self._meter.count = round(share * (self.size or 0))

    def is_gzip(self) -> bool:
        return self._starts_with(_GZIP)

    def is_zip(self) -> bool:
        return self._starts_with(_ZIP)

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

    def check_whole(self, read: Callable[[Pieces], Iterator[object]]) -> None:
        """Raise now what `read` would raise later, and go back to the start."""
        self._rehearse(lambda buffered: read(self._decode(buffered)))

    def seekable_bytes(self) -> io.BufferedIOBase:
        if self.size is None:
            self._rehearse(lambda buffered: iter(buffered.read1, b""))
        return self._stream

    def pieces(self) -> Pieces:
        """Yield the text as it arrives, with no byte order mark, and with CR or CRLF turned into LF."""
        return self._decode(self._buffered)

    def _rehearse(self, read: Callable[["io.BufferedReader[_Meter]"], Iterator[object]]) -> None:
        """Run `read` to the end, and start again. A pipe is kept in a temporary file."""
        spool = None
        if self.size is None:
            import tempfile  # Slow to import, and seldom needed.

            spool = self.cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        meter = _Meter(self._buffered, spool)
        with self._translating_errors():
            deque(read(io.BufferedReader(meter, PIECE_CHARS)), maxlen=0)
        self.size = meter.count
        (spool or self._stream).seek(-meter.count, io.SEEK_CUR)
        self._read_from(spool or self._stream)

    def _read_from(self, stream: io.BufferedIOBase) -> None:
        self._stream, self._meter = stream, _Meter(stream)
        self._buffered = io.BufferedReader(self._meter, PIECE_CHARS)

    def _starts_with(self, signature: bytes) -> bool:
        with self._translating_errors():
            return self._buffered.peek().startswith(signature)

    def _open(self, path: str) -> io.BufferedIOBase:
        if path == "-":
            if sys.stdin is None:
                raise self.error("It is closed. Pipe something in, or name a file.")
            return cast(io.BufferedIOBase, sys.stdin.buffer)
        if Path(path).is_dir():
            raise self.error("This is a folder. Name a file in it.")
        try:
            return self.cleanup.enter_context(Path(path).open("rb"))
        except OSError as error:
            raise self.error(f"{error.strerror}. Check the path and its permissions.") from error

    def _decode(self, buffered: "io.BufferedReader[_Meter]") -> Pieces:
        number, starts_line = 1, True
        try:
            with self._translating_errors():
                plain = gzip.GzipFile(fileobj=buffered) if buffered.peek().startswith(_GZIP) else buffered
                self._refuse_binary(plain.peek(512))
                decoder = io.IncrementalNewlineDecoder(self._decoder("streamnb.mark"), translate=True)
                while True:
                    arrived = plain.read1(PIECE_CHARS)
                    piece = decoder.decode(arrived, final=not arrived)
                    if _BOM in piece:
                        piece = _LEADING_BOMS.sub("\n", piece.lstrip(_BOM) if starts_line else piece)
                    piece, fault, _ = piece.partition(_UNDECODABLE)
                    if number <= 2 and (line := _line_of_nuls(piece, number)):
                        number = line
                        raise UnicodeError
                    if piece:
                        yield number, piece
                        number, starts_line = number + piece.count("\n"), piece[-1] == "\n"
                    if fault:
                        raise UnicodeError
                    if not arrived:
                        return
        except UnicodeError as error:
            raise self.error(
                f"This is not {self._encoding} text. Name the file's encoding with --encoding "
                "(often cp1252, utf-16 or utf-16-le on Windows), or save it as UTF-8.",
                number,
            ) from error

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.error(
                f"The gzip data is cut short or damaged ({error}). Download or compress it again."
            ) from error
        except OSError as error:
            raise self.error(f"Reading failed: {error}. Check the disk, then try again.") from error

    def _refuse_binary(self, start: bytes) -> None:
        for signature, description in _BINARY_FORMATS.items():
            if re.match(signature, start):
                raise self.error(f"streamnb cannot read this file, which is {description}.")


def _line_of_nuls(piece: str, first: int) -> int | None:
    """UTF-16 with no byte order mark passes for UTF-8 with NULs between the letters, by the second line."""
    lines = zip(range(first, 3), piece.split("\n", 2), strict=False)
    return next((number for number, line in lines if line.count("\0") * 5 > len(line)), None)
