"""The device functions compile for a GPU. That needs no GPU, and runs apart from the emulator."""

import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from csrlm.config.schema import Model
from csrlm.kernels.cuda.driver import DeviceArray
from csrlm.kernels.cuda.self_test import run_self_test

COMPILE_ALL = """
import pickle
from csrlm.kernels.cuda.compiler import get_machine_code
for call in pickle.load(open("calls.pickle", "rb")):
    assert get_machine_code(*call, (9, 0)).startswith(b"\\x7fELF")
"""


def replace_arrays(value):
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(replace_arrays, value))
    return SimpleNamespace(dtype=value.dtype) if isinstance(value, DeviceArray) else value


@pytest.mark.parametrize("K", [2, 10])
def test_every_function_compiles_and_is_cached(gpu, monkeypatch, K):
    calls, run_function = {}, gpu.run_function

    def record_call(name, plane_count, thread_count, arguments, *rest):
        calls[name] = name, plane_count, replace_arrays(arguments)
        return run_function(name, plane_count, thread_count, arguments, *rest)

    monkeypatch.setattr(gpu, "run_function", record_call)
    run_self_test(gpu, Model(K=K), 10**6, lambda: None)
    Path("calls.pickle").write_bytes(pickle.dumps(list(calls.values())))
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    subprocess.run([sys.executable, "-c", COMPILE_ALL], check=True)
    assert len(list(Path("cache").rglob("*.cubin"))) == len(calls) == 5
    without_compiler = "import sys; sys.modules['numba_cuda_mlir'] = None"
    subprocess.run([sys.executable, "-c", without_compiler + COMPILE_ALL], check=True)
