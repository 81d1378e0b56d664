import json
import time
from collections import Counter
from contextlib import closing

import pytest

from streamnb.channels.slack import Slack
from streamnb.errors import ConfigError
from tests.channels.mocks import SlackApi
from tests.rig import wait_for


@pytest.fixture
def api():
    with closing(SlackApi()) as api:
        yield api


def now():
    time.sleep(0.00001)
    return f"{time.time():.6f}"


def message(text, user="U1", **more):
    stamp = now()
    return {
        "type": "message",
        "channel": "C1",
        "user": user,
        "text": text,
        "ts": stamp,
        "event_ts": stamp,
    } | more


def edit(old, text):
    changed = {"subtype": "message_changed", "message": old | {"text": text}, "previous_message": old}
    return {"type": "message", "channel": "C1", "event_ts": now(), **changed}


def reaction(about, change, emoji, user="USTAFF"):
    item = {"type": "message", "channel": "C1", "ts": about["ts"]}
    return {"type": f"reaction_{change}", "user": user, "reaction": emoji, "item": item, "event_ts": now()}


def test_c1_retries_give_one_message_and_one_reply(desk, api, connect):
    event, only_retried = message("help"), message("help too", thread_ts="5.000001")
    with desk.serving():
        with connect(Slack, api):
            api.push(event)
            api.push(event, retry=1)
            api.await_sent(1)
        wait_for(lambda: not api.sockets)
        with connect(Slack, api):
            api.push(event, retry=2)
            api.push(only_retried, retry=1)
            api.push(direct := message("help me", channel="D1", channel_type="im"))
            api.await_sent(3)

    assert desk.column("messages", "text") == ["help", "help too", direct["text"]]
    places = [(one["channel"], one.get("thread_ts")) for one in api.sent]
    assert Counter(places) == Counter([("C1", event["ts"]), ("C1", "5.000001"), ("D1", None)])
    assert min(map(desk.redis.ttl, desk.redis.keys(desk.key("admitted:*")))) > 6 * 60


def test_c2_bots_and_unchanged_edits_are_ignored(desk, api, connect):
    said = message("a &lt; b &amp;amp; c")
    with connect(Slack, api):
        for event in (
            message("help", user="UBOT"),
            message("help", bot_id="B2"),
            message("help", subtype="bot_message"),
            message("has joined", subtype="channel_join"),
            edit(message("help, with a link"), "help, with a link"),
            edit(message("help", bot_id="B2"), "help again"),
            {"type": "message"},
            said,
            edit(said, "help"),
            said,
        ):
            api.push(event)
    desk.drain()

    assert desk.column("messages", "text") == ["a < b &amp; c", "help"]
    assert (desk.length("replies"), desk.length("feedback")) == (0, 0)


def test_events_outlast_a_full_redis_though_slack_never_retries(desk, api, connect, caplog):
    with connect(Slack, api):
        desk.redis.config_set("maxmemory", 1)
        try:
            held = [api.push(message(text), wait=False) for text in ("first", "second")]
            wait_for(lambda: "Events wait in memory" in caplog.text)
            assert not set(held) & set(api.acknowledged)
        finally:
            desk.redis.config_set("maxmemory", 0)
        wait_for(lambda: set(held) <= set(api.acknowledged))
        # Slack also replaces the socket every few hours.
        [old] = api.sockets
        old.send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
        wait_for(lambda: api.sockets and old not in api.sockets)
        api.push(message("third"))

    assert desk.column("messages", "text") == ["first", "second", "third"]


def test_staff_teach_by_reaction_and_command(desk, api, connect):
    said = message("It took a while")

    def after(event):
        api.push(event)
        wait_for(lambda: desk.length("receipts") == desk.length("feedback"))
        return [row["label"] for row in desk.ledger().values()]

    with desk.serving(), connect(Slack, api, ["USTAFF"], reactions={"-1": "negative", "+1": "positive"}):
        assert after(said) == after(reaction(said, "added", "-1", user="U1")) == []
        assert after(first := reaction(said, "added", "-1::skin-tone-3")) == ["negative"]
        assert after(reaction(said, "added", "+1")) == ["positive"]
        assert after(reaction(said, "removed", "-1::skin-tone-3")) == ["positive"]
        assert after(reaction(said, "removed", "+1")) == after(first) == []
        command = message("!label neutral", "USTAFF", thread_ts=said["ts"])
        assert after(command) == after(command) == ["neutral"]
        api.push(message("I will take this", "USTAFF", thread_ts=said["ts"]))
        api.push(message("help", thread_ts=said["ts"]))
        api.await_sent(1)
    desk.drain()

    assert ([one["text"] for one in api.sent], desk.length("replies")) == (["The label is queued."], 0)


