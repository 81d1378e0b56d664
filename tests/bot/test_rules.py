import threading
import time

import pytest

from streamnb import Client
from streamnb.bot.turns import Turns
from streamnb.config import Settings, read_bot_rules, recipe_for
from streamnb.errors import ConfigError
from streamnb.store.commands import entry_order
from streamnb.store.connection import Connection
from streamnb.store.failed_inputs import Choice
from streamnb.store.keys import GROUP
from streamnb.store.replaying import replay
from streamnb.worker.loop import Worker
from streamnb.worker.process import run_together
from streamnb.worker.rebuild import change_recipe
from tests.rig import MODEL, wait_for

DESK = """
[[rule]]
name = "refund"
keywords = ["refund", "money back"]
reply = "Refunds take 3 days."

[[rule]]
name = "sorry"
label = "NEG"
reply = "Sorry."
cooldown = "1h"

[fallback]
reply = "A person will take over."
"""


def replies(rig):
    rig.drain()
    return [(one["id"], one["rule"]) for one in rig.read("replies")]


@pytest.mark.parametrize(
    ("condition", "fired"),
    [
        ("", "abcd"),
        ('label = ["negative", "pos"]', "abd"),
        ("abstained = true", "c"),
        ("abstained = false", "abd"),
        ("min_confidence = 0.6", "abd"),
        ("max_confidence = 0.5", "c"),
        ('keywords = ["THANK you", "质量"]', "bc"),
        ('authors = "vip"', "b"),
        ('roles = ["agent", "bot"]', "e"),
        ("mood_below = -0.1", "a"),
        ("mood_above = 0.01", "bc"),
        ('label = "negative"\nkeywords = "thank"', ""),
    ],
)
def test_conditions(rig, start, condition, fired):
    start(rig, f'[[rule]]\nname = "r"\nalert = "Look"\n{condition}')
    rig.send("This is awful", id="a", conversation="c")
    rig.send("Great, thank you", id="b", conversation="c", author="vip")
    rig.send("质量", id="c", conversation="c")
    rig.send("This is awful", id="d")
    rig.send("This is awful", id="e", conversation="c", role="agent")
    rig.drain()
    assert "".join(rig.column("alerts", "id")) == fired


def test_the_first_fitting_rule_replies_and_then_rests(rig, start):
    start(rig, DESK)
    now = int(time.time() * 1000)
    for name, seconds, conversation in (
        ("a", -200, "c"),
        ("b", -190, "c"),
        ("c", -180, "d"),
        ("d", -100, "c"),
    ):
        fields = {
            "id": name,
            "conversation": conversation,
            "text": "Awful, I want my money back",
            "meta": "m",
        }
        rig.redis.xadd(rig.key("messages"), fields, f"{now + seconds * 1000}-0")

    assert replies(rig) == [("a", "refund"), ("c", "refund"), ("d", "refund")]
    assert rig.read("replies")[0] == {
        "id": "a",
        "conversation": "c",
        "text": "Refunds take 3 days.",
        "rule": "refund",
        "meta": "m",
    }


def test_the_fallback_hands_over_once(rig, start):
    start(rig, DESK)
    for name, text in (("a", "It is a parcel"), ("b", "It is a box"), ("c", "refund")):
        rig.send(text, id=name, conversation="c")
    assert replies(rig) == [("a", "fallback")]
    assert (rig.column("alerts", "kind"), rig.client.conversation("c").with_person) == (["handover"], True)


def test_no_reply_to_an_old_message_an_edit_or_where_an_agent_is(rig, start):
    start(rig, '[[rule]]\nname = "r"\nreply = "Hi"\nalert = "Look"\ncooldown = 0')
    rig.redis.xadd(rig.key("messages"), {"id": "old", "text": "hi"}, f"{int(time.time() - 301) * 1000}-0")
    for fields in (
        {"id": "first", "conversation": "c"},
        {"id": "first", "conversation": "c"},
        {"id": "first", "conversation": "c", "text": "changed"},
        {"id": "quiet", "silent": "1"},
        {"id": "agent", "conversation": "c", "role": "agent"},
        {"id": "joined", "conversation": "c"},
        {"id": "alone"},
    ):
        rig.send(**{"text": "hi", **fields})

    assert replies(rig) == [("first", "r"), ("alone", "r")]
    flagged = [(one["id"], "late" in one, "edit" in one) for one in rig.read("alerts")]
    assert flagged[:4] == [
        ("old", True, False),
        ("first", False, False),
        ("first", False, True),
        ("quiet", False, False),
    ]


