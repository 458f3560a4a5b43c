"""The least-squares problem of a collapse: y = N^exponent [F(x) + N^−ω G(x)], with x = (T − Tc) N^(1/ν)."""

from collections.abc import Iterable, Mapping
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from csrlm.errors import InputError, InsufficientDataError
from csrlm_analysis.fitting.master_curve import Axes, MasterCurve, ScalingProblem, limit_coefficient_count
from csrlm_analysis.stats.estimate import Array
from csrlm_analysis.stats.resampled import MAX_POINT_COUNT, FitData

# The parameters are Tc, 1/ν and ω, and then for each quantity its exponent and ln(x₀ / the range of T).
TC, INVERSE_NU, OMEGA = range(3)
EXPONENTS = slice(3, None, 2)
INVERSE_NU_BOUNDS, OMEGA_BOUNDS, EXPONENT_BOUNDS = (0.05, 5.0), (0.1, 4.0), (-10, 10)
MAX_START_TEMPERATURE_COUNT = 25
MIN_OVERLAP_FRACTION = 0.25

PerQuantity = float | tuple[float | None, ...] | None  # None in a tuple leaves that quantity's value free


class FixedParameters(NamedTuple):
    """The parameters that a collapse does not fit."""

    Tc: float | None = None
    nu: float | None = None
    exponent: PerQuantity = None
    gamma: PerQuantity = None  # exponent × ν
    omega: float | None = None
    correction: bool = False  # whether there is a correction to scaling; a fixed `omega` implies it

    @property
    def has_correction(self) -> bool:
        return self.correction or self.omega is not None


ALL_FREE = FixedParameters()


class CollapseModel:
    """The spline's variable is asinh(x/x₀). The fitted x₀ makes it linear for a gentle curve, and
    logarithmic for a steep one or a scan over decades.
    """

    def __init__(self, by_name: Mapping[str, FitData], fixed: FixedParameters) -> None:
        self._names, self.fixed = list(by_name), fixed
        self.datasets = datasets = list(by_name.values())
        self.exponents = _expand_values("exponent", fixed.exponent, len(datasets))
        self._gammas = _expand_values("gamma", fixed.gamma, len(datasets))
        _validate_values(fixed, self.exponents, self._gammas)
        self.T = np.unique(np.concatenate([data.T for data in datasets]))
        self._log_sizes = [np.log(data.N) - np.log(np.unique(data.N)).mean() for data in datasets]

    def create_problem(self) -> ScalingProblem:
        fixed = self.fixed
        bounds = [
            (self.T[0], self.T[-1]) if fixed.Tc is None else (fixed.Tc,) * 2,
            INVERSE_NU_BOUNDS if fixed.nu is None else (1 / fixed.nu,) * 2,
            OMEGA_BOUNDS if fixed.correction and fixed.omega is None else (fixed.omega or 1.0,) * 2,
        ]
        # With x₀ far below the spacing, the fit could put Tc on one temperature and treat it as an outlier.
        scale_bounds = np.log(np.diff(self.T).min() / np.ptp(self.T)) - 2.5, 2
        for exponent, gamma in zip(self.exponents, self._gammas, strict=True):
            bounds += [EXPONENT_BOUNDS if exponent is gamma is None else (exponent or 0.0,) * 2, scale_bounds]
        curves = [MasterCurve(x, limit_coefficient_count(x, 8), fixed.has_correction) for x in self.datasets]
        return ScalingProblem(tuple(curves), self.compute_axes, *np.array(bounds, float).T.copy())

    def get_exponents(self, parameters: Array) -> Array:
        """Returns [..., quantity] from `parameters[..., parameter]`."""
        gammas = np.array(self._gammas, float)
        return np.where(
            np.isnan(gammas), parameters[..., EXPONENTS], gammas * parameters[..., INVERSE_NU, None]
        )

    def derive_values(self, parameters: Array) -> dict[str, Array]:
        """Returns the values that are reported, from `parameters[..., parameter]`."""
        nu, exponents = 1 / parameters[..., INVERSE_NU], np.moveaxis(self.get_exponents(parameters), -1, 0)
        values = {"Tc": parameters[..., TC], "nu": nu}
        for index, (name, exponent) in enumerate(zip(self._names, exponents, strict=True)):
            suffix = f"_{name}" * bool(index)
            values |= {f"exponent{suffix}": exponent, f"gamma{suffix}": exponent * nu}
        return values | {"omega": parameters[..., OMEGA]} if self.fixed.has_correction else values

    def compute_axes(self, parameters: Array) -> list[Axes]:
        axes, scales = [], (self.T[-1] - self.T[0]) * np.exp(parameters[4::2])
        for data, log_sizes, exponent, scale in zip(
            self.datasets, self._log_sizes, self.get_exponents(parameters), scales, strict=True
        ):
            x = (data.T - parameters[TC]) * np.exp(parameters[INVERSE_NU] * log_sizes)
            axes.append(Axes(np.arcsinh(x / scale), exponent, parameters[OMEGA]))
        return axes

    def has_overlap(self, parameters: Array) -> bool:
        """Whether enough points of the first quantity lie within the range of x of the preceding size."""
        N, x = self.datasets[0].N, self.compute_axes(parameters)[0].x
        curves = [x[N == size] for size in np.unique(N)]
        is_inside = [(b >= a.min()) & (b <= a.max()) for a, b in pairwise(curves)]
        return bool(np.concatenate(is_inside).mean() > MIN_OVERLAP_FRACTION)

    def search_parameters(self) -> Array:
        """Returns the best fit with the default splines. It needs no initial guess."""
        fixed, count = self.fixed, min(2 * len(self.T) - 1, MAX_START_TEMPERATURE_COUNT)
        temperatures = np.quantile(self.T, np.linspace(0.02, 0.98, count)) if fixed.Tc is None else [fixed.Tc]
        return self.create_problem().search_parameters(self.create_starts(temperatures))

    def create_starts(self, temperatures: Iterable[float]) -> list[Array]:
        inverse_nus = (0.2, 0.35, 0.6, 1.0, 1.7) if self.fixed.nu is None else (1 / self.fixed.nu,)
        starts = []
        for Tc in temperatures:
            exponents = [_estimate_slope(data, Tc) for data in self.datasets]
            distances = np.abs(self.T - Tc)[self.T != Tc] / np.ptp(self.T)
            for inverse_nu, scale in product(
                inverse_nus, (-1.5, np.log(distances.min() + distances.mean() / 100))
            ):
                starts.append(np.array([Tc, inverse_nu, 1.0, *(x for e in exponents for x in (e, scale))]))
        return starts


