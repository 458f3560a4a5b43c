"""Fits of data to smooth master curves whose axes depend on a few parameters."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import scipy  # loads each sub-package on first use, which keeps the commands quick to start

from csrlm_analysis.stats.estimate import Array
from csrlm_analysis.stats.resampled import FitData

MIN_COEFFICIENT_COUNT, MAX_COEFFICIENT_COUNT = 4, 32
CORRECTION_COEFFICIENT_COUNT = 4
MIN_P_VALUE = 0.01  # of a fit that is good within errors
MIN_DEFAULT_SIZE = 64


def exclude_small_sizes(data: FitData) -> FitData:
    """Excludes the sizes below MIN_DEFAULT_SIZE, as far as three sizes remain."""
    sizes = np.unique(data.N)
    return data.select(data.N >= min(MIN_DEFAULT_SIZE, sizes[-3])) if len(sizes) > 3 else data


def limit_coefficient_count(data: FitData, max_count: int) -> int:
    """Returns up to `max_count`, with at least three points for each coefficient where possible."""
    return max(MIN_COEFFICIENT_COUNT, min(max_count, len(data.N) // 3))


@cache
def _create_basis(count: int) -> Callable[[Array], Array]:
    """Returns a function from x[point] in [0, 1] to `count` uniform cubic B-splines at each point."""
    knots = np.arange(-3.0, count + 1) / (count - 3)
    basis: Callable[[Array], Array] = scipy.interpolate.BSpline(knots, np.eye(count), 3)
    return basis


class Axes(NamedTuple):
    x: Array  # [point]
    exponent: float
    omega: float = np.nan
    log_factors: Array | float = 0.0  # of a further factor on the curve, at each point


@dataclass(frozen=True)
class MasterCurve:
    """y = N^exponent [F(x) + N^−ω G(x)], where F and G are cubic splines that are fitted linearly."""

    data: FitData
    coefficient_count: int  # of F
    has_correction: bool = False  # if not, G = 0

    @cached_property
    def _is_logarithmic(self) -> bool:
        """Whether ln y is fitted. A curve that spans decades is far smoother in its logarithm."""
        return not self.has_correction and bool((self.data.y[0] > 8 * self.data.error).all())

    @cached_property
    def _log_sizes(self) -> Array:
        log_sizes: Array = np.log(self.data.N / self.data.N.max())
        return log_sizes

    def build_linear_problem(self, axes: Axes) -> tuple[Array, Array]:
        """Returns the weighted design matrix [point, coefficient] and the weighted target [point]."""
        y, error, x = self.data.y[0], self.data.error, axes.x - axes.x.min()
        x /= x.max() or 1.0
        log_factors = axes.exponent * self._log_sizes + axes.log_factors
        basis = _create_basis(self.coefficient_count)(x)
        if self._is_logarithmic:
            return basis * (y / error)[:, None], (np.log(y) - log_factors) * (y / error)
        if self.has_correction:
            factors = np.exp(-axes.omega * (self._log_sizes - self._log_sizes.min()))
            basis = np.hstack([basis, factors[:, None] * _create_basis(CORRECTION_COEFFICIENT_COUNT)(x)])
        return basis * (np.exp(log_factors) / error)[:, None], y / error

    def solve_coefficients(self, axes: Axes) -> tuple[Array, Array]:
        """Returns the best coefficients, and the residuals [point] in standard errors."""
        design, target = self.build_linear_problem(axes)
        # Pivoted QR also handles knot intervals without points, in under half the time of the default SVD.
        # LAPACK is called directly, because at this size the wrapper takes as long as the solution.
        count, cutoff = design.shape[1], sys.float_info.epsilon * len(target)
        pivots, work_size = np.zeros(count, np.int32), 64 * (count + 2)
        padded = target if len(target) >= count else np.resize(target, count)  # it receives the solution
        coefficients = scipy.linalg.lapack.dgelsy(design, padded, pivots, cutoff, work_size)[1][:count]
        return coefficients, target - design @ coefficients

    def compute_correction(self, axes: Axes) -> Array:
        """Returns the fitted N^(exponent − ω) G(x) at each point."""
        design, count = self.build_linear_problem(axes)[0], self.coefficient_count
        correction: Array = design[:, count:] @ self.solve_coefficients(axes)[0][count:] * self.data.error
        return correction


class LinearResponse(NamedTuple):
    """What noise in the data does to a fit, to first order."""

    sensitivity: Array  # [parameter, point]: the shift for one standard error in one point
    basis: Array  # [point, rank], orthonormal: the changes of the data that the fit absorbs

    @property
    def degrees_of_freedom(self) -> int:
        return int(self.basis.shape[0] - self.basis.shape[1])

    def project_out(self, noise: Array) -> Array:
        """Returns the residuals that each `noise[point, resample]` would leave."""
        residuals: Array = noise - self.basis @ (self.basis.T @ noise)
        return residuals

    def compute_null_chi2(self, noise: Array) -> Array:
        chi2: Array = np.square(self.project_out(noise)).sum(axis=0)
        return chi2


@dataclass(frozen=True)
class ScalingProblem:
    """Master curves that share parameters. Their points are concatenated."""

    curves: tuple[MasterCurve, ...]
    compute_axes: Callable[[Array], list[Axes]]  # for each curve
    lower_bounds: Array  # [parameter]; equal bounds fix a parameter
    upper_bounds: Array

    @property
    def noise(self) -> Array:
        """[point, resample]: the resamples' deviations, in standard errors."""
        return np.vstack([((x.data.y[1:] - x.data.y[0]) / x.data.error).T for x in self.curves])

    def compute_residuals(self, parameters: Array) -> Array:
        pairs = zip(self.curves, self.compute_axes(parameters), strict=True)
        return np.concatenate([curve.solve_coefficients(axes)[1] for curve, axes in pairs])

    def compute_chi2(self, parameters: Array) -> float:
        return float(np.square(self.compute_residuals(parameters)).sum())

    def restrict_parameter(self, index: int, low: float, high: float) -> ScalingProblem:
        lower, upper = self.lower_bounds.copy(), self.upper_bounds.copy()
        lower[index], upper[index] = low, high
        return replace(self, lower_bounds=lower, upper_bounds=upper)

    def refine_parameters(self, start: Array) -> tuple[float, Array]:
        """Returns the local minimum of χ² near the parameters `start`, and its parameters."""
        parameters = np.clip(start, self.lower_bounds, self.upper_bounds)
        if not (is_free := self.lower_bounds < self.upper_bounds).any():
            return self.compute_chi2(parameters), parameters
        lower, width = self.lower_bounds[is_free], (self.upper_bounds - self.lower_bounds)[is_free]

        def compute_residuals(fractions: Array) -> Array:
            parameters[is_free] = lower + width * fractions
            return self.compute_residuals(parameters)

        fractions = (parameters[is_free] - lower) / width
        fit = scipy.optimize.least_squares(
            compute_residuals, fractions, bounds=(0, 1), x_scale="jac", ftol=1e-5, max_nfev=40
        )
        parameters[is_free] = lower + width * fit.x
        return 2 * fit.cost, parameters

    def search_parameters(self, starts: Iterable[Array], refined_count: int = 5) -> Array:
        """Returns the best of the local minima near the most promising `starts`."""
        ranked = sorted(
            (np.clip(x, self.lower_bounds, self.upper_bounds) for x in starts), key=self.compute_chi2
        )
        return min(map(self.refine_parameters, ranked[:refined_count]), key=lambda fit: fit[0])[1]

    def set_coefficient_count(self, index: int, count: int) -> ScalingProblem:
        curves = [replace(x, coefficient_count=count) if k == index else x for k, x in enumerate(self.curves)]
        return replace(self, curves=tuple(curves))

    def select_coefficient_counts(self, start: Array) -> tuple[ScalingProblem, Array]:
        """Gives each curve one coefficient more than Akaike's criterion selects, as too few cause bias."""
        problem = self
        for index, curve in enumerate(self.curves):
            max_count, point_count = (
                limit_coefficient_count(curve.data, MAX_COEFFICIENT_COUNT),
                len(curve.data.N),
            )
            scores: dict[int, tuple[float, Array]] = {}
            for count in (4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 24, 28, 32):
                # Three larger splines in a row that bring no gain end the search.
                best_count = min(scores, key=lambda x: scores[x][0], default=count)
                if count > max_count or sum(x > max(best_count, 8) for x in scores) >= 3:
                    break
                candidate = problem.set_coefficient_count(index, count)
                parameters = candidate.refine_parameters(
                    scores[best_count][1] if best_count >= 8 and scores else start
                )[1]
                residuals = candidate.curves[index].solve_coefficients(self.compute_axes(parameters)[index])[
                    1
                ]
                scores[count] = point_count * np.log(residuals @ residuals + 1e-9) + 2 * count, parameters
            count = min(scores, key=lambda x: scores[x][0])
            problem = problem.set_coefficient_count(index, min(count + 1, max_count))
            start = problem.refine_parameters(scores[count][1])[1]
        return problem, start

    def linearize(self, parameters: Array) -> LinearResponse:
        """A parameter at a bound counts as fixed."""
        lower, upper, residuals = self.lower_bounds, self.upper_bounds, self.compute_residuals(parameters)
        steps = 1e-7 * (upper - lower)
        free = np.flatnonzero((parameters > lower + 10 * steps) & (parameters < upper - 10 * steps))
        pairs = zip(self.curves, self.compute_axes(parameters), strict=True)
        design = scipy.linalg.block_diag(*(curve.build_linear_problem(axes)[0] for curve, axes in pairs))
        spline_basis = scipy.linalg.orth(design / np.maximum(np.linalg.norm(design, axis=0), 1e-300), 1e-10)
        jacobian = np.zeros((len(residuals), len(free)))
        for column, index in enumerate(free):
            shifted = parameters + steps * (np.arange(len(steps)) == index)
            jacobian[:, column] = (self.compute_residuals(shifted) - residuals) / steps[index]
        jacobian -= spline_basis @ (spline_basis.T @ jacobian)
        norms = np.maximum(np.linalg.norm(jacobian, axis=0), 1e-300)
        sensitivity = np.zeros((len(parameters), len(residuals)))
        sensitivity[free] = -np.linalg.pinv(jacobian / norms, 1e-7) / norms[:, None]
        return LinearResponse(
            sensitivity, scipy.linalg.orth(np.hstack([spline_basis, jacobian / norms]), 1e-7)
        )


def compute_p_value(chi2: float, null_chi2: Array) -> float:
    """Returns the probability of a larger χ², from a gamma distribution with the moments of `null_chi2`."""
    scale = null_chi2.var() / null_chi2.mean()
    return float(scipy.special.gammaincc(null_chi2.mean() / scale, chi2 / scale))
