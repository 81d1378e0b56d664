"""Corrections stick, can be undone, and are forgotten on time."""

import time
from contextlib import closing

import pytest

from streamnb.config import recipe_for
from streamnb.store.connection import Connection
from streamnb.worker.rebuild import change_recipe
from streamnb.worker.undoing import undo_labels
from tests.rig import MODEL, expected_counts, noisy_examples


def answer_to(rig, text):
    rig.send(text)
    rig.drain()
    result = rig.read("results")[-1]
    direct = rig.client.classify(text)
    assert (direct.label, direct.source) == (result["label"], result.get("source"))
    return result["label"], result.get("source")


def test_a_correction_sticks_until_it_is_retracted(rig):
    rig.init(min_confidence=0.99)
    rig.learn([(f"refund my card {n}", "billing") for n in range(20)] + [("parcel is late", "delivery")])
    rig.feedback(id="x", text="refund my card", label="delivery")
    rig.drain()

    assert rig.column("receipts", "now") == ["delivery"]
    assert answer_to(rig, "  Refund my CARD") == ("delivery", "example")
    assert answer_to(rig, "refund my card!")[1] is None

    rig.feedback(id="x", retract=1)
    rig.drain()
    assert answer_to(rig, "refund my card")[1] is None


def test_conflicting_examples_go_by_weight_and_feedback_beats_a_file(rig):
    rig.learn([("thanks", "a"), ("other", "b")])
    for label, weight, expected in [
        ("b", 1, ("b", "example")),
        ("c", 2, ("c", "example")),
        ("a", 2, ("a", "example")),
    ]:
        rig.feedback(text="thanks", label=label, weight=weight)
        rig.drain()
        assert answer_to(rig, "thanks") == expected

    rig.feedback(text="tie", label="a")
    rig.feedback(text="tie", label="b")
    rig.drain()
    assert answer_to(rig, "tie")[1] is None


def test_the_lexicons_notes_reach_every_worker_and_retract_exactly(rig):
    rig.client.init(recipe_for("sentiment"))
    untrained = rig.client.classify("awful").probabilities
    for n in range(5):
        rig.feedback(id=n, text=f"terrible {n}", label="pos")
    rig.drain()
    replayed, loaded = rig.client.classify("awful"), rig.worker().learner.replica
    loaded.sync()
    assert replayed.probabilities["positive"] > untrained["positive"]
    assert loaded.counts.score(["awful"], probabilities=True).predictions(loaded.version) == [replayed]

    for n in range(5):
        rig.feedback(id=n, retract=1)
    rig.drain()
    assert (rig.client.classify("awful").probabilities, rig.redis.keys("*notes*")) == (untrained, [])


def test_the_temperature_is_fitted_by_files_and_by_feedback(rig):
    def temperature():
        return float(rig.redis.hget(rig.key("model"), "temperature"))

    rig.init(damp_scores=False)
    rig.learn(noisy_examples(100))
    fitted, before = temperature(), rig.client.classify("x").version
    assert fitted < 0.5

    assert set(rig.learn(noisy_examples(100))) == {"unchanged"}
    assert (temperature(), rig.client.classify("x").version) == (fitted, before)

    for text, label in noisy_examples(60, seed=1):
        rig.feedback(text=text, label=label)
    rig.drain()
    assert temperature() not in (fitted, 1)


@pytest.fixture
def undo(rig):
    with closing(Connection(rig.url)) as connection:
        yield lambda by, since=0, dry_run=False: {
            one.id: one.restored for one in undo_labels(connection, MODEL, by, since, dry_run=dry_run)
        }


def test_undo_brings_back_what_was_overwritten(rig, undo):
    # Given a trainee who made a label, overwrote one many times, and was confirmed or overruled on others
    rig.teach()
    rig.feedback(id="overwritten", text="refund one", label="billing", by="lead", weight=2)
    rig.drain()
    metrics = rig.client.metrics().confusion
    for n in range(20):
        rig.feedback(id="overwritten", label=f"wrong {n}", by="trainee")
    for name in ("new", "confirmed", "overruled"):
        rig.feedback(id=name, text=f"{name} text", label="wrong", by="trainee")
    rig.feedback(id="confirmed", label="wrong", by="lead")
    rig.feedback(id="overruled", label="right", by="lead")
    rig.drain()
    counts = rig.counts()

    # When it is only a dry run, nothing changes
    expected = {"overwritten": "billing", "new": None, "confirmed": "wrong", "overruled": "right"}
    assert (undo("trainee", dry_run=True), rig.counts()) == (expected, counts)

    # And otherwise only the lead's labels stand
    assert undo("trainee") == expected
    taught = [("refund my card", "billing", 1), ("parcel is late", "delivery", 1)]
    leads = [("refund one", "billing", 2), ("confirmed text", "wrong", 1), ("overruled text", "right", 1)]
    assert rig.counts() == expected_counts(taught + leads)
    assert rig.client.metrics().confusion["billing"] == metrics["billing"] == {"billing": 1}

    # And undoing the lead too does not bring the trainee's back
    assert (undo("trainee"), set(undo("lead").values())) == ({}, {None})
    assert rig.counts() == expected_counts(taught)


