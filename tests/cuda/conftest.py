"""These tests use a real GPU if there is one, and the emulator otherwise."""

from importlib.util import find_spec

import pytest

from csrlm.errors import InputError
from csrlm.kernels.cuda.backend import list_devices

try:
    HAS_GPU = bool(list_devices())
except InputError:
    HAS_GPU = False
if not HAS_GPU and find_spec("numba") and find_spec("numba_cuda_mlir"):
    from support import cuda_emulator

    cuda_emulator.install()
elif not HAS_GPU:
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session")
def gpu():
    from csrlm.kernels.cuda.driver import Gpu

    return Gpu(list_devices()[0])
