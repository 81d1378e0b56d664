import numpy as np
import pytest

from streamnb import NaiveBayes, Recipe
from streamnb.model import calibration
from streamnb.model.counts import Counts
from streamnb.model.labels import Label
from streamnb.model.leaving_out import leave_out
from streamnb.model.lessons import Lesson
from tests.rig import noisy_examples


def learned(examples, **settings):
    lessons = [Lesson(text, Label(label, label), 1) for text, label in examples]
    counts = Counts(Recipe(**settings))
    counts.learn(lessons)
    return counts, lessons


def test_leaving_one_out_equals_never_having_learned_it():
    examples = noisy_examples(40)
    counts, lessons = learned(examples, scale_alpha=False)
    before = counts.raw_scores([examples[0][0]]).matrix

    scores = leave_out(counts, lessons)

    for place in (7, 39):
        others, _ = learned(examples[:place] + examples[place + 1 :], scale_alpha=False)
        expected = others.raw_scores([examples[place][0]]).matrix[0]
        for key in "abc":
            assert scores.matrix[place, counts.slots.by_key[key]] == pytest.approx(
                expected[others.slots.by_key[key]]
            )
    np.testing.assert_allclose(counts.raw_scores([examples[0][0]]).matrix, before)


def test_an_overconfident_recipe_is_tempered_without_being_asked():
    def overconfidence(**settings):
        model = NaiveBayes(damp_scores=False, **settings)
        model.learn_many(*zip(*noisy_examples(1500), strict=True))
        answers = [(model.classify(text), label) for text, label in noisy_examples(1500, seed=1)]
        return np.mean([answer.confidence - (answer.label == label) for answer, label in answers])

    assert overconfidence(calibrate=False) > 0.15
    assert abs(overconfidence()) < 0.04


def test_copies_of_a_text_do_not_vouch_for_each_other():
    examples = noisy_examples(400)
    once, twice = (
        learned(examples, alpha=8),
        learned(examples + [(text.upper(), label) for text, label in examples]),
    )
    assert calibration.fit_temperature(*twice) == pytest.approx(calibration.fit_temperature(*once), rel=0.02)
    # And if only one copy is at hand, it is not used.
    assert calibration.hold_out(twice[0], twice[1][:400])[1] == 0


def test_a_few_easy_examples_do_not_make_it_certain():
    counts, lessons = learned([(f"{word} {n}", word) for n in range(20) for word in ("refund", "parcel")])
    assert 1 <= calibration.fit_temperature(counts, lessons) < 2


def test_a_threshold_keeps_its_promise_on_new_texts():
    counts, lessons = learned(noisy_examples(3000))
    held, _ = calibration.hold_out(counts, lessons)
    found = calibration.threshold_for(held, 1, 0.9, len(lessons))
    counts.use(Recipe(min_confidence=found.min_confidence))

    texts, truths = zip(*noisy_examples(3000, seed=1), strict=True)
    right = [
        label == truth for label, truth in zip(counts.score(texts).labels(), truths, strict=True) if label
    ]

    assert np.mean(right) == pytest.approx(0.91, abs=0.025)
    assert len(right) / 3000 == pytest.approx(found.coverage, abs=0.04)
    assert calibration.threshold_for(held, 1, 0.9999, len(lessons)) is None
    assert calibration.threshold_for(held, 1, 0.4, len(lessons))[:2] == (0, 1)
