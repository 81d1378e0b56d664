import json
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb import NaiveBayes
from streamnb.config import recipe_for
from streamnb.files.examples import Examples
from streamnb.store import ledger, served
from streamnb.worker import pace
from streamnb.worker.receipts import Settled
from streamnb.worker.training import train
from tests.rig import expected_counts


def limit_commits(monkeypatch, room):
    monkeypatch.setattr(pace, "FIRST_ROOM", room)
    monkeypatch.setattr(pace, "_MOST_ROOM", room)


def test_feedback_by_id_learns_the_message(rig):
    rig.teach()
    message = rig.send("my card password")
    rig.drain()

    entry = rig.feedback(id=message, label="Account", by="qa", colour="ignored")
    rig.drain()

    receipt = {
        "entry": entry,
        "id": message,
        "outcome": "learned",
        "label": "Account",
        "version": "2",
        "now": "Account",
    }
    assert rig.read("receipts")[-1] == receipt
    assert rig.counts()["account"] == expected_counts([("my card password", "account", 1)])["account"]


def test_feedback_with_only_text_is_named_after_its_entry(rig):
    entry = rig.feedback(text="refund", label="billing", weight=3)
    rig.drain()
    assert (rig.column("receipts", "id"), rig.counts()) == (
        [f"fb:{entry}"],
        expected_counts([("refund", "billing", 3)]),
    )

    rig.feedback(id=f"fb:{entry}", label="other")
    rig.drain()
    assert rig.counts() == expected_counts([("refund", "other", 1)])


@pytest.mark.parametrize("one_commit", [True, False])
def test_relabelling_moves_the_counts(rig, one_commit):
    rig.send("win a prize", id="m")
    for label in ["spam", "spam", "ham", " HAM ", "ham"]:
        rig.feedback(id="m", label=label)
        if not one_commit:
            rig.drain()
    rig.drain()

    assert rig.column("receipts", "outcome") == [
        "learned",
        "unchanged",
        "relabelled",
        "unchanged",
        "unchanged",
    ]
    assert rig.column("receipts", "label") == ["spam", "spam", "ham", "ham", "ham"]
    assert rig.counts() == expected_counts([("win a prize", "ham", 1)])


def test_a_retraction_leaves_no_trace(rig):
    rig.teach()
    before = rig.counts(), rig.client.classify("refund now").probabilities, rig.client.metrics().confusion

    for fields in ({"retract": 1}, {"text": "refund now", "label": "new"}, {"retract": 1}, {"retract": 1}):
        rig.feedback(id="x", **fields)
        rig.drain()

    assert rig.column("receipts", "outcome")[2:] == ["unchanged", "learned", "retracted", "unchanged"]
    assert rig.column("receipts", "version")[2:] == ["1", "2", "3", "3"]
    assert (
        rig.counts(),
        rig.client.classify("refund now").probabilities,
        rig.client.metrics().confusion,
    ) == before


def test_an_edit_changes_nothing_until_it_is_labelled(rig):
    rig.send("first draft", id="m")
    rig.feedback(id="m", label="a")
    rig.drain()
    rig.send("final text", id="m")
    rig.drain()
    assert (rig.column("results", "id"), rig.counts()) == (
        ["m", "m"],
        expected_counts([("first draft", "a", 1)]),
    )

    rig.feedback(id="m", label="a")
    rig.drain()
    assert (rig.column("receipts", "outcome")[-1], rig.counts()) == (
        "relabelled",
        expected_counts([("final text", "a", 1)]),
    )


def test_an_example_outlives_its_message(rig):
    message = rig.send("refund")
    rig.feedback(id=message, label="a")
    rig.drain()
    rig.redis.xdel(rig.key("messages"), message)
    rig.feedback(id=message, label="b")
    rig.drain()
    assert rig.counts() == expected_counts([("refund", "b", 1)])


