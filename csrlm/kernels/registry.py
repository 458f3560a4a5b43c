"""Selects a kernel by name."""

from collections.abc import Callable
from functools import partial

from csrlm.config.schema import Model
from csrlm.errors import InputError
from csrlm.kernels.base import Accelerator, Kernel, Poll
from csrlm.kernels.cpu import SIMD_VARIANTS, DirectKernel, TunedKernel
from csrlm.kernels.cuda import backend as cuda_backend

DEFAULT_KERNEL = "tuned"
KERNELS: dict[str, Callable[[Model, Poll], Kernel]] = {
    "tuned": TunedKernel,
    "direct": DirectKernel,
    **{variant: partial(TunedKernel, simd_variant=variant) for variant in SIMD_VARIANTS},
}
# These take the tasks that they cover. The default kernel takes the rest.
ACCELERATORS: dict[str, Accelerator] = {"cuda": cuda_backend}
KERNEL_NAMES = [*KERNELS, *ACCELERATORS]


def create_kernel(name: str, model: Model, poll: Poll = lambda: None) -> Kernel:
    """Returns the CPU kernel for `name`. Raises InputError if this machine has none."""
    if name not in KERNEL_NAMES:
        raise InputError(
            f"there is no kernel {name!r} on this processor; choose from {', '.join(KERNEL_NAMES)}"
        )
    return KERNELS[DEFAULT_KERNEL if name in ACCELERATORS else name](model, poll)
