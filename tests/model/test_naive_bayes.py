import math
import pickle
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from streamnb import NaiveBayes
from streamnb.config import recipe_for
from streamnb.errors import InvalidInputError
from streamnb.model.counts import Counts
from tests.rig import expected_counts


def trained(examples, **settings):
    model = NaiveBayes(**settings)
    model.learn_many(examples.keys(), examples.values())
    return model


def random_examples(count, labels, seed=0):
    chance = random.Random(seed)
    words = ["".join(chance.choices("abcdefgh", k=chance.randint(1, 8))) for _ in range(400)]
    texts = [" ".join(chance.choices(words, k=chance.randint(1, 20))) for _ in range(count)]
    return texts, chance.choices([f"l{n:02}" for n in range(labels)], range(1, labels + 1), k=count)


@pytest.mark.parametrize("labels", [2, 5, 40])
def test_the_plain_preset_equals_scikit_learn(labels):
    texts, truths = random_examples(900, labels)
    weights = [1 + index % 3 for index in range(800)]
    model = NaiveBayes(recipe_for("any", "plain"))
    for text, truth, weight in zip(texts, truths, weights, strict=False):
        model.learn_one(text, truth, weight)
    vectoriser = CountVectorizer(analyzer=model.features)
    reference = MultinomialNB().fit(vectoriser.fit_transform(texts[:800]), truths[:800], weights)

    ours = [[row[label] for label in reference.classes_] for row in model.predict_proba_many(texts[800:])]

    np.testing.assert_allclose(
        ours, reference.predict_proba(vectoriser.transform(texts[800:])), atol=1e-9, rtol=0
    )


def test_the_default_recipe_follows_the_formula_in_the_manual():
    texts, truths = random_examples(200, labels=6)
    model = NaiveBayes(calibrate=False)
    for text, truth in zip(texts, truths, strict=True):
        model.learn_one(text, truth)
        model.predict_one(text)  # So that alpha has to move along the way.
    counts = expected_counts((text, truth, 1) for text, truth in zip(texts, truths, strict=True))
    totals = {label: sum(row.values()) for label, row in counts.items()}
    vocabulary = set().union(*counts.values())
    text = texts[0] + " never seen"
    features = model.features(text)

    odds = {}
    for label, total in totals.items():
        alpha = 16 * 2 ** (round(8 * math.log2(total * len(totals) / sum(totals.values()))) / 8)
        chances = [
            (counts[label].get(feature, 0) + alpha) / (total + alpha * len(vocabulary))
            for feature in vocabulary.intersection(features)
        ]
        odds[label] = (
            math.exp(sum(map(math.log, chances)) / len(features) ** 0.5) * truths.count(label) ** 0.25
        )

    expected = {label: share / sum(odds.values()) for label, share in odds.items()}
    assert model.predict_proba_one(text) == pytest.approx(expected, rel=1e-9)


def test_an_emoji_needs_no_blanks():
    model = trained({"😍": "pos", "😡": "neg"})
    assert model.predict_many(["parcel😡", "😡😡😡", "ok😍"]) == ["neg", "neg", "pos"]


def test_other_scripts_need_no_setting():
    model = trained(
        {"отличный сервис": "pos", "服务很好": "pos", "ужасная доставка": "neg", "质量太差": "neg"}
    )
    model.learn_many(["บริการดีมาก", "ส่งของช้ามาก"], ["pos", "neg"])
    assert model.predict_many(["отличный", "这个质量太差了", "ของช้า"]) == ["pos", "neg", "neg"]


def test_negation_survives():
    model = NaiveBayes()
    model.learn_many(
        ["it is good", "it is good", "it is not good", "it isn't good"], ["pos", "pos", "neg", "neg"]
    )
    soups = ["the soup isn't good", "the soup isn’t good", "the soup is not good", "the soup is good"]
    assert model.predict_many(soups) == ["neg", "neg", "neg", "pos"]


def test_one_label_is_not_enough():
    model = trained({f"win prize {n} at noon": "spam" for n in range(50)}, labels=("spam", "ham"))
    answer = model.classify("lunch at noon?")
    assert (answer.label, answer.reason, answer.confidence, answer.probabilities) == ("", "not_ready", 0, {})
    assert model.predict_one("lunch at noon?") is None


@pytest.mark.parametrize("text", ["", "   ", "zzzz"])
def test_nothing_to_go_on_is_not_the_commonest_label(text):
    assert trained({"a": "x", "b": "x", "c": "y"}).classify(text).reason == "no_known_tokens"


def test_a_blank_text_teaches_nothing():
    model = NaiveBayes()
    assert (model.learn_one(" \n", "x"), model.labels) == (False, [])


def test_a_long_text_has_finite_probabilities():
    text = " ".join(f"word{n}" for n in range(800))
    model = trained({text: "pos", "awful": "neg"})
    assert sum(model.predict_proba_one(text).values()) == pytest.approx(1)
    assert model.predict_many([text, text + " unheard"]) == ["pos", "pos"]


@pytest.mark.parametrize("order", [("b", "a"), ("a", "b")])
def test_a_tie_abstains_with_the_same_guess_whichever_label_came_first(order):
    model = NaiveBayes()
    model.learn_many(["same", "same"], order)
    answer = model.classify("same")
    assert (answer.label, answer.reason, answer.guess, answer.confidence) == ("", "low_confidence", "a", 0.5)


def test_an_unsure_answer_becomes_a_guess():
    examples = {"refund now": "billing", "late now": "delivery"}
    sure = trained(examples).classify("now late")
    assert trained(examples, min_confidence=sure.confidence).classify("now late").label == "delivery"
    unsure = trained(examples, min_confidence=sure.confidence + 0.0001).classify("now late")
    assert (unsure.label, unsure.guess, unsure.confidence) == ("", "delivery", sure.confidence)


