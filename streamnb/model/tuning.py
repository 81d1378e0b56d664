"""Fits a recipe to a set of examples, by cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.config import Recipe
from streamnb.errors import ConfigError, InvalidInputError
from streamnb.model.counts import Counts
from streamnb.model.error_weighting import weigh_by_error
from streamnb.model.folds import FOLDS, folds_of, scores_by_key
from streamnb.model.lessons import PLAIN_FACTOR, Lesson

Slots = NDArray[np.intp]
Bias = NDArray[np.float64]

_FEWEST_EXAMPLES = 50
_MOST_EXAMPLES = 30_000
_LEAST_GAIN, _BEARABLE_LOSS = 0.001, 0.01
_BOOTSTRAP_DRAWS = 100
_ALPHAS = (4, 8, 16, 32, 64, 128, 256)
_PRIOR_WEIGHTS = (0, 0.25, 0.5)
_MOST_BIASED_LABELS = 10
_BIAS_STEPS = np.linspace(-1, 1, 41)
_SMOOTHING = np.hanning(11)


class Tuned(NamedTuple):
    recipe: Recipe
    error_weighting: bool
    before: float
    after: float
    """Cross-validated macro-F1 of the recipe that was given, and of the search."""
    is_gain: bool = True
    """Whether it is better, and too surely so to be much worse on new texts."""


class _Candidate(NamedTuple):
    recipe: Recipe
    error_weighting: bool


def tune(
    recipe: Recipe, lessons: Sequence[Lesson], report: Callable[[int, int], None] = lambda *_: None
) -> Tuned:
    """Search for a better recipe. The lessons must come in a fixed order that has no pattern."""
    keys = sorted({lesson.label.key for lesson in lessons})
    if len(lessons) < _FEWEST_EXAMPLES or len(keys) < 2:
        raise InvalidInputError(
            "too_few", f"Tuning needs {_FEWEST_EXAMPLES} examples of two or more labels. Teach it more first."
        )
    if recipe.selected_by:
        raise ConfigError(
            "These examples chose the selected features, so tuning on them would flatter every recipe. "
            "Run `streamnb features --keep all`, tune, and then select again."
        )
    is_weighted = any(lesson.factor != PLAIN_FACTOR for lesson in lessons)
    lessons = [lesson._replace(factor=PLAIN_FACTOR) for lesson in lessons[:_MOST_EXAMPLES]]
    truths = np.searchsorted(keys, [lesson.label.key for lesson in lessons])
    folds = folds_of(lessons)
    current = _Candidate(recipe, is_weighted and recipe.length_weighting)
    candidates = [current, *_candidates(recipe)]

    # Only the best label is kept per candidate, since all their scores would not fit for many labels.
    scored = _cross_validate(
        candidates, lessons, folds, keys, report, keep_scores=len(keys) <= _MOST_BIASED_LABELS
    )
    # Each fold is answered by the choice that the other folds make, so the search cannot flatter itself.
    answers = np.empty_like(truths)
    for fold in range(FOLDS):
        number, bias = _choose(scored, truths, folds != fold)
        answers[folds == fold] = scored[number].answers(bias)[folds == fold]
    before, after = _macro_f1(truths, scored[0].best), _macro_f1(truths, answers)
    least_gain = max(_LEAST_GAIN, 2 * _standard_error(truths, scored[0].best, answers) - _BEARABLE_LOSS)

    number, bias = _choose(scored, truths, folds >= 0)
    chosen, weighted = candidates[number]
    if bias is not None:
        chosen = chosen.changed({"bias": dict(zip(keys, bias.round(2).tolist(), strict=True))})
    return Tuned(chosen, weighted, before, after, number > 0 and after - before >= least_gain)


class _Outcome(NamedTuple):
    best: Slots
    """-1 where the model abstained."""
    scores: NDArray[np.float64] | None

    def answers(self, bias: Bias | None) -> Slots:
        if self.scores is None or bias is None:
            return self.best
        return np.where(self.best < 0, -1, (self.scores + bias).argmax(axis=1))


def _candidates(recipe: Recipe) -> Iterator[_Candidate]:
    # Without length weighting, counts are too small for these alphas and for factors.
    unit = 1 if recipe.length_weighting else 1 / 64
    for weighted, alpha, prior_weight in product({False, recipe.length_weighting}, _ALPHAS, _PRIOR_WEIGHTS):
        settings: dict[str, object] = {
            "alpha": alpha * unit,
            "scale_alpha": True,
            "prior_weight": prior_weight,
            "bias": {},
        }
        yield _Candidate(recipe.changed(settings), weighted)


def _cross_validate(
    candidates: Sequence[_Candidate],
    lessons: Sequence[Lesson],
    folds: Slots,
    keys: Sequence[str],
    report: Callable[[int, int], None],
    keep_scores: bool,
) -> list[_Outcome]:
    shape = (len(lessons), len(keys))
    outcomes = [_Outcome(np.full(shape[0], -1), np.zeros(shape) if keep_scores else None) for _ in candidates]
    rounds = list(product(range(FOLDS), {candidate.error_weighting for candidate in candidates}))
    for done, (fold, weighted) in enumerate(rounds):
        report(done, len(rounds))
        rows = np.flatnonzero(folds == fold)
        texts, rest = (
            [lessons[row].text for row in rows.tolist()],
            [lessons[row] for row in np.flatnonzero(folds != fold).tolist()],
        )
        counts = Counts(candidates[0].recipe)
        counts.learn(weigh_by_error(counts.recipe, rest) if weighted and rest else rest)
        for candidate, outcome in zip(candidates, outcomes, strict=True):
            if candidate.error_weighting == weighted:
                counts.use(candidate.recipe)
                scores, answered = scores_by_key(counts, texts, keys)
                outcome.best[rows[answered]] = scores[answered].argmax(axis=1)
                if outcome.scores is not None:
                    outcome.scores[rows[answered]] = scores[answered]
    return outcomes


def _choose(outcomes: Sequence[_Outcome], truths: Slots, rows: NDArray[np.bool_]) -> tuple[int, Bias | None]:
    """Return the number of the candidate that does best on these rows, and the bias that it does so with."""
    options: list[tuple[int, Bias | None]] = [(number, None) for number in range(len(outcomes))]
    for number, outcome in enumerate(outcomes):
        if number and outcome.scores is not None:
            options[number] = number, _fit_bias(outcome.scores[rows], truths[rows])
    return max(
        options, key=lambda option: _macro_f1(truths[rows], outcomes[option[0]].answers(option[1])[rows])
    )


def _standard_error(truths: Slots, before: Slots, after: Slots) -> float:
    """Return that of the gain in macro-F1, by the bootstrap."""
    draws = np.random.default_rng(0).integers(len(truths), size=(_BOOTSTRAP_DRAWS, len(truths)))
    return float(
        np.std(
            [_macro_f1(truths[rows], after[rows]) - _macro_f1(truths[rows], before[rows]) for rows in draws]
        )
    )


def _fit_bias(scores: NDArray[np.float64], truths: Slots) -> NDArray[np.float64]:
    """Shift one label at a time to where macro-F1 is best, smoothed so as not to chase noise."""
    bias = np.zeros(scores.shape[1])
    for label in range(len(bias) if len(bias) > 2 else 1):
        rivals = scores + np.where(np.arange(len(bias)) == label, -np.inf, bias)
        rival, rival_score = rivals.argmax(axis=1), rivals.max(axis=1)
        curve = [
            _macro_f1(truths, np.where(scores[:, label] + step > rival_score, label, rival))
            for step in _BIAS_STEPS
        ]
        bias[label] = _BIAS_STEPS[np.convolve(curve, _SMOOTHING, "same").argmax()]
    return bias


def _macro_f1(truths: Slots, answers: Slots) -> float:
    true = np.bincount(truths)
    served = np.bincount(answers + 1, minlength=len(true) + 1)[1 : len(true) + 1]
    right = np.bincount(truths[truths == answers], minlength=len(true))
    return float(np.mean(2 * right[true > 0] / (true + served)[true > 0]))
