import json
import subprocess
import sys

import pytest


class Ran(subprocess.CompletedProcess):
    @property
    def records(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


@pytest.fixture
def cli(tmp_path):
    """Run the command in a process of its own, and check its exit status."""

    def run(*arguments, stdin="", status=0):
        command = [sys.executable, "-m", "streamnb", *map(str, arguments)]
        done = subprocess.run(
            command, input=stdin, capture_output=True, encoding="utf-8", cwd=tmp_path, timeout=120
        )
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        return Ran(command, done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def desk(real_rig, monkeypatch):
    """A rig that commands are pointed at."""
    monkeypatch.setenv("STREAMNB_REDIS_URL", real_rig.url)
    monkeypatch.setenv("STREAMNB_MODEL", real_rig.client.model)
    return real_rig


@pytest.fixture
def no_server_program(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
