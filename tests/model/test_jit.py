import os
import subprocess
import sys

import pytest

PROGRAM = """
from streamnb.model.jit import kernel

@kernel
def add(number):
    return number + {}

print(add(1), add(1.0))
"""


@pytest.fixture
def run(tmp_path):
    def run(addend, *, shared, own):
        """A folder that is a file cannot be written to, even by root."""
        (tmp_path / "program.py").write_text(PROGRAM.format(addend))
        setup = (
            "import streamnb.model.jit_cache as cache, pathlib;"
            f"cache._folders = lambda: [pathlib.Path({str(shared)!r}), pathlib.Path({str(own)!r})];"
            "import program"
        )
        path = os.pathsep.join([str(tmp_path), *sys.path])
        done = subprocess.run(
            [sys.executable, "-Bc", setup],
            env={**os.environ, "PYTHONPATH": path},
            capture_output=True,
            text=True,
        )
        return done.stdout.strip(), done.stderr.count("Compiling"), done.stderr.count("NUMBA_CACHE_DIR")

    return run


def test_a_kernel_is_compiled_once_wherever_it_can_be_kept(run, tmp_path):
    closed, folder = tmp_path / "program.py", tmp_path / "kernels"
    assert run(1, shared=closed, own=closed) == ("2 2.0", 1, 1)
    assert run(1, shared=closed, own=folder) == ("2 2.0", 1, 0)
    assert run(1, shared=folder, own=closed) == ("2 2.0", 0, 0)
    assert run(5, shared=folder, own=closed) == ("6 6.0", 1, 0)
