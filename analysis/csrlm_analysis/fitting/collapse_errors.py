"""The errors of a collapse: by linear response, by the shape of χ², and by refits of fewer points."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from csrlm.errors import InsufficientDataError
from csrlm_analysis.fitting.collapse_model import INVERSE_NU, OMEGA, TC, CollapseModel, validate_data
from csrlm_analysis.fitting.master_curve import Axes, LinearResponse, ScalingProblem, limit_coefficient_count
from csrlm_analysis.stats.estimate import Array

PROBE_DISTANCE = 3.5  # standard errors, at which χ² is compared with its quadratic approximation
MIN_RISE_FRACTION = 0.8  # of the rise that this approximation predicts
OUTER_SEARCH_WIDTH = 3  # of the range of T, on each side of it
DRIFT_FACTOR = 2  # the whole bias, if omitting each further size would shift the fit by half as much
STEP = 1e-4  # of the linearization of derived values, which keeps 1/ν away from 0


class ErrorBudget(NamedTuple):
    """The parts of one parameter's error, which add in quadrature."""

    statistical: float
    misfit: float  # from a χ² above its expectation, or rising more slowly than a parabola
    # These two are shifts of the fit, beyond the noise of each shift.
    drift: float  # without the smallest size
    window: float  # without the temperatures furthest from Tc, on either side or on both


