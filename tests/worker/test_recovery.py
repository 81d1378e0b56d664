"""Workers that die, stall, or lose their Redis."""

import logging
import threading
from contextlib import closing, contextmanager

import pytest

from streamnb.errors import StoreError, StoreUnavailableError
from streamnb.store.local_server import LocalServer
from tests.rig import Rig, expected_counts, wait_for


@contextmanager
def running(worker):
    stop = threading.Event()
    thread = threading.Thread(target=worker.run, args=(stop,))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def take_batch(inbox):
    """Read as a worker in full flow does, with a claims token in hand."""
    inbox.take_over(60_000)
    inbox.read()
    return inbox.receive()


def test_a_dead_workers_messages_are_answered_once(rig):
    # Given a worker that died holding ten messages
    rig.init()
    entries = [rig.send(f"message {n}") for n in range(10)]
    rig.hold(10)

    # When another runs, then it answers them, and later removes the dead consumer
    with running(rig.worker(reclaim_after=0.05, batch_size=4)):
        wait_for(lambda: "dead" not in rig.consumers())
    assert (rig.column("results", "id"), rig.pending()) == (entries, 0)


def test_a_consumer_that_holds_messages_is_left_alone(rig):
    rig.init()
    rig.send("held")
    rig.hold(1, consumer="busy")
    with rig.worker().connect() as inbox:
        assert inbox.take_over(60_000).entries == []
    assert (rig.pending(), "busy" in rig.consumers()) == (1, True)


def test_a_pending_entry_that_was_deleted_is_reported(rig):
    rig.init()
    deleted, kept = rig.send("one"), rig.send("two")
    rig.hold(2)
    rig.redis.xdel(rig.key("messages"), deleted)

    rig.drain(reclaim_after=0.01)

    assert [(error["entry"], error["code"], error["replayable"]) for error in rig.read("errors")] == [
        (deleted, "deleted", "0")
    ]
    assert (rig.column("results", "id"), rig.pending()) == ([kept], 0)


@pytest.mark.parametrize("first_to_commit", ["woken", "rescuer"])
def test_a_woken_worker_and_its_rescuer_answer_once(rig, first_to_commit):
    # Given a batch that one worker read before it stalled, and another took over in part
    entries = [rig.send("fine"), rig.add("messages", {"no": "text"}), rig.send("fine"), rig.send("fine")]
    woken, rescuer = rig.worker(), rig.worker(batch_size=3)
    with woken.connect() as woken_inbox, rescuer.connect() as rescuer_inbox:
        stalled = take_batch(woken_inbox)
        taken = wait_for(lambda: (batch := rescuer_inbox.take_over(1)).entries and batch)
        assert (len(stalled.entries), len(taken.entries)) == (4, 3)

        # When both go on to commit
        commits = [(woken, woken_inbox, stalled), (rescuer, rescuer_inbox, taken)]
        for worker, inbox, batch in commits[:: 1 if first_to_commit == "woken" else -1]:
            worker.answer(inbox, batch)
            inbox.confirm()

    # Then each entry has one answer, and can be labelled
    assert sorted(rig.column("results", "id") + rig.column("errors", "entry")) == sorted(entries)
    for entry in rig.column("results", "id"):
        rig.feedback(id=entry, label="a")
    rig.drain()
    assert rig.column("receipts", "outcome") == ["learned"] * 3


def test_an_edit_answered_first_stays_the_latest(rig):
    rig.send("first draft", id="t-1")
    rig.send("final text", id="t-1")
    slow, quick = rig.worker(batch_size=1), rig.worker(batch_size=1)
    with slow.connect() as slow_inbox, quick.connect() as quick_inbox:
        original, edit = take_batch(slow_inbox), take_batch(quick_inbox)
        for worker, inbox, batch in ((quick, quick_inbox, edit), (slow, slow_inbox, original)):
            worker.answer(inbox, batch)
            inbox.confirm()

    rig.feedback(id="t-1", label="a")
    rig.drain()

    assert rig.counts() == expected_counts([("final text", "a", 1)])


@pytest.mark.parametrize("winner_changes_counts", [True, False])
def test_a_stale_learner_commits_nothing(rig, winner_changes_counts):
    # Given a learner that has worked out a commit, and stalls past its lease
    rig.teach()
    rig.feedback(id="x", retract=1)
    if winner_changes_counts:
        rig.feedback(id="x", text="reset my password", label="account")
    stale, stored = rig.worker().learner, []
    stale.replica.sync()
    before = stale.replica.counts.score(["my password"], probabilities=True).predictions(0)

    # When another learner gets there first
    def stall_and_send(*commit, send=stale.ledger.send_commit):
        rig.redis.delete(rig.key("lease"))
        rig.drain()
        stored.extend([rig.counts(), rig.read("receipts"), rig.read("metrics")])
        send(*commit)

    stale.ledger.send_commit = stall_and_send
    assert stale.step() is False

    # Then Redis and the stale learner's own counts are untouched, and it can catch up
    assert [rig.counts(), rig.read("receipts"), rig.read("metrics")] == stored
    assert stale.replica.counts.score(["my password"], probabilities=True).predictions(0) == before
    assert stale.step() is False
    assert ("account" in stale.replica.counts.labels) == winner_changes_counts


