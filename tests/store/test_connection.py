import traceback
from contextlib import closing

import pytest
from redis.connection import parse_url

from streamnb import Client
from streamnb.errors import ConfigError, StoreError, StoreUnavailableError
from streamnb.store.address import Address, Node
from streamnb.store.connection import Connection
from streamnb.store.local_server import scratch_server


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2/x@localhost",
        "redis://user:123#hunter2@localhost",
        "redis://:a@hunter2?x@localhost",
        "redis://localhost:hunter2",
        "redis://[hunter2]",
        "http://:hunter2@localhost",
        "redis://localhost?hunter2=1",
        "hunter2",
        "unix://:a/hunter2@/run/redis.sock",
        "redis://localhost?socket_timeout=nan",
        "redis://:hunter2@localhost?failover_timeout=-1",
        "redis://:hunter2@one:6379,two:6379",
        "redis+sentinel://:hunter2@one,two",
        "redis+sentinel://:hunter2@one,/main",
        "redis+sentinel://:1/hunter2@one/main",
        "redis+sentinel://one/main/hunter2",
        "redis+sentinel://one/main?sentinel_password=a@hunter2",
        "redis+cluster://one:hunter2,two",
        "redis+cluster://:a@hunter2#x@one",
        "rediss://:hunter2@localhost?ssl_ca_certs=/no/such/file",
    ],
)
def test_a_malformed_url_is_refused_without_its_password(url):
    with pytest.raises(ConfigError) as refusal:
        Client(url)
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rediss://user:hunter2@localhost:6380/2", "rediss://localhost:6380/2"),
        ("redis://localhost?password=hunter2&db=3", "redis://localhost?db=3"),
        ("unix://:hunter2@/run/redis.sock", "unix:///run/redis.sock"),
        (
            "redis+sentinel://u:hunter2@a,b:1/main/2?sentinel_password=hunter2",
            "redis+sentinel://a,b:1/main/2",
        ),
        (
            "rediss+cluster://:a@hunter2@[::1]:1,[::1]:2?ssl_password=hunter2",
            "rediss+cluster://[::1]:1,[::1]:2",
        ),
    ],
)
def test_a_url_is_shown_without_its_password(url, shown):
    assert Address(url).without_secrets() == shown


def test_sentinels_and_the_primary_each_get_their_own_login():
    address = Address("redis+sentinel://app:a%40b@one,[::1]:5/my%20main/2?sentinel_password=other")
    assert str(address) == "one:26379,[::1]:5/my main"

    def login(node):
        options = address.options(parse_url, node)
        return [options[name] for name in ("host", "port", "username", "password", "db")]

    assert login(address.seeds[1]) == ["::1", 5, None, "other", 0]
    assert login(Node("data", 7)) == ["data", 7, "app", "a@b", 2]


def test_a_wrong_password_is_named_but_not_repeated(server_program):
    with scratch_server() as url:
        with pytest.raises(StoreUnavailableError, match="refused the login") as refusal:
            Client(url.replace("unix://", "unix://someone:hunter2@")).send("hello")
        assert "hunter2" not in str(refusal.value)


def test_options_in_the_url_cannot_change_the_replies(real_rig):
    real_rig.url += "?decode_responses=True&protocol=3&health_check_interval=1&retry=3"
    real_rig.teach()
    real_rig.send("refund")
    real_rig.drain()
    assert real_rig.column("results", "label") == ["billing"]


def test_started_commands_run_before_their_replies_are_asked_for(rig):
    with closing(Connection(rig.url)) as connection:
        finish = connection.start(("RPUSH", rig.key("list"), "a"))
        assert connection.run(("BLPOP", rig.key("list"), 5)) == [[rig.key("list").encode(), b"a"]]
        assert finish() == [1]

        refused = connection.start(("INCRBY", rig.key("number"), "many"))
        with pytest.raises(StoreError, match="not an integer"):
            refused()
