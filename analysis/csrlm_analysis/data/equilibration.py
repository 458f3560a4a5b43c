"""Tests whether the parallel-tempering runs of a q = 0 row are independent of their initial states."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
import scipy

from csrlm.config.symmetry import is_antiferromagnetic
from csrlm.observables import estimate_autocorrelation_time
from csrlm_analysis.data.block import TemperatureBlock
from csrlm_analysis.stats.estimate import Array

MIN_BURN_IN_TAUS = 6  # autocorrelation times
MIN_RUN_TAUS = 12  # at a first-order transition, runs that missed one phase pass a weaker test
# Near coexistence one kind of initial state needs a long burn-in, and the other phase is about as rare.
MAX_QUICK_BURN_IN = 96  # rounds
MIN_SAMPLED_BURN_INS = 32  # rounds of sampling in all runs, in units of such a burn-in
SIGNIFICANCE_LEVEL = 5e-5  # for each of M² and E, so about one false positive in 10,000 rows
MIN_RUN_COUNT = 4  # two from each kind of initial state


class EquilibrationStatus(StrEnum):
    YES = "yes"
    NO = "no"
    UNTESTED = "untested"


class Equilibration(NamedTuple):
    status: EquilibrationStatus
    tau: float  # the longer of the autocorrelation times of M² and E, in samples
    reason: str = ""


def check_equilibration(block: TemperatureBlock, has_adaptive_burn_in: bool) -> Equilibration:
    """Applies the tests of docs/methods.md to a block of the equilibrium ensemble that has samples."""
    run_length = min(block.group.range_size, block.replica_count)
    run_count = block.replica_count // run_length  # a shorter last run is excluded
    used = slice(0, run_count * run_length)
    M2 = block.arrays["M2_staggered"][:, 0] if is_antiferromagnetic(block.group.model) else block.M2[0]
    series = np.stack([M2[used], block.arrays["energy"][used, 0]]).reshape(2, run_count, run_length)
    tau = float(estimate_autocorrelation_time(series).max())
    burn_in, spacing = block.arrays["rounds"].mean(axis=0)
    if tau > 1 and burn_in < MIN_BURN_IN_TAUS * tau * spacing:
        reason = f"a burn-in of {burn_in:.0f} rounds is short for τ = {tau * spacing:.0f}"
        return Equilibration(EquilibrationStatus.NO, tau, reason)
    if tau > 1 and run_length < MIN_RUN_TAUS * tau:
        reason = f"a run of {run_length} samples is short for τ = {tau:.0f} samples"
        return Equilibration(EquilibrationStatus.NO, tau, reason)
    is_random_start = block.unit_indices[used][::run_length] % 2 == 1
    if min(is_random_start.sum(), (~is_random_start).sum()) < MIN_RUN_COUNT // 2:
        reason = f"fewer than {MIN_RUN_COUNT} parallel-tempering runs"
        return Equilibration(EquilibrationStatus.UNTESTED, tau, reason)
    burn_ins = block.arrays["rounds"][:run_count, 0]
    slow_burn_in = max(burn_ins[is_random_start].mean(), burn_ins[~is_random_start].mean())
    is_slow = tau > 1 and has_adaptive_burn_in and slow_burn_in > MAX_QUICK_BURN_IN
    if is_slow and block.replica_count * spacing < MIN_SAMPLED_BURN_INS * slow_burn_in:
        sample_count = MIN_SAMPLED_BURN_INS * slow_burn_in / spacing
        reason = (
            f"after a burn-in of {slow_burn_in:.0f} rounds, rare states need about {sample_count:.0f} samples"
        )
        return Equilibration(EquilibrationStatus.NO, tau, reason)
    for means in series.mean(axis=2):
        if _compute_t_test_p_value(means[is_random_start], means[~is_random_start]) < SIGNIFICANCE_LEVEL:
            return Equilibration(EquilibrationStatus.NO, tau, "ordered and random starts disagree")
    return Equilibration(EquilibrationStatus.YES, tau)


def _compute_t_test_p_value(a: Array, b: Array) -> float:
    """Student's two-sample test. The floor on the error covers samples without variance."""
    degrees_of_freedom, difference = len(a) + len(b) - 2, abs(a.mean() - b.mean())
    error = np.sqrt((a.var() * len(a) + b.var() * len(b)) / degrees_of_freedom * (1 / len(a) + 1 / len(b)))
    t = difference / (error + 1e-12 * abs(a.mean()) + 1e-300)
    return float(2 * scipy.special.stdtr(degrees_of_freedom, -t))
