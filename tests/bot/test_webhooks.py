import base64
import logging
import os
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from standardwebhooks import Webhook

from streamnb.store.connection import Connection
from streamnb.store.failed_inputs import Choice
from streamnb.store.replaying import replay
from tests.rig import MODEL, wait_for

SECRET = "whsec_" + base64.b64encode(b"a key of the test's own").decode()
RULE = '[[rule]]\nname = "tell é"\nlabel = "negative"\nwebhook = "$STREAMNB_WEBHOOK_DESK"'


@pytest.fixture
def receiver(monkeypatch):
    state = SimpleNamespace(statuses=[], got=[], logins=[], retry_after="", may_answer=threading.Event())
    state.may_answer.set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            state.got.append((self.headers["webhook-id"], Webhook(SECRET).verify(body, dict(self.headers))))
            state.logins.append(self.headers["authorization"])
            if self.path != "/quick":
                state.may_answer.wait(60)
            self.send_response(state.statuses.pop(0) if state.statuses else 204)
            self.send_header("location", "/elsewhere")
            self.send_header("retry-after", state.retry_after)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("STREAMNB_WEBHOOK_DESK", f"http://127.0.0.1:{server.server_port}/hidden-path")
        monkeypatch.setenv("STREAMNB_WEBHOOK_SECRET", SECRET)
        monkeypatch.setattr("streamnb.store.outbox.WAITS", (0.01, 0.01))
        yield state
        state.may_answer.set()
        server.shutdown()


def test_a_webhook_is_signed_and_retried_under_one_id(rig, start, receiver):
    start(rig, RULE)
    receiver.statuses = [500, 429]
    rig.send("This is awful", id="m", conversation="c")
    with rig.serving(reclaim_after=0.05):
        wait_for(lambda: len(receiver.got) == 3 and not rig.redis.keys("*outbox*"))

    [(_, payload), *retries] = receiver.got
    assert retries == receiver.got[:2]
    assert [payload[name] for name in ("id", "text", "label", "confidence", "mood")] == [
        "m",
        "This is awful",
        "negative",
        0.6,
        -0.15,
    ]
    assert rig.read("errors") == []


@pytest.mark.parametrize(("statuses", "attempts"), [([503] * 9, 3), ([410], 1), ([307], 1)])
def test_one_that_cannot_be_delivered_ends_in_errors_with_no_secret(
    rig, start, receiver, caplog, statuses, attempts
):
    caplog.set_level(logging.INFO)
    start(rig, RULE)
    receiver.statuses = list(statuses)
    rig.send("This is awful", id="m")
    with rig.serving(reclaim_after=0.05):
        [error] = wait_for(lambda: rig.read("errors"))

    assert (error["stream"], error["id"], error["in:text"], len(receiver.got)) == (
        "delivery",
        "m",
        "This is awful",
        attempts,
    )
    told = caplog.text + str(rig.everything())
    assert (str(statuses[0]) in error["detail"], "hidden-path" in told, SECRET in told) == (
        True,
        False,
        False,
    )


def test_with_no_secret_nothing_is_sent_unsigned(rig, start, receiver, monkeypatch):
    monkeypatch.delenv("STREAMNB_WEBHOOK_SECRET")
    start(rig, RULE)
    rig.send("This is awful")
    with rig.serving(reclaim_after=0.05):
        [error] = wait_for(lambda: rig.read("errors"))
    assert ("STREAMNB_WEBHOOK_SECRET" in error["detail"], receiver.got) == (True, [])


def test_a_slow_receiver_delays_no_message_and_no_copy(rig, start, receiver):
    start(rig, RULE + '\ncopy_to_stream = "urgent"')
    receiver.may_answer.clear()
    with rig.serving():
        for _ in range(12):
            rig.client.result(rig.client.send("This is awful"))
        wait_for(lambda: rig.redis.xlen("urgent") == 12 and len(receiver.got) == 4)
        receiver.may_answer.set()
        wait_for(lambda: len(receiver.got) == 12)


def test_a_hanging_receiver_starves_no_other(rig, start, receiver, monkeypatch):
    quick = os.environ["STREAMNB_WEBHOOK_DESK"].replace("hidden-path", "quick").replace("//", "//me:pw@")
    monkeypatch.setenv("STREAMNB_WEBHOOK_QUICK", quick)
    monkeypatch.setattr("streamnb.bot.webhooks.TIMEOUT", 120)
    start(rig, RULE + '\n[[rule]]\nname = "q"\nlabel = "positive"\nwebhook = "$STREAMNB_WEBHOOK_QUICK"')
    receiver.may_answer.clear()
    rig.client.send_many([*["This is awful"] * 30, "Great"])
    with rig.serving():
        wait_for(lambda: "Basic bWU6cHc=" in receiver.logins, 30)
        assert len(receiver.got) <= 5
        receiver.may_answer.set()


def test_a_receiver_gets_only_so_long(rig, start, receiver, monkeypatch):
    monkeypatch.setattr("streamnb.bot.webhooks.TIMEOUT", 0.05)
    start(rig, RULE)
    receiver.may_answer.clear()
    rig.send("This is awful")
    with rig.serving(reclaim_after=0.05):
        assert "TimeoutError" in wait_for(lambda: rig.read("errors"))[0]["detail"]


def test_a_replayed_webhook_is_the_same_one(rig, start, receiver):
    start(rig, RULE)
    receiver.statuses = [404]
    rig.send("This is awful", id="m")
    rig.drain()

    assert [one.skipped for one in replay(Connection(rig.url), MODEL, Choice())] == [""]
    rig.drain()

    refused, accepted = receiver.got
    assert (refused, rig.length("errors"), rig.redis.keys("*outbox*")) == (accepted, 1, [])


@pytest.mark.parametrize("is_date", [False, True])
def test_a_receiver_may_ask_for_a_longer_wait(rig, start, receiver, is_date):
    start(rig, RULE)
    due = time.time() + 600
    receiver.statuses, receiver.retry_after = [429], formatdate(due, usegmt=True) if is_date else "600"
    rig.send("This is awful")
    rig.drain()
    [(_, at)] = rig.redis.zrange(rig.key("outbox:webhooks"), 0, -1, withscores=True)
    assert at / 1000 == pytest.approx(due, abs=60)