def test_an_edit_is_told_from_its_original_whichever_is_answered_first(rig, start):
    start(rig, DESK)
    original = rig.send("It is awful", id="m")
    rig.hold(1)
    edit = rig.send("refund", id="m")
    worker = rig.worker()
    with worker.connect() as inbox:
        inbox.read()
        worker.answer(inbox, inbox.receive())
        inbox.confirm()
    rig.drain(reclaim_after=0.001)

    assert (
        sorted(rig.column("results", "entry"), key=entry_order)
        == [original, edit]
        != rig.column("results", "entry")
    )
    assert replies(rig) == [("m", "sorry")]


def test_copies_reach_a_stream_and_a_model_and_do_not_circle(rig, start):
    back = read_bot_rules('[[rule]]\nname = "back"\ncopy_to_model = "desk"\nreply = "Hello"')
    with Client(rig.url, "intent") as intent:
        intent.init(recipe_for("intent").changed({"bot_rules": back}))
    start(
        rig, '[[rule]]\nname = "on"\nlabel = "negative"\ncopy_to_model = "intent"\ncopy_to_stream = "urgent"'
    )
    entry = rig.send("This is awful", conversation="c", author="c1")
    rig.send("Great", conversation="c")
    rig.send("I am here", conversation="d", role="agent")
    rig.send("This is awful", conversation="d")

    for model in ("desk", "intent", "desk"):
        rig.drain(model=model)

    [(_, copy), _] = rig.redis.xrange("urgent")
    assert [copy[name].decode() for name in (b"id", b"author", b"label", b"idempotency_key")] == [
        entry,
        "c1",
        "negative",
        f"desk:{entry}:on",
    ]
    assert [one[b"id"].decode() for _, one in rig.redis.xrange("streamnb:{intent}:replies")] == [entry]
    assert (rig.length("messages"), rig.redis.xlen("streamnb:{intent}:results")) == (4, 2)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (
            '[[rule]]\nname = "a"\nreply = "x"\nlable = "b"',
            "Rule 'a' is not valid, at `lable`. There is no such key",
        ),
        ('[[rule]]\nname = "a"\nreply = "x"\n[[rule]]\nreply = "x"', "Rule 2 is not valid, at `name`"),
        ('[[rule]]\nname = "a"\nlabel = "negative"', "Rule 'a' is not valid. Give it a `reply`"),
        ('[[rule]]\nname = "a"\nreply = "x"\nmin_confidence = 80', "'a' is not valid, at `min_confidence`"),
        ('[[rule]]\nname = "a"\nreply = "x"\nlabel = "angry"', "'a' asks for the label 'angry'"),
        ('[[rule]]\nname = "a"\nreply = "x"\n' * 2, "Two rules are named 'a'"),
        ('[[rule]]\nname = "a"\nwebhook = "$HOME"', "STREAMNB_WEBHOOK_NAME"),
        ('[[rule]]\nname = "a"\nwebhook = "https://me:hunter2@localhost"', "^(?!.*hunter2).*in a variable"),
        ('[[rule]]\nname = "a"\ncopy_to_stream = "streamnb:{a}:feedback"', "copy_to_model"),
        ('[[rule]]\nname = "a"\nreply = "x"\nkeywords = []', "'a' has an empty `keywords`"),
        ('[rule]\nname = "a"', r"\[\[rule\]\]"),
        ('[[rules]]\nname = "a"', "`rules` is not part of a rule"),
        ("name = ", "not valid TOML"),
    ],
)
def test_a_bad_rule_is_named(rules, message):
    with pytest.raises(ConfigError, match=message):
        recipe_for("sentiment").changed({"bot_rules": read_bot_rules(rules)})


def test_the_copy_of_a_message_that_another_rule_answered_is_silent(rig, start):
    start(rig, '[[rule]]\nname = "on"\ncopy_to_stream = "all"\n' + DESK.partition("[fallback]")[0])
    for text in ("refund", "It is a parcel"):
        rig.send(text)
    rig.drain()
    assert [one.get(b"silent") for _, one in rig.redis.xrange("all")] == [b"1", None]


