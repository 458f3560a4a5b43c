"""Runs the CUDA back end on the CPU: Numba compiles the same device functions, with bounds checks.

`install()` replaces the two modules that need the CUDA compiler and the driver. As a script, this is the run
command with an emulated GPU. Numba needs an older NumPy, so `make test-cuda` gives it its own environment.
"""

import math
import os
import sys
import time
from functools import cache
from importlib import import_module
from types import ModuleType

import numba
import numpy as np

from csrlm.errors import InputError

device_function = numba.njit(boundscheck=True)


@device_function
def count_bits(word):
    count = 0
    for bit in range(32):
        count += np.int64(word) >> bit & 1
    return np.int32(count)


@device_function
def approximate_log2(value):
    """As inaccurate as the hardware may be, with a pseudorandom sign."""
    exact = math.log2(np.float64(value))
    sign = 2 * (np.int64(abs(exact) * 2.0**30) & 1) - 1
    return np.float32(exact + sign * 2.0**-22 * max(1.0, abs(exact)))


@device_function
def offset_pointer(pointer, element_count):
    assert element_count >= 0
    return pointer[element_count:]


class DeviceArray:
    def __init__(self, size, dtype):
        self.size, self.dtype, self.values = size, np.dtype(dtype), np.zeros(size, dtype)

    def write(self, values):
        self.values[:] = values.ravel()

    def write_columns(self, values):
        self.values.reshape(len(values), -1)[:, : values.shape[1]] = values

    def read(self):
        return self.values.copy()


def unwrap_arguments(value):
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(unwrap_arguments, value))
    return value.values if isinstance(value, DeviceArray) else value


@cache
def compile_launcher(name):
    module_name, function_name = name.split(".")
    function = getattr(import_module(f"csrlm.kernels.cuda.{module_name}"), function_name)

    @device_function
    def run_threads(thread_count, shared_words, plane_count, arguments):
        for thread in range(thread_count):
            function(thread, shared_words, plane_count, arguments)

    return run_threads


class Gpu:
    name, multiprocessor_count, max_shared_bytes = "emulated GPU", 1, 227 * 1024

    def __init__(self, gpu_id):
        assert gpu_id in list_gpus()

    def get_free_bytes(self):
        return int(os.environ.get("EMULATED_FREE_BYTES", 10**9))

    def run_function(self, name, plane_count, thread_count, arguments, poll, shared_words=0):
        shared_memory, start_time = np.full(32 * shared_words, 0xA5A5A5A5, np.uint32), time.perf_counter()
        compile_launcher(name)(thread_count, shared_memory, plane_count, unwrap_arguments(arguments))
        return time.perf_counter() - start_time


def list_gpus():
    if not (count := int(os.environ.get("EMULATED_GPU_COUNT", 1))):
        raise InputError("the cuda kernel finds no usable GPU")
    return [f"gpu-{index}" for index in range(count)]


def install():
    replacements = {
        "intrinsics": {
            **{name: getattr(np, name) for name in ("int32", "int64", "uint32", "uint64", "float32")},
            "device_function": device_function,
            "device_tuple": lambda named_tuple: named_tuple,
            "offset_pointer": offset_pointer,
            "count_bits": count_bits,
            "approximate_log2": approximate_log2,
            "multiply_unfused": device_function(lambda first, second: first * second),
        },
        "driver": {"DeviceArray": DeviceArray, "Gpu": Gpu, "list_gpus": list_gpus},
    }
    for name, attributes in replacements.items():
        module = sys.modules[f"csrlm.kernels.cuda.{name}"] = ModuleType(name)
        vars(module).update(attributes)
        setattr(import_module("csrlm.kernels.cuda"), name, module)


if __name__ == "__main__":
    from csrlm import mpi_run

    install()
    sys.exit(mpi_run.main())
