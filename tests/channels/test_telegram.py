import json
import signal
import subprocess
import time
from contextlib import closing

import pytest

from streamnb import Client, Recipe
from streamnb.channels.telegram import Telegram
from streamnb.testing import service
from tests.channels.mocks import SECRET, TelegramApi
from tests.rig import wait_for

GROUP, STAFF_CHAT, AGENT = -50, -99, 900


@pytest.fixture
def api():
    with closing(TelegramApi()) as api:
        yield api


def person(number, is_bot=False):
    return {"id": number, "is_bot": is_bot, "first_name": "User"}


def message(number, text=None, chat=1, author=None, **more):
    place = {"id": chat, "type": "private" if chat > 0 else "supergroup"}
    fields = {"message_id": number, "date": int(time.time()), "chat": place, "from": person(author or chat)}
    return fields | ({"text": text} if text else {}) | more


def reaction(number, author, old="", new="", chat=GROUP):
    lists = [[{"type": "emoji", "emoji": one} for one in some] for some in (old, new)]
    place = {"chat": {"id": chat, "type": "supergroup"}, "message_id": number, "date": 1}
    return {**place, "user": person(author), "old_reaction": lists[0], "new_reaction": lists[1]}


def refusal(status, **parameters):
    return status, {"ok": False, "description": "Refused", "parameters": parameters}, {}


def answered(api):
    return [(int(one["chat_id"]), json.loads(one["reply_parameters"])["message_id"]) for one in api.sent]


def labels(desk):
    return {name: row["label"] for name, row in desk.ledger().items()}


def test_c3_updates_without_text_stop_nothing(desk, api, connect):
    api.refusals["sendMessage"].append(refusal(403))
    api.push(message=message(1, sticker={"file_id": "unreadable"}))
    api.push(message=message(2, location={"latitude": 1, "longitude": 2}))
    api.push(edited_message=message(3, "help, edited"))
    api.push(message=message(4, "help, and this reply is refused"))
    api.push(message=message(5, "help"))
    api.push(message=message(6, caption="help with this photo", photo=[]))
    api.push(message=message(7, "help", **{"from": person(8, is_bot=True)}))
    api.push(edited_message=message(5, "help"))
    api.push(message=message(9, "/start"))

    with desk.serving(), connect(Telegram, api):
        api.await_confirmed()
        api.await_sent(2)

    assert desk.column("messages", "id") == [f"telegram:1:{number}" for number in (3, 4, 5, 6)]
    assert answered(api) == [(1, 5), (1, 6)]
    assert [(one["stream"], one["id"]) for one in desk.read("errors")] == [("delivery", "telegram:1:4")]


def test_c4_two_chats_may_use_one_number(desk, api, connect):
    topic = {"is_topic_message": True, "message_thread_id": 3}
    api.push(message=message(7, "help me"))
    api.push(message=message(7, "help us", GROUP, 2, **topic))
    api.push(message_reaction=reaction(7, AGENT, new="👎"))

    with desk.serving(), connect(Telegram, api, [str(AGENT)], reactions={"👎": "negative"}):
        api.await_sent(2)
        wait_for(lambda: desk.length("receipts"))

    assert answered(api) == [(1, 7), (GROUP, 7)]
    assert [one.get("message_thread_id") for one in api.sent] == [None, "3"]
    assert labels(desk) == {"telegram:-50:7": "negative"}


def test_a_restart_loses_and_repeats_nothing(desk, api, connect):
    # Given a message and its edit, answered while the adapter was down
    api.push(message=message(1, "help"))
    api.push(edited_message=message(1, "help please"))
    with connect(Telegram, api):
        api.await_confirmed()
    desk.drain()

    # When Telegram delivers both again
    api.offset = 0
    with connect(Telegram, api):
        api.await_confirmed()
        api.await_sent(1)

    assert (desk.length("messages"), answered(api)) == (2, [(1, 1)])
    notes = desk.redis.keys(desk.key("admitted:*"))
    assert [(desk.redis.ttl(key) > 0, b"help" in desk.redis.get(key)) for key in notes] == [(True, False)]


def test_the_offset_waits_for_redis(desk, api, connect, caplog):
    with connect(Telegram, api):
        desk.redis.config_set("maxmemory", 1)
        try:
            api.push(message=message(1, "help"))
            wait_for(lambda: "Updates wait" in caplog.text)
            assert api.offset == 0
        finally:
            desk.redis.config_set("maxmemory", 0)
        api.await_confirmed()
    assert desk.length("messages") == 1