def test_a_commit_whose_reply_is_lost_is_learned_once(rig, monkeypatch):
    rig.init()
    rig.feedback(text="refund", label="billing")
    learner = rig.worker().learner

    def commit_and_drop_the_line(command, *_):
        rig.redis.execute_command(*command)
        raise StoreUnavailableError("cut")

    with monkeypatch.context() as patch:
        patch.setattr(learner.ledger, "send_commit", commit_and_drop_the_line)
        with pytest.raises(StoreUnavailableError):
            learner.step()
    rig.feedback(text="refund", label="billing")
    learner.step()

    assert rig.counts() == expected_counts([("refund", "billing", 2)])
    assert rig.length("receipts") == 2


def test_a_dead_learners_lease_runs_out(rig):
    rig.init()
    rig.redis.set(rig.key("lease"), "dead", px=100)
    rig.feedback(text="refund", label="billing")
    rig.drain()
    assert rig.column("receipts", "outcome") == ["learned"]


def test_a_key_of_the_wrong_type_loses_nothing(real_rig):
    rig = real_rig
    rig.init()
    rig.redis.set(rig.key("results"), "in the way")
    rig.redis.set(rig.key("counts:a"), "in the way")
    entry = rig.send("hello")
    rig.feedback(text="hello", label="a")
    worker = rig.worker()
    with pytest.raises(StoreError, match="results is a string"), worker.connect() as inbox:  # noqa: PT012
        worker.answer(inbox, take_batch(inbox))
        inbox.confirm()
    with pytest.raises(StoreError, match="counts:a is a string"):
        worker.learner.step()

    rig.redis.delete(rig.key("results"), rig.key("counts:a"))
    worker.run(drain=True)

    assert (rig.column("results", "id"), rig.counts()) == ([entry], expected_counts([("hello", "a", 1)]))


def test_a_quiet_stream_is_no_error(real_rig, caplog):
    rig = real_rig
    rig.init()

    def waits():
        return rig.redis.info("commandstats").get("cmdstat_xread", {"calls": 0})["calls"]

    with running(rig.worker(redis_url=rig.url + "?socket_timeout=0.6")):
        start = waits()
        wait_for(lambda: waits() > start + 4)
        entry = rig.send("hello")
        wait_for(lambda: rig.length("results"))

    assert rig.column("results", "id") == [entry]
    assert [record.message for record in caplog.records if record.levelno >= logging.WARNING] == []


def test_a_flushed_model_is_made_again(rig, caplog):
    rig.init(labels=("billing", "delivery"))
    rig.teach()
    with running(rig.worker()):
        assert rig.client.result(rig.client.send("refund")).label == "billing"
        rig.redis.flushall()
        assert rig.client.result(rig.client.send("refund")).reason == "not_ready"
    assert "Redis has lost the model" in caplog.text


def test_redis_comes_back_empty(server_program, tmp_path, caplog):
    # Given a worker on a server that keeps nothing
    server = LocalServer(tmp_path)
    server.start(())
    try:
        with closing(Rig(server.url)) as rig:
            rig.init(labels=("billing", "delivery"))
            rig.teach()
            with running(rig.worker()):
                assert rig.client.result(rig.client.send("refund")).label == "billing"

                # When the server restarts
                server.stop()
                wait_for(lambda: "Cannot reach Redis" in caplog.text)
                server.start(())

                # Then the worker reconnects, says what was lost, and restores the recipe
                assert rig.client.result(rig.client.send("refund")).reason == "not_ready"
                [refused] = rig.client.receipts([rig.client.feedback(text="hi", label="other")])
            assert refused.code == "unknown_label"
            assert "Redis has lost the model" in caplog.text
    finally:
        server.stop()


def test_a_full_redis_is_logged_once_and_the_model_still_answers(real_rig, caplog):
    rig = real_rig
    rig.teach()
    rig.feedback(text="password", label="account")
    rig.redis.config_set("maxmemory", 1)
    with running(rig.worker()):
        try:
            assert rig.client.classify("refund").label == "billing"
            wait_for(lambda: "refused a command" in caplog.text)
        finally:
            rig.redis.config_set("maxmemory", 0)
        wait_for(lambda: rig.length("receipts") == 3)
    assert caplog.text.count("refused a command") == 1
