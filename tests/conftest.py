import os
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from streamnb.store.local_server import find_program, scratch_server
from streamnb.store.memory import memory_server
from tests.rig import Rig

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """Keep every test away from the Redis and the data of whoever runs it."""
    for name in [name for name in os.environ if name.startswith("STREAMNB_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("STREAMNB_DATA_DIR", str(tmp_path / "data"))


@pytest.fixture(scope="session")
def server_program():
    if not find_program():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no redis-server or valkey-server on PATH")


@pytest.fixture(scope="session")
def real_url(server_program):
    with scratch_server() as url:
        yield url


@pytest.fixture
def real_rig(real_url):
    with closing(Rig(real_url)) as rig:
        yield rig


@pytest.fixture
def fake_rig():
    with memory_server() as url, closing(Rig(url)) as rig:
        yield rig


@pytest.fixture(params=["fake_rig", "real_rig"])
def rig(request):
    return request.getfixturevalue(request.param)
