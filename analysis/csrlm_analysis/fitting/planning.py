"""The samples that bring an estimate toward a target error. docs/methods.md gives the reasons."""

import math
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from csrlm.config.grid import round_grid_value
from csrlm_analysis.fitting.crossing import MIN_Z_SCORE, CrossingFailure
from csrlm_analysis.fitting.transitions import Transition
from csrlm_analysis.stats.estimate import Array, Estimate, estimate_from_std
from csrlm_analysis.stats.resampled import BootstrapGrid

MIN_REPLICAS = {"growth": 64, "tempered-growth": 64, "equilibrium": 256}  # at a new temperature
REPLICA_STEP = 32
MAX_ERROR_RATIO = 4.0  # by which one run reduces an error; a larger step would rest on a poor guess
TARGET_MARGIN = 0.92  # a run aims a little lower, because one more run costs a start-up or a queue's wait
WIDENING_FACTORS = 1.6, 2.5
SEARCH_RANGE = 0.01, 1000  # of T, in units of the model's energy scale
MIN_HALF_WIDTH, MAX_RELATIVE_HALF_WIDTH = 4.0, 0.2  # of a refinement: in target errors, and relative to T
# Offsets from the estimate in half-widths, and the fraction of the replicas at each.
GROWTH_DESIGN = (-1, 0, 1), (0.25, 0.5, 0.25)
LADDER_OFFSETS = -2, -1, 0, 1, 2


class Request(NamedTuple):
    """The total of replicas at these temperatures and lengths."""

    temperatures: tuple[float, ...]
    lengths: tuple[int, ...]
    replicas: int


class Stage(StrEnum):
    MET = "met"
    NO_TRANSITION = "no transition"
    FIRST_SAMPLES = "too few samples or lengths"
    WIDENING = "widening the window"
    REFINING = "refining"


class Proposal(NamedTuple):
    stage: Stage
    requests: tuple[Request, ...] = ()


class Progress(NamedTuple):
    """What has been computed at one q."""

    grid: BootstrapGrid
    replicas: Array  # [T, N] of the grid
    ladders: Sequence[Request] = ()  # with replica exchange; the samples that each has
    energy_scale: float = 1.0


def round_replicas(count: float) -> int:
    """Rounds up to about eight values an octave, so that temperatures share their groups in the file."""
    step = max(REPLICA_STEP, 2 ** (int(max(count, 1)).bit_length() - 4))
    return step * math.ceil(count / step)


def plan_transition(progress: Progress, transition: Transition, target: float) -> Proposal:
    grid, crossing = progress.grid, transition.crossing
    if transition.T.error <= target:
        return Proposal(Stage.MET)
    if crossing.failure_reason == CrossingFailure.DRIFTS_TO_ZERO:
        return Proposal(Stage.NO_TRANSITION)
    lengths, min_count = tuple(grid.N.tolist()), MIN_REPLICAS[grid.ensemble]
    if not transition.largest_sizes or len(crossing.usable_temperatures) < min(2, len(grid.T)):
        return Proposal(Stage.FIRST_SAMPLES, (_request_first_samples(progress, transition),))
    columns = np.searchsorted(grid.N, transition.largest_sizes)
    if grid.ensemble == "equilibrium":  # each length is a run of its own; the drift needs one more
        used = {N for sizes in transition.crossings if sizes[-1] in transition.largest_sizes for N in sizes}
        lengths = tuple(sorted(used))
    else:
        lengths = tuple(N for N in lengths if N <= transition.largest_sizes[-1])
    counts = progress.replicas[:, columns].min(axis=1)
    if not crossing.is_bracketed:
        return _widen_window(progress, transition, lengths, counts, min_count)

    with np.errstate(all="ignore"):
        y = grid.values[transition.estimator.source or transition.estimator.quantity][:, :, columns]
        signal = estimate_from_std(transition.estimator.compute_signal(y, grid.N[columns]))
    root, half_width, added_count = _design_refinement(grid.T, signal, counts, transition, target)
    if grid.ensemble != "growth":
        return Proposal(Stage.REFINING, (_request_ladder(progress, root, half_width, added_count, lengths),))
    requests = {}
    for offset, fraction in zip(*GROWTH_DESIGN, strict=True):
        T = _select_temperature(grid.T, root + offset * half_width, half_width)
        count = int(counts[grid.T == T].sum())
        requests[T] = Request((T,), lengths, round_replicas(max(count + fraction * added_count, min_count)))
    return Proposal(Stage.REFINING, tuple(requests.values()))