def test_a_late_message_is_handed_over_and_nobody_coming_brings_the_bot_back(rig, start):
    start(rig, DESK)
    fields = {"id": "a", "conversation": "c", "text": "It is a parcel"}
    rig.redis.xadd(rig.key("messages"), fields, f"{int(time.time() - 3700) * 1000}-0")
    rig.send("It is a parcel", id="b", conversation="d", late="1")
    rig.send("refund", id="c", conversation="c")
    assert replies(rig) == [("c", "refund")]
    assert [(one["kind"], one["late"]) for one in rig.read("alerts")] == [("handover", "1")] * 2


def test_copies_keep_their_order(rig, start):
    start(rig, '[[rule]]\nname = "on"\ncopy_to_stream = "all"')
    entries = [rig.redis.xadd(rig.key("messages"), {"text": "hi"}, f"5-{n}") for n in range(30)]
    rig.drain()
    assert [one[b"id"] for _, one in rig.redis.xrange("all")] == entries


def test_keywords_are_the_words_as_written_whatever_the_models_preparation(rig, start):
    start(rig, DESK, lexicon=False, stop_words="english", stemmer="porter")
    rig.send("my money back", id="a")
    rig.send("money", id="b")
    assert replies(rig) == [("a", "refund"), ("b", "fallback")]


def test_rules_that_change_before_the_bot_gets_to_a_message_keep_their_meaning(rig, start):
    gone, kept = (f'[[rule]]\nname="{name}"\nkeywords="{name}"\nreply="Yes"\n' for name in ("gone", "kept"))
    start(rig, f"{gone}{kept}[fallback]\nreply='Sorry'")
    rig.send("held up")
    rig.hold(1)
    ids = [rig.send(text) for text in ("gone", "kept", "neither")]
    with rig.serving(reclaim_after=600):
        wait_for(lambda: rig.length("results") == 3)
    rules = read_bot_rules(f'{kept}[[rule]]\nname="new"\nalert="New"\n[fallback]\nreply="Sorry"')
    change_recipe(Connection(rig.url), MODEL, {"bot_rules": rules})
    rig.drain(reclaim_after=0.001)

    replies = {one["id"]: one["rule"] for one in rig.read("replies")}
    assert [replies.get(one) for one in ids] == [None, "kept", "fallback"]


def test_a_cooldown_outlasts_any_number_of_other_rules(rig, start):
    steady = '[[rule]]\nname="steady"\nkeywords="hello"\nreply="Hello"\ncooldown="1h"\n'
    start(rig)
    for generation, text in enumerate(("hi", "hello", "hello")):
        others = "".join(f'[[rule]]\nname="{generation}.{n}"\nalert="A"\ncooldown="1h"\n' for n in range(30))
        change_recipe(Connection(rig.url), MODEL, {"bot_rules": read_bot_rules(steady + others)})
        for _ in range(2):
            rig.send(text, conversation="c")
            time.sleep(0.002)
        rig.drain()
    assert (rig.length("replies"), rig.length("alerts")) == (1, 90)


def test_a_turn_under_way_uses_rules_that_were_set_since_it_began(rig, start):
    start(rig)
    worker = rig.worker()
    with worker.connect():
        worker._actor.act_a_little()
        assert worker._actor.is_in_turn
        change_recipe(Connection(rig.url), MODEL, {"bot_rules": read_bot_rules(DESK)})
        rig.send("About my refund", conversation="c")
        rig.hold(1)
        rival = rig.worker()
        with rival.connect() as other:
            rival.answer(other, other.take_over(0))
            other.confirm()
        worker._actor.act()
    assert rig.column("replies", "rule") == ["refund"]


ANSWER_ALL = '[[rule]]\nname = "r"\nreply = "Hi"\nalert = "Look"\ncooldown = 0'


def test_an_edit_that_is_sent_again_sets_off_nothing(rig, start):
    start(rig, ANSWER_ALL)
    for text in ("a", "b", "b", "b", "a", "c"):
        rig.send(text, id="m")
    rig.drain(batch_size=2)
    assert rig.column("alerts", "edit") == [None, "1", "1"]


def test_no_reply_to_an_edit_whose_original_fits_no_rule_and_is_answered_later(rig, start):
    start(rig, '[[rule]]\nname = "r"\nkeywords = "refund"\nreply = "Soon"\nalert = "Look"')
    rig.send("hello", id="m")
    rig.hold(1)
    rig.send("refund", id="m")
    with rig.serving(reclaim_after=600):
        wait_for(lambda: rig.length("results"))
    rig.drain(reclaim_after=0.001)
    assert (rig.read("replies"), rig.column("alerts", "edit")) == ([], ["1"])


