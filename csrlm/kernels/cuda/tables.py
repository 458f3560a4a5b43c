"""The weights in the form that the device sums, and error bounds, from the CPU kernels' weights."""

import numpy as np
from numpy.typing import NDArray

from csrlm.config.schema import Model
from csrlm.kernels import _weights
from csrlm.kernels.cuda.arguments import TABULATED_SHELL_COUNT, ShellTables
from csrlm.kernels.weights import get_weight_tables

# Relative to T/J plus the total weight. A threshold and a shell's sum take fewer than 48 roundings of 2^-24
# together, and the hardware's log2 is within 2^-22.
SINGLE_PRECISION_ERROR = 2.0**-18
WEIGHT_UNIT = 2.0**-55


class ShellWeights:
    """The weights of a model, for sentences of up to `max_length` letters."""

    def __init__(self, model: Model, max_length: int) -> None:
        self._model, self._cumulative = model, get_weight_tables(model, max_length).cumulative
        shell_count = max(_weights.compute_side_ranges(model, max_length)) // 32 + 1
        weights = np.zeros(32 * shell_count + 1)
        exact = np.diff(self._cumulative[: len(weights)])
        weights[1 : len(exact) + 1] = exact * WEIGHT_UNIT
        # [shell, side, site], the nearest site first. The right side begins at distance 0.
        self._weights = np.stack([weights[1:].reshape(-1, 32), weights[:-1].reshape(-1, 32)], axis=1)
        self._means = self._weights.mean(axis=2).astype(np.float32)
        self._mean_errors = np.abs(self._weights - self._means[..., None]).sum(axis=(1, 2))
        self._mean_errors[:TABULATED_SHELL_COUNT] = 0

    def build_tables(self) -> ShellTables:
        """Returns host arrays."""
        weights = self._weights[:TABULATED_SHELL_COUNT]
        by_bit = np.stack([weights[:, 0, ::-1], weights[:, 1]], axis=1)
        signs = (np.arange(256) >> np.arange(8)[:, None] & 1) - 0.5
        excluded = np.zeros((len(weights), 2, 33))
        excluded[..., :32] = np.cumsum(weights[..., ::-1], axis=2)[..., ::-1]
        byte_sums = by_bit.reshape(-1, 8) @ signs
        return ShellTables(
            self._cumulative, byte_sums.astype(np.float32), excluded.astype(np.float32), self._means
        )

    def compute_error_bounds(self, length: int) -> NDArray[np.float32]:
        """Returns `Stage.error_bounds` for all lengths up to `length`, as far as more shells lower them."""
        left, right = _weights.compute_side_ranges(self._model, length)
        cumulative, ends = self._cumulative, 32 * np.arange(1, max(left, right) // 32 + 2)
        left_tails = cumulative[left] - cumulative[np.minimum(ends, left)]
        tails = (left_tails + cumulative[right] - cumulative[np.minimum(ends - 1, right)]) * WEIGHT_UNIT
        errors = SINGLE_PRECISION_ERROR * self._weights[: len(ends)].sum() + np.cumsum(
            self._mean_errors[: len(ends)]
        )
        # An undecided margin is within its bound, so that is the scale of the next subtraction's rounding.
        errors += 2.0**-22 * np.cumsum(tails + errors)
        bounds: NDArray[np.float32] = (tails + errors).astype(np.float32)
        return bounds[: np.argmin(bounds) + 1]
