"""Power-law against Berezinskii–Kosterlitz–Thouless (BKT) scaling: χ̃ = N^a F(N/ξ) above Tc.

Both forms of ln ξ have a term c ε. Without it, the ordinary critical point at s = 0.9 is classified as BKT.
In growth a third form, that of an urn threshold, is χ̃ = L e^(d ε) F(ε e^(c ε) L), with L = ln(N/N₀).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from csrlm.errors import InsufficientDataError
from csrlm_analysis.fitting.master_curve import (
    MIN_P_VALUE,
    Axes,
    MasterCurve,
    ScalingProblem,
    compute_p_value,
    exclude_small_sizes,
    limit_coefficient_count,
)
from csrlm_analysis.fitting.phases import compute_phase_indicators
from csrlm_analysis.stats.estimate import NAN_ESTIMATE, Array, Estimate, estimate_from_quantiles
from csrlm_analysis.stats.resampled import BootstrapGrid, FitData, Order

ORDERED_EXPONENT = 0.75  # the fit begins above the last T with this effective exponent
MAX_TEMPERATURE_RATIO = 1.45  # of the fit's window
MIN_TEMPERATURE_COUNT = 5
REJECTION_P_VALUE = 0.001
MIN_DELTA_CHI2 = 10.0
REFIT_COUNT = 48


class ScalingLaw(NamedTuple):
    parameter_name: str
    compute_log_xi: Callable[[Array, float], Array] | None  # of ε = T/Tc − 1 and the parameter


SCALING_LAWS = {
    "power law": ScalingLaw("nu", lambda epsilon, nu: -nu * np.log(epsilon)),
    "BKT": ScalingLaw("b", lambda epsilon, b: b / np.sqrt(epsilon)),
    "urn": ScalingLaw("ln N0", None),
}


@dataclass(frozen=True)
class ScalingFit:
    law: ScalingLaw
    problem: ScalingProblem
    parameters: Array  # [resample, (Tc; ν, b or ln N₀; a or d; c)]
    chi2: float
    degrees_of_freedom: int
    p_value: float
    window_error: float = 0.0  # of Tc, from where the window begins

    @property
    def data(self) -> FitData:
        return self.problem.curves[0].data

    @property
    def is_at_bound(self) -> bool:
        """Whether Tc, the law's parameter or the exponent is at a bound. Then none is an estimate."""
        lower, upper = self.problem.lower_bounds, self.problem.upper_bounds
        fractions = ((self.parameters[0] - lower) / (upper - lower))[:3]
        return bool(((fractions < 1e-3) | (fractions > 1 - 1e-3)).any())

    @property
    def Tc(self) -> Estimate:
        return self._estimate_parameter(0)

    @property
    def law_parameter(self) -> Estimate:
        return self._estimate_parameter(1)

    @property
    def exponent(self) -> Estimate:
        return self._estimate_parameter(2) if self.law.compute_log_xi else NAN_ESTIMATE

    def _estimate_parameter(self, index: int) -> Estimate:
        """The other parameters follow Tc along the valley of χ², so they share its window error."""
        if self.is_at_bound:
            return NAN_ESTIMATE
        value, error = estimate_from_quantiles(self.parameters[:, index])
        covariance = np.cov(self.parameters[1:, 0], self.parameters[1:, index])
        return Estimate(
            value, np.hypot(error, self.window_error * covariance[0, 1] / max(covariance[0, 0], 1e-300))
        )


@dataclass(frozen=True)
class ScalingComparison:
    fits: dict[str, ScalingFit]  # by the keys of SCALING_LAWS

    @property
    def favored_law(self) -> str | None:
        """The law that fits within the errors, if the others are rejected."""
        (name, better), (_, worse), *_ = sorted(self.fits.items(), key=lambda item: item[1].chi2)
        is_decided = better.p_value >= MIN_P_VALUE and worse.p_value < REJECTION_P_VALUE
        return (
            name
            if is_decided and not better.is_at_bound and worse.chi2 - better.chi2 >= MIN_DELTA_CHI2
            else None
        )

    @property
    def has_good_fit(self) -> bool:
        return any(fit.p_value >= MIN_P_VALUE for fit in self.fits.values())