class ErrorEstimator:
    """For the minimum `best` of `problem`. `noise[point, resample]` is in units of each point's error.

    `misfit_scale` enlarges all errors, because in a poor fit the points are worth less than their errors say.
    `has_transition` is whether other evidence establishes a transition among these temperatures.
    """

    def __init__(
        self,
        model: CollapseModel,
        problem: ScalingProblem,
        best: Array,
        response: LinearResponse,
        noise: Array,
        misfit_scale: float,
        has_transition: bool,
    ) -> None:
        self._model, self._problem, self._best, self._noise = model, problem, best, noise
        self._has_transition = has_transition
        self._deviations, self._chi2 = (
            (response.sensitivity @ noise).T,
            problem.compute_chi2(best),
        )  # [resample, parameter]
        self._errors = misfit_scale * self._deviations.std(axis=0)
        # Correlated points make the true error differ from the distance at which χ² rises by 1.
        formal_errors = np.maximum(np.linalg.norm(response.sensitivity, axis=1), 1e-300)
        self._required_rises = (PROBE_DISTANCE * self._errors / formal_errors) ** 2
        self._is_correlated = self._errors[TC] > 2 * misfit_scale * formal_errors[TC]
        self.scales = np.full(len(best), misfit_scale)  # of the statistical errors; infinite if undetermined
        for index in (INVERSE_NU, TC):
            self.scales[index] *= self._probe_profile(index)
        if model.fixed.Tc is None and np.isfinite(self.scales).all():
            self.scales[TC] = max(
                self.scales[TC], misfit_scale * self._search_other_minima(self.scales[TC] / misfit_scale)
            )
        self.scales[OMEGA:] = self.scales[:OMEGA].max()

    def compute_budgets(self) -> dict[str, ErrorBudget]:
        """Returns zeros for a value that is fixed or at a bound."""
        datasets, values = self._model.datasets, self._model.derive_values(self._best)
        statistical, scaled = self.propagate(self._deviations), self.propagate(self._deviations * self.scales)
        drift = self._measure_shifts([data.N > data.N.min() for data in datasets], 1)
        window_shifts = [
            self._measure_shifts([(data.T >= low) & (data.T <= high) for data in datasets], 2)
            for low, high in _list_inner_windows(self._model.T, self._best[TC])
        ]
        budgets = dict.fromkeys(values, ErrorBudget(0.0, 0.0, 0.0, 0.0))
        for name, value in values.items():
            if (error := float(statistical[name].std())) > 1e-11 * abs(value):
                misfit = max(float(scaled[name].var()) - error**2, 0) ** 0.5
                budgets[name] = ErrorBudget(
                    error, misfit, DRIFT_FACTOR * drift[name], max(x[name] for x in window_shifts)
                )
        return budgets

    def propagate(self, shifts: Array | None = None) -> dict[str, Array]:
        """Returns each value's change for `shifts[resample, parameter]`, or else for the noise."""
        values = self._model.derive_values(self._best)
        shifted = self._model.derive_values(
            self._best + STEP * (self._deviations if shifts is None else shifts)
        )
        return {name: (x - values[name]) / STEP for name, x in shifted.items()}

    def _probe_profile(self, index: int) -> float:
        """Returns the factor on an error at which χ² rises as expected; infinity if it never does."""
        problem, best, error = self._problem, self._best, self._errors[index]
        lower, upper, factor = problem.lower_bounds[index], problem.upper_bounds[index], 1.0
        if lower == upper:
            return factor
        if not 0 < error < upper - lower:
            return np.inf
        for bound in (lower, upper):
            parameters = best
            while True:
                offset = np.sign(bound - best[index]) * factor * PROBE_DISTANCE * error
                value = np.clip(best[index] + offset, lower, upper)
                chi2, parameters = problem.restrict_parameter(index, value, value).refine_parameters(
                    parameters
                )
                if (ratio := (chi2 - self._chi2) / self._required_rises[index]) > MIN_RISE_FRACTION:
                    break
                if value == bound:
                    return np.inf
                factor /= np.sqrt(max(ratio, 0.1))
        return factor

    def _search_other_minima(self, factor: float) -> float:
        """Returns the factor by which the error of Tc must grow to cover any other Tc that fits as well.

        It is infinite if such a Tc lies outside the data, which may then hold no transition. `factor` is
        what the local minimum needs.
        """
        T, Tc, error = self._model.T, self._best[TC], self._errors[TC]
        margin, reach = 1.5 * factor * PROBE_DISTANCE * error, OUTER_SEARCH_WIDTH * np.ptp(T)
        for low, high in (
            (T[0] - reach, T[0]),
            (T[-1], T[-1] + reach),
            (T[0], Tc - margin),
            (Tc + margin, T[-1]),
        ):
            if low >= high:
                continue
            segment = self._problem.restrict_parameter(TC, low, high)
            starts = self._model.create_starts(low + (high - low) * np.array([0.05, 0.3, 0.7, 0.95]))
            other = segment.search_parameters(starts, refined_count=2)
            # A spline can follow sizes that do not overlap one by one, so such a fit must be better. It
            # always is if it absorbs noise that is common to a size.
            max_rise = -np.inf if self._is_correlated else 0
            if self._model.has_overlap(other):
                max_rise = MIN_RISE_FRACTION * self._required_rises[TC]
            if segment.compute_chi2(other) - self._chi2 < max_rise:
                if not self._has_transition and not T[0] < other[TC] < T[-1]:
                    return np.inf
                factor = max(factor, abs(other[TC] - Tc) / error / 2)
        return factor

    def _measure_shifts(self, masks: list[Array], noise_multiple: float) -> dict[str, float]:
        """Returns how far each value moves in a fit to `masks`, beyond a multiple of its noise."""
        model, problem = self._model, self._problem
        datasets = [curve.data.select(mask) for curve, mask in zip(problem.curves, masks, strict=True)]
        try:
            for data in datasets:
                validate_data(data, model.fixed)
        except InsufficientDataError:
            return dict.fromkeys(model.derive_values(self._best), 0.0)
        curves = tuple(
            replace(
                curve, data=data, coefficient_count=limit_coefficient_count(data, curve.coefficient_count)
            )
            for curve, data in zip(problem.curves, datasets, strict=True)
        )

        def compute_axes(parameters: Array) -> list[Axes]:
            return [
                x._replace(x=x.x[mask]) for x, mask in zip(model.compute_axes(parameters), masks, strict=True)
            ]

        reduced = replace(problem, curves=curves, compute_axes=compute_axes)
        parameters = reduced.refine_parameters(self._best)[1]
        deviations = (reduced.linearize(parameters).sensitivity @ self._noise[np.concatenate(masks)]).T
        shifts = self.propagate(np.vstack([parameters - self._best, deviations - self._deviations]))
        return {
            name: float(max(0.0, x[0] ** 2 - noise_multiple**2 * x[1:].var()) ** 0.5)
            for name, x in shifts.items()
        }


def _list_inner_windows(T: Array, Tc: float) -> list[tuple[float, float]]:
    """Omits the outer half of the temperatures below Tc, of those above, and of both."""
    below, above = T[T < Tc], T[T >= Tc]
    low = below[min(len(below) // 2, max(len(below) - 2, 0))] if len(below) else T[0]
    high = above[max((len(above) - 1) // 2, min(len(above) - 1, 1))] if len(above) else T[-1]
    return [(low, T[-1]), (T[0], high), (low, high)]
