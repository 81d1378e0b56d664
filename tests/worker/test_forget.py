import pytest

from streamnb import Client, Recipe
from streamnb.config import read_bot_rules
from streamnb.store.connection import Connection
from streamnb.store.erasure import Erasure, Subject
from streamnb.worker.backups import restore, take_backup
from streamnb.worker.erasing import find_all, forget
from streamnb.worker.rebuild import change_recipe
from tests.rig import MODEL, expected_counts, wait_for

KEPT = [("refund my card", "billing", 1), ("parcel is late", "delivery", 1)]
TRACES = ("zebra", "zeb", "thread-9", "customer-9", "ticket-")


def converse(rig):
    rig.init(audit_share=0.5)
    rig.teach()
    rig.send("where is it", id="other", author="customer-1")
    who = {"author": "customer-9", "conversation": "thread-9", "meta": "zebra"}
    entries = [rig.send(f"zebra {word}", **who) for word in ("one", "crossing over")]
    rig.send("zebra draft", id="ticket-1")
    rig.send("zebra edited", id="ticket-1", **who)
    rig.send("zebra", id="ticket-2", role="nobody", **who)
    for name in (entries[0], "ticket-1"):
        rig.feedback(id=name, label="billing")
    rig.feedback(id="ticket-1", text="zebra retyped", label="animals")
    rig.feedback(id="ticket-1", text="zebra", label="")
    rig.drain()
    return entries


def traces(rig, *more):
    return {
        key: trace for key, held in rig.everything().items() for trace in (*TRACES, *more) if trace in held
    }


@pytest.mark.parametrize("by", ["author", "conversation", "id"])
def test_nothing_is_left_in_any_key(rig, by):
    entries = converse(rig)
    subject = {
        "author": Subject(authors={"customer-9"}),
        "conversation": Subject(conversations={"thread-9"}),
        "id": Subject(ids={*entries, "ticket-1", "ticket-2"}),
    }[by]

    erased = forget(Connection(rig.url), MODEL, subject)

    assert (traces(rig), erased["examples"], erased["messages"]) == ({}, 2, 5)
    assert entries[1] not in rig.everything()[rig.key("served")]
    assert rig.counts() == expected_counts(KEPT)
    assert rig.client.classify("zebra").reason == "no_known_tokens"
    rig.feedback(id="other", label="delivery")
    rig.drain()
    assert rig.read("receipts")[-1]["id"] == "other"


def test_what_is_unanswered_gets_the_error_once_even_from_a_worker_that_holds_it(rig):
    rig.init()
    held = rig.send("zebra held", author="customer-9")
    rig.send("innocent", id="fine")
    worker = rig.worker()
    with worker.connect() as inbox:
        for _ in range(2):  # The second read has a token that vouches for its batch.
            inbox.take_over(60_000)
        inbox.read()
        batch = inbox.receive()
        parked = rig.feedback(id=held, label="x")
        worker.learner.step()
        waiting, unread = (
            rig.send("zebra waiting", author="customer-9"),
            rig.feedback(id=held, text="zebra", label="x"),
        )

        forget(Connection(rig.url), MODEL, Subject(authors={"customer-9"}))
        worker.answer(inbox, batch)
        inbox.confirm()
    rig.drain()

    assert sorted((one["stream"], one["entry"], one["code"]) for one in rig.read("errors")) == [
        *(("feedback", entry, "forgotten") for entry in (parked, unread)),
        *(("messages", entry, "forgotten") for entry in (held, waiting)),
    ]
    assert (rig.column("results", "id"), rig.read("receipts"), rig.pending(), traces(rig)) == (
        ["fine"],
        [],
        0,
        {},
    )


def test_an_interrupted_run_is_finished_by_the_next(rig, monkeypatch):
    converse(rig)
    with monkeypatch.context() as patch:
        patch.setattr(Erasure, "erase_outputs", None)
        with pytest.raises(TypeError):
            forget(Connection(rig.url), MODEL, Subject(authors={"customer-9"}))

    forget(Connection(rig.url), MODEL, Subject(authors={"customer-9"}))

    assert traces(rig) == {}


def test_a_running_worker_forgets_too(rig):
    converse(rig)
    with rig.serving():
        assert rig.client.result(rig.client.send("zebra", author="customer-9")).label
        forget(Connection(rig.url), MODEL, Subject(authors={"customer-9"}))
        wait_for(lambda: not traces(rig))
        assert rig.client.result(rig.client.send("zebra")).reason == "no_known_tokens"


