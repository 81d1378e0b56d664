import asyncio
import inspect
import time

import pytest

import streamnb
from streamnb import AsyncClient, Client, Feedback, Message, Prediction, Receipt, Rejection, Result, Ticket
from streamnb.errors import ConfigError, InvalidInputError, NoAnswerError, StoreError
from streamnb.testing import fake_service, service
from tests.rig import MODEL


class Awaited:
    """Lets one test drive either client."""

    def __init__(self, client, loop):
        self._client, self._loop = client, loop

    def __getattr__(self, name):
        return lambda *args, **kwargs: self._loop.run(getattr(self._client, name)(*args, **kwargs))

    def follow(self, *args, **kwargs):
        entries = self._client.follow(*args, **kwargs)

        async def step():
            return await anext(entries)

        return iter(lambda: self._loop.run(step()), None)


@pytest.fixture(params=["sync", "async"])
def client(request, rig):
    with asyncio.Runner() as loop:
        client = rig.client if request.param == "sync" else Awaited(AsyncClient(rig.url, MODEL), loop)
        client.init()
        yield client
        client.close()


def test_the_whole_loop(client, rig):
    with service(rig.url, MODEL):
        assert client.metrics() is None
        taught = client.feedback_many(
            [Feedback(text="refund", label="billing"), Feedback(text="parcel", label="delivery")]
        )
        assert [receipt.outcome for receipt in client.receipts(taught)] == ["learned", "learned"]

        ticket = client.send("refund the parcel refund", id=7, meta="m")
        result = client.result(ticket)
        assert (result.id, result.entry, result.meta) == ("7", ticket.entry, "m")

        receipt = client.receipt(client.feedback(ticket.id, "account", weight=5))
        assert (receipt.outcome, receipt.now) == ("learned", "account")
        prediction = client.classify("refund the parcel")
        assert (prediction.label, prediction.version) == ("account", receipt.version)
        assert (client.metrics().support, client.metrics().labels["account"].recall) == (1, 0)

        assert client.receipt(client.retract(ticket.id)).outcome == "retracted"
        assert [answer.label for answer in client.classify_many(["refund", "the"])] == ["billing", ""]


def test_answers_come_back_in_the_order_asked(client, rig):
    tickets = client.send_many([f"message {n}" for n in range(1100)] + [Message(text="x", id="own")])
    rig.drain()
    assert [result.id for result in client.results(tickets[::-1])] == [ticket.id for ticket in tickets[::-1]]


def test_a_workers_refusal_reaches_the_caller(client, rig):
    ticket = client.feedback("nobody", "a")
    rig.drain()
    with pytest.raises(InvalidInputError) as refusal:
        client.receipt(ticket)
    [rejection] = client.receipts([ticket])
    assert (refusal.value.code, rejection.code, rejection.input["label"]) == ("unknown_id", "unknown_id", "a")


def test_waiting_with_no_worker_says_so(client):
    with pytest.raises(NoAnswerError, match="streamnb worker --model desk"):
        client.result(client.send("hello"), timeout=0.01)


def test_following_resumes_from_a_position(client, rig):
    ids = [ticket.id for ticket in client.send_many(["one", "two"])]
    client.feedback(ids[0], "a")
    client.feedback("nobody", "a")
    rig.drain()

    position, first = next(client.follow(Result, after="0"))
    _, second = next(client.follow(Result, after=position))

    assert [first.id, second.id] == ids
    assert next(client.follow(Receipt, after="0"))[1].id == ids[0]
    assert next(client.follow(Rejection, after="0"))[1].code == "unknown_id"


def test_following_starts_at_the_call(rig):
    rig.send("before")
    rig.drain()
    following = rig.client.follow(Result)
    after = rig.send("after")
    rig.drain()
    assert next(following)[1].id == after


@pytest.mark.parametrize(
    ("messages", "code"),
    [
        (["fine"] * 1_500 + ["é" * 150_000], "too_large"),
        (["fine", None], "missing_field"),
        (["fine", "\ud83d"], "bad_encoding"),
        ("text", "bad_field"),
        ([{"text": "fine"}, {}], "missing_field"),
        ([{"text": "fine"}, {"text": "a", "id": "fb:1"}], "bad_field"),
        ([{"text": "fine"}, {"text": "a", "id": "x" * 513}], "too_large"),
        ([{"text": "fine"}, {"text": "a", "role": "boss"}], "bad_field"),
        ([{"text": "fine"}, {"text": "a", "txet": "b"}], "bad_field"),
    ],
    ids=["large", "none", "surrogate", "string", "empty", "reserved-id", "long-id", "role", "unknown-field"],
)
def test_one_bad_message_sends_nothing(client, rig, messages, code):
    with pytest.raises(InvalidInputError) as refusal:
        client.send_many(messages)
    assert (refusal.value.code, rig.length("messages")) == (code, 0)


