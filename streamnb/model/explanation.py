"""Splits a text's score into the pull of each word."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamnb.config import LONGEST_NGRAM
from streamnb.fields import parse_values
from streamnb.model.alphabet import CODE
from streamnb.model.bayes import MOODS, REMEMBERED
from streamnb.model.counts import Counts
from streamnb.model.features import GRAM_LENGTH, SPAN, Reader
from streamnb.model.inputs import Inputs
from streamnb.model.kernel import Matrix, weigh_each_feature
from streamnb.model.mood import NEUTRAL, UNREADABLE
from streamnb.model.text import pack, unpack
from streamnb.schemas import Explanation, Prediction, Pull


def predict(counts: Counts, inputs: Inputs, version: int, explained: bool) -> list[Prediction]:
    predictions = counts.score(*inputs, probabilities=True).predictions(version)
    if not explained:
        return predictions
    pairs = zip(predictions, counts.prepare(inputs.texts, inputs.values), strict=True)
    return [prediction.model_copy(update={"explanation": _explain(counts, one)}) for prediction, one in pairs]


def _explain(counts: Counts, prepared: str) -> Explanation | None:
    """Return None if the model has nothing to go on."""
    scored = counts.raw_scores([prepared])
    [task], [scores] = scored.tasks, scored.matrix
    if task["verdict"] > REMEMBERED:
        return None
    texts, numbers = counts.reading.split([prepared])
    reader, labels = counts.reading.scratch.reader_for(()), counts.model.counts.labels
    words = unpack(reader.line[: reader.starts[reader.facts[0]["tokens"]]] & np.uint32(CODE)).split(" ")[1:-2]

    pulls = _feature_pulls(counts, reader, texts, len(words)) * task["scale"]
    absent = labels["absent"] * task["scale"]
    if counts.recipe.lexicon:
        for part in (pulls, absent):
            part[..., labels["examples"] == 0] = part[..., [task["lowest"]]]
    others = {"prior": labels["prior"].copy()}
    if task["counts_absence"]:
        others["with no word present"] = absent
    for values in numbers:
        _, names, densities = counts.gaussians.densities([parse_values(values)], len(labels))
        others |= {f"value {name}": density for name, density in zip(names, densities, strict=True)}
    if task["mood"] != UNREADABLE:
        evidence = np.pad(labels["moods"][:MOODS, task["mood"]], (0, len(labels) - MOODS))
        valences = reader.valences[1 : len(words) + 1].astype(float)
        if task["mood"] == NEUTRAL:
            others["no strong feeling"] = evidence
        else:
            pulls += np.outer(valences / valences.sum(), evidence)

    by_word: dict[str, NDArray[np.float64]] = {}
    for word, pull in zip(words, pulls, strict=True):
        by_word[word] = by_word.get(word, 0) + pull
    ranked = [slot for slot in np.argsort(-scores, kind="stable") if np.isfinite(scores[slot])]

    def by_label(values: NDArray[np.float64]) -> dict[str, float]:
        # Only differences between labels matter, so each part is shown around zero.
        centred = (values[ranked] - values[ranked].mean()) * counts.temperature
        return dict(zip(scored.names[ranked], centred.tolist(), strict=True))

    return Explanation(
        scores=by_label(scores),
        log_joint=dict(zip(scored.names[ranked], scores[ranked].tolist(), strict=True)),
        words=[Pull(name=word, towards=by_label(pull)) for word, pull in by_word.items()],
        others=[Pull(name=name, towards=by_label(pull)) for name, pull in others.items()],
    )


def _feature_pulls(counts: Counts, reader: Reader, text: Sequence[str], words: int) -> Matrix:
    """Give each word its own features, and an equal share of each run of words that it is in."""
    features = reader.facts[0]["features"]
    weights = np.empty((features, len(counts.slots)))
    weigh_each_feature(counts.model, reader, pack(text), weights)
    starts, lengths = np.divmod(reader.spans[:features], SPAN)
    is_gram = lengths == GRAM_LENGTH
    pulls = np.zeros((words, len(counts.slots)))
    # The second character of a gram is always inside its word.
    first, last = (
        np.maximum(np.searchsorted(reader.starts[1 : words + 1], character, side="right") - 1, 0)
        for character in (starts + is_gram, np.where(is_gram, starts + 1, starts + lengths - 1))
    )
    for offset in range(LONGEST_NGRAM):
        inside = first + offset <= last
        np.add.at(pulls, first[inside] + offset, weights[inside] / (last - first + 1)[inside, None])
    return pulls
