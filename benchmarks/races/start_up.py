"""How long a command takes to start, and what the first run spends on compiling."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from races.figures import Figure
from races.programs import KEYS, PACKAGE, connect, run, streamnb, trained_server
from races.timing import expect, take_turns
from races.workers import append, as_feedback, as_messages
from races.workloads import Workload

IMPORTS = "import redis, pydantic"


def light_commands(workload: Workload) -> Iterator[Figure]:
    with trained_server(workload.train) as url, connect(url) as client:
        commands = {
            "peer": [sys.executable, "-c", IMPORTS],
            "--help": [sys.executable, "-m", "streamnb", "--help"],
            "send": streamnb(url, "send", "Where is my parcel?"),
            "status": streamnb(url, "status"),
        }
        sides = [lambda _, command=command: run(command)[0] for command in commands.values()]
        theirs, *times = take_turns(range(workload.rounds), *sides)
        expect("messages", client.xlen(KEYS.messages), workload.rounds)
    for name, ours in zip(list(commands)[1:], times, strict=True):
        detail = f"{ours * 1e3:.0f} / {theirs * 1e3:.0f} ms"
        yield Figure(f"`{name}`", detail, f'`python -c "{IMPORTS}"`', ours / theirs, bar=2, is_time=True)


def first_run(workload: Workload) -> Iterator[Figure]:
    """Time a worker that both answers and learns, as each has kernels of its own."""
    [texts], [examples] = workload.messages(10), workload.examples(10)

    def drain(install: Path) -> float:
        # Kernels are also read from the package's own folder, so a copy of it stands for a new install.
        cache = install / "cache"
        shutil.copytree(
            PACKAGE, install / PACKAGE.name, ignore=shutil.ignore_patterns("*.nbc"), dirs_exist_ok=True
        )
        with trained_server(workload.train) as url, connect(url) as client:
            append(client, KEYS.messages, as_messages(texts))
            append(client, KEYS.feedback, as_feedback(examples))
            environment = {**os.environ, "NUMBA_CACHE_DIR": str(cache), "XDG_CACHE_HOME": str(cache)}
            seconds, _ = run(streamnb(url, "worker", "--drain"), env=environment, cwd=install)
            expect("answers", client.xlen(KEYS.results) + client.xlen(KEYS.receipts), len(texts + examples))
        if not any(cache.rglob("*.nbc")):
            raise SystemExit("The run is broken: the kernels were not compiled into the empty cache.")
        return seconds

    with tempfile.TemporaryDirectory() as folder:
        first, second = take_turns((Path(folder, str(turn)) for turn in range(workload.rounds)), drain, drain)
    yield Figure("`worker --drain`, compiling into an empty cache", f"{first:.1f} s")
    yield Figure("The same, the next time", f"{second:.1f} s")