def test_an_escalation_outlasts_a_rate_limit_and_mentions_nobody(desk, api, connect):
    limited = (429, {"ok": False, "error": "ratelimited"}, {"Retry-After": "2"})
    api.refusals["chat_postMessage"].append(limited)
    with desk.serving(), connect(Slack, api, chat="CSTAFF"):
        for _ in range(3):
            api.push(message("<!channel> &lt;@U2&gt; @here *terrible* awful", thread_ts="5.000001"))
        [alert] = api.await_sent(1)

        api.refusals["chat_postMessage"].append((200, {"ok": False, "error": "not_in_channel"}, {}))
        api.push(message("help"))
        [error] = wait_for(lambda: desk.read("errors"))

    refused, accepted, _ = api.calls["chat_postMessage"]
    assert accepted - refused >= 2
    assert (alert["channel"], alert["mrkdwn"], "*terrible*" in alert["text"]) == ("CSTAFF", False, True)
    assert not any(part in alert["text"] for part in ("<", ">", "@here"))
    assert "not_in_channel" in error["detail"]


@pytest.mark.parametrize(
    ("method", "cure"), [("auth_test", "BOT_TOKEN"), ("apps_connections_open", "APP_TOKEN")]
)
def test_a_rejected_token_is_named(api, connect, method, cure):
    api.refusals[method].append((200, {"ok": False, "error": "invalid_auth"}, {}))
    with pytest.raises(ConfigError, match=f"invalid_auth.*{cure}"), connect(Slack, api) as bridge:
        wait_for(bridge.done)


@pytest.mark.parametrize("arrival", [(0, 1, 2, 3), (0, 1, 3, 2), (3, 2, 1, 0), (1, 3, 0, 2)])
@pytest.mark.parametrize(
    ("changes", "left"),
    [("+rage -rage +smile -smile", []), ("+rage +smile -smile -wave", ["negative"])],
)
def test_the_label_is_that_of_the_reactions_left_in_whatever_order_they_come(
    desk, api, connect, changes, left, arrival
):
    said = message("It took a while")
    events = [reaction(said, "added" if one[0] == "+" else "removed", one[1:]) for one in changes.split()]
    with connect(Slack, api, ["USTAFF"], reactions={"rage": "negative", "smile": "positive"}):
        for event in (said, *map(events.__getitem__, arrival)):
            api.push(event)
    desk.drain()
    assert ([row["label"] for row in desk.ledger().values()], desk.read("errors")) == (left, [])


def test_an_edit_that_a_later_one_has_undone_is_dropped(desk, api, connect):
    said = message("first")
    changed, restored = edit(said, "second"), edit(said | {"text": "second"}, "first")
    with connect(Slack, api):
        for event in (said, restored, changed):
            api.push(event)
    assert desk.column("messages", "text") == ["first"]


def test_emoji_reach_the_model_as_they_were_typed(desk, api, connect):
    emoji = [
        {"type": "emoji", "name": "-1", "unicode": "1f44e-1f3fc", "skin_tone": 3},
        {"type": "emoji", "name": "triumph", "unicode": "1f624"},
        {"type": "emoji", "name": "custom"},
    ]
    blocks = [{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": emoji}]}]
    with connect(Slack, api):
        api.push(message("at 10:30:triumph: :-1::skin-tone-3: :custom:", blocks=blocks))
    assert desk.column("messages", "text") == ["at 10:30😤 👎🏼 :custom:"]


@pytest.mark.parametrize("given", [{"chat": "#staff"}, {"staff": ["@name"]}])
def test_a_name_is_refused_where_an_id_belongs(api, connect, given):
    with pytest.raises(ConfigError, match="takes ids"), connect(Slack, api, **given):
        pass
