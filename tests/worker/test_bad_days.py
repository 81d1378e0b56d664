"""Poison, deletion, eviction and refused commits, one step at a time."""

import socket

import pytest

from streamnb import Client, Health
from streamnb.errors import DeletedModelError, StoreError, UnusableModelError
from streamnb.store.connection import Connection
from streamnb.store.local_server import scratch_server
from streamnb.store.models import delete_model
from streamnb.worker import answers, draft
from tests.rig import MODEL, Rig, wait_for


def drain_through_deaths(rig):
    for deaths in range(20):
        try:
            rig.drain(reclaim_after=0.001)
        except SystemError:
            continue
        return deaths
    pytest.fail("the workers never stopped dying")


def test_a_message_that_kills_workers_is_poison_after_five_deliveries(rig, monkeypatch):
    def decode(entries, sound=answers._decode):
        if any(b"boom" in flat for _, flat in entries):
            raise SystemError
        return sound(entries)

    rig.init()
    monkeypatch.setattr(answers, "_decode", decode)
    for text in ("a", "b", "boom", "c"):
        rig.send(text, id=text)

    assert drain_through_deaths(rig) == 5
    assert sorted(rig.column("results", "id")) == ["a", "b", "c"]
    assert [(one["code"], one["in:text"], one["replayable"]) for one in rig.read("errors")] == [
        ("poison", "boom", "1")
    ]


@pytest.mark.parametrize(("before", "after"), [(0, 2), (2, 1), (33, 1), (3_000, 1)])
def test_so_is_feedback(real_rig, monkeypatch, before, after):
    rig, texts = real_rig, [*map(str, range(before)), "boom", *"ab"[:after]]

    def cost(self, lesson, sound=draft.Draft._add):
        if lesson.text == "boom":
            raise SystemError
        return sound(self, lesson)

    rig.init()
    monkeypatch.setattr(draft.Draft, "_add", cost)
    for text in texts:
        rig.feedback(id=text, text=text, label="x")

    assert drain_through_deaths(rig) == 5
    assert rig.column("receipts", "id") == [text for text in texts if text != "boom"]
    assert rig.column("errors", "code") == ["poison"]


def test_a_refused_commit_is_retried_with_nothing_new_taken_and_nothing_poisoned(rig):
    rig.init()
    rig.redis.set(rig.key("results"), "in the way")
    for number in range(300):
        rig.send("text", id=f"m{number}")
    with rig.serving(batch_size=10) as worker:
        wait_for(lambda: worker.journal.messages >= 80)
        assert rig.pending() <= 40
        rig.redis.delete(rig.key("results"))
        wait_for(lambda: rig.length("results") == 300)
    assert (len(set(rig.column("results", "id"))), rig.read("errors")) == (300, [])


def test_a_user_who_may_acknowledge_but_not_publish_loses_nothing(real_rig):
    rig = real_rig
    rig.init()
    rig.send("text")
    rig.redis.execute_command("ACL", "SETUSER", "default", "-xadd")
    try:
        worker = rig.worker()
        with pytest.raises(StoreError, match=r"(?i)xadd"), worker.connect() as inbox:  # noqa: PT012
            inbox.read()
            worker.answer(inbox, inbox.receive())
            inbox.confirm()
    finally:
        rig.redis.execute_command("ACL", "SETUSER", "default", "+@all")
    assert rig.pending() == 1


def test_an_oversize_message_that_is_taken_over_is_refused(rig):
    rig.init()
    rig.send("é" * 400_000)
    rig.hold(1)
    rig.drain(reclaim_after=0.001)
    assert [(one["code"], one["replayable"]) for one in rig.read("errors")] == [("too_large", "0")]


def test_a_running_worker_leaves_a_deleted_model_deleted_until_it_is_made_again(rig, caplog):
    rig.teach()
    with rig.serving():
        rig.client.result(rig.client.send("refund"))
        Connection(rig.url).perform(delete_model(MODEL))
        wait_for(lambda: "was deleted" in caplog.text)
        assert set(rig.redis.keys()) == {rig.key("deleted").encode()}

        rig.init(labels="a,b")
        assert rig.client.result(rig.client.send("refund")).reason == "not_ready"
    assert not rig.redis.exists(rig.key("deleted"))


def test_a_replaced_process_does_not_bring_it_back_either(rig):
    rig.teach()
    Connection(rig.url).perform(delete_model(MODEL))
    worker = rig.worker()
    worker._may_revive = False
    with pytest.raises(DeletedModelError):
        worker.run(drain=True)


@pytest.mark.parametrize("part", ["counts:billing", "notes:billing", "labels", "ledger", "model"])
def test_no_worker_serves_from_the_remains(rig, part):
    rig.teach()
    rig.redis.delete(rig.key(part))
    rig.send("refund my parcel")
    with pytest.raises(UnusableModelError, match="doctor --repair"):
        rig.drain()
    assert rig.read("results") == []


def test_a_worker_with_a_whole_copy_alerts_and_answers_but_does_not_learn_on_a_lost_ledger(rig, monkeypatch):
    monkeypatch.setattr("streamnb.worker.chores.REPORT_EVERY", 0)
    rig.teach()
    with rig.serving(reclaim_after=0.1):
        rig.client.result(rig.client.send("refund"))
        rig.redis.delete(rig.key("ledger"))
        rig.feedback(text="refund my card", label="delivery")
        wait_for(lambda: rig.column("alerts", "kind") == ["damage"])
        assert rig.client.result(rig.client.send("refund")).label == "billing"
    assert rig.length("receipts") == 2


def test_status_and_health_agree(rig):
    rig.teach()
    entries = [rig.send("text") for _ in range(5)]
    rig.hold(2)
    rig.redis.xdel(rig.key("messages"), entries[3])
    idle = rig.client.status()
    assert (idle.backlog, idle.workers, idle.examples, idle.labels) == (4, 0, 2, 2)
    assert idle.counts == sum(map(len, rig.counts().values()))

    reports = rig.client.follow(Health)
    with rig.serving(reclaim_after=0.001) as worker:
        _, report = next(reports)
        wait_for(lambda: rig.client.status().backlog == 0)
        assert (report.worker, report.workers, report.counts) == (worker.name, 1, idle.counts)
    assert rig.client.status().workers == 0


def test_a_receipt_waits_for_replicas_while_messages_are_answered(server_program, caplog, unused_port):
    with scratch_server(
        ("--port", unused_port, "--bind", "127.0.0.1", "--repl-diskless-sync-delay", "0")
    ) as url:
        rig = Rig(url)
        rig.init(wait_replicas=1)
        with rig.serving():
            ticket = rig.client.feedback(text="refund", label="billing")
            wait_for(lambda: "0 of 1 replicas" in caplog.text)
            rig.client.result(rig.client.send("text"))
            assert rig.read("receipts") == []

            with (
                scratch_server(("--replicaof", "127.0.0.1", unused_port)) as replica,
                Client(replica, MODEL) as copy,
            ):
                receipt = rig.client.receipt(ticket)
                assert copy.classify("refund").version == receipt.version == 1
        assert rig.length("receipts") == 1
        rig.close()


@pytest.fixture
def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])
