"""Classifies the phase at each temperature from the largest sizes. docs/methods.md has the rules."""

from enum import Enum, StrEnum, auto
from itertools import groupby
from typing import NamedTuple

import numpy as np
import scipy

from csrlm_analysis.fitting.finite_size import (
    compute_effective_exponents,
    compute_slope_change,
    select_usable_size_tuples,
)
from csrlm_analysis.stats.estimate import NAN_ESTIMATE, Estimate, estimate_from_std
from csrlm_analysis.stats.resampled import BootstrapGrid, Order

MAX_DISORDERED_EXPONENT = 0.06  # of χ̃ ~ N^a
LOGARITHMIC_EXPONENT = 0.15  # χ̃ ~ ln N has about this effective exponent at usual lengths
MEAN_FIELD_EXPONENT = 0.5  # the smallest at an equilibrium critical point
MIN_EXTENSIVE_EXPONENT = 0.97  # above it, M is finite
MAX_EXPONENT_ERROR = 0.08  # for any classification
MAX_ORDERED_VARIANCE = 1e-4  # of var(M)/⟨M²⟩


class Phase(StrEnum):
    DISORDERED = "disordered"
    CRITICAL = "critical"
    ORDERED = "ordered"
    NON_SELF_AVERAGING = "non-self-averaging"
    UNDECIDED = "undecided"


class PhaseFailure(Enum):
    """Why a phase is undecided."""

    MISSING_DATA = auto()
    TOO_FEW_REPLICAS = auto()
    TOO_SHORT = auto()


class PhaseClassification(NamedTuple):
    phase: Phase = Phase.UNDECIDED
    failure_reason: PhaseFailure | None = None


class PhaseInterval(NamedTuple):
    T_min: float
    T_max: float
    phase: Phase
    failure_reasons: frozenset[PhaseFailure]


class PhaseIndicators(NamedTuple):
    """Estimates at one temperature and the three largest sizes. The field names are JSON keys."""

    a: Estimate  # χ̃ ~ N^a, between the upper two sizes
    a_change: Estimate  # from the lower two
    step_change: Estimate  # negative if the increments of χ̃ in ln N shrink
    a_chi: Estimate  # χ ~ N^a_chi
    spread: Estimate  # var(M)/⟨M²⟩
    binder: Estimate
    binder_change: Estimate
    correlation_ratio: Estimate


def select_largest_sizes(grid: BootstrapGrid) -> list[int]:
    """Returns the indices of the three sizes that the indicators use; nothing if they do not apply."""
    if grid.order != Order.UNIFORM:
        return []
    return next(reversed(select_usable_size_tuples(grid, "M", 3)), [])


def compute_phase_indicators(grid: BootstrapGrid) -> list[PhaseIndicators]:
    """Returns the indicators at each temperature of `grid`."""
    if not (indices := select_largest_sizes(grid)):
        return [PhaseIndicators(*[NAN_ESTIMATE] * len(PhaseIndicators._fields))] * len(grid.T)
    largest = {name: x[:, :, indices[-1]] for name, x in grid.values.items()}
    a, binder = compute_effective_exponents(grid, "chi_tilde", indices), grid.values["binder"][:, :, indices]
    columns = [
        a[..., 1],
        a[..., 1] - a[..., 0],
        compute_slope_change(grid.values["chi_tilde"][:, :, indices], grid.N[indices]),
        compute_effective_exponents(grid, "chi", indices)[..., 1],
        largest["chi"] / largest["chi_tilde"],
        largest["binder"],
        binder[..., 2] - binder[..., 1],
        largest["correlation_ratio"],
    ]
    values, errors = estimate_from_std(np.stack(columns, axis=-1))
    rows = zip(np.where(np.isnan(errors), np.nan, values).tolist(), errors.tolist(), strict=True)
    return [PhaseIndicators(*map(Estimate, *row, strict=True)) for row in rows]


