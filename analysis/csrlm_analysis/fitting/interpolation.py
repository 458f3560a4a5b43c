"""The root of a falling signal between the temperatures of a grid.

Each function takes `signal[resample, T]`; `likely`, the two indices that bound the root; `k`, the first
index above its best guess; and unit `noise[resample]`, which carries the interpolation error. It returns the
root of each resample, or None if the signal does not have the shape that it needs.
"""

import numpy as np

from csrlm_analysis.stats.estimate import Array, estimate_from_quantiles

TAIL_Z_SCORE = 3.5  # the errors within which every likely root must lie
FIT_POINT_COUNT, FIT_HALF_WIDTH = 5, 0.12  # on each side of the root; the second is relative to T
MIN_QUINTIC_POINT_COUNT = 7
MAX_SLOPE_RATIO = 3.0  # between the tangent at the root and the secant to a neighboring point
MIN_KINK_RATIO = 3.0  # between the slopes on the two sides of a kink
MAX_KINK_STEP_RATIO = 2.1  # of the step that gives the steep slope, to the step with the root


def interpolate_kink(T: Array, signal: Array, error: Array, likely: Array, noise: Array) -> Array | None:
    """For a signal that is steep on one side and flat on the other.

    Its root lies between that of the chord and that of the steep side's extension, nearer to the latter.
    """
    low, high = likely
    if high - low > 2 or low == 0 or high == len(T) - 1:
        return None
    steps = np.diff(T)
    slopes = -np.diff(signal) / steps
    before, after = slopes[0, low - 1], slopes[0, high]
    side, steep_step = (-1, low - 1) if before > after else (1, high)
    is_steep = slopes[0, steep_step] * steps[steep_step] > 5 * error[steep_step : steep_step + 2].max()
    if not is_steep or max(before, after) < MIN_KINK_RATIO * min(before, after):
        return None
    rows, index = np.arange(len(signal)), np.where((signal[:, low + 1] > 0) & (high - low == 2), low + 1, low)
    chord_slope, steep_slope = slopes[rows, index], slopes[rows, index + side]
    if steep_slope[0] < chord_slope[0] or steps[index[0] + side] > MAX_KINK_STEP_RATIO * steps[index[0]]:
        return None
    anchor = index + (side > 0)
    chord, extension = (
        np.clip(T[anchor] + signal[rows, anchor] / np.maximum(slope, 1e-300), T[index], T[index + 1])
        for slope in (chord_slope, steep_slope)
    )
    roots: Array = (2 * extension + chord) / 3
    tail_error = (np.abs(T[likely] - roots[0]).max() - steps[low:high].max()) / TAIL_Z_SCORE
    shape_error = np.hypot((chord - extension)[0] / 4.5, steps[index[0]] / 20)
    roots += noise * max(shape_error, tail_error)
    return roots


def interpolate_cubic(
    T: Array, signal: Array, error: Array, likely: Array, k: int, noise: Array
) -> Array | None:
    """For a signal that is smooth on the scale of the grid."""
    gap = T[k] - T[k - 1]
    # The curvature needs a further point on each side, at a distance comparable to the gap.
    first, last = np.searchsorted(T, T[k - 1] - gap / 3, "right") - 1, np.searchsorted(T, T[k] + gap / 3)
    if first < 0 or last == len(T):
        return None
    center = T[k] - gap / 2
    nearby = np.flatnonzero(np.abs(T - center) <= FIT_HALF_WIDTH * center).clip(
        k - FIT_POINT_COUNT, k + FIT_POINT_COUNT - 1
    )
    indices = np.array([first, last, *likely, *nearby])
    window = slice(indices.min(), indices.max() + 1)
    width = np.ptp(T[window])
    x, y, error = (T[window] - center) / width, signal[:, window], error[window]
    coefficients = np.polyfit(x, y.T, 3, w=1 / error)
    roots = _find_descending_roots(coefficients, x[0], x[-1])
    if not np.isfinite(root := roots[0]) or np.isnan(roots).mean() > 0.1:
        return None

    slope = np.polyval(np.polyder(coefficients[:, 0]), root)
    tangent, height = np.abs(slope * (x - root)), y[0] * np.sign(root - x)
    is_off = (height < tangent / MAX_SLOPE_RATIO - 2 * error) | (
        height > tangent * MAX_SLOPE_RATIO + 2 * error
    )
    if is_off[first - window.start : last - window.start + 1].any():
        return None
    deviations = np.nan_to_num(roots - root, nan=np.ptp(x) / 2) * np.where(np.isnan(roots), np.sign(noise), 1)
    chi2 = np.square((y[0] - np.polyval(coefficients[:, 0], x)) / error).sum()
    statistical_error = max(
        estimate_from_quantiles(deviations).error * np.sqrt(max(1, (chi2 + 2) / (len(x) - 2))),
        np.percentile(np.abs(deviations), 95) / 2.3,  # a flat side gives a long tail
        (np.abs((T[likely] - center) / width - root).max() - np.diff(x).min()) / TAIL_Z_SCORE,
    )
    # The interpolation error: the distance to the secant's root, on the smooth curve.
    left, right = x[max(np.searchsorted(x, root), 1) - 1 :][:2]
    left_y, right_y = np.polyval(coefficients[:, 0], [left, right])
    grid_error = root - left - (right - left) * left_y / (left_y - right_y)
    # That distance vanishes at an inflection, so a gap that is wide against T itself also counts.
    grid_error = np.hypot(grid_error, (root - left) * (right - root) * width / abs(center))
    if len(x) >= MIN_QUINTIC_POINT_COUNT:  # the cubic's own bias, as far as it exceeds the noise
        shifts = _find_descending_roots(np.polyfit(x, y.T, 5, w=1 / error), x[0], x[-1]) - roots
        if np.isfinite(shifts[0]):
            grid_error = np.hypot(grid_error, np.sqrt(max(0, shifts[0] ** 2 - np.nanvar(shifts))))
    deviations *= statistical_error / max(estimate_from_quantiles(deviations).error, 1e-300)
    temperatures: Array = center + width * (root + deviations + grid_error * noise)
    return temperatures


def _find_descending_roots(coefficients: Array, start: float, stop: float) -> Array:
    """Returns the descending root nearest 0 of each polynomial `coefficients[power, resample]`, or NaN."""
    x = np.linspace(1.25 * start, 1.25 * stop, 401)  # beyond the window, so that errors are not truncated
    curves = (np.vander(x, len(coefficients)) @ coefficients).T
    before, after = curves[:, :-1], curves[:, 1:]
    is_root = (before > 0) & (after <= 0)
    index = np.arange(len(curves)), np.where(is_root, np.abs(x[:-1]), np.inf).argmin(axis=1)
    fraction = before[index] / np.where(is_root[index], (before - after)[index], np.nan)
    roots: Array = x[index[1]] + fraction * (x[1] - x[0])
    return roots
