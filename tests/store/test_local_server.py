import os
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import redis

from streamnb.errors import StoreUnavailableError
from streamnb.store.local_server import LocalServer
from tests.rig import wait_for


@pytest.fixture(params=["a b%20?", "long" * 40])
def server(server_program, tmp_path_factory, request):
    server = LocalServer(tmp_path_factory.mktemp("s") / request.param)
    yield server
    server.stop()


def test_data_survives_a_crash_and_the_address_stays(server):
    assert server.start() is True
    url = server.url
    with redis.Redis.from_url(url) as client:
        client.set("kept", 1)
        os.kill(client.info()["process_id"], signal.SIGKILL)
    wait_for(lambda: not server.is_running())

    assert (server.start(), server.url) == (True, url)
    with redis.Redis.from_url(url) as client:
        assert client.get("kept") == b"1"


def test_it_is_private(server):
    server.start()
    with redis.Redis.from_url(server.url) as client:
        config = client.config_get("*")
    assert config["port"] == "0"
    assert stat.S_IMODE(server.folder.stat().st_mode) == 0o700
    assert stat.S_IMODE(Path(config["unixsocket"]).stat().st_mode) == 0o600


def test_commands_that_race_start_one_server(server):
    with ThreadPoolExecutor(4) as threads:
        started = list(threads.map(lambda _: LocalServer(server.folder).start(), range(4)))
    assert (sum(started), server.stop(), server.stop()) == (1, True, False)


def test_a_server_that_cannot_start_points_to_its_log(server):
    with pytest.raises(StoreUnavailableError, match=r"server\.log"):
        server.start(("--no-such-option", "1"))


def test_a_folder_that_cannot_be_made_is_explained(server_program, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreUnavailableError, match="STREAMNB_DATA_DIR"):
        LocalServer(tmp_path / "file" / "data").start()