def test_feedback_past_retention_can_name_its_author(rig):
    rig.teach()
    rig.feedback(id="ticket-1", text="zebra", label="billing", author="customer-9")
    rig.drain()
    forget(Connection(rig.url), MODEL, Subject(authors={"customer-9"}))
    assert (traces(rig), rig.counts()) == ({}, expected_counts(KEPT))


def test_their_words_leave_the_selected_features(rig):
    converse(rig)
    change_recipe(Connection(rig.url), MODEL, {"selected": ["zebra", "refund"], "selected_by": "df"})
    forget(Connection(rig.url), MODEL, Subject(authors={"customer-9"}))
    assert (traces(rig), rig.client.classify("late").reason) == ({}, "no_known_tokens")


@pytest.mark.parametrize(("step", "is_erased"), [("erase_talks", True), ("erase_outputs", False)])
def test_input_that_comes_meanwhile_is_erased_whole_or_kept_whole(rig, monkeypatch, step, is_erased):
    converse(rig)
    late = ["zebra again"]

    def interrupted(erasure, names, sound=getattr(Erasure, step)):  # noqa: B008
        while late:
            rig.send(late[0], id="ticket-1")
            rig.feedback(id="ticket-1", text=late.pop(), label="billing")
            rig.drain()
        sound(erasure, names)

    monkeypatch.setattr(Erasure, step, interrupted)
    forget(Connection(rig.url), MODEL, Subject(ids={"ticket-1"}))

    kept = [
        rig.column(stream, "id").count("ticket-1")
        for stream in ("messages", "results", "feedback", "receipts")
    ]
    assert [*kept, "ticket-1" in rig.ledger()] == [not is_erased] * 5


@pytest.mark.parametrize("selected", [[], ["zebra", "refund"]])
def test_it_works_on_a_full_redis(real_rig, selected):
    rig = real_rig
    converse(rig)
    if selected:
        change_recipe(Connection(rig.url), MODEL, {"selected": selected, "selected_by": "df"})
    rig.send("zebra waiting", author="customer-9")
    rig.redis.config_set("maxmemory", 1)
    try:
        forget(Connection(rig.url), MODEL, Subject(authors={"customer-9"}))
    finally:
        rig.redis.config_set("maxmemory", 0)
    assert (traces(rig), rig.counts()) == ({}, expected_counts(KEPT))


def test_an_import_does_not_bring_them_back_but_keeps_what_came_later(rig):
    converse(rig)
    connection = Connection(rig.url)
    before = take_backup(connection, MODEL)
    forget(connection, MODEL, Subject(authors={"customer-9"}))

    assert restore(connection, MODEL, before, may_replace=True)[1:] == (2, 2)
    assert (traces(rig), rig.counts()) == ({}, expected_counts(KEPT))

    rig.feedback(id="ticket-1", text="someone else", label="billing")
    rig.drain()
    assert restore(connection, MODEL, take_backup(connection, MODEL), may_replace=True)[1:] == (3, 0)


@pytest.mark.parametrize(
    "subject", [Subject(authors={"customer-9"}), Subject(ids={"ticket-1", "7", "8"})], ids=["author", "id"]
)
def test_it_follows_copies_to_other_models_and_spares_a_namesake(rig, subject):
    def rules(other):
        return read_bot_rules(f'[[rule]]\nname = "on"\nkeywords = "zebra"\ncopy_to_model = "{other}"')

    rig.init(bot_rules=rules("intent"))
    with Client(rig.url, "intent") as intent:
        intent.init(Recipe(bot_rules=rules(MODEL)))
        intent.send("a namesake", id="7")
        intent.feedback("8", "other", text="a namesake with no message")
        rig.send("not copied", id="8", author="customer-9")
        rig.send("zebra", id="ticket-1", author="customer-9")
        rig.send("not copied", id="7", author="customer-9")
        rig.drain()
        intent.feedback("ticket-1", "animals")
        rig.drain(model="intent")
    assert traces(rig)["streamnb:{intent}:ledger"]

    assert find_all(Connection(rig.url), MODEL, subject) == {"ticket-1", "7", "8"}
    erased = forget(Connection(rig.url), MODEL, subject)

    assert [
        key for key, held in rig.everything().items() if "zebra" in held and not key.endswith(":model")
    ] == []
    assert (erased["messages"], erased["examples"], rig.redis.xlen("streamnb:{intent}:messages")) == (4, 1, 1)
