import json
import time

import pytest

from streamnb import Alert
from streamnb.bot.turns import Turns
from streamnb.store.connection import Connection
from streamnb.store.erasure import Subject
from streamnb.worker.erasing import forget
from tests.rig import MODEL, wait_for

TEXTS = {"-": "This is awful", "+": "Great, thank you", ".": "It is a parcel", "?": "质量"}


def say(rig, moods, conversation="c", **fields):
    return [rig.send(TEXTS[mood], conversation=conversation, **fields) for mood in moods]


@pytest.mark.parametrize(
    ("moods", "kinds"),
    [
        ("-", []),
        ("-.+.-..", []),
        ("---", ["escalation"]),
        ("++++++---", ["escalation"]),
        ("-?-?-", ["escalation"]),
        ("------+-.--", ["escalation"]),
        ("---++", ["escalation", "recovered"]),
        ("---......--", ["escalation"]),
        ("---......+", ["escalation", "recovered"]),
        ("---+++---", ["escalation", "recovered", "escalation"]),
    ],
)
def test_one_alert_per_episode(rig, start, moods, kinds):
    start(rig)
    say(rig, moods)
    rig.drain(batch_size=2)
    assert rig.column("alerts", "kind") == kinds


def test_an_alert_names_the_messages_behind_it(rig, start):
    start(rig)
    say(rig, "-.....")
    angry = [*say(rig, "--"), "mine"]
    say(rig, "-", id="mine")
    pleased = say(rig, "++")
    rig.drain()

    escalation, recovery = map(Alert.from_fields, rig.read("alerts"))
    assert (escalation.conversation, escalation.ids, escalation.late, recovery.ids) == (
        "c",
        angry,
        False,
        pleased,
    )
    assert (
        escalation.mood < -0.3 < recovery.mood == pytest.approx(rig.client.conversation("c").mood, abs=1e-4)
    )


def test_only_users_own_first_versions_count(rig, start):
    start(rig)
    say(rig, "---", role="agent")
    say(rig, "---", role="bot")
    say(rig, "---", id="resent")
    say(rig, "---", conversation=None)
    rig.drain()
    assert (rig.read("alerts"), rig.client.conversation("c").mood) == ([], pytest.approx(-0.15))


def test_messages_with_no_conversation_leave_nothing_for_the_bot(rig, start):
    start(rig)
    say(rig, "---", conversation=None)
    rig.drain()
    assert ("bot_head" in str(rig.everything()), rig.redis.keys("*bot:*")) == (False, [])


def test_time_is_that_of_the_entries(rig, start):
    start(rig)
    hour, now = 3_600_000, int(time.time() * 1000)
    for conversation, first, gap in (("slow", -140, 20), ("quick", -50, 0.1), ("quick", -20, 0.1)):
        for step in range(3):
            entry = f"{int(now + (first + step * gap) * hour)}-0"
            rig.redis.xadd(rig.key("messages"), {"text": TEXTS["-"], "conversation": conversation}, entry)
    rig.drain()
    # After an idle day, the same conversation has a new episode.
    assert [(one["conversation"], one["late"]) for one in rig.read("alerts")] == [("quick", "1")] * 2


def test_the_bot_waits_for_a_slower_worker_and_keeps_the_order(rig, start):
    start(rig, retention_entries=1)
    say(rig, "--")
    rig.hold(2)
    say(rig, "-++")
    with rig.serving(reclaim_after=600):
        wait_for(lambda: rig.length("results"))
    assert rig.read("alerts") == []

    rig.drain(reclaim_after=0.001)

    assert rig.redis.xinfo_stream(rig.key("alerts"))["entries-added"] == 2
    assert rig.column("alerts", "kind") == ["recovered"]


def test_idle_conversations_expire(rig, start):
    start(rig, conversation_idle=0.05)
    say(rig, "-")
    with rig.serving(reclaim_after=0.05):
        wait_for(lambda: rig.length("results") and not rig.redis.keys("*bot:*"))
    assert rig.client.conversation("c") is None


def test_forget_reaches_alerts_replies_and_deliveries(rig, start):
    start(rig, '[[rule]]\nname="all"\nreply="Sorry"\ncopy_to_model="missing"')
    say(rig, "-", id="ticket-1", author="customer-9")
    say(rig, "--")
    rig.drain()
    assert "ticket-1" in json.loads(rig.read("alerts")[0]["ids"])

    forget(Connection(rig.url), MODEL, Subject(authors={"customer-9"}))
    assert [key for key, held in rig.everything().items() if "ticket-1" in held] == []
    forget(Connection(rig.url), MODEL, Subject(conversations={"c"}))
    assert rig.client.conversation("c") is None


