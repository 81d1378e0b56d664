"""The compiled functions that Python calls. One pass over a batch tokenises, scores and learns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.bayes import REMEMBERED, learn, mood_key, score
from streamnb.model.evidence import weigh_features
from streamnb.model.features import Reader, Spans, drop_repeats, read_features
from streamnb.model.jit import kernel, step, unchecked_kernel
from streamnb.model.keywords import lists_found
from streamnb.model.likelihood import can_change
from streamnb.model.mood import UNREADABLE, read_mood
from streamnb.model.parts import Model
from streamnb.model.probing import Records, prefetch_row
from streamnb.model.table import has_room
from streamnb.model.text import Packed

Matrix = NDArray[np.float64]


@unchecked_kernel
def run_tasks(
    model: Model,
    tasks: Records,
    first: int,
    reader: Reader,
    texts: Packed,
    numbers: Matrix,
    scores: Matrix,
    start: int,
) -> int:
    """Do the task of each text from `start` on. Return the text that a table has no room for, or else -1.

    Text 0 has task `first`. Each matrix has a row per task, or one that they all reuse.
    """
    for index in range(start, len(texts.bounds) - 1):
        task = tasks[first + index]
        keys = reader.keys[: _read(model, reader, texts, index, reader.spans[:0])]
        _take_notes(model, reader, task)
        if task["weight"] and not (
            can_change(model, keys, task["label"]) & has_room(model.notes, reader.seen[:2], task["label"])
        ):
            return index
        if task["score"]:
            score(
                model,
                reader,
                keys,
                task,
                numbers[min(first + index, len(numbers) - 1)],
                scores[min(first + index, len(scores) - 1)],
            )
            task["answer"] = task["best"] if task["verdict"] <= REMEMBERED else -1
        if task["weight"]:
            learn(model, keys, task)
    return -1


@kernel
def weigh_each_feature(model: Model, reader: Reader, text: Packed, weights: Matrix) -> None:
    """Fill a row with ln P(feature | label) for each feature of the text last scored."""
    for feature in range(read_text(model, reader, text, 0)):
        weigh_features(model, reader.keys[feature : feature + 1], reader.seen, weights[feature])


@step
def read_text(model: Model, reader: Reader, texts: Packed, index: int) -> int:
    """Leave a text's features in the reader, ready to be named, and return their number."""
    return _read(model, reader, texts, index, reader.spans)


@step
def _read(model: Model, reader: Reader, texts: Packed, index: int, spans: Spans) -> int:
    text = texts.codes[texts.bounds[index] : texts.bounds[index + 1]]
    count = read_features(reader, text, model.settings[0], spans)
    if model.settings[0]["bag"]:
        for key in reader.keys[:count]:
            prefetch_row(model.counts.rows, key)
    else:
        count = drop_repeats(reader.keys[:count], spans, reader.met, reader.seen, model.counts.rows)
    reader.facts[0]["features"] = count
    return count


@step
def _take_notes(model: Model, reader: Reader, task: Any) -> None:
    """Find the keys of the notes on the text last read, and leave them at the start of `reader.seen`."""
    task["fingerprint"] = reader.facts[0]["fingerprint"] ^ task["salt"]
    task["mood"] = read_mood(reader, model.lexicon) if model.settings[0]["lexicon"] else UNREADABLE
    if len(model.keywords):
        task["keyword_lists"] = lists_found(reader, model.keywords)
    reader.seen[0], reader.seen[1] = task["fingerprint"], mood_key(task["mood"])