def test_feedback_waits_for_its_message_and_holds_up_no_other(rig):
    # Given a message that is stuck with a worker
    rig.init()
    rig.send("stuck message", id="stuck")
    rig.hold(1)
    for fields in ({"label": "a"}, {"retract": 1}, {"label": "b"}):
        rig.feedback(id="stuck", **fields)
    rig.feedback(id="nowhere", label="a")
    other = rig.feedback(text="free", label="c")

    # When feedback is learned, only the other id has an answer
    rig.worker().learner.step()
    assert (rig.column("receipts", "entry"), rig.read("errors")) == ([other], [])

    # And when the message is answered, the rest follows in order
    rig.drain(reclaim_after=0.01)
    assert rig.column("receipts", "outcome")[1:] == ["learned", "retracted", "learned"]
    assert rig.column("errors", "code") == ["unknown_id"]
    assert rig.counts() == expected_counts([("free", "c", 1), ("stuck message", "b", 1)])


@pytest.mark.parametrize("backlog", [0, 700])
def test_feedback_waits_for_an_edit_in_the_backlog(rig, monkeypatch, backlog):
    monkeypatch.setattr("streamnb.store.backlog._PAGE_BYTES", 1000)
    rig.send("first draft", id="m")
    rig.send("never edited", id="n")
    rig.drain()
    rig.client.send_many(["filler"] * backlog)
    rig.send("final text", id="m")
    rig.feedback(id="m", label="a")
    rig.feedback(id="n", label="b")

    learner = rig.worker().learner
    for _ in range(10):
        learner.step()
    assert rig.column("receipts", "id") == ["n"]
    rig.drain()

    assert rig.counts() == expected_counts([("final text", "a", 1), ("never edited", "b", 1)])


def test_feedback_is_not_about_an_edit_made_after_it(rig):
    for second in range(1, 40):
        rig.redis.xadd(
            rig.key("messages"), {"id": "m", "text": f"draft {second}"}, id=f"170000000{second:02}00-0"
        )
    rig.redis.xadd(rig.key("feedback"), {"id": "m", "label": "a"}, id="1700000003550-0")
    rig.drain()
    assert rig.counts() == expected_counts([("draft 35", "a", 1)])


def test_words_built_to_collide_are_counted_apart(rig):
    # These differences cancel in any plain polynomial hash modulo 2**64.
    differences = np.array([1])
    for gap in [1] + [2] * 8 + [4] * 7 + [8] * 2:
        differences = np.convolve(differences, [1, *[0] * (gap - 1), -1])
    words = ["".join(chr(0x17000 + max(sign * int(step), 0)) for step in differences) for sign in (1, -1)]
    for word in words:
        rig.feedback(text=word, label="a")
        rig.drain()
    assert rig.counts() == expected_counts((word, "a", 1) for word in words)


@pytest.mark.parametrize("tokeniser", ["builtin", "tweet"])
def test_odd_characters_are_stored_and_leave_no_trace(rig, tokeniser):
    rig.init(tokeniser=tokeniser)
    rig.feedback(id="odd", text='&#xD800; &#10; a\x00b "q" \\ \x1f \u2028 \U0010ffff \uffff', label="a")
    rig.drain()
    assert '"' in rig.counts()["a"]

    rig.feedback(id="odd", retract=1)
    rig.drain()
    assert (rig.column("receipts", "outcome"), rig.counts()) == (["learned", "retracted"], {})


def test_whole_numbers_in_values_do_not_grow_past_the_limit(rig):
    rig.feedback(
        text="hi", label="a", values=json.dumps(dict.fromkeys(map(str, range(1700)), 1), separators=",:")
    )
    rig.drain()
    assert rig.column("receipts", "outcome") == ["learned"]


