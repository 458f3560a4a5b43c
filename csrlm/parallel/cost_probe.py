"""Corrects the cost model by timing the kernel for a moment, on this processor and for this model."""

import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from csrlm.config.symmetry import allows_cluster_moves
from csrlm.errors import RunInterrupted
from csrlm.kernels.base import Letters, create_growth_state
from csrlm.kernels.energy import compute_energies
from csrlm.kernels.random_streams import create_rng_states, draw_letters
from csrlm.kernels.registry import create_kernel
from csrlm.parallel.cost_model import estimate_range_duration
from csrlm.storage.layout import GroupLayout

PROBE_SECONDS, MAX_TOTAL_SECONDS = 0.02, 2.0
TEMPERATURE_COUNT = 5
TYPICAL_FRACTION = 0.55  # of the longest length, at which a step has about its mean cost
PATTERN_LENGTH, MIN_PATTERN_Q = 256, 0.02


def measure_total_duration(
    groups: Sequence[GroupLayout], pending: Sequence[NDArray[np.bool_]], kernel_name: str
) -> float:
    """Returns the core-seconds of the `pending` ranges. Only the costliest groups are timed."""
    predictions = [
        estimate_range_duration(group, create_kernel(kernel_name, group.model)) * mask.sum()
        for group, mask in zip(groups, pending, strict=True)
    ]
    deadline, predicted, measured = time.monotonic() + MAX_TOTAL_SECONDS, 0.0, 0.0
    for index in np.argsort(predictions)[::-1]:
        if not predictions[index] or time.monotonic() > deadline or predicted > 0.95 * sum(predictions):
            break
        group, counts = groups[index], pending[index].sum(axis=1)
        quantiles = (np.arange(TEMPERATURE_COUNT) + 0.5) / TEMPERATURE_COUNT * counts.sum()
        rows, weights = np.unique(np.searchsorted(np.cumsum(counts), quantiles), return_counts=True)
        measure = _measure_step_time if group.q else _measure_site_time
        times = [measure(group, group.temperatures[row], kernel_name) for row in rows]
        unit_time = float(np.average(times, weights=weights))
        measured += (
            estimate_range_duration(group, create_kernel(kernel_name, group.model), unit_time) * counts.sum()
        )
        predicted += predictions[index]
    return float(sum(predictions) * measured / predicted) if predicted else 0.0


def _create_typical_letters(group: GroupLayout, T: float, count: int, length: int) -> Letters:
    """Repeats short sentences of the model, because the cost of a step depends on the local order."""
    model, states = group.model, create_rng_states(0, group.model, range(count))
    state = create_growth_state(model, states, draw_letters(states, model.K, 1), [PATTERN_LENGTH])
    create_kernel("tuned", model).grow(state, T, max(group.q, MIN_PATTERN_Q))
    return np.tile(state.snapshots, -(-length // PATTERN_LENGTH))[:, :length].copy()


def _measure_step_time(group: GroupLayout, T: float, kernel_name: str) -> float:
    """Returns the nanoseconds of a step of any rule."""
    poll_times: list[float] = []

    def poll() -> None:
        poll_times.append(time.perf_counter())
        if poll_times[-1] > poll_times[0] + PROBE_SECONDS:
            raise RunInterrupted

    kernel, N = create_kernel(kernel_name, group.model, poll), group.max_length
    lane_count = min(kernel.count_lanes(group.q, N), len(group.replicas) * len(group.temperatures))
    letters = _create_typical_letters(group, T, lane_count, max(1, int(TYPICAL_FRACTION * N)))
    state = create_growth_state(
        group.model, create_rng_states(1, group.model, range(lane_count)), letters, [N]
    )
    start_time = time.perf_counter()
    with suppress(RunInterrupted):
        kernel.grow(state, T, group.q)
    # The set-up precedes the first poll.
    seconds = poll_times[-1] - poll_times[0] if len(poll_times) > 4 else time.perf_counter() - start_time
    return 1e9 * seconds / int(state.step_counts.sum())


def _measure_site_time(group: GroupLayout, T: float, kernel_name: str) -> float:
    """Returns the nanoseconds of a parallel-tempering round for each site of one walker."""
    kernel, N, tempering = create_kernel(kernel_name, group.model), group.max_length, group.tempering
    count = max(1, min(len(group.temperatures), 2**18 // N))
    letters, states = (
        _create_typical_letters(group, T, count, N),
        create_rng_states(1, group.model, range(count)),
    )
    step_count = max(1, int(1e9 * PROBE_SECONDS / count / kernel.estimate_step_time(0, N)))
    compute_energies(kernel, letters)  # builds the tables
    times = [time.perf_counter()]
    kernel.run_cluster_sweeps(
        states, letters, T, np.zeros(count, np.int64), allows_cluster_moves(group.model)
    )
    times.append(time.perf_counter())
    kernel.run_metropolis_steps(states, letters, T, np.zeros(count, np.int64), step_count)
    times.append(time.perf_counter())
    compute_energies(kernel, letters)
    times.append(time.perf_counter())
    weights = tempering.cluster_sweeps / N, tempering.metropolis_sweeps / step_count, 1 / N
    return 1e9 * float(np.diff(times) @ weights) / count
