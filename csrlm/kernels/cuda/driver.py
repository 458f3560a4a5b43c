"""GPUs, their memory and kernel launches, through the CUDA driver API."""

import time
import uuid
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from threading import Thread
from typing import Any

import numpy as np
from cuda.bindings import driver
from numpy.typing import DTypeLike, NDArray

from csrlm.errors import DeviceError, InputError
from csrlm.kernels.base import Poll
from csrlm.kernels.cuda.arguments import THREADS_PER_BLOCK
from csrlm.kernels.cuda.compiler import ENTRY_NAME, get_machine_code

POLL_INTERVAL = 0.0005  # seconds


def call_driver(function: Callable[..., Any], *arguments: object) -> Any:
    """Returns the function's results without its status. Raises DeviceError if that is an error."""
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise DeviceError(f"{function.__name__} returned {status.name}")
    return results[0] if len(results) == 1 else results


def list_gpus() -> list[str]:
    """Returns the UUIDs of the GPUs that this process can use, in the driver's order."""
    try:
        call_driver(driver.cuInit, 0)
    except DeviceError as error:
        raise InputError(
            f"the cuda kernel finds no usable GPU ({error}); run on a node with an NVIDIA GPU, and "
            "request it from the batch system"
        ) from None
    except RuntimeError:  # the bindings cannot load libcuda
        raise InputError("the cuda kernel finds no NVIDIA driver (libcuda); install the driver") from None
    handles = (call_driver(driver.cuDeviceGet, k) for k in range(call_driver(driver.cuDeviceGetCount)))
    return [
        str(uuid.UUID(bytes=bytes(call_driver(driver.cuDeviceGetUuid, handle).bytes))) for handle in handles
    ]


class DeviceArray:
    """A flat array in the GPU's memory, initially zero."""

    def __init__(self, size: int, dtype: DTypeLike) -> None:
        self.size, self.dtype = size, np.dtype(dtype)
        byte_count = max(1, size * self.dtype.itemsize)
        self.address = int(call_driver(driver.cuMemAlloc, byte_count))
        weakref.finalize(self, driver.cuMemFree, self.address).atexit = False
        call_driver(driver.cuMemsetD8, self.address, 0, byte_count)

    def write(self, values: NDArray[Any]) -> None:
        values = np.ascontiguousarray(values, self.dtype)
        assert values.size == self.size
        call_driver(driver.cuMemcpyHtoD, self.address, values.ctypes.data, values.nbytes)

    def write_columns(self, values: NDArray[Any]) -> None:
        """Treats the array as a matrix with the rows of `values`, and fills its first columns."""
        values, copy = np.ascontiguousarray(values, self.dtype), driver.CUDA_MEMCPY2D()
        copy.srcMemoryType, copy.srcHost = driver.CUmemorytype.CU_MEMORYTYPE_HOST, values.ctypes.data
        copy.dstMemoryType, copy.dstDevice = driver.CUmemorytype.CU_MEMORYTYPE_DEVICE, self.address
        copy.srcPitch = copy.WidthInBytes = values[0].nbytes
        copy.dstPitch, copy.Height = self.size // len(values) * self.dtype.itemsize, len(values)
        call_driver(driver.cuMemcpy2DUnaligned, copy)

    def read(self) -> NDArray[Any]:
        values = np.empty(self.size, self.dtype)
        call_driver(driver.cuMemcpyDtoH, values.ctypes.data, self.address, values.nbytes)
        return values


class Gpu:
    """Makes one GPU the current device of this thread."""

    def __init__(self, gpu_id: str) -> None:
        self._handle = call_driver(driver.cuDeviceGet, list_gpus().index(gpu_id))
        call_driver(driver.cuCtxSetCurrent, call_driver(driver.cuDevicePrimaryCtxRetain, self._handle))
        self.name: str = call_driver(driver.cuDeviceGetName, 256, self._handle).partition(b"\0")[0].decode()
        self.multiprocessor_count = self._get_attribute("MULTIPROCESSOR_COUNT")
        self.max_shared_bytes = self._get_attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        self._kernels: dict[tuple[str, int], Any] = {}

    def get_free_bytes(self) -> int:
        return int(call_driver(driver.cuMemGetInfo)[0])

    def run_function(
        self,
        name: str,
        plane_count: int,
        thread_count: int,
        arguments: tuple[Any, ...],
        poll: Poll,
        shared_words: int = 0,
    ) -> float:
        """Runs a device function with `shared_words` for each thread, and polls until it has finished.

        Returns the seconds from its launch.
        """
        if (name, plane_count) not in self._kernels:
            self._kernels[name, plane_count] = self._load_kernel(name, plane_count, arguments, poll)
        values = list(_flatten_arguments((thread_count, arguments)))
        addresses = np.array([value.ctypes.data for value in values], np.uint64)
        grid, block = (-(-thread_count // THREADS_PER_BLOCK), 1, 1), (THREADS_PER_BLOCK, 1, 1)
        shared_bytes, start_time = 4 * shared_words * THREADS_PER_BLOCK, time.perf_counter()
        kernel = self._kernels[name, plane_count]
        attribute = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        call_driver(driver.cuFuncSetAttribute, kernel, attribute, shared_bytes)
        call_driver(driver.cuLaunchKernel, kernel, *grid, *block, shared_bytes, 0, addresses.ctypes.data, 0)
        while driver.cuStreamQuery(0)[0] == driver.CUresult.CUDA_ERROR_NOT_READY:
            if time.perf_counter() - start_time > POLL_INTERVAL:
                poll()
                time.sleep(POLL_INTERVAL)
        call_driver(driver.cuStreamSynchronize, 0)
        return time.perf_counter() - start_time

    def _get_attribute(self, name: str) -> int:
        attribute = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call_driver(driver.cuDeviceGetAttribute, attribute, self._handle))

    def _load_kernel(self, name: str, plane_count: int, arguments: tuple[Any, ...], poll: Poll) -> Any:
        capability = (
            self._get_attribute("COMPUTE_CAPABILITY_MAJOR"),
            self._get_attribute("COMPUTE_CAPABILITY_MINOR"),
        )
        code = _call_while_polling(lambda: get_machine_code(name, plane_count, arguments, capability), poll)
        module = call_driver(driver.cuModuleLoadData, code)
        return call_driver(driver.cuModuleGetFunction, module, ENTRY_NAME.encode())


def _flatten_arguments(value: Any) -> Iterator[NDArray[Any]]:
    if isinstance(value, tuple):
        for item in value:
            yield from _flatten_arguments(item)
    else:
        yield np.array(value.address, np.uint64) if isinstance(value, DeviceArray) else np.array(value)


def _call_while_polling[T](function: Callable[[], T], poll: Poll) -> T:
    """A rank must reply and stop while it compiles. A daemon thread does not delay the exit."""
    future: Future[T] = Future()

    def set_result() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    thread = Thread(target=set_result, daemon=True)
    thread.start()
    while thread.is_alive():
        poll()
        thread.join(0.01)
    return future.result()