def test_undo_spares_what_came_before_its_time_and_needs_no_worker(rig, undo):
    rig.init()
    for at, label in ((1000, "early"), (2000, "late")):
        rig.redis.xadd(
            rig.key("feedback"), {"id": "x", "text": "hi", "label": label, "by": "qa"}, id=f"{at}-0"
        )
    assert undo("qa", since=1500) == {"x": "early"}
    assert rig.counts() == expected_counts([("hi", "early", 1)])


@pytest.mark.parametrize("batch", [1, 7, 30])
def test_max_examples_keeps_exactly_the_newest(rig, batch):
    rig.init(max_examples=5)
    examples = [(text, label, 1) for text, label in noisy_examples(30)]
    learner = rig.worker().learner
    for done, (text, label, _) in enumerate(examples, 1):
        rig.feedback(text=text, label=label)
        if done % batch == 0:
            learner.step()
            assert rig.counts() == expected_counts(examples[:done][-5:])


def test_relabelling_makes_an_example_new_again_and_files_are_forgotten_in_order(rig):
    rig.init(max_examples=3)
    rig.learn([(word, "a") for word in ("one", "two", "three", "four")])
    [two] = [name for name, row in rig.ledger().items() if row["text"] == "two"]
    rig.feedback(id=two, label="b")
    rig.feedback(text="five", label="a")
    rig.drain()
    assert rig.counts() == expected_counts([("four", "a", 1), ("two", "b", 1), ("five", "a", 1)])


def test_max_age_forgets_with_no_new_feedback(rig, monkeypatch):
    rig.init(max_age="1d")
    rig.learn((f"row {n}", "a") for n in range(450))
    tomorrow = time.time() + 90_000
    rig.redis.xadd(rig.key("feedback"), {"text": "fresh", "label": "b"}, id=f"{int(tomorrow * 1000)}-0")
    rig.drain()
    assert len(rig.ledger()) == 451

    monkeypatch.setattr("streamnb.worker.forgetting.time", type("Clock", (), {"time": lambda: tomorrow}))
    rig.drain()

    assert rig.counts() == expected_counts([("fresh", "b", 1)])
    assert rig.redis.zcard(rig.key("ages")) == 1


def test_agreeing_with_an_old_example_does_not_hold_up_forgetting(rig, monkeypatch):
    rig.init(max_age="1h")
    now = time.time()
    for name in "abc":
        rig.feedback(id=name, text=name, label="x", by="first")
    rig.redis.xadd(
        rig.key("feedback"), {"id": "a", "label": "x", "by": "second"}, id=f"{int(now + 3000)}000-0"
    )
    rig.drain()
    monkeypatch.setattr("streamnb.worker.forgetting.time", type("Clock", (), {"time": lambda: now + 4000}))
    rig.drain()
    assert rig.ledger() == {}


def test_a_file_longer_than_max_examples_can_be_learned_twice(rig):
    rig.init(max_examples=4)
    rows = [(f"row {n}", "a") for n in range(6)]
    assert (rig.learn(rows), rig.learn(rows)[2:]) == (["forgotten"] * 2 + ["learned"] * 4, ["unchanged"] * 4)


def test_undo_restores_the_last_verdict_as_it_was_spelled_unless_it_is_no_longer_allowed(rig, undo):
    rig.init()
    for n in range(12):
        rig.feedback(id="x", text="hi", label=f"Label {n}", by="lead")
    rig.feedback(id="x", label="other", by="trainee")
    assert (undo("trainee"), rig.column("receipts", "label")[-1]) == ({"x": "Label 11"}, "Label 11")

    rig.feedback(id="x", label="other", by="trainee")
    rig.drain()
    with closing(Connection(rig.url)) as connection:
        change_recipe(connection, MODEL, {"labels": "other,sales"})
    assert (undo("trainee"), rig.ledger(), rig.read("errors")) == ({"x": None}, {}, [])