def test_a_cancelled_wait_leaves_the_async_client_usable(rig):
    async def scenario():
        async with AsyncClient(rig.url, MODEL) as client:
            await client.init()
            ticket = await client.send("hello")
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(client.result(ticket), 0.02)
            await asyncio.to_thread(rig.drain)
            return ticket, await asyncio.gather(*(client.result(ticket) for _ in range(120)))

    ticket, results = asyncio.run(scenario())
    assert {result.id for result in results} == {ticket.id}


def test_both_clients_have_the_same_methods():
    def methods(kind):
        functions = inspect.getmembers(kind, inspect.isfunction)
        return {
            name: list(inspect.signature(function).parameters.values())
            for name, function in functions
            if name[0] != "_"
        }

    assert methods(Client) == methods(AsyncClient)


def test_a_client_needs_a_url():
    with pytest.raises(ConfigError, match="STREAMNB_REDIS_URL"):
        Client()


def test_code_under_test_finds_the_fake_service_through_the_environment(monkeypatch):
    with fake_service() as fake:
        monkeypatch.setenv("STREAMNB_REDIS_URL", fake.url)
        Client().feedback(text="lovely", label="pos")
        Client().feedback(text="awful", label="neg")
        fake.settle()
        assert fake.client.classify("lovely").label == "positive"


def test_every_public_name_imports():
    assert [getattr(streamnb, name).__name__ for name in streamnb.__all__] == streamnb.__all__


def test_messages_of_every_form_keep_their_own_fields_and_order(client, rig):
    plain = [{"text": "é\0"}, {"text": "", "id": "a", "role": "agent"}, {"meta": "", "text": "c", "id": None}]
    mixed = ["d", {"text": "e", "id": 7, "silent": True}, Message(values={"n": 1.5})]

    tickets = client.send_many(plain) + client.send_many(iter(mixed)) + client.send_many([])

    assert rig.read("messages") == [
        {"text": "é\0"},
        {"text": "", "id": "a", "role": "agent"},
        {"meta": "", "text": "c"},
        {"text": "d"},
        {"text": "e", "id": "7", "silent": "1"},
        {"values": '{"n":1.5}'},
    ]
    entries = [entry.decode() for entry, _ in rig.redis.xrange(rig.key("messages"))]
    ids = zip(rig.column("messages", "id"), entries, strict=True)
    assert tickets == [Ticket(id=own or entry, entry=entry, after="0-0") for own, entry in ids]


def test_a_prediction_is_what_validation_would_build(client, rig):
    rig.teach()
    for prediction in client.classify_many(["refund", "zzz"]):
        assert Prediction.model_validate_json(prediction.model_dump_json()) == prediction


def test_an_answer_is_found_when_entry_ids_run_ahead_of_the_clock(client, rig):
    rig.redis.xadd(rig.key("messages"), {"text": "early"}, id="9000000000000-0")
    ticket = client.send("hello")
    rig.drain()
    assert client.result(ticket, timeout=1).id == ticket.id


@pytest.mark.parametrize("lone", ["hi", b"hi", {"text": "hi"}])
def test_one_message_is_not_taken_for_a_list_of_its_parts(client, lone):
    with pytest.raises(InvalidInputError, match="Put it in a list"):
        client.send_many(lone)


def test_a_refusal_names_the_item(client):
    with pytest.raises(InvalidInputError, match="index 2: `id` is empty"):
        client.send_many(["a", "b", {"text": "c", "id": ""}, "d"])
    with pytest.raises(InvalidInputError, match="index 1: `Feedback` is not valid"):
        client.feedback_many([Feedback(text="a", label="b"), "c"])


def test_a_failure_halfway_says_how_many_are_queued(real_rig):
    real_rig.client.init()
    texts = ["short"] * 2_000 + ["long" * 5_000] * 1_000

    async def send_async(texts):
        async with AsyncClient(real_rig.url, MODEL) as client:
            await client.send_many(texts)

    for send in (real_rig.client.send_many, lambda texts: asyncio.run(send_async(texts))):
        with (
            real_rig.spare_memory(5_000_000),
            pytest.raises(StoreError, match="first 2,000 entries") as failed,
        ):
            send(texts)
        assert failed.value.code == "OOM"


