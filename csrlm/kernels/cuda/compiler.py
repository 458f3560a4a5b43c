"""Compiles a device function to machine code, and caches the result on disk."""

import hashlib
import os
import tempfile
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np

ENTRY_NAME = "run_threads"


def get_machine_code(
    function_name: str, plane_count: int, arguments: tuple[Any, ...], compute_capability: tuple[int, int]
) -> bytes:
    """Returns the cubin of `compile_function`, from the user's cache directory if it is there."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    key = sources, metadata.version("numba-cuda-mlir"), function_name, plane_count, compute_capability
    directory = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "csrlm").expanduser()
    path = directory / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.cubin"
    with suppress(OSError):
        return path.read_bytes()
    code = compile_function(function_name, plane_count, arguments, compute_capability)
    with suppress(OSError):  # a home directory may be read-only on compute nodes
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=directory, delete=False) as file:
            file.write(code)
        os.replace(file.name, path)
    return code


def compile_function(
    function_name: str, plane_count: int, arguments: tuple[Any, ...], compute_capability: tuple[int, int]
) -> bytes:
    """Returns a cubin whose kernel takes the thread count, and then `arguments`, flattened. It needs no GPU.

    `function_name` is MODULE.FUNCTION within this package. The function takes the thread's index, its block's
    shared memory, `plane_count` and `arguments`.
    """
    import ctypes

    from numba_cuda_mlir import cuda, types
    from numba_cuda_mlir.numba_cuda.np.numpy_support import from_dtype

    module_name, name = function_name.split(".")
    function = getattr(import_module(f"{__package__}.{module_name}"), name)

    def get_type(value: Any) -> Any:
        if isinstance(value, tuple):
            return types.BaseTuple.from_types([get_type(item) for item in value], type(value))
        if isinstance(value, int | float | np.generic):
            return from_dtype(np.asarray(value).dtype)
        return types.CPointer(from_dtype(value.dtype))

    def run_threads(thread_count, arguments):  # type: ignore[no-untyped-def]
        thread = np.int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x
        if thread < thread_count:
            shared_words = ctypes.cast(
                types.ptr(cuda.shared.array(0, np.uint32)), ctypes.POINTER(ctypes.c_uint32)
            )
            function(thread, shared_words, plane_count, arguments)

    signature = types.void(types.int64, get_type(arguments))
    return bytes(
        cuda.compile_cubin(run_threads, signature, cc=compute_capability, abi_info={"abi_name": ENTRY_NAME})
    )
