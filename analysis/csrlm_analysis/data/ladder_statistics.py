"""The progress of each block, and how well replica exchange mixes the temperature ladder."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from csrlm.storage.layout import GroupLayout
from csrlm_analysis.data.equilibration import Equilibration
from csrlm_analysis.data.series import Series, cache_in_series
from csrlm_analysis.stats.estimate import Array

PEAK_HALF_WIDTH = 2  # temperatures on each side of the peak of χ


class TemperingStatistics(NamedTuple):
    equilibration: Equilibration
    burn_in: float  # rounds, averaged over the runs
    spacing: float
    M_variance: float
    is_run_valid: Array  # [run]
    walkers: Array  # [sample of a valid run]: the walker at this temperature


class BlockStatistics(NamedTuple):
    sample_count: int
    core_seconds: float
    acceptance_rate: float  # of exchanges with the next temperature; NaN if none was attempted
    tempering: TemperingStatistics | None  # at q = 0, if there are samples


class RoundTrips(NamedTuple):
    full_count: int  # between the ends of the ladder
    peak_count: int  # across `peak_interval`
    peak_interval: tuple[float, float]  # temperatures around the peak of χ


@cache_in_series
def compute_block_statistics(series: Series, T: float) -> dict[str, BlockStatistics]:
    """Returns the statistics of each group that has this T, by its name."""
    statistics = {}
    for group in series.list_groups(T):
        block, acceptance_rate, tempering = series.read_block(group, T), np.nan, None
        if group.has_replica_exchange and block.replica_count:
            accepted_count, attempted_count = block.arrays["exchanges"].sum(axis=0)
            acceptance_rate = accepted_count / attempted_count if attempted_count else np.nan
        if group.ensemble == "equilibrium" and block.replica_count:
            burn_in, spacing = block.arrays["rounds"].mean(axis=0)
            tempering = TemperingStatistics(
                series.get_equilibration(group, T),
                burn_in,
                spacing,
                float(np.sqrt(block.M2).var()),
                block.is_range_valid,
                block.arrays["walker"],
            )
        sample_count, _, core_seconds = series.progress[group.name, T]
        statistics[group.name] = BlockStatistics(sample_count, core_seconds, acceptance_rate, tempering)
    return statistics


def compute_round_trips(group: GroupLayout, ladder: Sequence[TemperingStatistics]) -> RoundTrips | None:
    """Counts round trips in the runs that are valid at every temperature; None if there is no such run."""
    is_common = np.all([x.is_run_valid for x in ladder], axis=0)
    if not is_common.any():
        return None
    run_indices = np.repeat(np.arange(len(is_common)), group.get_range_sizes(group.range_indices))
    is_used = is_common[run_indices]
    valid_masks = [x.is_run_valid[run_indices] for x in ladder]
    used_masks = [is_used[mask] for mask in valid_masks]
    rows = [x.walkers[mask] for x, mask in zip(ladder, used_masks, strict=True)]
    walkers = np.array(rows)
    peak, last = int(np.argmax([x.M_variance for x in ladder])), len(ladder) - 1
    low, high = max(peak - PEAK_HALF_WIDTH, 0), min(peak + PEAK_HALF_WIDTH, last)
    return RoundTrips(
        count_round_trips(walkers, run_indices[is_used], 0, last),
        count_round_trips(walkers, run_indices[is_used], low, high),
        (group.temperatures[low], group.temperatures[high]),
    )


def count_round_trips(walkers: Array, run_indices: Array, low: int, high: int) -> int:
    """Counts trips from temperature index `low` or below to `high` or above and back, or the reverse.

    `walkers[T, sample]` is the walker at each temperature, and `run_indices[sample]` its run. Trips that
    fall between two samples are missed.
    """
    temperature_index = np.argsort(walkers, axis=0)  # [walker, sample]
    side = (temperature_index >= high).astype(int) - (temperature_index <= low)
    walker, sample = np.nonzero(side)
    trajectory = walker * (run_indices.max() + 1) + run_indices[sample]
    has_crossed = (np.diff(side[walker, sample]) != 0) & (np.diff(trajectory) == 0)
    return int((np.bincount(trajectory[1:][has_crossed]) // 2).sum())
