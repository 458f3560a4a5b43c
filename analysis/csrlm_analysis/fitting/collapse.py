"""The finite-size scaling collapse, and whether it locates a transition at all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import combinations
from typing import NamedTuple

import numpy as np

from csrlm.errors import InsufficientDataError
from csrlm_analysis.fitting.collapse_errors import ErrorBudget, ErrorEstimator
from csrlm_analysis.fitting.collapse_model import (
    ALL_FREE,
    INVERSE_NU,
    TC,
    CollapseModel,
    FixedParameters,
    validate_data,
)
from csrlm_analysis.fitting.collapse_noise import NoiseModel, assign_weights, draw_correlated_noise
from csrlm_analysis.fitting.master_curve import (
    MIN_P_VALUE,
    ScalingProblem,
    compute_p_value,
    exclude_small_sizes,
)
from csrlm_analysis.stats.estimate import NAN_ESTIMATE, Array, Estimate
from csrlm_analysis.stats.resampled import BootstrapGrid, FitData

WINDOW_HALF_WIDTH = 0.22  # as a fraction of Tc
MIN_WINDOW_TEMPERATURES = 7
MIN_NEARBY_TEMPERATURES = 3  # on each side of Tc, within the window or NEARBY_FRACTION of the whole grid
NEARBY_FRACTION = 0.08
WINDOW_ITERATIONS = 3
MAX_TOLERABLE_CHI2 = 2.0  # per point
PROFILE_OFFSETS = -0.1, -0.05, 0.0, 0.05, 0.1  # of Tc, as fractions of the window
MIN_SIDE_TEMPERATURES = 2  # on each side of a fitted Tc


class CollapseFailure(Enum):
    NO_TRANSITION = auto()
    TC_AT_EDGE = auto()
    NU_UNDETERMINED = auto()
    COARSE_GRID = auto()


FAILURE_MESSAGES = {
    CollapseFailure.NO_TRANSITION: "no estimator brackets a transition among these rows",
    CollapseFailure.TC_AT_EDGE: "the data do not confine Tc to the inside of the window",
    CollapseFailure.NU_UNDETERMINED: "the data do not determine ν",
    CollapseFailure.COARSE_GRID: f"it needs {MIN_NEARBY_TEMPERATURES} temperatures near Tc on each side",
}


class ProfilePoint(NamedTuple):
    """The best fit at a fixed Tc."""

    Tc: float
    nu: float
    exponent: float
    chi2_per_dof: float


@dataclass(frozen=True)
class Collapse:
    """Its estimates are "Tc", "nu", "omega", and for each quantity "exponent" and "gamma" with a suffix."""

    datasets: dict[str, FitData]
    values: dict[str, float]
    errors: dict[str, ErrorBudget]
    correlations: dict[tuple[str, str], float]  # of the statistical errors of the free parameters
    corrections: dict[str, Array]  # N^(exponent − ω) G(x) at each point
    chi2: float
    degrees_of_freedom: int
    p_value: float  # NaN for data without errors
    row_correlation: float  # the fraction of the variance that was taken as common to a size
    chi2_profile: list[ProfilePoint]  # empty if Tc is fixed
    failure_reason: CollapseFailure | None
    resamples: dict[str, Array]  # each value, and then its linear response to each resample of the data

    def __getitem__(self, name: str) -> Estimate:
        """Returns NaN if the fit locates no transition."""
        if self.failure_reason:
            return NAN_ESTIMATE
        return Estimate(self.values[name], float(np.linalg.norm(self.errors[name])))

    @property
    def data(self) -> FitData:
        """The points of the first quantity."""
        return next(iter(self.datasets.values()))

    @property
    def chi2_per_dof(self) -> float:
        return self.chi2 / self.degrees_of_freedom

    @property
    def is_good_fit(self) -> bool:
        return self.p_value >= MIN_P_VALUE and not self.failure_reason

    def get_exponent_name(self, quantity: str, name: str = "exponent") -> str:
        return name if quantity == next(iter(self.datasets)) else f"{name}_{quantity}"


def fit_collapse(
    datasets: Mapping[str, FitData],
    fixed: FixedParameters = ALL_FREE,
    noise_model: NoiseModel = NoiseModel.RESAMPLES,
    has_transition: bool = False,
) -> Collapse:
    """Fits all quantities with one Tc and ν. Raises InsufficientDataError if there are too few points.

    `has_transition` is whether other evidence establishes a transition among these temperatures.
    """
    for data in datasets.values():
        validate_data(data, fixed)
    if noise_model == NoiseModel.NO_ERRORS:
        datasets = {name: assign_weights(data) for name, data in datasets.items()}
    model = CollapseModel(datasets, fixed)
    problem, best = model.create_problem().select_coefficient_counts(model.search_parameters())
    if noise_model == NoiseModel.NO_ERRORS:
        problem = _scale_errors_to_residuals(problem, best)
        best = problem.refine_parameters(best)[1]
        datasets = {name: curve.data for name, curve in zip(datasets, problem.curves, strict=True)}
    response, residuals = problem.linearize(best), problem.compute_residuals(best)
    if response.degrees_of_freedom < 2:
        raise InsufficientDataError(
            f"{len(residuals)} points are too few for the parameters of this collapse"
        )
    noise, row_correlation = problem.noise, np.nan
    if noise_model != NoiseModel.RESAMPLES:
        noise, row_correlation = draw_correlated_noise(list(datasets.values()), residuals, response)
    chi2, null_chi2 = float(residuals @ residuals), response.compute_null_chi2(noise)

    p_value = compute_p_value(chi2, null_chi2)
    if noise_model != NoiseModel.RESAMPLES:
        noise = noise * np.sqrt(len(datasets))  # the bound for any correlation between the quantities
    misfit_scale = np.sqrt(max(1.0, chi2 / null_chi2.mean())) if p_value < 0.1 else 1.0
    estimator, failure = (
        ErrorEstimator(model, problem, best, response, noise, misfit_scale, has_transition),
        None,
    )
    side_count = min((model.T < best[TC]).sum(), (model.T > best[TC]).sum())
    if np.isinf(estimator.scales[TC]) or (fixed.Tc is None and side_count < MIN_SIDE_TEMPERATURES):
        failure = CollapseFailure.TC_AT_EDGE
    elif np.isinf(estimator.scales[INVERSE_NU]):
        failure = CollapseFailure.NU_UNDETERMINED
    values = {name: float(x) for name, x in model.derive_values(best).items()}
    errors, statistical = {} if failure else estimator.compute_budgets(), estimator.propagate()
    if errors and fixed.correction and fixed.omega is None and not errors["omega"].statistical:
        values["omega"] = np.nan  # it is at a bound
    free = [name for name, budget in errors.items() if budget.statistical and not name.startswith("gamma")]
    dof = response.degrees_of_freedom
    return Collapse(
        dict(datasets),
        values,
        errors,
        {(a, b): float(np.corrcoef(statistical[a], statistical[b])[0, 1]) for a, b in combinations(free, 2)},
        {
            name: x.compute_correction(axes)
            for name, x, axes in zip(datasets, problem.curves, model.compute_axes(best), strict=True)
        },
        chi2,
        dof,
        np.nan if noise_model == NoiseModel.NO_ERRORS else p_value,
        row_correlation,
        _compute_profile(model, problem, best, dof) if fixed.Tc is None and not failure else [],
        failure,
        {name: x + np.append(0, statistical[name]) for name, x in values.items()},
    )


def fit_windowed_collapse(
    grid: BootstrapGrid,
    quantities: Sequence[str],
    fixed: FixedParameters,
    restrict_T: bool,
    restrict_N: bool,
    has_transition: bool,
) -> Collapse:
    """Fits quantities of `grid`. Unless Tc is fixed, it needs `has_transition`: an estimator's bracket.

    With `restrict_T` the temperature window converges on Tc; with `restrict_N` small sizes are excluded.
    """
    all_data = {name: grid.get_fit_data(name) for name in quantities}
    datasets = all_data = {name: exclude_small_sizes(x) if restrict_N else x for name, x in all_data.items()}
    other_temperatures = []  # the Tc of earlier windows that fit tolerably
    for _ in range(WINDOW_ITERATIONS if restrict_T else 0):
        for data in datasets.values():
            validate_data(data, fixed)
        if (Tc := fixed.Tc) is None:
            model = CollapseModel(datasets, fixed)
            Tc = (parameters := model.search_parameters())[TC]
            if np.square(model.create_problem().compute_residuals(parameters)).mean() < MAX_TOLERABLE_CHI2:
                other_temperatures.append(Tc)
        previous, datasets = datasets, {name: _select_window(x, Tc) for name, x in all_data.items()}
        if all(np.array_equal(x.T, previous[name].T) for name, x in datasets.items()):
            break
    fit = fit_collapse(datasets, fixed, has_transition=has_transition)
    if fixed.Tc is not None:
        return fit
    offsets = np.unique(fit.data.T) - fit.values["Tc"]
    nearby = offsets[
        np.abs(offsets) <= max(WINDOW_HALF_WIDTH * fit.values["Tc"], NEARBY_FRACTION * np.ptp(grid.T))
    ]
    failure = fit.failure_reason
    if not has_transition:
        failure = CollapseFailure.NO_TRANSITION
    elif not failure and min((nearby < 0).sum(), (nearby > 0).sum()) < MIN_NEARBY_TEMPERATURES:
        failure = CollapseFailure.COARSE_GRID
    if failure:
        return replace(fit, failure_reason=failure, chi2_profile=[], correlations={})
    if other_temperatures and grid.ensemble == "growth":
        # χ̃ may be a power of N over a range of T. Then Tc follows the window.
        budget, shift = fit.errors["Tc"], np.abs(np.subtract(other_temperatures, fit.values["Tc"])).max()
        fit.errors["Tc"] = budget._replace(window=max(budget.window, float(shift)))
    return fit


def _select_window(data: FitData, Tc: float) -> FitData:
    distances = np.sort(np.abs(np.unique(data.T) - Tc))[:MIN_WINDOW_TEMPERATURES]
    return data.select(np.abs(data.T - Tc) <= distances.max(initial=WINDOW_HALF_WIDTH * Tc))


def _scale_errors_to_residuals(problem: ScalingProblem, best: Array) -> ScalingProblem:
    curves, response = [], problem.linearize(best)
    for curve, axes in zip(problem.curves, problem.compute_axes(best), strict=True):
        variance = np.square(curve.solve_coefficients(axes)[1]).mean() * len(response.basis)
        scale = max(np.sqrt(variance / max(response.degrees_of_freedom, 1)), 1e-9)
        curves.append(replace(curve, data=replace(curve.data, error=scale * curve.data.error)))
    return replace(problem, curves=tuple(curves))


def _compute_profile(
    model: CollapseModel, problem: ScalingProblem, best: Array, dof: int
) -> list[ProfilePoint]:
    profile = []
    for Tc in best[TC] + np.ptp(model.T) * np.array(PROFILE_OFFSETS):
        chi2, x = problem.restrict_parameter(TC, Tc, Tc).refine_parameters(best)
        profile.append(ProfilePoint(x[TC], 1 / x[INVERSE_NU], model.get_exponents(x)[0], chi2 / dof))
    return profile