def test_retry_after_holds_back_every_reply_to_that_chat(desk, api, connect):
    api.refusals["sendMessage"].append(refusal(429, retry_after=2))
    api.push(message=message(1, "help"))
    api.push(message=message(2, "help"))
    with desk.serving(), connect(Telegram, api):
        api.await_sent(2)

    refused, second, _ = api.calls["sendMessage"]
    assert second - refused >= 2
    assert sorted(answered(api)) == [(1, 1), (1, 2)]


def test_old_messages_and_stale_replies_get_no_answer(desk, api, connect):
    api.push(message=message(1, "help", date=int(time.time()) - 600))
    with connect(Telegram, api):
        api.await_confirmed()
        place = {"platform": "telegram", "chat": "1", "message": "2", "at": time.time() - 600}
        for meta in ("someone else's", json.dumps(place | {"platform": "slack"}), json.dumps(place)):
            desk.add("replies", {"id": "telegram:1:2", "text": "Late", "meta": meta})
        [error] = wait_for(lambda: desk.read("errors"))

        desk.add(
            "replies", {"id": "x", "text": "Hi", "meta": json.dumps(place | {"thread": "?", "at": 1e12})}
        )
        wait_for(lambda: desk.length("errors") == 2)

    assert (desk.column("messages", "late"), api.sent) == (["1"], [])
    assert "reply_max_age" in error["detail"]


def test_only_staff_teach_and_they_can_take_it_back(desk, api, connect):
    asked = message(1, "It took a while", GROUP, 2)

    def after(**update):
        api.push(**update)
        api.await_confirmed()
        wait_for(lambda: desk.length("receipts") == desk.length("feedback"))
        return labels(desk).get("telegram:-50:1")

    meanings = {"👎": "negative", "👍": "positive"}
    with desk.serving(), connect(Telegram, api, [str(AGENT), "901"], str(STAFF_CHAT), meanings):
        assert after(message=asked) is None
        assert after(message_reaction=reaction(1, 2, new="👎")) is None
        assert after(message=message(2, "/label negative", GROUP, 2, reply_to_message=asked)) is None
        assert after(message_reaction=reaction(1, AGENT, new="👎")) == "negative"
        assert after(message_reaction=reaction(1, AGENT, old="👎", new="👍")) == "positive"
        assert (
            after(message=message(3, "/label@desk_bot neutral", GROUP, 901, reply_to_message=asked))
            == "neutral"
        )
        assert after(message=message(4, "/unlabel telegram:-50:1", STAFF_CHAT, 901)) == "positive"
        assert after(message_reaction=reaction(1, AGENT, old="👍")) is None
        assert after(message=message(5, "/label furious telegram:-50:1", STAFF_CHAT, 901)) is None
        after(message=message(6, "Let me look", GROUP, AGENT, reply_to_message=asked))
        api.await_sent(3)

    assert api.sent[-1]["text"] == "There is no such label. Choose one of negative, neutral, positive."
    assert desk.column("messages", "role") == ["user", "user", "agent"]
    assert set(desk.column("messages", "conversation")) == {"telegram:-50:2"}