def _request_first_samples(progress: Progress, transition: Transition) -> Request:
    grid, lengths = progress.grid, set(progress.grid.N.tolist())
    while len(lengths) < max(transition.estimator.size_count, 2):
        lengths.add(min(lengths) // 4 if min(lengths) >= 16 else 4 * max(lengths))
    is_repeat = len(lengths) == len(grid.N) and progress.replicas.min() > 0
    count = max(MIN_REPLICAS[grid.ensemble], int(progress.replicas.max()) * (4 if is_repeat else 1))
    return Request(tuple(grid.T.tolist()), tuple(sorted(lengths)), count)


def _widen_window(
    progress: Progress, transition: Transition, lengths: tuple[int, ...], counts: Array, min_count: int
) -> Proposal:
    """Extends the side without a significant sign. Where that side is only noisy, it also adds replicas."""
    crossing, (min_T, max_T) = transition.crossing, np.multiply(SEARCH_RANGE, progress.energy_scale)
    T, (low, high) = progress.grid.T[counts > 0], crossing.bracket
    if high <= min_T or low >= max_T:
        return Proposal(Stage.NO_TRANSITION)
    added = [] if np.isfinite(low) or T[0] <= min_T else [T[0] / x**2 for x in WIDENING_FACTORS]
    if not np.isfinite(high) and T[-1] < max_T:
        added += [max(T[-1], 0.1 * progress.energy_scale) * x for x in WIDENING_FACTORS]
    new = [float(f"{x:.2g}") for x in added]
    # The nearest temperatures without a sign. Far from a transition, most signals vanish on both sides.
    unsigned = T[T > low][:2] if np.isfinite(low) else T[T < high][-2:] if np.isfinite(high) else T
    bound = low if np.isfinite(low) else high
    if len(unsigned) and np.isfinite(bound):
        nearest = unsigned[np.abs(unsigned - bound).argmin()]
        new.append(_select_temperature(T, (nearest + bound) / 2, abs(nearest - bound) / 2))
    base = max(min_count, int(counts[counts > 0].min()))
    noisy_count = 4 * max(
        base, int(counts[np.isin(progress.grid.T, unsigned)].min(initial=10**9)) * bool(len(unsigned))
    )
    if progress.grid.ensemble != "growth":
        ladder = tuple(sorted({*new, *unsigned.tolist()}))
        return Proposal(Stage.WIDENING, (Request(ladder, lengths, noisy_count if len(unsigned) else base),))
    requests = (
        Request(tuple(sorted(set(new))), lengths, base),
        Request(tuple(unsigned.tolist()), lengths, noisy_count),
    )
    return Proposal(Stage.WIDENING, tuple(x for x in requests if x.temperatures))


def _design_refinement(
    T: Array, signal: Estimate, counts: Array, transition: Transition, target: float
) -> tuple[float, float, float]:
    """Returns the center and the half-width of the next temperatures, and the replicas to add there."""
    (root, error), (low, high) = transition.T, transition.crossing.bracket
    if not np.isfinite(root):
        root, error = (low + high) / 2, (high - low) / 6
    half_width = min(
        max(1.5 * error, MIN_HALF_WIDTH * target),
        max(MAX_RELATIVE_HALF_WIDTH * root, 1.5 * error),
        0.7 * root,
    )
    is_known = np.isfinite(signal.value + signal.error) & (counts > 0)
    T, y, y_error, counts = T[is_known], signal.value[is_known], signal.error[is_known], counts[is_known]
    # The slope between the nearest significant signs, and the noise of one replica at the root.
    below = max(T[(T < root) & (y > MIN_Z_SCORE * y_error)], default=low)
    above = min(T[(T > root) & (y < -MIN_Z_SCORE * y_error)], default=high)
    slope = (np.interp(below, T, y) - np.interp(above, T, y)) / (above - below)
    noise = np.interp(root, T, y_error * np.sqrt(counts))
    unit_variance = (noise / max(slope, 2 * np.interp(root, T, y_error) / (above - below))) ** 2
    goal = max(TARGET_MARGIN * target, error / MAX_ERROR_RATIO)
    # Where the replicas nearby have given less than that, they set the scale.
    nearby_count = counts[np.abs(T - root) <= 1.4 * half_width].sum()
    unit_variance = max(unit_variance, nearby_count * min(error, half_width / 3) ** 2 / 2)
    return root, half_width, unit_variance * (goal**-2 - error**-2)


def _select_temperature(existing: Array, T: float, spacing: float) -> float:
    """Returns an existing temperature within a third of `spacing`, or else a round number."""
    if abs((nearest := existing[np.abs(existing - T).argmin()]) - T) <= spacing / 3:
        return float(nearest)
    return round_grid_value(round(float(T), -math.floor(math.log10(spacing / 3))))


def _request_ladder(
    progress: Progress, root: float, half_width: float, added_count: float, lengths: tuple[int, ...]
) -> Request:
    """Continues a ladder that is fine enough around `root`, because a new one starts from no samples."""
    half_width = min(half_width, 0.3 * root)
    for ladder in sorted(progress.ladders, key=lambda x: -x.replicas):
        offsets = (np.array(ladder.temperatures) - root) / half_width
        nearby = offsets[np.abs(offsets) < 3]
        if min((nearby < 0).sum(), (nearby > 0).sum()) >= 2 and len(offsets) <= 2 * len(nearby):
            return Request(
                ladder.temperatures, lengths, 2 * round_replicas((ladder.replicas + added_count / 3) / 2)
            )
    temperatures = {
        _select_temperature(np.array([np.inf]), root + k * half_width, half_width) for k in LADDER_OFFSETS
    }
    count = max(added_count / 3, MIN_REPLICAS[progress.grid.ensemble])
    return Request(tuple(sorted(temperatures)), lengths, 2 * round_replicas(count / 2))


def plan_column(progress: Progress, estimates: Estimate, targets: Array, compares_lengths: bool) -> Proposal:
    """Gives each row of `estimates[T, N]` the replicas that bring its error to `targets[T, N]`."""
    grid, counts = progress.grid, progress.replicas
    with np.errstate(all="ignore"):
        ratios = np.where(np.isnan(estimates.error), MAX_ERROR_RATIO, estimates.error / targets)
    is_short = np.isfinite(estimates.value + targets) & (ratios > 1)
    needed = np.where(is_short, counts * np.minimum(ratios / TARGET_MARGIN, MAX_ERROR_RATIO) ** 2, 0)
    if not is_short.any():
        return Proposal(Stage.MET)
    if compares_lengths:
        needed[:, :-1] = np.maximum(needed[:, :-1], needed[:, 1:])
    return Proposal(Stage.REFINING, tuple(_iterate_row_requests(progress, grid, needed)))


def _iterate_row_requests(progress: Progress, grid: BootstrapGrid, needed: Array) -> Iterator[Request]:
    for row, column in np.argwhere(needed).tolist():
        T, N, count = float(grid.T[row]), int(grid.N[column]), round_replicas(needed[row, column])
        if grid.ensemble == "growth":  # the shorter lengths cost nothing
            yield Request((T,), tuple(grid.N[: column + 1].tolist()), count)
        else:
            ladders = (x for x in progress.ladders if T in x.temperatures and N in x.lengths)
            yield Request(max(ladders, key=lambda x: x.replicas).temperatures, (N,), count)
