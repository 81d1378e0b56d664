import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from streamnb.model import jit_cache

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


@pytest.fixture
def kept(tmp_path):
    path = tmp_path / "kernel.nbc"
    jit_cache._write(path, b"machine code")
    assert jit_cache._read(path) == b"machine code"
    return path


@pytest.mark.parametrize("damage", [lambda _: b"", lambda old: old[:-1], lambda old: old[:-1] + b"!"])
def test_a_damaged_kernel_is_not_run(kept, damage):
    kept.write_bytes(damage(kept.read_bytes()))
    assert not jit_cache._read(kept)


def test_a_kernel_that_a_stranger_could_have_put_there_is_not_run(kept):
    renamed = kept.rename(kept.with_name("another.nbc"))
    assert not jit_cache._read(renamed)
    renamed.rename(kept).chmod(0o666)
    assert not jit_cache._read(kept)
    assert not jit_cache._is_trusted(SimpleNamespace(st_uid=os.geteuid() + 12_345, st_mode=0o644))


def test_the_oldest_kernels_make_way(run, tmp_path):
    folder = tmp_path / "kernels"
    folder.mkdir()
    for age in range(20):
        for name in ("program.add", "program.other"):
            (path := folder / f"{name}-{age}.nbc").touch()
            os.utime(path, (100 - age, 100 - age))
    run(1, shared=folder, own=folder)
    assert {path.name for path in folder.glob("program.add-?.nbc")} == {
        f"program.add-{n}.nbc" for n in range(10)
    }
    assert (len(list(folder.glob("program.add-*"))), len(list(folder.glob("program.other-*")))) == (12, 20)
