"""Runs the `redis-server` or `valkey-server` on PATH as a private server, on a Unix socket."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

from streamnb.errors import StoreUnavailableError, StreamnbError
from streamnb.store.connection import Connection

DURABLE = (
    *("--appendonly", "yes"),
    # A batch costs one sync, and nothing that was acknowledged is lost.
    *("--appendfsync", "always"),
    # Plain commands stay readable across Redis 7, Redis 8 and Valkey.
    *("--aof-use-rdb-preamble", "no"),
)
_LONGEST_SOCKET_PATH = 100
_PATIENCE = 120


def find_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


class LocalServer:
    """The server that keeps its files in one folder. It outlives the process that starts it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser().absolute()
        self._log = self.folder / "server.log"
        self._socket_note = self.folder / "socket-path"
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def url(self) -> str:
        return "unix://" + quote(self._socket_note.read_text("utf-8"))

    @property
    def has_data(self) -> bool:
        return self._socket_note.exists()

    def is_running(self) -> bool:
        if not self.has_data:
            return False
        with self._lock() as lock:
            return lock is None

    def start(self, options: tuple[str, ...] = DURABLE) -> bool:
        """Wait until the server answers. Return whether this call started it."""
        self._process = None

        def is_up() -> bool:
            if self._process and self._process.poll() is not None:
                raise StoreUnavailableError(f"The local Redis server did not start. See why in {self._log}.")
            with self._lock() as lock:
                if lock and not self._process:
                    self._process = self._launch(options, lock)
            return self._ask("PING")

        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._wait_until(is_up, "start")
        except OSError as error:
            raise StoreUnavailableError(
                f"Cannot run a Redis server in {self.folder}: {error.strerror}. "
                "Set STREAMNB_DATA_DIR to a folder that you can write to."
            ) from error
        return self._process is not None

    def stop(self) -> bool:
        """Shut the server down cleanly. Return whether it was running."""
        if not self.is_running():
            return False
        self._ask("SHUTDOWN")
        self._wait_until(lambda: not self.is_running(), "stop")
        if self._process:
            self._process.wait()
        return True

    @contextmanager
    def _lock(self) -> Iterator[IO[bytes] | None]:
        """Yield the folder's lock if it is free. The server inherits it, so two never share the files."""
        import fcntl  # Not on Windows, which has no Redis server either.

        with (self.folder / "server.lock").open("ab") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield None
            else:
                yield lock

    def _launch(self, options: tuple[str, ...], lock: IO[bytes]) -> subprocess.Popen[bytes]:
        program = find_program()
        if program is None:
            raise no_program()
        socket = self.folder / "redis.sock"
        if len(os.fsencode(socket)) > _LONGEST_SOCKET_PATH:
            socket = self._short_folder() / socket.name
        self._socket_note.write_text(str(socket), "utf-8")
        private = ("--port", "0", "--unixsocket", str(socket), "--unixsocketperm", "600")
        with self._log.open("ab") as log:
            return subprocess.Popen(
                [program, *private, "--save", "", "--maxmemory-policy", "noeviction", *options],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
                umask=0o077,
            )

    def _short_folder(self) -> Path:
        """Return a private folder with a short path. It is the last one if that is still ours."""
        with suppress(FileNotFoundError):
            last = Path(self._socket_note.read_text("utf-8")).parent
            if last != self.folder and last.lstat().st_uid == os.getuid():
                return last
        return Path(tempfile.mkdtemp(prefix="streamnb-"))

    def _ask(self, command: str) -> bool:
        # The note of the socket's path may be missing or half written while another process starts it.
        with suppress(StreamnbError, FileNotFoundError):
            connection = Connection(self.url)
            try:
                return bool(connection.run((command,)))
            finally:
                connection.close()
        return False

    def _wait_until(self, condition: Callable[[], bool], action: str) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                raise StoreUnavailableError(
                    f"The local Redis server did not {action} in {_PATIENCE} s. See why in {self._log}."
                )
            time.sleep(0.01)


def no_program() -> StoreUnavailableError:
    return StoreUnavailableError(
        "No Redis URL is set, and neither redis-server nor valkey-server is on PATH. Install one "
        "(`apt install redis-server`, `brew install redis`), or set STREAMNB_REDIS_URL."
    )


@contextmanager
def scratch_server(options: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield the URL of a real server that is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="streamnb-") as folder:
        server = LocalServer(Path(folder))
        try:
            server.start(options)
            yield server.url
        finally:
            server.stop()
