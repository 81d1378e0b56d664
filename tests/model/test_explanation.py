import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb import NaiveBayes
from streamnb.config import recipe_for
from tests.rig import noisy_examples

EXAMPLES = noisy_examples(200)
WORDS = [
    *EXAMPLES[0][0].split(),
    *EXAMPLES[1][0].split(),
    "great",
    "not",
    "never arrived",
    "😡",
    "质量",
    "?",
    "unseen",
]


def taught(preset, names, examples=EXAMPLES):
    model = NaiveBayes(recipe_for("any", preset), remember=False)
    model.learn_many(
        [text for text, label in examples if label in names],
        [names[label] for _, label in examples if label in names],
    )
    return model


@pytest.fixture(
    scope="module",
    params=[
        ("default", {"a": "A", "b": "B", "c": "C"}),
        ("plain", {"a": "A", "b": "B"}),
        ("sentiment", {"a": "neg", "b": "pos", "c": "neu"}),
        ("sentiment", {"a": "neg", "b": "pos"}),
        ("sentiment", {}),
    ],
)
def model(request):
    return taught(*request.param)


@given(words=st.lists(st.sampled_from(WORDS), max_size=12))
def test_the_parts_sum_to_the_score_and_the_score_gives_the_probabilities(model, words):
    answer = model.classify(" ".join(words), explain=True)
    assert (answer.explanation is None) == (answer.probabilities == {})
    if explanation := answer.explanation:
        parts = [*explanation.words, *explanation.others]
        sums = {label: sum(part.towards[label] for part in parts) for label in explanation.scores}
        total = sum(map(math.exp, sums.values()))
        assert sums == pytest.approx(explanation.scores, abs=1e-9)
        assert {label: math.exp(score) / total for label, score in sums.items()} == pytest.approx(
            answer.probabilities
        )


def test_each_word_pulls_towards_its_label_with_its_stem_folded_in():
    model = NaiveBayes()
    model.learn_many(["refund", "parcel"], ["billing", "delivery"])
    words = model.classify("Refunded zzz parcels zzz", explain=True).explanation.words
    pulls = {word.name: word.towards["billing"] for word in words}
    assert (list(pulls), pulls["zzz"]) == (["refunded", "zzz", "parcels"], 0)
    assert pulls["refunded"] > 0 > pulls["parcels"]


def test_the_lexicons_verdict_goes_to_the_words_behind_it():
    words = taught("sentiment", {}).classify("it never arrived", explain=True).explanation.words
    assert [word.name for word in words if word.towards["negative"] > 0] == ["never", "arrived"]
