"""Approximate costs, for scheduling and for --dry-run. The constants are for a recent server core."""

import math

from csrlm.config.symmetry import allows_cluster_moves
from csrlm.kernels.base import Kernel
from csrlm.storage.layout import GroupLayout

INTERPRETER_BYTES = 60e6  # Python, NumPy, h5py and MPI


def estimate_range_duration(group: GroupLayout, kernel: Kernel, unit_time: float | None = None) -> float:
    """Returns the seconds for one range of `group` at one temperature.

    `unit_time` is the measured nanoseconds of a step, or at q = 0 of a round for each site.
    """
    model, N = group.model, group.max_length
    step_time = kernel.estimate_step_time(group.q, N)  # all times here are in nanoseconds
    if group.ensemble == "equilibrium":
        tempering = group.tempering
        # At large K the transition is first order, and long chains cross it slowly.
        slowdown = max(1, min(4, math.log2(N) / 2 - 2.5)) if model.K > 4 else 1
        burn_in, spacing = tempering.burn_in or 64 * slowdown, tempering.spacing or 3 * slowdown
        sweep_time = (
            13 * tempering.cluster_sweeps * allows_cluster_moves(model)
            + (2 + step_time) * tempering.metropolis_sweeps
        )
        site_time = unit_time or sweep_time + min(N / (2000 if model.K == 2 else 1000), 20)
        round_time = N * site_time + 2e5 / len(group.temperatures)
        return 1e-9 * (burn_in + group.range_size * spacing) * round_time
    # The sum over lengths of the probability to reach each, from the gambler's ruin problem.
    drift = 1 - 2 * model.t
    growth_count = N * max(drift, 0) / (1 - model.t) + min(1 / max(abs(drift), 1e-9), math.log(N) + 1)
    insertion_time = (20 if model.K == 2 else 35) + math.sqrt(N) / 40
    growth_time = growth_count / (1 - model.t) * (unit_time or step_time + group.q * insertion_time) / group.q
    measurement_time = 3 * sum(group.lengths) + 1000 + (60 * N if group.has_replica_exchange else 0)
    return 1e-9 * group.range_size * (growth_time + measurement_time)


def estimate_rank_memory(group: GroupLayout, kernel: Kernel) -> float:
    """Returns the peak bytes of a rank that computes `group`."""
    N, model = group.max_length, group.model
    max_distance = (
        N * max(model.r_minus, model.r_plus) if model.fixed_range is None else min(model.fixed_range, N)
    )
    letter_count = (
        N * (2 * len(group.temperatures) + 100) if group.has_replica_exchange else sum(group.lengths)
    )
    buffer_bytes = 2 * max(letter_count, kernel.batch_bytes) + N * (9 if model.t else 2)
    return INTERPRETER_BYTES + buffer_bytes + 24 * max_distance
