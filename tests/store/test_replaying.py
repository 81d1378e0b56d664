"""Sending failed inputs again."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from streamnb import Client
from streamnb.store.commands import now_ms
from streamnb.store.connection import Connection
from streamnb.store.erasure import Subject
from streamnb.store.failed_inputs import Choice
from streamnb.store.history import History
from streamnb.store.keys import Keys
from streamnb.store.outbox import Job, Outbox
from streamnb.store.replaying import replay
from streamnb.worker.erasing import forget
from streamnb.worker.rebuild import change_recipe
from tests.rig import MODEL


@pytest.fixture
def connection(rig):
    rig.init(labels="a,b")
    with closing(Connection(rig.url)) as connection:
        yield connection


def outcomes(connection, dry_run=False, **choice):
    return [one.skipped or "sent" for one in replay(connection, MODEL, Choice(**choice), dry_run=dry_run)]


def mend(rig, connection, labels="a,b,c,d"):
    rig.drain()
    change_recipe(connection, MODEL, {"labels": labels})


def labels(rig):
    rig.drain()
    return {name: row["label"] for name, row in rig.ledger().items()}


def poisoned(rig, **fields):
    rig.drain()
    entry = rig.send(**fields)
    rig.hold(1)
    rig.redis.xack(rig.key("messages"), "streamnb", entry)
    given = {f"in:{name}": value for name, value in fields.items()}
    rig.add("errors", {"stream": "messages", "entry": entry, "code": "poison", "replayable": 1, **given})
    return entry


def before_the_first_write(monkeypatch, action):
    append = History.append

    def once(history, inputs):
        monkeypatch.setattr(History, "append", append)
        action()
        return append(history, inputs)

    monkeypatch.setattr(History, "append", once)


def test_failures_are_sent_once_in_order_under_their_ids(rig, connection):
    rig.feedback(id="m", text="first", label="c")
    rig.feedback(id="m", text="second", label="d")
    nameless = rig.feedback(text="no id", label="c")
    rig.feedback(text="no label")
    rig.feedback(text=b"\xff", label="a")
    mend(rig, connection)

    expected = ["invalid", "not_replayable", "sent", "sent", "sent"]
    assert (outcomes(connection, dry_run=True), rig.length("feedback")) == (expected, 5)
    assert outcomes(connection) == expected
    assert outcomes(connection, codes=["unknown_label"]) == ["already_replayed"] * 3
    assert (labels(rig), rig.length("errors")) == ({"m": "d", f"fb:{nameless}": "c"}, 5)


def test_several_people_at_once_send_each_once(rig, connection):
    for n in range(150):
        rig.feedback(id=f"m{n % 50}", text=f"text {n}", label="c")
    mend(rig, connection)
    with ThreadPoolExecutor(3) as pool:
        everyone = [one for run in pool.map(lambda _: outcomes(connection), range(3)) for one in run]
    rig.drain()
    assert (everyone.count("sent"), rig.length("feedback")) == (150, 300)
    assert {row["text"] for row in rig.ledger().values()} == {f"text {n}" for n in range(100, 150)}


@pytest.mark.parametrize("newer", [{"retract": 1}, {"text": "newer", "label": "a"}])
@pytest.mark.parametrize("during", [False, True])
def test_newer_feedback_is_never_overridden(rig, connection, monkeypatch, newer, during):
    rig.feedback(id="m", text="older", label="c")
    rig.feedback(id="other", text="other", label="c")
    mend(rig, connection)
    if during:
        before_the_first_write(monkeypatch, lambda: rig.feedback(id="m", **newer))
    else:
        rig.feedback(id="m", **newer)
    assert (outcomes(connection), labels(rig).get("m")) == (["superseded", "sent"], newer.get("label"))


def test_a_replay_that_fails_again_keeps_its_age(rig, connection):
    first = rig.feedback(id="m", text="older", label="c")
    rig.feedback(id="m", text="newer", label="d")
    rig.drain()
    assert outcomes(connection, entries=[first]) == ["sent"]
    mend(rig, connection)
    assert (outcomes(connection), labels(rig)) == (["already_replayed", "sent", "sent"], {"m": "d"})


@pytest.mark.parametrize("during", [False, True])
@pytest.mark.parametrize("how", ["trim", "delete"])
def test_a_stream_that_may_have_lost_a_retraction_is_left_alone(rig, connection, monkeypatch, how, during):
    def retract_without_trace():
        entry = rig.feedback(id="m", retract=1)
        rig.drain()
        stream = rig.key("feedback")
        rig.redis.xdel(stream, entry) if how == "delete" else rig.redis.xtrim(stream, 0, approximate=False)

    rig.feedback(id="m", text="older", label="c")
    mend(rig, connection)
    before_the_first_write(monkeypatch, retract_without_trace) if during else retract_without_trace()
    assert (outcomes(connection), labels(rig)) == (["trimmed"], {})


def test_a_file_learned_since_counts_as_newer(rig, connection):
    rig.learn([("a row", "a")])
    rig.feedback(id=next(iter(rig.ledger())), label="c")
    mend(rig, connection)
    rig.learn([("a row", "b")])
    assert outcomes(connection) == ["superseded"]


def test_a_label_waits_for_its_message_but_not_for_an_edit(rig, connection):
    rig.send("first text", id="edited")
    rig.feedback(id="edited", label="c")
    rig.feedback(id="late", label="a")
    mend(rig, connection)
    rig.send("second text", id="edited")
    rig.send("here at last", id="late")
    rig.drain()
    assert (outcomes(connection), labels(rig)) == (["edited", "sent"], {"late": "a"})


def test_an_old_message_never_becomes_the_latest_edit(rig, connection):
    nameless = poisoned(rig, text="no id")
    poisoned(rig, text="old", id="m")
    rig.send("new", id="m")
    assert outcomes(connection) == ["poison"] * 2
    assert outcomes(connection, codes=["poison"]) == ["superseded", "sent"]
    rig.drain()
    assert rig.column("results", "id") == ["m", nameless]


@pytest.mark.parametrize("also_by_hand", [False, True])
def test_forgetting_someone_else_holds_no_replay_back(rig, connection, monkeypatch, also_by_hand):
    monkeypatch.setattr("streamnb.worker.erasing._WORKERS_SETTLE", 0)
    rig.feedback(id="m", text="older", label="c")
    retraction = rig.feedback(id="unrelated", retract=1)
    for name in ("first", "second"):
        rig.feedback(id=name, text="private", label="c")
    mend(rig, connection)
    if also_by_hand:
        rig.redis.xdel(rig.key("feedback"), retraction)
    for name in ("first", "second"):
        forget(connection, MODEL, Subject(ids={name}))
    assert (outcomes(connection), labels(rig)) == (
        (["trimmed"], {}) if also_by_hand else (["sent"], {"m": "c"})
    )


def test_a_failed_copy_goes_once_to_where_its_rule_now_says(rig, connection, monkeypatch):
    monkeypatch.setattr("streamnb.store.outbox.WAITS", ())

    def copy_to(model):
        change_recipe(connection, MODEL, {"bot_rules": [{"name": "on", "copy_to_model": model}]})

    copy_to("misspelt")
    for name, text in (("m", "hello"), ("edited", "draft"), ("edited", "final")):
        rig.send(text, id=name)
    rig.drain()
    change_recipe(connection, MODEL, {"bot_rules": []})
    assert outcomes(connection) == ["no_rule"] * 3

    with Client(rig.url, "other") as other:
        other.init()
    copy_to("other")
    assert outcomes(connection, dry_run=True) == outcomes(connection) == ["sent", "superseded", "sent"]
    assert outcomes(connection) == ["already_replayed", "superseded", "already_replayed"]
    rig.drain()
    copies = rig.redis.xrange("streamnb:{other}:messages")
    assert [fields[b"text"] for _, fields in copies] == [b"hello", b"final"]


@pytest.mark.parametrize(("age", "expected"), [(0, ["sent", "sent"]), (600, ["late", "sent"])])
def test_an_old_reply_is_left_to_a_person_and_an_old_alert_is_marked(rig, connection, age, expected):
    outbox, entry = Outbox(connection, Keys(MODEL), "slack"), f"{now_ms() - age * 1_000}-0"
    for job in (
        Job("1", entry, "m", {"text": "Hi"}, {"place": "{}"}),
        Job("2", entry, "m", {"kind": "rule"}),
    ):
        outbox.add([job])
        outbox.failed(job, "The app is not in that channel.", is_final=True)
    assert outcomes(connection) == expected
    again = [(job.key, job.target.get("place"), job.fields.get("late")) for job in outbox.claim(9)]
    assert again == ([("2", None, "1")] if age else [("1", "{}", None), ("2", None, None)])
