"""Retraining, tuning and changing a recipe."""

import random
from contextlib import closing

import pytest
from sklearn.metrics import f1_score

from streamnb import NaiveBayes, Recipe
from streamnb.errors import ConfigError, InvalidInputError, StoreError
from streamnb.model import tuning
from streamnb.model.labels import Label
from streamnb.model.lessons import Lesson
from streamnb.store import commit
from streamnb.store.connection import Connection
from streamnb.worker.rebuild import Rebuild, apply_tuning, change_recipe
from streamnb.worker.study import Study
from tests.rig import MODEL, expected_counts, noisy_examples


@pytest.fixture
def connection(rig):
    with closing(Connection(rig.url)) as connection:
        yield connection


def sum_of_ledger(rig):
    rows = rig.ledger().values()
    return expected_counts(
        (row["text"], row["label"], row.get("weight", 1), row.get("factor", 256)) for row in rows
    )


def retrain(connection, report=lambda *_: None):
    study = Study(connection, MODEL)
    return Rebuild(connection, MODEL, study, study.snapshot.recipe).run(report)


def test_retrain_mends_damaged_counts(rig, connection):
    rig.teach()
    counts = rig.counts()
    rig.redis.hset(rig.key("counts:billing"), "junk", 5)
    rig.redis.delete(rig.key("counts:delivery"))

    assert retrain(connection) == 2

    assert (rig.counts(), rig.client.classify("parcel").label) == (counts, "delivery")
    assert {rig.redis.ttl(key) for key in rig.redis.keys("*")} == {-1}


@pytest.mark.parametrize("log_bytes", [1, 10**7])
def test_what_is_learned_and_asked_during_a_rebuild_is_kept(rig, connection, monkeypatch, log_bytes):
    monkeypatch.setattr(commit, "_LOG_BYTES", log_bytes)
    for name in "abc":
        rig.feedback(id=name, text=f"text {name}", label=name)
    rig.drain()

    def meanwhile(*_):
        for fields in (
            {"id": "a", "retract": 1},
            {"id": "b", "label": "c"},
            {"id": "d", "text": "new", "label": "New"},
        ):
            rig.feedback(**fields)
            rig.drain()
        assert rig.client.classify("new").label == "New"

    retrain(connection, meanwhile)

    assert rig.counts() == expected_counts([("text b", "c", 1), ("text c", "c", 1), ("new", "new", 1)])
    assert (sorted(rig.ledger()), rig.client.classify("new").label) == (["b", "c", "d"], "New")


def test_a_rebuild_that_fails_leaves_the_model_whole(rig, connection):
    rig.teach()
    counts = rig.counts()
    with pytest.raises(StoreError, match="changed the recipe"):
        retrain(connection, lambda *_: change_recipe(connection, MODEL, {"min_confidence": 0.5}))
    assert (rig.counts(), rig.redis.keys("*shadow*")) == (counts, [])


def test_a_changed_recipe_equals_one_that_was_there_from_the_start(rig, connection):
    rig.teach()
    before = rig.client.classify("my parcel")
    change_recipe(connection, MODEL, {"char_grams": "false", "alpha": "2"}, lambda *_: None)

    afresh = NaiveBayes(char_grams=False, alpha=2)
    afresh.learn_many(["refund my card", "parcel is late"], ["billing", "delivery"])
    after = rig.client.classify("my parcel")
    assert after.probabilities == pytest.approx(afresh.predict_proba_one("my parcel"))
    assert after.version > before.version
    with pytest.raises(ConfigError, match="has examples of 'billing'"):
        change_recipe(connection, MODEL, {"labels": "delivery,other"})


def test_new_limits_and_windows_take_effect(rig, connection):
    for text, label in noisy_examples(12):
        rig.feedback(text=text, label=label)
    rig.drain()
    change_recipe(connection, MODEL, {"max_examples": 8, "metrics_window": 3})
    assert (len(rig.ledger()), rig.counts()) == (8, sum_of_ledger(rig))
    assert rig.client.metrics().support == round(3 * rig.client.metrics().coverage)


def test_factors_are_stored_so_that_retraction_stays_exact(rig, connection):
    # Given a model with error weighting, and an example that came while it was being applied
    rig.learn(noisy_examples(120))
    study = Study(connection, MODEL)
    rig.feedback(id="late", text="came late", label="a")
    rig.drain()
    apply_tuning(connection, MODEL, study, tuning.Tuned(Recipe(alpha=64), True, 0, 1), lambda *_: None)
    factors = {name: row.get("factor", 256) for name, row in rig.ledger().items()}
    assert (len(set(factors.values())) > 50, factors["late"], rig.counts()) == (True, 256, sum_of_ledger(rig))

    # When examples are confirmed, relabelled and retrained, the counts are still the ledger's sum
    confirmed, relabelled, *_ = factors
    rig.feedback(id=confirmed, label=rig.ledger()[confirmed]["label"], by="qa")
    rig.feedback(id=relabelled, label="other", by="other person")
    rig.drain()
    counts = rig.counts()
    retrain(connection)
    assert rig.counts() == counts == sum_of_ledger(rig)
    assert rig.ledger()[confirmed].get("factor", 256) == factors[confirmed]

    # And undoing the relabel brings its factor back
    rig.feedback(id=relabelled, by="other person", undo=0)
    rig.drain()
    assert rig.ledger()[relabelled].get("factor", 256) == factors[relabelled]

    # And retracting everything leaves nothing
    for name in factors:
        rig.feedback(id=name, retract=1)
    rig.drain()
    assert (rig.counts(), rig.redis.keys("*notes*")) == ({}, [])


def test_tuning_mends_a_poor_recipe_whatever_order_it_was_taught_in(real_rig):
    rig, examples = real_rig, noisy_examples(1200)
    texts, truths = zip(*noisy_examples(3000, seed=1), strict=True)

    def macro_f1():
        return f1_score(truths, [answer.label for answer in rig.client.classify_many(texts)], average="macro")

    outcomes = []
    for ordered in (examples, sorted(examples, key=lambda example: example[1])):
        rig.redis.flushall()
        rig.init(alpha=100_000, scale_alpha=False, prior_weight=1)
        rig.learn(ordered)
        before = macro_f1()
        with closing(Connection(rig.url)) as connection:
            study = Study(connection, MODEL)
            tuned = tuning.tune(study.snapshot.recipe, study.lessons())
            apply_tuning(connection, MODEL, study, tuned, lambda *_: None)
        assert macro_f1() > before + 0.1
        assert (tuned.before, tuned.after) == pytest.approx((before, macro_f1()), abs=0.05)
        outcomes.append((tuned, rig.counts()))
    assert outcomes[0] == outcomes[1]


def test_too_few_examples_cannot_be_tuned(rig, connection):
    rig.teach()
    with pytest.raises(InvalidInputError, match="50 examples"):
        tuning.tune(Recipe(), Study(connection, MODEL).lessons())


def test_noise_is_seldom_taken_for_a_gain():
    def gains(seed):
        chance = random.Random(seed)
        labels = [Label(name, name) for name in "ab"]
        lessons = [Lesson(text, chance.choice(labels), 1) for text, _ in noisy_examples(80)]
        return tuning.tune(Recipe(), lessons).is_gain

    assert sum(map(gains, range(10))) <= 1
