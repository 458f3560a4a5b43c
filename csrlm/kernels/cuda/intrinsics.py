"""What device code needs from the compiler. The tests replace this module to run that code on a CPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba_cuda_mlir import cuda, types
from numba_cuda_mlir.cuda import libdevice
from numba_cuda_mlir.extending import lower_builtin, refresh_registries

# Casts. Device code is annotated with Python's int and float, whatever the width.
int32: Callable[[float], int] = np.int32  # type: ignore[assignment]
int64: Callable[[float], int] = np.int64  # type: ignore[assignment]
uint32: Callable[[float], int] = np.uint32  # type: ignore[assignment]
uint64: Callable[[float], int] = np.uint64  # type: ignore[assignment]
float32: Callable[[float], float] = np.float32  # type: ignore[assignment]


def device_function[F: Callable[..., Any]](function: F) -> F:
    """Inlining turns the callers' constants, such as the number of planes, into specialized code."""
    compiled: F = cuda.jit(device=True, annotations_as_signatures=False, forceinline=True)(function)
    return compiled


def device_tuple[T: type](named_tuple: T) -> T:
    """Lets device code construct a named tuple. The compiler itself can only read one."""

    def construct(builder: Any, target: Any, arguments: Any, keywords: Any) -> None:
        builder.store_var(target, tuple(map(builder.load_var, arguments)))

    lower_builtin(named_tuple, types.VarArg(types.Any))(construct)
    refresh_registries()
    return named_tuple


@device_function
def offset_pointer(pointer: Any, element_count: int) -> Any:
    return pointer + element_count


@device_function
def count_bits(word: int) -> int:
    return int32(cuda.popc(uint32(word)))


@device_function
def approximate_log2(value: float) -> float:
    """The hardware's log2: within 2^-22 from 0.5 to 2, and within 2 units in the last place elsewhere."""
    return float32(libdevice.fast_log2f(value))


@device_function
def multiply_unfused(first: float, second: float) -> float:
    """A product that is never merged with a following addition, so that it rounds as on the CPU."""
    return float(libdevice.dmul_rn(first, second))
