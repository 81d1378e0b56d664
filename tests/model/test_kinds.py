"""Each kind of model against scikit-learn, also after examples have come and gone."""

import pickle
import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB

from streamnb import Message, NaiveBayes, Recipe
from streamnb.config import PRESETS, recipe_for
from streamnb.errors import ConfigError, InvalidInputError
from tests.rig import noisy_examples

WORDS = recipe_for("any", "plain").changed({"ngrams": 1, "char_grams": False})
PEERS = {"multinomial": MultinomialNB, "complement": ComplementNB, "bernoulli": BernoulliNB}


def corpus(labels, count=300, seed=0):
    chance = random.Random(seed)
    vocabulary, odds = [f"w{n}" for n in range(400)], [1 / (n + 1) for n in range(400)]
    texts = [" ".join(chance.choices(vocabulary, odds, k=chance.randint(3, 25))) for _ in range(count)]
    return (
        texts,
        [f"l{chance.randrange(labels)}" for _ in texts],
        [chance.choice([1, 1, 2, 90]) for _ in texts],
    )


def with_history(model, items, labels, weights, passing):
    """Teach the examples, among others that are scored against and then retracted."""
    for number, example in enumerate(zip(items, labels, weights, strict=True)):
        model.learn_one(passing[number % len(passing)], f"l{number % 7}", 3, id=str(number))
        model.learn_one(*example)
        model.predict_one(example[0])
    for number in range(len(items)):
        model.retract(str(number))
    return model


def table(model, items, peer):
    return np.array(
        [[chances[label] for label in peer.classes_] for chances in model.predict_proba_many(items)]
    )


@pytest.mark.parametrize("labels", [2, 11])
@pytest.mark.parametrize(
    "narrowing", [{}, {"min_count": 4}, {"selected": [f"w{n}" for n in range(0, 999, 2)]}]
)
@pytest.mark.parametrize("counting", ["set", "bag"])
@pytest.mark.parametrize("kind", PEERS)
def test_text_models_equal_scikit_learn(kind, counting, narrowing, labels):
    texts, truths, weights = corpus(labels)
    prior = "uniform" if kind == "complement" else "learned"
    model = NaiveBayes(WORDS, kind=kind, counting=counting, alpha=0.3, prior=prior, **narrowing)
    with_history(model, texts, truths, weights, corpus(2, seed=5)[0])
    binary = counting == "set" or kind == "bernoulli"
    vectoriser = CountVectorizer(binary=binary, vocabulary=narrowing.get("selected"))
    matrix = vectoriser.fit_transform(texts)
    kept = matrix.T @ weights >= narrowing.get("min_count", 0)
    peer = PEERS[kind](alpha=0.3).fit(matrix[:, kept], truths, weights)

    unseen = [f"w0 {text}" for text in corpus(2, 50, seed=1)[0]]

    expected = peer.predict_proba(vectoriser.transform(unseen)[:, kept])
    assert np.abs(table(model, unseen, peer) - expected).max() < 1e-9


@pytest.mark.parametrize(
    ("prior", "settings"),
    [("uniform", {"fit_prior": False}), ('{"L0": 9, "l1": 1}', {"class_prior": [0.9, 0.1]})],
)
def test_a_prior_can_be_uniform_or_given(prior, settings):
    texts, truths, _ = corpus(2)
    model, vectoriser = NaiveBayes(WORDS, labels="l0,l1", prior=prior), CountVectorizer(binary=True)
    model.learn_many(texts, truths)
    matrix = vectoriser.fit_transform(texts)
    peer = MultinomialNB(**settings).fit(matrix, truths)
    assert np.abs(table(model, texts, peer) - peer.predict_proba(matrix)).max() < 1e-9


