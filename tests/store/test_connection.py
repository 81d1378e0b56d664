import traceback

import pytest

from streamnb import Client
from streamnb.errors import ConfigError, StoreUnavailableError
from streamnb.store.address import Address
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
    ],
)
def test_a_url_is_shown_without_its_password(url, shown):
    assert Address(url).without_secrets() == shown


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