def compare_scaling_laws(grid: BootstrapGrid) -> ScalingComparison:
    """Fits the laws to χ̃ above the transition. Raises InsufficientDataError without such a window."""
    if grid.order != Order.UNIFORM:
        raise InsufficientDataError("both forms assume equivalent letters and uniform order")
    indicators = compute_phase_indicators(grid)
    is_ordered = np.array([x.a.value for x in indicators]) >= ORDERED_EXPONENT
    change, error = np.array([x.a_change for x in indicators]).T
    # Under either law, the effective exponent falls with N only above Tc.
    is_above = (grid.T > grid.T[is_ordered].max(initial=-np.inf)) & (change < -2.5 * error)
    if not is_ordered.any() or not is_above.any():
        raise InsufficientDataError(
            f"χ̃ does not go from N^{ORDERED_EXPONENT} or faster to a falling exponent as T rises"
        )
    T_min = grid.T[is_above].min()
    T_max, data = MAX_TEMPERATURE_RATIO * T_min, exclude_small_sizes(grid.get_fit_data("chi_tilde"))
    data = data.select((data.T >= T_min) & (data.T <= T_max))
    if len(np.unique(data.T)) < MIN_TEMPERATURE_COUNT or len(data.N) < 3 * MIN_TEMPERATURE_COUNT:
        raise InsufficientDataError(
            f"the fits need {MIN_TEMPERATURE_COUNT} temperatures from {T_min:g} to {T_max:g}"
        )
    # A fitted Tc follows the start of the window, which more replicas would move toward the ordered side.
    return fit_scaling_laws(data, (T_min - grid.T[is_ordered].max()) / 3, grid.ensemble == "growth")


def fit_scaling_laws(
    data: FitData, window_error: float = 0.0, has_urn_form: bool = False
) -> ScalingComparison:
    """Fits the laws to all points of `data`, which must lie above Tc."""
    start_values = [
        data.T.min() * np.array([0.6, 0.8, 0.9, 0.95, 0.98]),
        np.array([0.5, 1, 2, 3, 5]),
        np.array([0.7, 1]),
        np.zeros(1),
    ]
    solutions = {}
    for name, law in SCALING_LAWS.items():
        if law.compute_log_xi:
            problem = _create_problem(data, law.compute_log_xi)
        elif has_urn_form:
            problem = _create_urn_problem(data)
            start_values[:3] = (
                data.T.min() * np.array([0.9, 0.97, 1.02]),
                np.log(data.N.min()) - np.array([0.5, 2]),
                np.array([-10, -3, 0]),
            )
        else:
            continue
        solutions[name] = problem.select_coefficient_counts(
            problem.search_parameters(map(np.array, product(*start_values)))
        )
    # One spline size for all, so that their χ² have the same degrees of freedom.
    coefficient_count, fits = max(x.curves[0].coefficient_count for x, _ in solutions.values()), {}
    for name, (problem, start) in solutions.items():
        problem = problem.set_coefficient_count(0, coefficient_count)
        chi2, best = problem.refine_parameters(start)
        # The χ² valley is long and curved, so a linear response would not do.
        refits = [_select_resample(problem, k).refine_parameters(best)[1] for k in range(1, REFIT_COUNT + 1)]
        p_value = compute_p_value(chi2, problem.linearize(best).compute_null_chi2(problem.noise))
        dof = len(data.N) - coefficient_count - len(best)
        fits[name] = ScalingFit(
            SCALING_LAWS[name], problem, np.array([best, *refits]), chi2, dof, p_value, window_error
        )
    return ScalingComparison(fits)


def _select_resample(problem: ScalingProblem, index: int) -> ScalingProblem:
    [curve] = problem.curves
    return replace(problem, curves=(replace(curve, data=replace(curve.data, y=curve.data.y[[index]])),))


def _create_urn_problem(data: FitData) -> ScalingProblem:
    log_N = np.log(data.N)

    def compute_axes(parameters: Array) -> list[Axes]:
        Tc, log_N0, d, c = parameters
        epsilon, L = data.T / Tc - 1, log_N - log_N0
        # Far above Tc the curve falls as 1/x, which a spline follows best in asinh x.
        return [
            Axes(np.arcsinh(5 * epsilon * np.exp(c * epsilon) * L), 0.0, log_factors=np.log(L) + d * epsilon)
        ]

    T_min = data.T.min()
    lower, upper = np.array([0.5 * T_min, -10, -30, -10]), np.array([1.2 * T_min, log_N.min() - 0.01, 30, 20])
    return ScalingProblem((MasterCurve(data, limit_coefficient_count(data, 7)),), compute_axes, lower, upper)


def _create_problem(data: FitData, compute_log_xi: Callable[[Array, float], Array]) -> ScalingProblem:
    log_N = np.log(data.N)

    def compute_axes(parameters: Array) -> list[Axes]:
        Tc, law_parameter, exponent, c = parameters
        epsilon = data.T / Tc - 1
        return [Axes(log_N - compute_log_xi(epsilon, law_parameter) - c * epsilon, exponent)]

    T_min = data.T.min()
    lower, upper = np.array([0.5 * T_min, 0.1, 0.1, -10]), np.array([0.999 * T_min, 30, 2, 10])
    return ScalingProblem((MasterCurve(data, limit_coefficient_count(data, 7)),), compute_axes, lower, upper)
