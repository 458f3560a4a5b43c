"""Tests whether a transition is the threshold of an urn process. docs/methods.md gives the reasons.

There m(N) = (N/N′)^−b m(N′) + noise, with b and the noise independent of N.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from csrlm_analysis.stats.estimate import NAN_ESTIMATE, Array, Estimate, estimate_from_std

NEAR_THRESHOLD = 0.2, 1.1  # the values of b that are pooled
MAX_RELATIVE_ERROR = 0.3  # of b, at a temperature that is used
# The largest deviations that count as agreement
TOLERANCES = {"level": 0.15, "smooth": 0.2, "noise": 0.08, "pair": 0.1, "size": 0.1, "start": 0.1}
REQUIRED_TESTS = "level", "smooth", "noise"


class Outcome(StrEnum):
    YES = "yes"
    NO = "no"
    UNDECIDED = "undecided"


class Memory(NamedTuple):
    """Means over replicas of products of m at three ascending lengths `N`, each as [..., resample, T]."""

    T: Array
    N: Array
    products: Array  # [first length, second length, ...]
    weighted_products: Array  # [2, ...]: m₁·m₁ and m₁·m₂, each weighted by m₁·m₁

    def compute_exponent(self, first: int, second: int) -> Array:
        """Returns b between two of the lengths."""
        return self._convert(self.products[first, second] / self.products[first, first], first, second)

    def compute_weighted_exponent(self) -> Array:
        """Returns b between the longer two, mostly for the replicas with a large magnetization."""
        return self._convert(self.weighted_products[1] / self.weighted_products[0], 1, 2)

    def compute_effective_exponent(self) -> Array:
        return 1 - self._convert(self.products[2, 2] / self.products[1, 1], 1, 2)

    def compute_noise(self, first: int) -> Array:
        """Returns D of dχ̃/d ln N = (1 − 2b) χ̃ + D, from length `first` to the next."""
        before, after = (self.N[k] * self.products[k, k] for k in (first, first + 1))
        growth, source = self._integrate(first)
        noise: Array = (after - growth * before) / source
        return noise

    def predict_effective_exponent(self) -> Array:
        """Returns a between the longer two lengths, from their b and the noise of the shorter two."""
        growth, source = self._integrate(1)
        return -self._convert(
            growth + source * self.compute_noise(0) / (self.N[1] * self.products[1, 1]), 1, 2
        )

    def _integrate(self, first: int) -> tuple[Array, Array]:
        rate, log_ratio = (
            1 - 2 * self.compute_exponent(first, first + 1),
            np.log(self.N[first + 1] / self.N[first]),
        )
        return np.exp(rate * log_ratio), np.expm1(rate * log_ratio) / rate

    def _convert(self, factor: Array, first: int, second: int) -> Array:
        exponent: Array = -np.log(factor) / np.log(self.N[second] / self.N[first])
        return exponent


class UrnTest(NamedTuple):
    deviation: Estimate  # from the urn's prediction
    outcome: Outcome


def classify_deviation(deviation: Estimate, tolerance: float) -> UrnTest:
    value, error = abs(deviation.value), deviation.error
    is_no, is_yes = value - 2 * error > tolerance, value + 2 * error < tolerance
    return UrnTest(deviation, Outcome.NO if is_no else Outcome.YES if is_yes else Outcome.UNDECIDED)


def pool_temperatures(values: Array, is_used: Array) -> Estimate:
    """Returns the weighted mean of `values[resample, T]` over the temperatures that are used and finite."""
    value, error = estimate_from_std(values)
    return compute_weighted_mean(value[is_used], error[is_used])


def compute_weighted_mean(values: Array, errors: Array) -> Estimate:
    """Returns the inverse-variance mean of the finite `values` that have a positive error."""
    if not (is_used := np.isfinite(values + errors) & (errors > 0)).any():
        return NAN_ESTIMATE
    weights = errors[is_used] ** -2.0
    return Estimate(float(values[is_used] @ weights / weights.sum()), float(weights.sum() ** -0.5))


def select_near_threshold(b: Array) -> Array:
    """Returns [T]: where `b[resample, T]` is precise and near ½."""
    value, error = estimate_from_std(b)
    is_near: Array = (
        (value > NEAR_THRESHOLD[0]) & (value < NEAR_THRESHOLD[1]) & (error < MAX_RELATIVE_ERROR * value)
    )
    return is_near


@np.errstate(all="ignore")
def run_urn_tests(memory: Memory) -> dict[str, UrnTest]:
    early, late, whole = (memory.compute_exponent(*pair) for pair in ((0, 1), (1, 2), (0, 2)))
    log_ratios, is_near = np.diff(np.log(memory.N)), select_near_threshold(late)
    mean_b = (log_ratios[0] * early + log_ratios[1] * late) / log_ratios.sum()
    deviations = {
        "level": np.log(late / early) / log_ratios.mean(),
        "noise": memory.compute_effective_exponent() - memory.predict_effective_exponent(),
        "pair": whole - mean_b,
        "size": memory.compute_weighted_exponent() - late,
    }
    pooled = {name: pool_temperatures(values, is_near) for name, values in deviations.items()}
    pooled["smooth"] = _compare_slopes(memory.T, early, late, is_near, log_ratios.mean())
    return {name: classify_deviation(pooled[name], x) for name, x in TOLERANCES.items() if name in pooled}


def _compare_slopes(T: Array, early: Array, late: Array, is_near: Array, log_ratio: float) -> Estimate:
    """Returns the power of N in the slope of ln b against T, if b is known on both sides of ½."""
    value, error = estimate_from_std(late)
    is_used = is_near & np.isfinite(np.log(early)).all(axis=0) & np.isfinite(np.log(late)).all(axis=0)
    if not ((value + 2 * error < 0.5)[is_used].any() and (value - 2 * error > 0.5)[is_used].any()):
        return NAN_ESTIMATE
    weights = (value / error)[is_used]
    early_slope, late_slope = (
        np.polyfit(T[is_used], np.log(b[:, is_used].T), 1, w=weights)[0] for b in (early, late)
    )
    return estimate_from_std(np.log(late_slope / early_slope) / log_ratio)


def is_urn_threshold(tests: dict[str, UrnTest]) -> bool:
    has_required = all(tests[name].outcome == Outcome.YES for name in REQUIRED_TESTS)
    return has_required and all(test.outcome != Outcome.NO for test in tests.values())


def is_urn_process(tests: dict[str, UrnTest]) -> bool:
    """The same without a temperature at which b passes ½."""
    return is_urn_threshold(tests | {"smooth": UrnTest(NAN_ESTIMATE, Outcome.YES)}) and np.isnan(
        tests["smooth"].deviation.value
    )