def test_an_escalation_quotes_the_user_as_inert_text(desk, api, connect):
    for number in range(3):
        api.push(message=message(number, f"😡 @admin <b>terrible</b> awful /start {'😡' * 2000}"))
    with desk.serving(), connect(Telegram, api, chat=str(STAFF_CHAT)):
        [alert] = api.await_sent(1)

    headline, _, quote = alert["text"].partition("\n")
    assert (int(alert["chat_id"]), headline.split(":")[0]) == (STAFF_CHAT, "escalation")
    assert "terrible" in quote
    assert "@admin" not in quote
    assert "parse_mode" not in alert
    block = {"type": "pre", "offset": len(headline) + 1, "length": len(quote.encode("utf-16-le")) // 2}
    assert json.loads(alert["entities"]) == [block]


def test_a_second_model_replies_and_is_taught(desk, api, connect):
    rule = {"name": "copy", "copy_to_model": "intent"}
    desk.client.init(Recipe(labels=["negative", "positive"], bot_rules=[rule]))
    second = Recipe(labels=["billing", "other"], bot_rules=[{"name": "all", "reply": "😀" * 4_000}])
    with desk.serving(), service(desk.url, "intent", second), connect(Telegram, api, ["9"], also=["intent"]):
        api.push(message=message(1, "Charged twice"))
        [reply] = api.await_sent(1)
        api.push(message=message(2, "/label billing telegram:1:1", 9))
        with Client(desk.url, "intent") as intent:
            wait_for(lambda: intent.status().examples)

    assert reply["text"] == "😀" * 2_048


def test_the_command_never_shows_the_token(desk, api, monkeypatch, cli):
    monkeypatch.setenv("STREAMNB_TELEGRAM_API_URL", api.url)
    assert "STREAMNB_TELEGRAM_TOKEN is not set" in cli("telegram", status=1).stderr
    monkeypatch.setenv("STREAMNB_TELEGRAM_TOKEN", api.settings["telegram_token"])
    api.refusals["getMe"].append(refusal(401))
    rejected = cli("telegram", "--redis-url", desk.url, status=1).stderr

    api.refusals["getUpdates"].append((502, f"No route to /bot42%3A{SECRET}/getUpdates", {}))
    running = desk.spawn("telegram", "--json", stdout=subprocess.PIPE)
    warning = running.stderr.readline()
    running.send_signal(signal.SIGTERM)
    output, rest = running.communicate()

    assert "rejects the token" in rejected
    assert "Bad Gateway" in warning
    assert (running.returncode, json.loads(output)["bot"], rest) == (0, "@desk_bot", "")
    assert SECRET not in rejected + warning


def test_staff_who_answer_the_bots_reply_join_and_label_the_customers_message(desk, api, connect):
    api.refusals["sendMessage"].append((200, {"ok": False}, {}))
    api.push(message=message(70, "help me", GROUP, 2))
    with desk.serving(), connect(Telegram, api, [str(AGENT)]):
        wait_for(lambda: desk.redis.keys(desk.key("posted:*")))
        from_the_bot = {"reply_to_message": message(1, "Hi", GROUP, **{"from": person(8, is_bot=True)})}
        api.push(message=message(71, "I will take this", GROUP, AGENT, **from_the_bot))
        api.push(message=message(72, "/label negative", GROUP, AGENT, **from_the_bot))
        wait_for(lambda: desk.length("receipts"))
        wait_for(lambda: desk.client.conversation("telegram:-50:2").with_person)
    assert labels(desk) == {"telegram:-50:70": "negative"}


def test_a_limit_on_the_staff_chat_holds_back_no_reply_and_costs_no_attempt(desk, api, connect, monkeypatch):
    monkeypatch.setattr("streamnb.store.outbox.WAITS", ())
    api.refusals["sendMessage"].append(refusal(429, retry_after=3))
    with desk.serving(), connect(Telegram, api, chat=str(STAFF_CHAT)):
        for number in range(3):
            desk.add("alerts", {"kind": "rule", "rule": "r", "detail": number, "id": "x", "version": 0})
        wait_for(lambda: api.calls["sendMessage"])
        api.push(message=message(1, "help"))
        api.await_sent(4)
    assert [one["text"] for one in api.sent] == ["On it.", "r: 0", "r: 1", "r: 2"]


def test_a_limit_that_two_chats_meet_in_a_row_holds_back_all(desk, api, connect):
    api.refusals["sendMessage"] += [refusal(429, retry_after=1)] * 2
    for chat in (1, 2, 3):
        api.push(message=message(1, "help", chat))
    with desk.serving(), connect(Telegram, api):
        api.await_sent(3)
    _, second, third, *_ = api.calls["sendMessage"]
    assert third - second >= 1


def test_a_reply_that_waited_is_dropped_if_an_agent_has_answered_even_without_text(desk, api, connect):
    asked = message(1, "help", GROUP, 2, date=int(time.time()) - 60)
    api.push(message=asked)
    with connect(Telegram, api):
        api.await_confirmed()
    desk.drain()
    voice = {"file_id": "a", "file_unique_id": "b", "duration": 3}
    api.push(message=message(2, None, GROUP, AGENT, reply_to_message=asked, voice=voice))

    with desk.serving(), connect(Telegram, api, [str(AGENT)]):
        wait_for(lambda: desk.redis.exists(desk.key("outbox:telegram")))
        wait_for(lambda: not desk.redis.exists(desk.key("outbox:telegram")))

    assert (desk.length("replies"), api.sent, desk.read("errors")) == (1, [], [])