def validate_data(data: FitData, fixed: FixedParameters) -> None:
    sizes, temperature_count, point_count = np.unique(data.N), len(np.unique(data.T)), len(data.N)
    if len(sizes) < 2:
        found = f"only one size, {sizes[0]:g}, has" if len(sizes) else "no size has"
        raise InsufficientDataError(f"a collapse needs at least two sizes, and {found} usable data")
    if fixed.has_correction and len(sizes) < 3:
        raise InsufficientDataError("a correction to scaling needs at least three sizes; there are two")
    if temperature_count < 3 or point_count < 10:
        raise InsufficientDataError(
            f"a collapse needs at least 10 points at 3 temperatures; there are {point_count} at "
            f"{temperature_count}"
        )
    if point_count > MAX_POINT_COUNT:
        raise InsufficientDataError(
            f"a collapse takes up to {MAX_POINT_COUNT} points, not {point_count}; use --T or --N"
        )


def _estimate_slope(data: FitData, T: float) -> float:
    """Returns d ln |y| / d ln N. At Tc it is the exponent."""
    sizes, values = np.unique(data.N), []
    for N in sizes:
        at_size = np.flatnonzero(data.N == N)
        order = at_size[np.argsort(data.T[at_size])]
        values.append(abs(np.interp(T, data.T[order], data.y[0, order])) + 1e-300)
    return float(np.polyfit(np.log(sizes), np.log(values), 1)[0])


def _expand_values(name: str, values: PerQuantity, count: int) -> tuple[float | None, ...]:
    if values is None or (count == 1 and not isinstance(values, tuple)):
        return (values,) * count
    if not isinstance(values, tuple) or len(values) != count:
        example = ",".join(["0", *["free"] * (count - 1)])
        raise InputError(f"{name} = {values}: expected one value for each quantity, such as {example}")
    return values


def _validate_values(
    fixed: FixedParameters, exponents: tuple[float | None, ...], gammas: tuple[float | None, ...]
) -> None:
    if any(None not in pair for pair in zip(exponents, gammas, strict=True)):
        raise InputError("fix the exponent or gamma, not both: gamma is the exponent times nu")
    limits = [("Tc", fixed.Tc, -1e300, 1e300), ("nu", fixed.nu, 0.01, 100), ("omega", fixed.omega, 0.01, 100)]
    limits += [("exponent", x, -100, 100) for x in exponents] + [("gamma", x, -100, 100) for x in gammas]
    for name, value, low, high in limits:
        if value is not None and not low <= value <= high:
            raise InputError(f"{name} = {value}: expected a number from {low:g} to {high:g}")
