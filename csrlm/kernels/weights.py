"""Tables of the weights w(d): exact in fixed point, and quantized to 8 bits with error bounds."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from csrlm.config.schema import Model
from csrlm.kernels import _weights, bit_weights, byte_weights
from csrlm.kernels.interaction import COUPLING_FRACTION_BITS, WEIGHT_FRACTION_BITS, get_interaction

FIRST_SHELL_WIDTH = 256  # must equal the constant in cython/codes.pxi
PADDING_BYTES = 192  # SIMD loads read past both ends of `shell_weights`


@dataclass(frozen=True)
class WeightTables:
    """The weights for distances up to `max_distance`. Fixed-point values are in units of 2^-55.

    The quantized weights are partitioned by distance into shells, of which shell 0 is the window. Their
    layout depends on whether letters are bits (`bit_weights`) or bytes (`byte_weights`).

    Attributes
    ----------
    cumulative : int64 array, shape (max_distance + 1,)
        Element d is the sum of the fixed-point weights at distances 1 to d.
    cumulative_magnitudes : int64 array
        The same for their magnitudes.
    coupling_rows : int8 array or None
        From `byte_weights.quantize_couplings`; None where comparing letters gives the terms.
    fields : float32 array, shape (256,), or None
        By code, in the unit of the window.
    window_table : int8 array
        The bytes of the C structure from which the window is summed.
    approximate_error : int
        The fixed-point error bound of the sum in the approximate test.
    shell_weights : int8 array
        The quantized weights outside the window. The right side begins at the middle index, and the left
        side ends there.
    shell_parameters : int64 array, shape (3, shell_count + 1)
        The rows are each shell's inner boundary, fixed-point unit and fixed-point error bound. The last
        column holds only the outer boundary of the last shell.
    """

    cumulative: NDArray[np.int64]
    cumulative_magnitudes: NDArray[np.int64]
    coupling_rows: NDArray[np.int8] | None
    fields: NDArray[np.float32] | None
    window_table: NDArray[np.int8]
    approximate_error: int
    shell_weights: NDArray[np.int8]
    shell_parameters: NDArray[np.int64]


def get_weight_tables(model: Model, max_length: int) -> WeightTables:
    """Return the weight tables of a model, from a cache if possible.

    Parameters
    ----------
    model : Model
    max_length : int
        The largest sentence length that the tables must cover.

    Returns
    -------
    WeightTables
        Shared between callers, so its arrays must not be modified.
    """
    interaction_range = _weights.compute_interaction_range(model, max_length)
    # Rounding up to a power of two lets similar lengths share a cache entry.
    max_distance = max(512, 1 << (interaction_range - 1).bit_length())
    return _build_weight_tables(model, max_distance)


@lru_cache(maxsize=2)
def _build_weight_tables(model: Model, max_distance: int) -> WeightTables:
    interaction, exact_weights = get_interaction(model), np.zeros(max_distance + 1, np.int64)
    if model.distance_weights:
        scaled = np.divide(model.distance_weights[:max_distance], interaction.weight_scale)
        exact_weights[1 : len(scaled) + 1] = np.rint(np.ldexp(scaled, WEIGHT_FRACTION_BITS))
    else:
        _weights.fill_weights(model.s, exact_weights)
    is_signed = bool(exact_weights.min() < 0)
    magnitudes = np.abs(exact_weights) if is_signed else exact_weights
    coupling_rows, coupling_errors = None, [0.0, 0.0]
    if interaction.couplings is not None:
        coupling_rows, coupling_errors = byte_weights.quantize_couplings(
            np.ldexp(interaction.couplings, -COUPLING_FRACTION_BITS)
        )
    elif is_signed and not interaction.is_binary:
        coupling_rows, coupling_errors = byte_weights.quantize_couplings(np.eye(model.K))

    def add_coupling_error(error_bound: int, first: int, last: int, digit_count: int = 1) -> int:
        """Each exact term with a coupling is also rounded."""
        error = coupling_errors[digit_count - 1] * (2.0 * magnitudes[first : last + 1].sum() + error_bound)
        return error_bound + int(error) + (2 * (last - first) + 4096) * (coupling_rows is not None)

    layout = bit_weights if interaction.is_binary else byte_weights
    radius = layout.WINDOW_RADIUS
    # In a smaller unit, single precision would not hold the sum of the window and shell 1.
    min_total = max(magnitudes[: radius + FIRST_SHELL_WIDTH + 1].sum() / 2, 2.0**49)
    window_table, window_unit, approximate_error, error_bound = layout.quantize_window(
        exact_weights, min_total
    )
    shells = [(0, window_unit, add_coupling_error(error_bound, 1, radius, digit_count=2))]
    padding = np.zeros(PADDING_BYTES, np.int8)
    left_parts: list[NDArray[np.int8]] = []
    right_parts: list[NDArray[np.int8]] = []
    inner_radius, distance_past_window = layout.WINDOW_RADIUS, FIRST_SHELL_WIDTH
    while inner_radius < max_distance:
        outer_radius = layout.WINDOW_RADIUS + distance_past_window
        distances = slice(inner_radius + 1, outer_radius + 1)
        unit = int(magnitudes[distances].max()) // 127 + 1
        if len(shells) == 1:  # both sides of shell 1 have one 16-bit sum
            unit = max(unit, int(magnitudes[distances].sum()) // 15_000 + 1)
        left, right, error_bound = layout.quantize_shell(exact_weights[distances], unit)
        left_parts.insert(0, left)
        right_parts.append(right)
        shells.append((inner_radius, unit, add_coupling_error(error_bound, inner_radius + 1, outer_radius)))
        inner_radius = outer_radius
        distance_past_window *= 4 if distance_past_window < 1024 else 2
    shells.append((inner_radius, 0, 0))
    fields = None
    if model.field:
        fields = np.zeros(256, np.float32)
        codes = [0, 1] if interaction.is_binary else byte_weights.list_codes(model.K)
        fields[codes] = np.minimum(interaction.fields / window_unit, 1e30)
    approximate_error = add_coupling_error(approximate_error, 1, radius)
    cumulative = np.cumsum(exact_weights, out=exact_weights)
    return WeightTables(
        cumulative,
        np.cumsum(magnitudes) if is_signed else cumulative,
        coupling_rows,
        fields,
        window_table,
        approximate_error,
        np.concatenate([padding, *left_parts, *right_parts, padding]),
        np.array(shells, np.int64).T.copy(),
    )
