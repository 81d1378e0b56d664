"""How one worker's speed and memory move when one thing grows tenfold."""

import statistics
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase

from datasets import read

from races.backlogs import BACKLOG
from races.figures import Figure, per_second
from races.programs import write_examples
from races.workers import WARM_UP, our_worker
from races.workloads import Workload

TIMES = 10


def _shifted(steps: int) -> dict[int, int]:
    alphabets = ascii_lowercase, ascii_uppercase
    return str.maketrans("".join(alphabets), "".join(each[steps:] + each[:steps] for each in alphabets))


# Shifting the alphabet makes a language of new words, with the lengths and frequencies of the old.
DIALECTS = [_shifted(steps) for steps in range(TIMES)]


def tenfold(workload: Workload) -> Iterator[Figure]:
    size = workload.size(BACKLOG)
    warm_up, *tenths = workload.messages(WARM_UP, *[size] * TIMES)
    usual, large = tenths[: workload.rounds], list(chain.from_iterable(tenths))
    long = list(map(" ".join, zip(*tenths, strict=True)))
    examples = list(zip(*read(workload.train), strict=True))

    def measure(train: Path, backlogs: list[list[str]]) -> tuple[float, str]:
        with our_worker(train) as worker:
            worker.answer(warm_up)
            first = worker.answer(backlogs[0])
            in_redis = worker.client.info("memory")["used_memory"] / 1e6
            rate = statistics.median([first, *map(worker.answer, backlogs[1:])])
        return rate, f"{per_second(rate)}, {worker.peak_megabytes:,.0f} MB, Redis {in_redis:,.0f} MB"

    with tempfile.TemporaryDirectory() as folder:
        translated = ((text.translate(dialect), label) for dialect in DIALECTS for text, label in examples)
        split = ((text, f"{label}-{at % TIMES}") for at, (text, label) in enumerate(examples))
        cases = {
            "Ten times the vocabulary": (
                write_examples(Path(folder, "words.jsonl"), translated),
                [[text.translate(DIALECTS[at % TIMES]) for at, text in enumerate(texts)] for texts in usual],
            ),
            "Ten times the labels": (write_examples(Path(folder, "labels.jsonl"), split), usual),
            "Ten times the text length": (workload.train, [long]),
            "Ten times the backlog": (workload.train, [large]),
        }
        base, detail = measure(workload.train, usual)
        yield Figure("The usual sizes", detail, ratio=1)
        for subject, case in cases.items():
            rate, detail = measure(*case)
            yield Figure(subject, detail, ratio=rate / base)