def test_raising_zero_to_one_leaves_the_other_counts_alone():
    model = NaiveBayes(WORDS, counting="bag", smoothing="zero-to-one")
    model.learn_many(["a a a b", "c c c c c b"], ["x", "y"])
    joint = {label: np.exp(score) for label, score in model.joint_log_likelihood("a c").items()}
    assert joint == pytest.approx({"x": 1 / 2 * 3 / 4 * 1 / 4, "y": 1 / 2 * 1 / 6 * 5 / 6})


def test_a_keyword_in_every_example_does_not_rule_its_label_out():
    model = NaiveBayes(recipe_for("any", "keywords"), keywords="free,Call Now,中奖")
    model.learn_one("FREE! call now", "spam", 9)
    model.learn_one("see you, now call me", "ham", 9)
    assert model.predict_many(["call now", "free, call now", "lunch?", " "]) == ["spam", "spam", "ham", None]
    model.learn_one("恭喜中奖了 free call now", "spam", 9)
    assert model.predict_one("你中奖 call now") == "spam"


def measurements(count, seed):
    chance = np.random.default_rng(seed)
    truths = chance.integers(5, size=count)
    rows = chance.normal(truths[:, None] * [1, 0.2, 30], [1, 2, 50]) + np.array([0, 1e6, 0])
    return rows, [dict(zip("abc", row, strict=True)) for row in rows.tolist()], [f"l{n}" for n in truths]


def test_gaussian_equals_scikit_learn_even_after_huge_values_have_passed_through():
    rows, items, truths = measurements(200, 0)
    model = NaiveBayes(recipe_for("any", "gaussian"))
    with_history(model, items, truths, [1] * 200, [{"a": 1e99, "b": 1e-300}, {"c": 0.1, "d": -7}])
    peer = GaussianNB().fit(rows, truths)
    rows, items, _ = measurements(50, 1)
    assert np.abs(table(model, items, peer) - peer.predict_proba(rows)).max() < 1e-8


@pytest.mark.parametrize("unit", [1e-6, 1e6, 1e12])
def test_a_field_on_another_scale_does_not_blur_the_others(unit):
    rows, items, truths = measurements(200, 0)
    times = np.random.default_rng(2).normal(size=200)
    model = NaiveBayes(recipe_for("any", "gaussian"))
    items = [{**item, "time": time * unit} for item, time in zip(items, times.tolist(), strict=True)]
    model.learn_many(items, truths)
    rows = np.column_stack([rows, times])
    peer = GaussianNB().fit(rows, truths)
    assert np.abs(table(model, items, peer) - peer.predict_proba(rows)).max() < 1e-3


def test_text_and_values_are_weighed_together():
    rows, items, truths = measurements(200, 0)
    texts, vectoriser = corpus(2, 200)[0], CountVectorizer(binary=True)
    model = NaiveBayes(WORDS, gaussian=True)
    messages = [Message(text=text, values=values) for text, values in zip(texts, items, strict=True)]
    model.learn_many(messages, truths)
    matrix = vectoriser.fit_transform(texts)
    words, numbers = MultinomialNB().fit(matrix, truths), GaussianNB().fit(rows, truths)
    both = words.predict_proba(matrix) * numbers.predict_proba(rows) / numbers.class_prior_
    assert np.abs(table(model, messages, words) - both / both.sum(axis=1, keepdims=True)).max() < 1e-8


def test_odd_values_give_an_answer_or_a_reason():
    model = NaiveBayes(gaussian=True)
    model.learn_many([{"x": 1, "same": 5}, {"x": 1, "same": 5}], ["low", "high"])
    assert model.classify({"x": 2}).reason == "no_known_tokens"
    model.learn_many([{"x": 9, "rare": 1}, {"x": 0}, {"x": 8}], ["high", "low", "high"])
    assert model.predict_many([{"x": 1e100}, {"x": 0.5, "rare": 1}, {"new": 1}, {}]) == [
        "high",
        "low",
        None,
        None,
    ]
    with pytest.raises(InvalidInputError, match="Scale it down"):
        model.learn_one({"x": 1e101}, "high")


