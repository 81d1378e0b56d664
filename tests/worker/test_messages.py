import pytest

from streamnb.fields import MAX_BYTES


def test_a_backlog_from_before_any_worker_is_answered_once(rig):
    entries = [rig.send(f"message {n}") for n in range(5)]

    rig.drain()
    rig.drain()

    abstention = {"label": "", "confidence": "0.0000", "version": "0", "reason": "not_ready"}
    assert rig.read("results") == [{"id": entry, **abstention} for entry in entries]
    assert (rig.pending(), rig.consumers()) == (0, [])


def test_results_carry_what_the_contract_lists(rig):
    rig.teach()
    plain = rig.send("refund", colour=b"\xff")
    own = rig.send("late parcel", id="t-1", conversation="c", author="a", role="agent", meta='{"x": "/"}')
    rig.send("")
    rig.send(values='{"price": 3}')

    rig.drain()

    first, second, *unknown = rig.read("results")
    confidence = f"{rig.client.classify('refund').confidence:.4f}"
    assert first == {"id": plain, "label": "billing", "confidence": confidence, "version": "1"}
    del second["confidence"]
    assert second == {
        **{"id": "t-1", "entry": own, "label": "delivery", "version": "1"},
        **{"conversation": "c", "role": "agent", "meta": '{"x": "/"}'},
    }
    assert [(result["label"], result["reason"]) for result in unknown] == [("", "no_known_tokens")] * 2


def test_fields_may_come_in_any_order(rig):
    rig.teach()
    rig.add("messages", {"text": "refund", "meta": "parcel"})
    rig.add("messages", {"meta": "refund", "text": "parcel"})
    rig.drain()
    assert rig.column("results", "label") == ["billing", "delivery"]


def test_an_unsure_result_gives_its_guess(rig):
    rig.init(min_confidence=1)
    rig.teach()
    rig.send("is")
    rig.drain()
    [result] = rig.read("results")
    assert (result["label"], result["reason"], result["guess"]) == ("", "low_confidence", "delivery")
    assert 0.5 < float(result["confidence"]) < 1


@pytest.mark.parametrize(
    ("fields", "code", "cause", "replayable"),
    [
        ({"body": "hi"}, "missing_field", "`text`", "1"),
        ({"text": b"\xff\xfe\x80"}, "bad_encoding", "UTF-8", "0"),
        ({"text": "hi", "meta": b"\xff"}, "bad_encoding", "`meta`", "0"),
        ({"text": "hi", "id": ""}, "bad_field", "`id`", "1"),
        ({"text": "hi", "id": "fb:1"}, "bad_field", "`fb:`", "1"),
        ({"text": "hi", "id": "row:1"}, "bad_field", "`row:`", "1"),
        ({"text": "hi", "role": "boss"}, "bad_field", "`role`", "1"),
        ({"values": '{"a": "b"}'}, "bad_field", "`values`", "1"),
        ({f"field{n}": "x" for n in range(5000)}, "missing_field", "`text`", "0"),
        *(
            ({"text": "hi", name: "x" * (MAX_BYTES[name] + 1)}, "too_large", f"`{name}`", "0")
            for name in ("text", "id", "conversation", "author", "meta", "values")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_entry_is_reported_and_its_batch_is_answered(rig, fields, code, cause, replayable):
    good = [rig.send("before")]
    bad = rig.add("messages", fields)
    good.append(rig.send("after"))

    rig.drain()

    [error] = rig.read("errors")
    assert (error["stream"], error["entry"], error["code"], error["replayable"]) == (
        "messages",
        bad,
        code,
        replayable,
    )
    assert cause in error["detail"]
    assert max(map(len, error.values())) < 1000
    assert (rig.column("results", "id"), rig.pending()) == (good, 0)


def test_an_error_repeats_the_input(rig):
    rig.add("messages", {"body": "hi", "id": "t-1"})
    entry = rig.send(b"caf\xe9")
    rig.drain()
    first, second = rig.read("errors")
    assert (first["id"], first["in:body"], first["in:id"]) == ("t-1", "hi", "t-1")
    assert (second["id"], second["in:text"]) == (entry, "caf\\xe9")


def test_awkward_and_largest_texts_are_answered(rig):
    rig.teach()
    texts = [
        "see http://example.org/x" + "?" * 80,
        "x." * 4000,
        "😀" * 2000,
        "a" * MAX_BYTES["text"],
        "refund",
    ]
    entries = [rig.send(text) for text in texts]
    rig.drain()
    assert rig.column("results", "id") == entries
    assert rig.column("results", "label")[-1] == "billing"


def test_many_batches_are_each_answered_once_and_in_order(rig):
    entries = [rig.send("word " * (n % 50) * 40) for n in range(203)]
    rig.drain(batch_size=20)
    assert (rig.column("results", "id"), rig.pending()) == (entries, 0)