def classify_phase(indicators: PhaseIndicators) -> PhaseClassification:
    (a, error), (change, change_error) = indicators.a, indicators.a_change
    if not np.isfinite(a + change):
        return PhaseClassification(failure_reason=PhaseFailure.MISSING_DATA)
    if error > MAX_EXPONENT_ERROR:
        return PhaseClassification(failure_reason=PhaseFailure.TOO_FEW_REPLICAS)
    # The mean exponent over both steps has about half the error.
    upper_bound = min(a + 2 * error, a - change / 2 + error)
    if a < max(MAX_DISORDERED_EXPONENT, 3.5 * error) and upper_bound < LOGARITHMIC_EXPONENT:
        return PhaseClassification(Phase.DISORDERED)
    if a > MIN_EXTENSIVE_EXPONENT:
        return _classify_finite_magnetization(indicators)
    max_critical_change = 0.02 + 0.12 * min(a, 1 - a)
    if abs(change) + change_error < max_critical_change and a + 3 * error < 1:
        return PhaseClassification(Phase.CRITICAL)
    if a < 0.3 and indicators.step_change.value < -2 * indicators.step_change.error:
        return PhaseClassification(Phase.DISORDERED)
    if abs(change) > 2 * change_error:
        return PhaseClassification(failure_reason=PhaseFailure.TOO_SHORT)
    return PhaseClassification(failure_reason=PhaseFailure.TOO_FEW_REPLICAS)


def _classify_finite_magnetization(indicators: PhaseIndicators) -> PhaseClassification:
    (a, error), (a_chi, chi_error) = indicators.a, indicators.a_chi
    binder_change, binder_error = indicators.binder_change
    if a + 2 * error < 0.99:
        return PhaseClassification(failure_reason=PhaseFailure.TOO_SHORT)
    is_gap_halved = binder_change - binder_error > 1 - indicators.binder.value  # the gap is 1 − U
    if indicators.spread.value < MAX_ORDERED_VARIANCE or is_gap_halved or a - a_chi > 0.3 + 2 * chi_error:
        return PhaseClassification(Phase.ORDERED)
    if not chi_error < 0.1:
        return PhaseClassification(failure_reason=PhaseFailure.TOO_FEW_REPLICAS)
    if a < 1.06 and abs(a_chi - 1) < 0.05 + 2 * chi_error and abs(binder_change) < 0.01 + 2 * binder_error:
        return PhaseClassification(Phase.NON_SELF_AVERAGING)
    return PhaseClassification(failure_reason=PhaseFailure.TOO_SHORT)


def find_phase_intervals(T: list[float], indicators: list[PhaseIndicators]) -> list[PhaseInterval]:
    """Merges consecutive temperatures of the same phase."""
    intervals, classified = [], zip(T, map(classify_phase, indicators), strict=True)
    for phase, items in groupby(classified, key=lambda item: item[1].phase):
        temperatures, classifications = zip(*items, strict=True)
        reasons = frozenset(x.failure_reason for x in classifications if x.failure_reason)
        intervals.append(PhaseInterval(temperatures[0], temperatures[-1], phase, reasons))
    return intervals


def bracket_phase_change(grid: BootstrapGrid) -> tuple[float, float]:
    """Returns the highest T at which χ̃ diverges, and the lowest above it that is disordered; NaN for none."""
    indicators = compute_phase_indicators(grid)
    phases = np.array([classify_phase(x).phase for x in indicators], object)
    if grid.ensemble == "equilibrium":
        a, error = np.array([x.a for x in indicators]).reshape(-1, 2).T
        phases[a + 3 * error < MEAN_FIELD_EXPONENT] = Phase.DISORDERED
    low = max(grid.T[(phases != Phase.DISORDERED) & (phases != Phase.UNDECIDED)].tolist(), default=np.nan)
    return low, min(grid.T[(phases == Phase.DISORDERED) & ~(grid.T <= low)].tolist(), default=np.nan)


def detect_temperature_dependence(indicators: list[PhaseIndicators]) -> bool | None:
    """Returns whether the exponent a changes with T, by a χ² test at the 0.1% level; None if unknown."""
    a, error = np.array([x.a for x in indicators]).T
    is_known = error < MAX_EXPONENT_ERROR
    if is_known.sum() < 2:
        return None
    weights = 1 / (error[is_known] ** 2 + 1e-6)
    chi2 = weights @ (a[is_known] - np.average(a[is_known], weights=weights)) ** 2
    return bool(chi2 > scipy.special.chdtri(is_known.sum() - 1, 0.001))