def test_a_field_that_never_varied_does_not_drown_the_others():
    model = NaiveBayes(gaussian=True)
    model.learn_many([{"a": a, "flag": 0} for a in (1, 2, 8, 9)], [*"xxyy"])
    assert model.predict_one({"a": 1.2, "flag": 500}) == "x"


@pytest.mark.parametrize("nothing", ["", "none", "Off", "all"])
def test_a_list_is_cleared_by_the_usual_words(nothing):
    listing = Recipe(keywords="free", stop_words="the", selected=["free"], selected_by="ig")
    assert listing.changed(dict.fromkeys(("keywords", "stop_words", "selected"), nothing)) == Recipe()


def test_the_same_text_with_other_values_is_not_remembered():
    model = NaiveBayes(gaussian=True)
    model.learn_many([Message(text="order", values={"sum": n}) for n in (1, 2, 3, 80, 90)], [*"aaabb"])
    answers = [model.classify(Message(text="order", values={"sum": n})) for n in (85, 2.0)]
    assert [(answer.label, answer.source) for answer in answers] == [("b", None), ("a", "example")]


@pytest.mark.parametrize("preset", sorted(PRESETS.keys() - {"sentiment"}))
def test_every_preset_explains_its_scores_and_survives_pickling(preset):
    model = NaiveBayes(recipe_for("any", preset), gaussian=True, ngrams="1-3")
    examples = noisy_examples(90)
    messages = [Message(text=f"like {text}", values={"n": len(text)}) for text, _ in examples]
    model.learn_many(messages, [label for _, label in examples])

    for message in (Message(text=f"I hate {examples[0][0]} a lot a lot", values={"n": 9}), {"n": 40}):
        found = model.classify(message, explain=True).explanation
        sums = {label: sum(pull.towards[label] for pull in found.words + found.others) for label in "abc"}
        assert sums == pytest.approx(found.scores)
        assert pickle.loads(pickle.dumps(model)).predict_proba_one(message) == model.predict_proba_one(
            message
        )


def test_alpha_follows_the_size_of_the_counts():
    tuned = Recipe(alpha=64)
    assert [(recipe.alpha, recipe.length_weighting) for recipe in (
        Recipe(kind="bernoulli"), tuned.changed({"min_count": "2"}), tuned.changed({"kind": "complement"}),
        tuned.changed({"kind": "Bernoulli", "alpha": "0.5"}),
    )] == [(0.1, False), (0.1, False), (64, True), (0.5, False)]  # fmt: skip


@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ({"kind": "bernoulli", "length_weighting": True}, "plain counts"),
        ({"ngrams": "2-1"}, "like 1 or 1-3"),
        ({"prior": '{"a": 1, "b": 2}'}, "in `labels`"),
        ({"labels": "a,b", "prior": '{"a": 1, "b": 0}'}, "above 0"),
        ({"keywords": "the", "stop_words": "english"}, "'the' as 0 tokens"),
        ({"labels": "negative,neutral,positive", "lexicon": True, "stemmer": "porter"}, "lexicon=false"),
        ({"rules": "[{name: 1}]"}, "not JSON"),
        ({"rules": '{"name": "a", "label": "b"}'}, "item 1. Give the rule"),
        ({"rules": [{"name": "a", "label": "b", "pattern": "(?<=a)b"}]}, "no lookaround"),
        ({"rules": [{"name": n, "label": "b", "pattern": r"a\d{900}"} for n in range(6)]}, "smaller counts"),
        ({"labels": "a,c", "rules": [{"name": "a", "label": "b", "keywords": "x"}]}, "one of `labels`"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused_with_a_cure(settings, cure):
    with pytest.raises(ConfigError, match=cure):
        NaiveBayes(**settings)


def test_a_selection_does_not_outlive_the_features_that_it_names():
    selecting = Recipe(selected=["parcels"])
    with pytest.raises(ConfigError, match="select again"):
        selecting.changed({"stemmer": "porter"})
    assert selecting.changed({"stemmer": "porter", "selected": ""}).selected == ()
