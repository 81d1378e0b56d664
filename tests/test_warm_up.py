import subprocess
import sys
from pathlib import Path

LIST_KERNELS = """
import gc, importlib, pkgutil, runpy, sys
import numba, streamnb
from streamnb.model.jit_cache import KernelCache

runpy.run_path(sys.argv[1], run_name="__main__")
for module in pkgutil.walk_packages(streamnb.__path__, "streamnb."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
for one in gc.get_objects():
    if type(one) is numba.core.registry.CPUDispatcher and isinstance(one._cache, KernelCache):
        print(one.__name__, len(one.signatures))
"""


def test_the_image_leaves_no_kernel_to_compile():
    script = Path(__file__).parent.parent / "workers/warm_up.py"
    listed = subprocess.check_output([sys.executable, "-c", LIST_KERNELS, script], text=True).splitlines()
    assert listed
    assert [line for line in listed if line.endswith(" 0")] == []