def test_a_reply_that_was_not_said_does_not_rest(rig, start):
    greeting = '[[rule]]\nname = "hello"\nkeywords = "hello"\nreply = "Hi"\n'
    refund = '[[rule]]\nname = "refund"\nkeywords = "refund"\nreply = "Soon"\nalert = "Look"\n'
    start(rig, f'{greeting}{refund}copy_to_stream = "urgent"')
    for name, text in (("a", "hello, my refund"), ("b", "my refund?"), ("c", "refund!")):
        rig.send(text, id=name, conversation="c")
    assert replies(rig) == [("a", "hello"), ("b", "refund")]
    assert (rig.column("alerts", "id"), rig.redis.xlen("urgent")) == (["a"], 1)


def test_no_reply_where_an_agent_joined_before_there_were_rules(rig):
    rig.init()
    rig.send("How can I help?", conversation="joined", role="agent")
    rig.send("agent", conversation="alone")
    rig.drain()
    change_recipe(Connection(rig.url), MODEL, {"bot_rules": read_bot_rules(ANSWER_ALL)})
    for name in ("joined", "alone"):
        rig.send("hello", id=name, conversation=name)
    assert replies(rig) == [("alone", "r")]


@pytest.mark.parametrize(("most_age", "replied"), [(300, 1), (100, 0)])
def test_a_copy_is_as_old_as_its_original_and_is_answered_in_the_same_drain(rig, start, most_age, replied):
    with Client(rig.url, "intent") as intent:
        changes = {"bot_rules": read_bot_rules(ANSWER_ALL), "reply_max_age": most_age}
        intent.init(recipe_for("intent").changed(changes))
    start(rig, '[[rule]]\nname = "on"\ncopy_to_model = "intent"')
    rig.redis.xadd(rig.key("messages"), {"text": "hi"}, f"{int(time.time() - 200) * 1000}-0")
    models = [Settings.load(redis_url=rig.url, model=name) for name in ("intent", MODEL)]

    run_together([Worker(model) for model in models], threading.Event(), drain=True)

    assert [rig.redis.xlen(f"streamnb:{{intent}}:{name}") for name in ("alerts", "replies")] == [1, replied]


def test_a_replayed_message_is_as_old_as_it_was(rig, start):
    start(rig, ANSWER_ALL)
    entry = f"{int(time.time() - 3_600) * 1000}-0"
    rig.redis.xadd(rig.key("messages"), {"text": "hi"}, entry)
    rig.hold(1)
    rig.redis.xclaim(rig.key("messages"), GROUP, "dead", 0, [entry], retrycount=9)
    rig.drain(reclaim_after=0.001)
    [replayed] = replay(Connection(rig.url), MODEL, Choice(codes=["poison"]))
    assert (replayed.skipped, replies(rig), rig.column("alerts", "late")) == ("", [], ["1"])


def test_a_turn_that_was_held_up_is_taken_afresh(rig, start, monkeypatch):
    start(rig, ANSWER_ALL, reply_max_age=1)
    worker = rig.worker()
    with worker.connect() as inbox, monkeypatch.context() as patch:
        patch.setattr("streamnb.store.cues._FRESH_MS", 500)
        turns = Turns(Connection(rig.url), worker.learner.replica, print)
        rig.send("hi")
        inbox.read()
        worker.answer(inbox, inbox.receive())
        inbox.confirm()
        list(turns.take(holds=True))
        time.sleep(1.1)
        list(turns.take(holds=False))
    assert (replies(rig), rig.column("alerts", "late")) == ([], ["1"])


def test_a_reply_and_the_other_actions_each_keep_the_cooldown(rig, start):
    start(rig, ANSWER_ALL.replace("cooldown = 0", 'cooldown = "2m"'))
    now = int(time.time()) - 250
    for seconds in (0, 100, 150, 230):
        fields = {"id": seconds, "text": "hi", "conversation": "c", "silent": int(not seconds)}
        rig.redis.xadd(rig.key("messages"), fields, f"{(now + seconds) * 1000}-0")
    assert (replies(rig), rig.column("alerts", "id")) == ([("100", "r"), ("230", "r")], ["0", "150"])
