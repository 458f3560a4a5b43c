"""Transition temperatures by several estimators. docs/methods.md gives the reasons."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from csrlm.errors import InsufficientDataError
from csrlm_analysis.fitting.crossing import MIN_Z_SCORE, Crossing, CrossingFailure, find_crossing
from csrlm_analysis.fitting.decay_threshold import fit_decay_threshold
from csrlm_analysis.fitting.finite_size import (
    MIN_SIZE_RATIO,
    compute_effective_exponents,
    compute_exponent_change,
    compute_slope_change,
    select_usable_size_tuples,
)
from csrlm_analysis.fitting.phases import MIN_EXTENSIVE_EXPONENT
from csrlm_analysis.stats.estimate import (
    NAN_ESTIMATE,
    Array,
    Estimate,
    estimate_from_quantiles,
    estimate_from_std,
)
from csrlm_analysis.stats.resampled import BootstrapGrid, Order

MIN_ORDERED_EXPONENT = 0.8  # of χ̃


class Estimator(NamedTuple):
    quantity: str
    label: str  # what the temperature means
    method: str
    size_count: int
    # From y[resample, T, size] and N[size] to a signal that is positive below the transition.
    compute_signal: Callable[[Array, Array], Array]
    source: str = ""  # the key of y in the grid, if it is not `quantity`
    # Whether y is positive in the low-temperature phase. In the other phase it may rise to 0 with N.
    is_order_parameter: bool = False


def compute_difference(y: Array, N: Array) -> Array:
    difference: Array = y[..., 1] - y[..., 0]
    return difference


def compute_difference_below_minimum(y: Array, N: Array) -> Array:
    """Above a negative minimum in T, U rises with N again. That does not indicate order, so it is masked."""
    signal, (value, error) = compute_difference(y, N), estimate_from_std(y[..., 1])
    negative_values = np.where(value < -MIN_Z_SCORE * error, value, np.inf)
    if np.isfinite(negative_values).any():
        signal[:, negative_values.argmin() + 1 :] = np.nan
    return signal


def get_estimators(ensemble: str, order: Order = Order.UNIFORM) -> list[Estimator]:
    # In equilibrium a power law holds at Tc alone. In growth it may hold over a whole range of T.
    signal, method = compute_slope_change, "{} is linear in ln N"
    if ensemble == "equilibrium":
        signal, method = compute_exponent_change, "the effective exponents of {} cross"
    estimators = [
        Estimator("chi", "χ diverges below", method.format("χ"), 3, signal),
        Estimator("chi_tilde", "χ̃ diverges below", method.format("χ̃"), 3, signal),
        Estimator(
            "M", "⟨M⟩ stays finite below", method.format("1/⟨M⟩²"), 3, lambda y, N: -signal(y**-2.0, N)
        ),
        Estimator(
            "binder", "U crosses at", "U is equal at two sizes", 2, compute_difference_below_minimum, "", True
        ),
        Estimator(
            "correlation_ratio",
            "the ratio crosses at",
            "it is equal at two sizes",
            2,
            compute_difference,
            "",
            True,
        ),
    ]
    if order == Order.ASYMMETRIC:  # the others assume that the mean of m is zero
        estimators = [
            Estimator(
                "chi_connected", "the connected χ diverges below", method.format("the connected χ"), 3, signal
            )
        ]
    if order == Order.STAGGERED:
        return [
            Estimator(
                "chi_staggered", "the staggered χ̃ diverges below", method.format("the staggered χ̃"), 3, signal
            ),
            estimators[3]._replace(quantity="binder_staggered", label="the staggered U crosses at"),
        ]
    method = "b = ½ between a size and the next shorter one"
    decay = Estimator("decay_exponent", "b passes ½ at", method, 1, lambda y, N: y[..., 0], "decay_margin")
    return estimators + [decay] * (ensemble == "growth")


ESTIMATOR_NAMES = list(dict.fromkeys(x.quantity for order in Order for x in get_estimators("growth", order)))


@dataclass(frozen=True)
class Transition:
    estimator: Estimator
    crossings: dict[tuple[int, ...], Crossing]  # by their sizes, smallest first

    @property
    def largest_sizes(self) -> tuple[int, ...]:
        return next(reversed(self.crossings), ())

    @property
    def _largest_crossing(self) -> Crossing:
        return self.crossings.get(self.largest_sizes, Crossing(failure_reason=CrossingFailure.TOO_FEW_SIZES))

    @property
    def drift(self) -> Estimate:
        """The change of T from the preceding size tuple, such as from (64, 256) to (256, 1024)."""
        largest = self.largest_sizes
        preceding = (
            crossing
            for sizes, crossing in reversed(self.crossings.items())
            if sizes[1:] == largest[:-1] and (len(sizes) > 1 or sizes[0] * MIN_SIZE_RATIO <= largest[0])
        )
        before, after = next((x.temperatures for x in preceding), None), self._largest_crossing.temperatures
        return NAN_ESTIMATE if before is None or after is None else estimate_from_quantiles(after - before)

    @property
    def crossing(self) -> Crossing:
        """The crossing at the largest sizes, unless one more step of its drift would take it to zero."""
        crossing, drift = self._largest_crossing, self.drift
        if crossing.T.value + drift.value < 2 * drift.error and drift.value < -2 * drift.error:
            return Crossing(failure_reason=CrossingFailure.DRIFTS_TO_ZERO)
        return crossing

    @property
    def T(self) -> Estimate:
        return self.crossing.T

    @property
    def is_found(self) -> bool:
        """Whether there is a transition, even if only its bracket is known."""
        return self.crossing.is_bracketed


def find_transitions(grid: BootstrapGrid) -> dict[str, Transition]:
    """Returns each estimator's transition, by the name of its quantity."""
    transitions = {}
    for estimator in get_estimators(grid.ensemble, grid.order):
        source, crossings = estimator.source or estimator.quantity, {}
        for indices in select_usable_size_tuples(grid, source, estimator.size_count):
            y, N = grid.values[source][:, :, indices], grid.N[indices]
            with np.errstate(all="ignore"):
                signal, (value, error) = estimator.compute_signal(y, N), estimate_from_std(y[..., -1])
            may_be_positive: Array | bool = True
            may_be_negative: Array | bool = True
            if len(indices) > 1:
                exponent = compute_effective_exponents(grid, grid.order.value, indices)[0, :, -1]
                if estimator.is_order_parameter:  # U can be negative among unequal ordered states
                    may_be_positive = (value > MIN_Z_SCORE * error) | (exponent > MIN_ORDERED_EXPONENT)
                if grid.ensemble == "equilibrium":  # deep in the ordered phase, the exponent falls to 1
                    may_be_negative = ~(exponent > MIN_EXTENSIVE_EXPONENT)
            fit_root = None
            if source == "decay_margin":
                fit_root = partial(fit_decay_threshold, np.nanmedian(grid.values["log_ratio"][0, :, indices]))
            crossings[tuple(N.tolist())] = find_crossing(
                grid.T, signal, may_be_positive, may_be_negative, fit_root
            )
        transitions[estimator.quantity] = Transition(estimator, crossings)
    return transitions


def select_transition(transitions: dict[str, Transition], name: str | None) -> Transition:
    """Returns that of the estimator `name`; by default b = ½ in growth, and otherwise the Binder crossing."""
    defaults = "decay_exponent", "binder", "binder_staggered", "chi_connected"
    if (name := name or next(x for x in defaults if x in transitions)) not in transitions:
        raise InsufficientDataError(
            f"the estimator {name} does not apply; choose from {', '.join(transitions)}"
        )
    return transitions[name]


def find_significant_differences(transitions: dict[str, Transition]) -> dict[tuple[str, str], Estimate]:
    """Returns T_a − T_b for the pairs of estimators that differ by more than three standard errors."""
    found = {name: T for name, x in transitions.items() if (T := x.crossing.temperatures) is not None}
    differences = {(a, b): estimate_from_quantiles(found[a] - found[b]) for a, b in combinations(found, 2)}
    return {pair: x for pair, x in differences.items() if abs(x.value) > 3 * x.error}
