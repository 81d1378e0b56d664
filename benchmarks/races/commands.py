"""`learn FILE` and `classify --file`, each as a whole process."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import peers
import psutil
from datasets import read

from races.figures import Figure, rates
from races.programs import run, streamnb, trained_server, write_examples
from races.timing import expect, take_turns, timed
from races.workloads import Workload
from streamnb.store.local_server import scratch_server

ROWS = 100_000
WARM_UP_ROWS = 500
LINES = 1_000_000
FASTTEXT = [sys.executable, Path(peers.__file__).with_name("fasttext_script.py")]


def learn(workload: Workload) -> Iterator[Figure]:
    warm_up, examples = workload.examples(WARM_UP_ROWS, workload.size(ROWS))
    texts, labels = map(list, zip(*examples, strict=True))

    def with_streamnb(file: Path, rows: int = len(examples)) -> float:
        with scratch_server() as url:
            seconds, printed = run(streamnb(url, "learn", "--json", file))
        expect("rows learned", json.loads(printed.splitlines()[-1])["learned"], rows)
        return rows / seconds

    def with_fasttext(file: Path) -> float:
        seconds, printed = run([*FASTTEXT, "learn", file.with_suffix(".txt")])
        expect("labels", int(printed), len(set(labels)))
        return len(examples) / seconds

    with tempfile.TemporaryDirectory() as folder:
        with_streamnb(write_examples(Path(folder, "warm-up.jsonl"), warm_up), len(warm_up))
        file = write_examples(Path(folder, "rows.jsonl"), examples)
        peers.write_for_fasttext(file.with_suffix(".txt"), texts, labels)
        ours, theirs = take_turns([file] * workload.rounds, with_streamnb, with_fasttext)
    yield rates("`learn FILE`", ours, "fastText, 25 epochs", theirs, bar=2)


def classify(workload: Workload) -> Iterator[Figure]:
    [texts] = workload.messages(workload.size(LINES))
    tenth, peaks = len(texts) // 10, {}
    with tempfile.TemporaryDirectory() as name, trained_server(workload.train) as url:
        folder, model = Path(name), str(Path(name, "model.bin"))
        peers.fasttext_model(*read(workload.train), dim=50).save_model(model)
        for count in (10, tenth, len(texts)):
            lines = (" ".join(text.splitlines()) + "\n" for text in texts[:count])
            (folder / f"{count}.txt").write_text("".join(lines), "utf-8")

        def rate(command: list, count: int) -> tuple[float, float]:
            seconds, megabytes = _watch([*command, folder / f"{count}.txt"], folder / "answers")
            with (folder / "answers").open("rb") as answers:
                expect("lines", sum(1 for _ in answers), count)
            return count / seconds, megabytes

        def with_streamnb(count: int) -> float:
            speed, peaks[count] = rate([*streamnb(url, "classify"), "--file"], count)
            return speed

        with_streamnb(10)
        with_streamnb(tenth)
        sides = with_streamnb, lambda count: rate([*FASTTEXT, "classify", model], count)[0]
        ours, theirs = take_turns([len(texts)] * workload.rounds, *sides)
    yield rates("`classify --file`", ours, "fastText, as a script", theirs, bar=1.5)
    yield Figure("Its memory, on a tenth and on all", f"{peaks[tenth]:,.0f}, {peaks[len(texts)]:,.0f} MB")


def _watch(command: list, output: Path) -> tuple[float, float]:
    """Return the seconds and the peak megabytes of a process, with its children."""
    # The peak that the system reports for a child starts from this process's own size.
    sizes = [0]

    def sample() -> None:
        while process.returncode is None:
            with suppress(psutil.Error):
                family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
                sizes.append(sum(member.memory_info().rss for member in family))
            time.sleep(0.05)

    with output.open("wb") as file:
        process = subprocess.Popen(command, stdout=file, stderr=subprocess.PIPE, text=True)
        threading.Thread(target=sample, daemon=True).start()
        seconds, (_, complaints) = timed(process.communicate)
    if process.returncode:
        raise SystemExit(f"`{' '.join(map(str, command))}` failed:\n{complaints}")
    return seconds, max(sizes) / 1e6