def test_a_wait_can_be_cancelled_at_any_moment(real_rig):
    real_rig.init()

    async def survives(client, ticket, steps):
        waiting = asyncio.create_task(client.result(ticket, timeout=0.2))
        for _ in range(steps):
            await asyncio.sleep(0)
        waiting.cancel()
        [outcome] = await asyncio.gather(waiting, return_exceptions=True)
        return not isinstance(outcome, asyncio.CancelledError)

    async def scenario():
        async with AsyncClient(real_rig.url, MODEL) as client:
            ticket = await client.send("nobody answers this")
            return [steps for steps in range(40) if await survives(client, ticket, steps)]

    assert asyncio.run(scenario()) == []


def test_many_coroutines_share_a_few_connections_and_read_each_answer_about_once(real_rig):
    real_rig.init()
    real_rig.teach()

    async def ask(client, number):
        await asyncio.sleep(number % 7 / 100)
        try:
            ticket = await (client.send("refund", id=number) if number % 10 else client.feedback("x", "y"))
            return (await (client.result if number % 10 else client.receipt)(ticket)).id
        except InvalidInputError as error:
            return error.code

    async def scenario():
        async with AsyncClient(real_rig.url, MODEL) as client:
            return await asyncio.gather(*(ask(client, number) for number in range(1_000)))

    with real_rig.serving():
        real_rig.redis.config_resetstat()
        assert asyncio.run(scenario()) == [str(n) if n % 10 else "unknown_id" for n in range(1_000)]
    used = real_rig.redis.info("stats")
    assert used["total_connections_received"] < 50
    assert used["total_net_output_bytes"] < 1_000 * 10_000


def test_a_wait_that_joins_others_finds_an_answer_that_they_have_passed(rig):
    rig.init()
    early = rig.client.send_many(["a"] * 1_500)
    rig.drain()

    async def scenario():
        async with AsyncClient(rig.url, MODEL) as client:
            unanswered = asyncio.create_task(client.result(await client.send("b"), timeout=None))
            await asyncio.sleep(0.05)
            result = await client.result(early[-1], timeout=0)
            with pytest.raises(NoAnswerError):
                await client.result(await client.send("c"), timeout=0.01)
        with pytest.raises(StoreError, match="client was closed"):
            await unanswered
        return result

    assert asyncio.run(scenario()).id == early[-1].id


def test_calls_that_queue_behind_a_frozen_redis_fail_together(real_rig):
    async def scenario():
        async with AsyncClient(f"{real_rig.url}?socket_timeout=0.2", MODEL) as client:
            await client.init()
            await client.send("first")
            real_rig.redis.client_pause(2_000, all=False)
            return await asyncio.gather(*(client.send("a") for _ in range(1_000)), return_exceptions=True)

    try:
        outcomes = asyncio.run(scenario())
    finally:
        real_rig.redis.client_unpause()
    assert all(isinstance(outcome, StoreError) for outcome in outcomes)
    assert 0 < sum("may or may not have landed" in str(outcome) for outcome in outcomes) < 100


@pytest.mark.parametrize(
    ("call", "cure"),
    [
        (lambda client: client.result("t1"), "`send` or `feedback` returned"),
        (lambda client: client.metrics("everything"), "audit or all"),
        (lambda client: client.follow("results"), "classes Result"),
        (lambda client: client.follow(Result, "yesterday"), "`follow` gave"),
        (lambda client: client.init("plain"), "recipe_for"),
        (lambda _: streamnb.NaiveBayes("plain"), "recipe_for"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_refused_with_a_cure(fake_rig, call, cure):
    fake_rig.init()
    with pytest.raises((InvalidInputError, ConfigError), match=cure):
        call(fake_rig.client)


def test_what_send_takes_the_other_methods_take_too(client, rig):
    rig.teach()
    assert (client.classify({"text": "refund", "author": "a"}).label, client.conversation(42)) == (
        "billing",
        None,
    )


def test_an_answer_that_came_while_the_loop_was_held_up_is_no_timeout(real_rig):
    real_rig.init()

    async def scenario():
        async with AsyncClient(real_rig.url, MODEL) as client:
            first, second = await client.send_many(["a", "b"])
            other = asyncio.create_task(client.result(first))
            waiting = asyncio.create_task(client.result(second, timeout=0.1))
            await asyncio.sleep(0.02)
            real_rig.drain(batch_size=1)
            time.sleep(0.1)
            return [(await task).id for task in (other, waiting)] == [first.id, second.id]

    assert asyncio.run(scenario())
