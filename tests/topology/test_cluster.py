from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from streamnb import Client
from streamnb.errors import StoreError, StoreUnavailableError, UnknownModelError
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.models import list_models
from tests.rig import wait_for
from tests.topology.load import Load, command
from tests.topology.servers import LOGIN, Cluster

MODELS = ("b", "c", "a")
"""One for each primary, in order."""


@pytest.fixture
def cluster(fleet):
    cluster = Cluster(fleet)
    assert [cluster.holder(model) for model in MODELS] == cluster.nodes
    return cluster


def test_a_slot_migrates_under_load(cluster):
    # Given a busy model on each primary, all reached through the first
    first, source, target = cluster.nodes
    with ExitStack() as stack:
        loads = [stack.enter_context(Load(cluster.url, model, workers=1)) for model in MODELS]
        for load, node in zip(loads, cluster.nodes, strict=True):
            load.flows(node)

        # When one moves key by key, while another carries on, and then moves back at full speed
        for _ in cluster.migration("c", target):
            refusals = source.refusals("ASK", "TRYAGAIN")
            wait_for(lambda: source.refusals("ASK", "TRYAGAIN") > refusals)  # noqa: B023
            loads[0].flows(first)
        loads[1].flows(target)
        list(cluster.migration("c", source))
        loads[1].flows(source)

        # Then no client saw an error, and nothing is lost, doubled or out of order
        for load, node in zip(loads, cluster.nodes, strict=True):
            load.check_books(node, lossless=True)
    assert [node.admin.acl_log() for node in cluster.nodes] == [[], [], []]


def test_a_planned_failover_loses_nothing(cluster):
    primary = cluster.nodes[0]
    replica = cluster.add_replica(primary)
    with Load(cluster.url, "b") as load:
        load.flows(primary)
        replica.do("CLUSTER", "FAILOVER")
        wait_for(lambda: cluster.holder("b") is replica)
        load.flows(replica)
        load.check_books(replica, lossless=True)


def test_the_node_in_the_url_dies_under_load(cluster):
    primary = cluster.nodes[0]
    replica = cluster.add_replica(primary)
    with Load(cluster.url, "b") as load:
        load.flows(primary)
        primary.kill()
        wait_for(lambda: cluster.holder("b") is replica and "state:ok" in replica.do("CLUSTER", "INFO"))
        load.flows(replica)
        load.check_books(replica, lossless=False)

    seeds = f"redis+cluster://{LOGIN}@{primary.place},{cluster.nodes[1].place}"
    assert "version" in command(seeds, "classify", "hello", "--model", "b", "--json")


def test_commands_find_their_node(cluster):
    _, source, target = cluster.nodes
    keys = Keys("c")
    for node in cluster.nodes:
        node.do("ACL", "SETUSER", "streamnb", "+cluster|myid")
    for model in MODELS:
        with Client(cluster.url, model) as client:
            client.init()
    who, write = ("CLUSTER", "MYID"), ("XADD", keys.messages, "*", "text", "hello")

    with closing(Connection(cluster.url)) as connection, closing(Connection(cluster.url, 0)) as hasty:
        assert connection.perform(list_models()) == ["a", "b", "c", "sentiment"]
        with Client(cluster.url, "typo") as client, pytest.raises(UnknownModelError, match="a, b, c"):
            client.send("hello")
        assert connection.run(who, near=keys.model) == [source.id.encode()]
        assert connection.run(write, write, ("WAIT", 0, 1), who)[2:] == [0, source.id.encode()]
        with connection.line() as line:
            line.send(who)
            line.send(("XLEN", keys.messages))
            assert [line.receive(), line.receive()] == [source.id.encode(), 2]

        # Half-way through a migration, Redis would take one of these writes and refuse the other.
        source.admin.hset(keys.ledger, mapping=dict.fromkeys(map(str, range(2_000)), 1))
        pages = connection.scan_hash(keys.ledger, 10)
        next(pages)
        migration = cluster.migration("c", target)
        next(migration)
        both = (("XADD", keys.feedback, "*", "label", "x"), write)
        with pytest.raises(StoreUnavailableError, match="being migrated"):
            hasty.run(*both)
        # And it would stop this script after its first write.
        refill = 'redis.call("DEL", KEYS[1]) redis.call("XADD", KEYS[1], "*", "text", "again")'
        with pytest.raises(StoreUnavailableError, match="being migrated"):
            hasty.run(("EVAL", refill, 1, keys.messages))
        assert source.admin.xlen(keys.messages) == 2
        with ThreadPoolExecutor() as threads, closing(Connection(cluster.url)) as patient:
            refusals = source.refusals("ASK", "TRYAGAIN", "EXECABORT")
            sent = threads.submit(patient.run, *both)
            wait_for(lambda: source.refusals("ASK", "TRYAGAIN", "EXECABORT") > refusals)
            list(migration)
            sent.result()
        assert [target.admin.xlen(stream) for stream in (keys.feedback, keys.messages)] == [1, 3]

        # A line fails once, and the next one goes to the new node.
        with pytest.raises(StoreUnavailableError, match="MOVED"), connection.line(keys.model) as line:  # noqa: PT012
            line.send(write)
            line.receive()
        with connection.line(keys.model) as line:
            line.send(who)
            assert line.receive() == target.id.encode()
        with pytest.raises(StoreUnavailableError, match="while it was read"):
            next(pages)
        assert hasty.run(who, near=keys.model) == [target.id.encode()]


def test_a_full_node_still_answers_and_forgets(cluster):
    with Client(cluster.url, "b") as client:
        client.init()
        tickets = client.send_many({"text": "hello", "id": name} for name in ("kept", "erased"))
        cluster.holder("b").do("CONFIG", "SET", "maxmemory", 1)

        command(cluster.url, "worker", "--drain", "--model", "b")

        assert [result.id for result in client.results(tickets, timeout=1)] == ["kept", "erased"]
        assert "messages 1" in command(cluster.url, "forget", "--id", "erased", "--model", "b")
        with pytest.raises(StoreError, match="out of memory"):
            client.send("one more")
