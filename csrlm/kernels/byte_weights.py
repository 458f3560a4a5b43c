"""Quantized weights for sentences whose letters are bytes."""

import numpy as np
from numpy.typing import NDArray

WINDOW_RADIUS = 31  # must equal BYTE_WINDOW_RADIUS in cython/codes.pxi
COUPLING_SCALE, SECOND_DIGIT_SCALE = 127, 126  # as in cython/acceptance_approximate.pxi


def quantize_window(
    exact_weights: NDArray[np.int64], min_total: float
) -> tuple[NDArray[np.int8], int, int, int]:
    """Approximate each window weight as a signed byte × a scale × a unit, so that sums fit in 16 bits.

    Each pair of adjacent weights shares the scale that minimizes its error. The unit is that of a window
    whose weights on one side add up to at least `min_total`.

    Returns
    -------
    table : int8 array
        The bytes of a ByteWindowTable (cython/simd_bytes.h).
    unit, approximate_error, window_error : int
        In fixed point. The two error bounds are equal, because both stages use the same sum.
    """
    distances = np.abs(np.arange(-32, 32))
    # The axes are the pair, the candidate scale, and the weight within the pair.
    exact = np.where(distances <= WINDOW_RADIUS, exact_weights[distances], 0).reshape(32, 1, 2)
    unit, scales = int(max(np.abs(exact).sum(), 2 * min_total)) // 30_000, np.arange(1, 259).reshape(-1, 1)
    quantized = ((exact + scales * unit // 2) // (scales * unit)).clip(-127, 127)
    errors = np.abs(quantized * scales * unit - exact).sum(axis=2)
    best = np.arange(32), errors.argmin(axis=1)
    table = np.append(quantized[best].astype(np.int8), scales[best[1], 0].astype(np.int16).view(np.int8))
    return table, unit, int(errors[best].sum()), int(errors[best].sum())


def quantize_shell(exact: NDArray[np.int64], unit: int) -> tuple[NDArray[np.int8], NDArray[np.int8], int]:
    """Return the weights of a shell's left and right side, each in site order, and its error bound."""
    quantized = (exact + unit // 2) // unit
    weights = quantized.astype(np.int8)
    return weights[::-1], weights, 2 * int(np.abs(quantized * unit - exact).sum())


def list_codes(K: int) -> list[int]:
    """Return each letter's code, as cython/codes.pxi defines it."""
    return [*range(1, K), 255]


def quantize_couplings(couplings: NDArray[np.float64]) -> tuple[NDArray[np.int8], list[float]]:
    """Return `couplings`, from 0 to 1, as rows[code, digit, min(code, K)] for cython/simd_couplings.h.

    Also return the largest error of a difference of rows, with one digit and with both.
    """
    K, residuals, errors = len(couplings), couplings, []
    rows = np.zeros((256, 2, (K // 16 + 1) * 16), np.int8)
    for digit, scale in enumerate((COUPLING_SCALE, COUPLING_SCALE * SECOND_DIGIT_SCALE)):
        rows[list_codes(K), digit, 1 : K + 1] = values = np.rint(residuals * scale)
        residuals = residuals - values / scale
        errors.append(float(np.ptp(residuals, axis=0).max()) + 1e-7)  # with the rounding of the floats
    return rows, errors
