"""Each figure against scikit-learn's, on random answers with abstentions and weights."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from streamnb.evaluation import curves
from streamnb.evaluation.figures import accuracy_of, score
from streamnb.evaluation.trial import Answer


def random_answers(seed, heaviest=5):
    chance = np.random.default_rng(seed)
    labels = [f"l{number}" for number in range(chance.integers(2, 30))]
    answers = []
    for row in range(chance.integers(5, 300)):
        true = str(chance.choice(labels))
        served = true if chance.random() < 0.5 else str(chance.choice([*labels[1:], "never true", ""]))
        confidence = int(chance.integers(1, 500) * 20 + 1) / 10_000
        answers.append(Answer(row, true, served, confidence, weight=int(chance.integers(heaviest)) + 1))
    return answers


@pytest.mark.parametrize("seed", range(20))
def test_figures_equal_scikit_learns(seed):
    answers, beta = random_answers(seed), (0.5, 1, 2)[seed % 3]
    _, true, served, _, _, weights, *_ = map(np.array, zip(*answers, strict=True))
    labels = sorted({*true, *served} - {""})
    given = {"y_true": true, "y_pred": served, "sample_weight": weights}

    def theirs(average=None, **how):
        return metrics.precision_recall_fscore_support(
            **given, labels=labels, beta=beta, average=average, **how
        )

    ours = score(answers, beta)

    assert ours.accuracy == pytest.approx(metrics.accuracy_score(**given))
    assert ours.macro_f1 == pytest.approx(metrics.f1_score(**given, labels=labels, average="macro"))
    assert ours.coverage == pytest.approx(np.average(served != "", weights=weights))
    assert ours.answered_accuracy == pytest.approx(
        np.average(true == served, weights=weights * (served != ""))
    )
    for average, rates in (("macro", ours.macro), ("micro", ours.micro)):
        expected = theirs(average=average, zero_division=0)[:3]
        assert (rates.precision, rates.recall, rates.fbeta) == pytest.approx(expected)
    each = [(one.precision, one.recall, one.fbeta, one.support) for one in map(ours.labels.get, labels)]
    np.testing.assert_allclose(np.array(each, float).T, theirs(zero_division=np.nan))
    axis = [*labels, ""]
    matrix = [[ours.confusion.get(row, {}).get(column, 0) for column in axis] for row in axis]
    assert matrix == metrics.confusion_matrix(**given, labels=axis).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_curves_equal_scikit_learns(seed):
    answers = random_answers(seed, heaviest=1)
    right, confidences = zip(*((one.is_right, one.confidence) for one in answers if one.served), strict=True)

    bins, cuts = curves.reliability(answers), curves.coverage_curve(answers)

    ours = [[one.accuracy for one in bins], [one.confidence for one in bins]]
    np.testing.assert_allclose(ours, calibration_curve(right, confidences, n_bins=10, strategy="uniform"))
    precisions = metrics.precision_recall_curve(right, confidences)[0][-2::-1]
    np.testing.assert_allclose([cut.precision for cut in cuts], precisions)
    assert cuts[-1].coverage == len(right) / len(answers)


def test_a_heavy_row_does_not_narrow_the_interval():
    light = [Answer(0, "a", "a"), Answer(1, "a", "b")]
    assert accuracy_of([one._replace(weight=1000) for one in light]) == pytest.approx(accuracy_of(light))


def test_an_ellipse_is_that_many_deviations_from_the_mean():
    points = np.random.default_rng(0).multivariate_normal([3, -7], [[4, 1.5], [1.5, 1]], 500)
    offsets = curves.ellipse(points, 3) - points.mean(axis=0)
    np.testing.assert_allclose((offsets @ np.linalg.inv(np.cov(points.T)) * offsets).sum(axis=1), 9)
