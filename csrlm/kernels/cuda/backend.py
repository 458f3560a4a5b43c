"""The `Accelerator` for NVIDIA GPUs."""

import threading
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from csrlm.config.schema import Model
from csrlm.errors import InputError
from csrlm.kernels.base import Poll
from csrlm.kernels.cuda.planning import estimate_profile

if TYPE_CHECKING:
    from csrlm.kernels.cuda.device import CudaDevice
    from csrlm.kernels.cuda.driver import Gpu

__all__ = ["estimate_profile", "list_devices", "open_device"]


def list_devices() -> list[str]:
    if find_spec("numba_cuda_mlir") is None:
        raise InputError(
            "the cuda kernel needs the cuda extra; in csrlm's source, run: pip install '.[cuda]'"
        )
    from csrlm.kernels.cuda.driver import list_gpus

    return list_gpus()


def open_device(device_id: str, model: Model, max_length: int, poll: Poll) -> "CudaDevice":
    from csrlm.kernels.cuda.device import CudaDevice
    from csrlm.kernels.cuda.self_test import run_self_test

    gpu = _open_gpu(device_id, threading.current_thread())
    run_self_test(gpu, model, max_length, poll)
    return CudaDevice(gpu, model, max_length, poll)


@lru_cache(maxsize=1)
def _open_gpu(device_id: str, thread: threading.Thread) -> "Gpu":
    """The cache keeps the loaded code for the next model of a scan. A GPU is current in one `thread`."""
    from csrlm.kernels.cuda.driver import Gpu

    return Gpu(device_id)
