"""The review queues, the audit metrics and the drift alerts."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from streamnb import Alert, Reviewer
from streamnb.errors import InvalidInputError
from streamnb.model.metrics import wilson
from tests.rig import MODEL, noisy_examples


@pytest.fixture
def reviewer(rig):
    rig.init()
    with Reviewer("qa", rig.url, MODEL) as reviewer:
        yield reviewer


def take_all(reviewer, queue):
    return list(iter(lambda: reviewer.take(queue), None))


def test_the_unsure_queue_keeps_the_least_sure_and_no_near_duplicates(rig, reviewer):
    rig.init(audit_share=0, review_size=3)
    rig.teach()
    floods = [f"Where on earth has order {n} got to, I wonder?" for n in range(50)]
    rig.client.send_many(
        ["refund my card now", "refund my card", " ", "my parcel", *floods, "refund my parcel"]
    )
    rig.drain()

    flood, *others = take_all(reviewer, "unsure")

    assert (flood.text in floods, flood.guess) == (True, None)
    assert [item.text for item in others] == ["refund my parcel", "my parcel"]
    assert others[1].guess == "delivery"


def test_the_audit_queue_is_a_bounded_uniform_sample_that_hides_the_guess(real_rig):
    rig = real_rig
    rig.init(review_size=400)
    rig.teach()
    rig.client.send_many(["refund my card please"] * 3000 + ["no idea"] * 1000)
    rig.drain()

    with Reviewer("qa", rig.url, MODEL) as reviewer:
        items = take_all(reviewer, "audit")

    assert (len(items), {item.guess for item in items}) == (400, {None})
    assert sum(item.text == "no idea" for item in items) == pytest.approx(100, abs=45)  # Five deviations.


def test_two_people_never_get_the_same_message(rig, reviewer):
    rig.client.send_many(text for text, _ in noisy_examples(120))
    rig.drain()
    with ThreadPoolExecutor(4) as people:
        taken = [
            item.id
            for items in people.map(take_all, [reviewer] * 4, ["audit", "unsure"] * 2)
            for item in items
        ]
    assert len(taken) == len(set(taken)) > 100


def test_only_labels_from_the_audit_queue_feed_the_audit(rig, reviewer):
    # Given ten answers, three of them wrong and corrected, one with a claim to be an audit label
    rig.init(audit_share=1)
    rig.teach()
    ids = [rig.send(f"refund {n}") for n in range(10)]
    rig.drain()
    truths = dict.fromkeys(ids, "billing") | dict.fromkeys(ids[:3], "delivery")
    for message in ids[:3]:
        rig.feedback(id=message, label="delivery", by="qa", sample="audit" if message == ids[0] else None)
    rig.drain()
    assert (rig.client.metrics().sample, rig.client.metrics().accuracy, rig.client.metrics("audit")) == (
        "all",
        0,
        None,
    )

    # When the audit queue is worked
    for item in take_all(reviewer, "audit"):
        reviewer.label(item, truths[item.id])
    rig.drain()

    # Then it counts the corrected ones too, and leads
    audit = rig.client.metrics()
    assert (audit.sample, audit.support, audit.accuracy) == ("audit", 10, 0.7)
    assert (audit.accuracy_low, audit.accuracy_high) == pytest.approx((0.3968, 0.8922), abs=1e-4)
    assert (audit.labels["delivery"].recall_low, audit.labels["delivery"].recall_high) == wilson(0, 3)
    assert rig.client.metrics("all").accuracy_low is None

    # And it follows a later change of mind
    rig.feedback(id=ids[0], label="billing")
    rig.feedback(id=ids[1], retract=1)
    rig.drain()
    assert (rig.client.metrics().support, rig.client.metrics().accuracy) == (9, 8 / 9)


def test_undoing_an_audit_label_restores_the_earlier_one(rig, reviewer):
    rig.init(audit_share=1)
    rig.teach()
    rig.send("refund", id="m")
    rig.feedback(id="m", label="billing", by="lead")
    rig.drain()

    reviewer.undo(reviewer.label(reviewer.take("audit"), "delivery"))
    rig.drain()

    assert (rig.ledger()["m"]["label"], rig.ledger()["m"]["by"], rig.client.metrics("audit")) == (
        "billing",
        "lead",
        None,
    )


def test_a_label_that_the_model_would_refuse_is_refused_at_once(rig, reviewer):
    rig.init(labels=("a", "b"), audit_share=1)
    rig.send("hello")
    rig.drain()
    with pytest.raises(InvalidInputError, match="no label 'c'"):
        reviewer.label(reviewer.take("audit"), "c")


def test_a_label_swap_raises_one_alert(rig, reviewer):
    rig.init(audit_share=1, remember=False)
    rig.learn([(f"{word} {n}", word) for n in range(300) for word in ("refund", "parcel")])
    for swap in ({}, {"refund": "parcel", "parcel": "refund"}):
        assert rig.read("alerts") == []
        rig.client.send_many(["refund", "parcel"] * 30)
        rig.drain()
        for item in take_all(reviewer, "audit"):
            reviewer.label(item, swap.get(item.text, item.text))
        rig.drain()

    _, alert = next(rig.client.follow(Alert, after="0"))
    assert (rig.length("alerts"), alert.kind, alert.signal) == (1, "drift", "accuracy")
    assert alert.before > alert.now + 0.5


def test_a_shift_in_what_is_served_raises_one_alert_across_workers(real_rig):
    rig = real_rig
    rig.teach()
    for texts in (["refund"] * 9 + ["parcel"], ["refund"] * 9 + ["parcel"], ["parcel"] * 10, ["parcel"] * 10):
        rig.client.send_many(texts * 120)
        rig.drain()
    assert [(alert["kind"], alert["signal"], alert["label"]) for alert in rig.read("alerts")] == [
        ("drift", "mix", "delivery")
    ]