def test_a_message_that_is_erased_before_the_bot_gets_to_it_sets_off_nothing(rig, start):
    start(rig, '[[rule]]\nname="all"\nreply="Sorry"\ncooldown=0')
    say(rig, ".", id="first")
    rig.hold(1)
    say(rig, "-", id="secret", author="customer-9")
    with rig.serving(reclaim_after=600):
        wait_for(lambda: rig.length("results"))
        forget(Connection(rig.url), MODEL, Subject(authors={"customer-9"}))
        forget(Connection(rig.url), MODEL, Subject(ids={"first"}))
        say(rig, ".", id="last")
        wait_for(lambda: rig.length("replies"))
    assert rig.column("replies", "id") == ["last"]


@pytest.mark.parametrize("is_overtaken", [False, True])
def test_a_turn_builds_on_one_that_is_held_and_is_dropped_if_that_loses(rig, start, is_overtaken):
    start(rig)
    worker, stored = rig.worker(), []
    with worker.connect() as inbox:
        turns = Turns(Connection(rig.url), worker.learner.replica, stored.append)
        for moods in ("--", "-+", "+"):
            say(rig, moods)
            inbox.read()
            worker.answer(inbox, inbox.receive())
            inbox.confirm()
            list(turns.take(holds=True))
            if is_overtaken and moods == "-+":
                rig.redis.delete(rig.key("bot:lease"))
                rig.drain()
        assert rig.column("alerts", "kind") == ["escalation"]
        list(turns.take(holds=False))
    assert rig.column("alerts", "kind") == ["escalation", "recovered"]
    assert (len(stored), rig.redis.exists(rig.key("bot:cues"), rig.key("bot:lease"))) == (3 - is_overtaken, 0)


@pytest.mark.parametrize(("hours", "escalations"), [(5, 1), (7, 2)])
def test_an_episode_that_has_faded_hides_no_new_one(rig, start, hours, escalations):
    start(rig)
    now = int(time.time() * 1000)
    for ago, moods in ((hours, "---"), (1, "...."), (0, "---")):
        for number, mood in enumerate(moods):
            fields = {"text": TEXTS[mood], "conversation": "c"}
            rig.redis.xadd(rig.key("messages"), fields, f"{now - ago * 3_600_000}-{number}")
    rig.drain()
    assert rig.column("alerts", "kind") == ["escalation"] * escalations


def test_erased_messages_that_the_bot_had_yet_to_take_leave_no_record(rig, start):
    start(rig)
    say(rig, ".", conversation="other")
    rig.hold(1)
    for _ in range(3):
        say(rig, "-")
        say(rig, "-", conversation="other")
    with rig.serving(reclaim_after=600, batch_size=4):
        wait_for(lambda: rig.length("results") == 6)
    forget(Connection(rig.url), MODEL, Subject(conversations={"c"}))
    rig.drain(reclaim_after=0.001)
    assert (rig.client.conversation("c"), rig.column("alerts", "conversation")) == (None, ["other"])


def test_the_bot_goes_on_in_a_full_redis_so_that_it_can_be_trimmed(real_rig, start):
    start(real_rig, retention_entries=100)
    for _ in range(1_000):
        real_rig.send(TEXTS["-"] + " " * 2_000, conversation="c")
    with real_rig.spare_memory(-1_000_000), real_rig.serving(reclaim_after=0.1):
        wait_for(lambda: real_rig.length("messages") < 200, seconds=30)
    assert "escalation" in real_rig.column("alerts", "kind")


def test_forgetting_an_author_clears_the_mood_but_not_the_agent(rig, start):
    start(rig)
    say(rig, "---", author="customer-9")
    say(rig, ".", role="agent")
    rig.drain()
    forget(Connection(rig.url), MODEL, Subject(authors={"customer-9"}))
    talk = rig.client.conversation("c")
    assert (talk.mood, talk.escalated, talk.with_person) == (0, False, True)

    say(rig, "---")
    rig.drain()
    assert rig.column("alerts", "kind") == ["escalation"]
