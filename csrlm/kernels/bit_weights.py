"""Quantized weights for K = 2, where a letter is a bit.

ΔE is the total weight of the context minus twice the weight of the sites that differ from the rewritten one.
The second sum comes from tables that are indexed by four or eight of those sites.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Both must equal the constants in cython/codes.pxi.
APPROXIMATE_RADIUS, WINDOW_RADIUS = 28, 56
NEAR_RADIUS = 8  # the sites whose nibbles have tables of their own
CHUNK_SITES = 256

Integers = NDArray[np.int64]


def quantize_window(exact_weights: Integers, min_total: float) -> tuple[NDArray[np.int8], int, int, int]:
    """Return the bytes of a BitWindowTable (cython/simd_bits.h), and three fixed-point numbers.

    They are its unit, the error bound of the approximate sum, and the error bound of `byte_sums`. The unit is
    that of a window whose weights add up to at least `min_total`.
    """
    weights = exact_weights[1 : WINDOW_RADIUS + 1].astype(float)
    totals, magnitudes = (np.append(0, np.cumsum(x[:APPROXIMATE_RADIUS])) for x in (weights, np.abs(weights)))
    # The near and the far terms have separate 16-bit sums, whose units differ by `near_factor`.
    near_unit = max(magnitudes[-1], min_total) / 8000
    near_factor = int(np.clip(7500 * near_unit // (magnitudes[-1] - magnitudes[NEAR_RADIUS] + 1), 1, 64))
    unit = int(near_unit / near_factor)
    near_unit = unit * near_factor

    # Twice the weight of each value of each nibble, on the right side, as [nibble, value].
    nibble_sums = 2 * _sum_subsets(weights[:APPROXIMATE_RADIUS].reshape(-1, 4))
    near = [_fit_table(sums[None] / near_unit) for sums in nibble_sums[:2]]
    far_table, far_scales, far_offset, far_error = _fit_table(nibble_sums[2:] / unit)
    reversal = _sum_subsets(2 ** np.arange(4)[::-1]).astype(int)
    tables, scales = [], []
    for half, (near_table, [near_scale], _, _) in enumerate(
        near
    ):  # the nibbles at distances 1 to 4, and 5 to 8
        outer_scales = np.pad(far_scales, (0, 1))[half::2]
        for table, by_byte in ((near_table, [near_scale, 0, 0, 0]), (far_table, [0, *outer_scales])):
            tables += [table, table[reversal]]  # the left side mirrors the right
            scales += [np.negative(by_byte), np.negative(by_byte[::-1])]

    # The total weight of a side with n sites: two digits for min(n, 15), and one for the remainder.
    inner_offset = totals[:16].min() / near_unit
    inner = np.rint(totals[:16] / near_unit - inner_offset)
    outer_table, [outer_scale], outer_offset, outer_error = _fit_table(
        np.pad(totals[15:] - totals[15], (0, 2))[None] / near_unit
    )
    tables += [inner // 64, inner % 64, outer_table]
    scales += [np.array([scale, scale, 0, 0]) for scale in (64, 1, outer_scale)]
    offset = 2 * ((inner_offset + outer_offset - sum(x[2] for x in near)) * near_factor - far_offset)
    error = 2 * ((sum(x[3] for x in near) + outer_error + 0.5) * near_unit + far_error * unit)

    right = np.rint(2 * _sum_subsets(weights.reshape(-1, 8)) / unit)
    left = np.rint(2 * _sum_subsets(weights[::-1].reshape(-1, 8)) / unit)
    parts: tuple[NDArray[Any], ...] = (
        np.array(tables, np.uint8),
        np.array(scales, np.int8),
        np.array([near_factor, round(offset)], np.int32),
        np.array([left, right], np.int32),
    )
    window_table = np.frombuffer(b"".join(part.tobytes() for part in parts), np.int8)
    return window_table, unit, int(error) + unit, (len(left) + 1) * unit


def quantize_shell(exact: Integers, unit: int) -> tuple[NDArray[np.int8], NDArray[np.int8], int]:
    """Return the weights of a shell's left and right side, and its error bound.

    Four sites share a weight. Each chunk has 32 weights for its low nibbles, and then 32 for the high ones.
    """
    nibbles = np.pad(exact, (0, -len(exact) % CHUNK_SITES), "edge").reshape(-1, 4)
    quantized = (nibbles.sum(axis=1) + 2 * unit) // (4 * unit)
    errors = nibbles - quantized[:, None] * unit
    error_bound = 4 * int(
        max(errors.clip(min=0).sum(), -errors.clip(max=0).sum())
    )  # two sides, counted twice
    left, right = (
        x.astype(np.int8).reshape(-1, 32, 2).transpose(0, 2, 1).ravel() for x in (quantized[::-1], quantized)
    )
    return left, right, error_bound


def _sum_subsets(weights: NDArray[np.number]) -> NDArray[np.float64]:
    """Return [..., value]: the sum of `weights[..., bit]` over the set bits of each value."""
    bit_count = weights.shape[-1]
    bits = np.arange(2**bit_count) >> np.arange(bit_count)[:, None] & 1
    sums: NDArray[np.float64] = (weights[..., None] * bits).sum(axis=-2, dtype=float)
    return sums


def _fit_table(targets: NDArray[np.float64]) -> tuple[Integers, Integers, float, float]:
    """Approximate `targets[row, value]` as a table of bytes [value] × a signed byte [row] + an offset [row].

    Return the table, the scales, and the sums over the rows of the offset and of the largest error.
    """
    centered = targets - targets.mean(axis=1, keepdims=True)
    shape = np.linalg.svd(centered)[2][0]
    shape = (shape - shape.min()) / max(np.ptp(shape), 1e-300)
    tables = np.rint(np.arange(1, 256)[:, None] * shape)  # [candidate, value]
    norms = np.maximum(tables.var(axis=1) * tables.shape[1], 1e-9)
    scales = np.rint(tables @ centered.T / norms[:, None]).clip(-127, 127)  # [candidate, row]
    residuals = targets - scales[:, :, None] * tables[:, None]
    errors = np.ptp(residuals, axis=2).sum(axis=1) / 2
    best = errors.argmin()
    offset = (residuals[best].min(axis=1) + residuals[best].max(axis=1)).sum() / 2
    return tables[best].astype(np.int64), scales[best].astype(np.int64), float(offset), float(errors[best])
