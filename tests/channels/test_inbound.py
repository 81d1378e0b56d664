import hmac
import json
import time
from pathlib import Path

import pytest

from streamnb.channels.inbound import read_sources
from streamnb.errors import ConfigError
from tests.web.conftest import open_site  # noqa: F401

CHATWOOT = Path(__file__).parents[2] / "examples/chatwoot"
EVENT = json.loads((CHATWOOT / "event.json").read_text())
FORM = '[form]\nsecret = "$FORM_SECRET"\ntext = "parts.0.body"\nid = "key"\nrevision = "edits"\n'


@pytest.fixture
def site(request, monkeypatch, tmp_path):
    monkeypatch.setenv("CHATWOOT_WEBHOOK_SECRET", "shared")
    monkeypatch.setenv("FORM_SECRET", "plain")
    (file := tmp_path / "inbound.toml").write_text((CHATWOOT / "inbound.toml").read_text() + FORM)
    return request.getfixturevalue("open_site")(worker=False, token="api", inbound=file)


def deliver(site, event, secret=b"shared", age=0):
    body, sent = json.dumps(event).encode(), str(int(time.time()) - age)
    signature = hmac.new(secret, f"{sent}.".encode() + body, "sha256").hexdigest()
    headers = {"X-Chatwoot-Timestamp": sent, "X-Chatwoot-Signature": f"sha256={signature}"}
    reply = site.http.post("/inbound/chatwoot", content=body, headers=headers)
    return reply.json().get("outcome", reply.status_code)


def test_chatwoot_events_are_checked_filtered_and_taken_once(rig, site):
    assert [deliver(site, EVENT, secret=b"wrong"), deliver(site, EVENT, age=600)] == [401, 401]
    assert site.http.post("/inbound/chatwoot?token=shared", json=EVENT).status_code == 401
    assert [deliver(site, EVENT), deliver(site, EVENT)] == ["queued", "repeated"]
    for change in (
        {"event": "conversation_updated"},
        {"private": True},
        {"message_type": "template"},
        {"sender": {"id": 1, "type": "agent_bot"}},
        {"message_type": "outgoing", "sender": None, "content_attributes": {"automation_rule_id": 4}},
        {"message_type": "outgoing", "additional_attributes": {"campaign_id": 2}},
        {"content": None},
    ):
        assert deliver(site, EVENT | {"id": 502} | change) == "ignored"
    assert deliver(site, EVENT | {"id": 503, "message_type": "outgoing"}) == "queued"

    first, second = rig.read("messages")
    names = {"id": "chatwoot:501", "conversation": "chatwoot:12", "author": "chatwoot:31"}
    assert first == {"text": EVENT["content"], "role": "user", **names}
    assert (second["role"], second["author"]) == ("agent", "chatwoot:agent:31")


def test_a_plain_secret_opens_only_its_own_route(site):
    def post(text="hi", path="/inbound/form?token=plain", **event):
        return site.http.post(path, json={"key": "a", "parts": [{"body": text}], **event}).status_code

    assert [post(), post("edited", edits=1), post(), post("edited", edits=2)] == [200] * 4
    assert site.rig.column("messages", "text") == ["hi", "edited"]
    assert {
        post(path=path) for path in ("/inbound/form", "/inbound/form?token=é", "/messages?token=plain")
    } == {401}
    assert [post(key=None), post(edits="x"), post({"a": 1}), post("x" * 300_000)] == [422, 422, 422, 413]
    for body, status in (
        (b"{", 422),
        (b'"\xff"', 422),
        (b"[" * 99_999, 422),
        (b"7", 200),
        (b" " * (2**20 + 1), 413),
    ):
        reply = site.http.post("/inbound/form", content=body, headers={"Authorization": "Bearer plain"})
        assert reply.status_code == status


@pytest.mark.parametrize(
    ("source", "said"),
    [(FORM, "needs .FORM_SECRET"), (FORM + "txet = 1", "`form`.*`txet`"), ("[", "Cannot read")],
)
def test_a_bad_file_is_explained(tmp_path, source, said):
    (file := tmp_path / "inbound.toml").write_text(source)
    with pytest.raises(ConfigError, match=said):
        read_sources(file)