def test_labels_ignore_case_and_show_their_first_spelling():
    assert trained({"a": "Spam", "b": " SPAM ", "c": "ham"}).labels == ["ham", "Spam"]


steps = st.tuples(st.sampled_from("wxyz"), st.text("abc ", max_size=12), st.sampled_from([None, *"ABCDEF"]))


@given(st.lists(steps, max_size=25))
def test_history_leaves_no_trace(history):
    model, held = NaiveBayes(), {}
    for name, text, label in history:
        if label is None:
            assert model.retract(name) == (held.pop(name, None) is not None)
        elif model.learn_one(text, label, id=name):
            held[name] = (text, label)
        model.predict_one(text)
    afresh = NaiveBayes()
    afresh.learn_many([text for text, _ in held.values()], [label for _, label in held.values()])

    assert model.labels == afresh.labels
    for _, text, _ in history:
        assert model.predict_one(text) == afresh.predict_one(text)
        assert model.predict_proba_one(text) == pytest.approx(afresh.predict_proba_one(text), rel=1e-12)


@pytest.mark.parametrize(
    ("texts", "labels", "code"),
    [
        (["a", "b"], ["x", " "], "bad_field"),
        (["a", "b"], ["x", 1], "bad_field"),
        (["a", None], ["x", "y"], "bad_field"),
        (["a", "b"], ["x"], "bad_field"),
        ("ab", "xy", "bad_field"),
        (["a", "b"], ["x", "é" * 65], "too_large"),
        (["a", "é" * 140_000], ["x", "y"], "too_large"),
        (["a"] * 1001, [str(n) for n in range(1001)], "too_large"),
    ],
)
def test_a_bad_example_is_refused_and_nothing_is_learned(texts, labels, code):
    model = NaiveBayes()
    with pytest.raises(InvalidInputError) as refusal:
        model.learn_many(texts, labels)
    assert (refusal.value.code, model.labels) == (code, [])


def test_a_pickled_model_answers_alike_and_goes_on_learning():
    model = trained({"refund": "billing", "parcel": "delivery"})
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded.predict_proba_one("refund") == model.predict_proba_one("refund")
    loaded.learn_one("password", "account")
    assert (loaded.predict_one("password"), model.predict_one("password")) == ("account", None)


def test_threads_can_share_a_model():
    texts, truths = random_examples(600, labels=3)
    shared, alone = NaiveBayes(calibrate=False), NaiveBayes(calibrate=False)
    alone.learn_many(texts, truths)
    with ThreadPoolExecutor(4) as threads:
        list(
            threads.map(
                lambda text, truth: (shared.learn_one(text, truth), shared.predict_one(text)), texts, truths
            )
        )
    assert shared.predict_proba_one(texts[0]) == pytest.approx(alone.predict_proba_one(texts[0]))


def test_learning_one_at_a_time_is_learning_all_at_once():
    texts, truths = random_examples(3_000, labels=130)
    singly, together = NaiveBayes(), NaiveBayes()
    for text, truth in zip(texts, truths, strict=True):
        singly.learn_one(text, truth)
    together.learn_many(texts, truths)
    singly = pickle.loads(pickle.dumps(singly))
    assert singly.labels == together.labels
    assert singly.predict_proba_one("abc de") == pytest.approx(together.predict_proba_one("abc de"))


def test_an_example_is_checked_against_those_not_yet_counted():
    model = NaiveBayes()
    model.learn_one("a", "Spam", id="only")
    model.learn_one("b", "ham", id="only")
    model.learn_one("c", "SPAM")
    model.learn_one("d", "spam")
    with pytest.raises(InvalidInputError):
        model.learn_many(["e", "f"], ["other", " "])
    assert (model.labels, model.predict_many(["a", "b", "d"])) == (["ham", "SPAM"], [None, "ham", "SPAM"])


def test_a_model_can_learn_after_a_loader_has_made_its_arrays_read_only():
    model, buffers = NaiveBayes(), []
    model.learn_many(["refund", "parcel"], ["billing", "delivery"])
    stored = pickle.dumps(model, 5, buffer_callback=buffers.append)
    frozen = [bytes(buffer) for buffer in buffers]
    before = [bytearray(buffer) for buffer in frozen]
    loaded = pickle.loads(stored, buffers=frozen)
    loaded.learn_one("password", "login")
    assert (loaded.predict_one("my password"), frozen) == ("login", before)


def test_a_copy_shares_nothing_with_its_model():
    model = NaiveBayes()
    model.learn_one("refund", "billing")
    copy(model).learn_one("parcel", "delivery")
    assert model.labels == ["billing"]


def test_ctrl_c_loses_no_example_that_was_accepted(monkeypatch, request):
    # A shell starts a background job with Ctrl-C ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    model, run = NaiveBayes(), Counts.run
    model.learn_one("refund", "billing")
    model.learn_one("parcel", "delivery", id="p")
    monkeypatch.setattr(Counts, "run", lambda *given: signal.raise_signal(signal.SIGINT) or run(*given))
    with pytest.raises(KeyboardInterrupt):
        model.predict_one("refund")
    monkeypatch.undo()
    assert (model.labels, model.retract("p")) == (["billing", "delivery"], True)


@pytest.mark.parametrize("texts", [{"price": 1.0}, SimpleNamespace(columns=["text"])])
def test_names_of_fields_are_not_taken_for_texts(texts):
    with pytest.raises(InvalidInputError, match="where a list belongs"):
        NaiveBayes().predict_many(texts)