def test_much_parked_feedback_is_all_released(rig):
    rig.init()
    for n in range(700):
        rig.feedback(id=rig.send(f"w{n}"), label="a")
    learner = rig.worker().learner
    while learner.step():
        pass
    assert rig.length("receipts") == 0

    rig.drain()

    assert rig.counts() == expected_counts((f"w{n}", "a", 1) for n in range(700))


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"id": "nobody", "label": "a"}, "unknown_id"),
        ({"id": "0-0", "label": "a"}, "unknown_id"),
        ({"id": "0-" + "9" * 30, "label": "a"}, "unknown_id"),
        ({"text": "hi"}, "missing_field"),
        ({"label": "a"}, "missing_field"),
        ({"text": "hi", "retract": 1}, "missing_field"),
        ({"id": "x", "label": "a", "retract": 1}, "bad_field"),
        ({"id": "x", "retract": "perhaps"}, "bad_field"),
        ({"id": "", "text": "hi", "label": "a"}, "bad_field"),
        ({"text": "hi", "label": ""}, "bad_field"),
        ({"text": "hi", "label": "  "}, "bad_field"),
        *(({"text": "hi", "label": "a", "weight": weight}, "bad_field") for weight in (0, -1, 1.5, "x", "")),
        ({"text": "hi", "label": "a", "weight": 1_000_001}, "too_large"),
        ({"text": "hi", "label": "é" * 65}, "too_large"),
        ({"text": "hi", "label": "a", "by": "x" * 513}, "too_large"),
        ({"text": "x" * 300_000, "label": "a"}, "too_large"),
        ({"text": b"\xff", "label": "a"}, "bad_encoding"),
        ({"text": " \n", "label": "a"}, "no_tokens"),
        ({"values": '{"x": 1}', "label": "a"}, "no_tokens"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_feedback_is_reported_and_the_rest_is_learned(rig, fields, code):
    rig.send("an answered message")
    bad = rig.add("feedback", fields)
    rig.feedback(text="good", label="b")

    rig.drain()

    assert [(error["stream"], error["entry"], error["code"]) for error in rig.read("errors")] == [
        ("feedback", bad, code)
    ]
    assert rig.counts() == expected_counts([("good", "b", 1)])


def test_a_rejected_message_cannot_be_labelled(rig):
    rig.send("fine")
    rig.feedback(id=rig.send("bad role", role="boss"), label="a")
    rig.send("fine")
    rig.drain()
    assert rig.column("errors", "code") == ["bad_field", "unknown_id"]


def test_a_refused_relabel_keeps_the_example(rig):
    rig.feedback(id="x", text="refund", label="a")
    rig.feedback(id="x", text=" ", label="b")
    rig.drain()
    assert rig.counts() == expected_counts([("refund", "a", 1)])


def test_the_sentiment_recipe_has_three_labels_and_their_short_forms(rig):
    rig.client.init(recipe_for("sentiment"))
    for label in ("NEG", "Positive", "neu", "spam"):
        rig.feedback(text="hello", label=label)
    rig.drain()
    [error] = rig.read("errors")
    assert rig.column("receipts", "label") == ["negative", "positive", "neutral"]
    assert (error["code"], "--model" in error["detail"]) == ("unknown_label", True)


def test_a_thousand_labels_work_and_one_more_is_refused(real_rig):
    rig = real_rig
    for _ in range(2):
        for n in range(1000):
            rig.feedback(text=f"{n:x}", label=f"label {n}")
    rig.feedback(text="more", label="one more")
    rig.drain()

    metrics = rig.read("metrics")[-1]
    assert (metrics["support"], metrics["precision:label 999"], len(metrics)) == ("1000", "1.0", 4009)
    assert rig.column("errors", "code") == ["too_large"]


def test_large_weights_and_long_texts_stay_exact(rig):
    examples = [("é", "a", 1_000_000)] * 3 + [
        (" ".join(f"w{n}x{m}" for n in range(3000)), "b", 1) for m in range(3)
    ]
    for text, label, weight in examples:
        rig.feedback(text=text, label=label, weight=weight)
    rig.drain()
    assert rig.counts() == expected_counts(examples)


def test_metrics_score_what_was_served(rig):
    # Given four messages, answered by a model that then learns more
    rig.init(metrics_window=4)
    rig.teach()
    truths = [("refund", "billing"), ("refund", "Delivery"), ("card", "delivery"), ("parcel", "delivery")]
    ids = [rig.send(text) for text, _ in truths]
    rig.drain()

    for message, (_, truth) in zip(ids, truths, strict=True):
        rig.feedback(id=message, label=truth, weight=100)
    rig.drain()

    metrics = rig.read("metrics")[-1]
    assert json.loads(metrics["confusion"]) == {
        "billing": {"billing": 1},
        "delivery": {"billing": 2, "delivery": 1},
    }
    assert [float(metrics[name]) for name in ("precision:billing", "recall:delivery", "accuracy")] == [
        1 / 3,
        1 / 3,
        0.5,
    ]
    assert (metrics["sample"], metrics["support"], metrics["coverage"]) == ("all", "4", "1.0")


def test_text_never_served_is_scored_just_before_it_is_learned(rig):
    for text, label in [
        ("refund", "a"),
        ("parcel", "b"),
        ("refund", "a"),
        ("password", "c"),
        ("password", "b"),
    ]:
        last = rig.feedback(text=text, label=label)
    rig.drain()
    assert (rig.client.metrics().confusion, rig.client.metrics().coverage) == (
        {"a": {"a": 1}, "b": {"c": 1}},
        0.4,
    )

    rig.feedback(id=f"fb:{last}", label="c")
    rig.drain()
    assert rig.client.metrics().confusion == {"a": {"a": 1}, "c": {"c": 1}}


def test_a_retraction_lets_an_older_id_back_into_the_window(rig):
    rig.init(metrics_window=1)
    rig.teach()
    rig.feedback(id="old", text="refund", label="billing")
    rig.feedback(id="new", text="refund", label="delivery")
    rig.drain()
    assert rig.client.metrics().accuracy == 0

    rig.feedback(id="new", retract=1)
    rig.drain()
    assert rig.client.metrics().accuracy == 1


@pytest.mark.parametrize("source", ["stream", "file"])
def test_a_chain_that_is_broken_midway_is_undone_from_there_and_learned_once(rig, monkeypatch, source):
    # Given one example to a commit, and a third commit that loses while the fourth is worked out
    limit_commits(monkeypatch, 1)
    rig.init()
    examples = [(f"text {name}", name) for name in "abcde"]
    learner, sent = rig.worker().learner, []

    def send_commit(*commit, send=learner.ledger.send_commit):
        learner.ledger.await_commit()
        sent.append(commit)
        if len(sent) == 3:
            rig.redis.delete(rig.key("lease"))
            rival = rig.worker().learner

            def commit_nothing():
                with rival.chain() as chain:
                    return chain.commit(chain.draft(()), Settled([], [], {}))

            assert rival.ledger.in_turn(commit_nothing)
        send(*commit)

    monkeypatch.setattr(learner.ledger, "send_commit", send_commit)

    if source == "stream":
        for text, label in examples:
            rig.feedback(text=text, label=label)
        assert learner.step() is False
        assert (sorted(learner.replica.counts.labels), learner.receipts) == (["a", "b"], 2)
        learner.step()
        outcomes = rig.column("receipts", "outcome")
    else:
        rows = (Examples([0], [text], [label], [1], [None]) for text, label in examples)
        outcomes = [outcome for _, outcome in train(learner, rows)]

    assert outcomes == ["learned"] * 5
    assert rig.counts() == expected_counts((text, label, 1) for text, label in examples)


@pytest.mark.parametrize("held_as", ["messages", "examples", "parked"])
def test_short_feedback_on_long_texts_reads_only_some_of_them_at_once(real_rig, monkeypatch, held_as):
    # Given limits that two texts exceed
    rig, text, ids = real_rig, "word " * 200, list("abcdefgh")
    for module in (ledger, served):
        monkeypatch.setattr(module, "_MOST_BYTES", 1_500)
    monkeypatch.setattr(ledger, "_IDS_PER_READ", 1)
    rig.init()
    learner = rig.worker().learner
    for name in ids:
        if held_as != "examples":
            rig.send(text, id=name)
        if held_as != "messages":
            rig.feedback(id=name, text=text, label="old")
    learner.step() if held_as == "parked" else rig.drain()
    entries = [rig.feedback(id=name, label="new") for name in ids]
    rig.send("This keeps a turn to one commit.")

    learner.step()

    assert learner.ledger.progress().cursor == entries[1]
    rig.drain()
    assert rig.counts() == expected_counts([(text, "new", len(ids))])
    assert rig.column("receipts", "label").count("new") == len(ids)


@pytest.mark.parametrize(("seconds", "growth"), [(0.01, 4), (0.125, 2), (1, 1)])
def test_commits_grow_only_while_they_are_quick_to_work_out(monkeypatch, seconds, growth):
    monkeypatch.setattr(pace, "time", SimpleNamespace(perf_counter=iter([0, seconds]).__next__))
    sizes = pace.Pace()
    sizes.committed(pace.FIRST_ROOM, size=1_000)
    assert sizes.room == growth * pace.FIRST_ROOM


def test_a_backlog_of_feedback_gives_way_to_messages(rig, monkeypatch):
    limit_commits(monkeypatch, 1)
    rig.init()
    for label in "abc":
        rig.feedback(text="text", label=label)
    rig.send("waiting")
    rig.worker().learner.step()
    assert rig.column("receipts", "label") == ["a"]


texts = st.sampled_from(
    ["refund my card", "my parcel", "café 😡", "cafe\u0301", "质量太差", "isn't good :(", " "]
)
labelling = st.fixed_dictionaries(
    {"text": texts, "label": st.sampled_from(["a", "A ", "b", "c", "d", "e"]), "weight": st.integers(1, 3)}
)
steps = st.tuples(st.sampled_from("wxyz"), labelling | st.just({"retract": 1}), st.sampled_from([None, 0, 1]))


@settings(max_examples=40)
@given(history=st.lists(steps, max_size=20), room=st.sampled_from([1, 300, 64_000]))
def test_redis_holds_exactly_the_remaining_examples(rig, monkeypatch, history, room):
    # Given any history, learned in any batches and chains of commits by two workers
    limit_commits(monkeypatch, room)
    rig.redis.flushall()
    rig.init(metrics_window=3)
    learners, held = [rig.worker().learner, rig.worker().learner], {}
    for name, fields, learner in history:
        rig.feedback(id=name, **fields)
        if "retract" in fields:
            held.pop(name, None)
        elif fields["text"].strip():
            held[name] = (fields["text"], fields["label"].strip().lower(), fields["weight"])
        if learner is not None:
            learners[learner].step()
    while learners[0].step():
        pass

    # Then Redis, and the memory of each worker, are as if only what remains had been learned
    assert rig.counts() == expected_counts(held.values())
    assert rig.length("receipts") + rig.length("errors") == len(history)
    assert rig.redis.zcard(rig.key("window:all")) == len(held)
    newest = sorted(rig.ledger().values(), key=lambda example: example["order"])[-3:]
    cells = json.loads(rig.redis.hget(rig.key("model"), "progress") or "{}").get("tallies", {}).get("all", {})
    assert {(true, served): n for true, served, n in cells.get("cells", [])} == Counter(
        (example["label"], example.get("served", "")) for example in newest
    )
    afresh = NaiveBayes()
    for example in held.values():
        afresh.learn_one(*example)
    for learner in learners:
        learner.replica.sync()
        [answer] = learner.replica.counts.score(["my café isn't 差"], probabilities=True).probabilities()
        folded = {label.lower(): chance for label, chance in answer.items()}
        assert folded == pytest.approx(afresh.predict_proba_one("my café isn't 差"), rel=1e-12)
