"""The figures that support `diagnose`: effective and decay exponents, overlaps and the Binder minimum."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from csrlm.errors import InsufficientDataError
from csrlm_analysis.data.correlations import estimate_overlap
from csrlm_analysis.data.selection import filter_values
from csrlm_analysis.data.series import Series
from csrlm_analysis.figures.kinds.quantities import build_length_panels, build_temperature_panels
from csrlm_analysis.figures.options import Measurement, Options, select_temperatures
from csrlm_analysis.figures.panel import Curve, Panel, create_fit_curve
from csrlm_analysis.fitting.finite_size import compute_effective_exponents, select_size_tuples
from csrlm_analysis.fitting.first_order import compute_binder_minima
from csrlm_analysis.stats.estimate import Array, Estimate, estimate_from_std, stack_estimates
from csrlm_analysis.stats.resampled import BootstrapGrid

EXPONENT_LABELS = {"chi_tilde": r"$d\ln\tilde\chi\,/\,d\ln N$", "chi": r"$d\ln\chi\,/\,d\ln N$"}
MAX_EXPONENT_ERROR = 0.3  # points with larger errors would obscure the rest
MAX_DECAY_ERROR = 0.25


def _estimate_exponents(grid: BootstrapGrid, quantity: str) -> tuple[Array, Estimate]:
    """Returns the sizes as [pair, 2], and the effective exponent as [T, pair]."""
    if not (pairs := select_size_tuples(grid.N, 2)):
        raise InsufficientDataError("an effective exponent needs two lengths")
    exponents = np.concatenate([compute_effective_exponents(grid, quantity, pair) for pair in pairs], axis=-1)
    value, error = estimate_from_std(exponents)
    return grid.N[np.array(pairs)], Estimate(np.where(error < MAX_EXPONENT_ERROR, value, np.nan), error)


def build_exponent_temperature_panels(series: Series, options: Options) -> Iterator[Panel]:
    grid = series.select_resamples(options.select)
    for quantity, y_label in EXPONENT_LABELS.items():
        pairs, (value, error) = _estimate_exponents(grid, quantity)
        curves = [
            Curve(f"N = {small}–{large}", grid.T, Estimate(value[:, k], error[:, k]), large)
            for k, (small, large) in enumerate(pairs.tolist())
        ]
        yield Panel("$T$", y_label, curves, color_label="the larger $N$")


def build_exponent_length_panels(series: Series, options: Options) -> Iterator[Panel]:
    grid = series.resamples.select(select_temperatures(series, options), options.select.N)
    for quantity, y_label in EXPONENT_LABELS.items():
        pairs, (value, error) = _estimate_exponents(grid, quantity)
        N = np.sqrt(pairs.prod(axis=1, dtype=float))
        curves = [
            Curve(f"T = {T:g}", N, Estimate(value[k], error[k]), T) for k, T in enumerate(grid.T.tolist())
        ]
        yield Panel("$N$ (geometric mean of the two)", y_label, curves, log_x=True, color_label="$T$")


def build_decay_panels(axis: str, series: Series, options: Options) -> Iterator[Panel]:
    """Draws b against `axis`, which is "T" or "N", with the threshold b = ½."""
    if series.ensemble != "growth":
        raise InsufficientDataError("b needs one replica at two lengths, which only the growth ensemble has")
    names = ("decay_exponent",)
    [panel] = (
        build_temperature_panels(names, series, options)
        if axis == "T"
        else build_length_panels(names, False, series, replace(options, fit=None))
    )
    curves = []
    for curve in panel.curves:
        if (is_precise := curve.y.error < MAX_DECAY_ERROR).any():
            curves.append(
                replace(curve, y=Estimate(np.where(is_precise, curve.y.value, np.nan), curve.y.error))
            )
    if curves:
        x = np.concatenate([curve.x[np.isfinite(curve.y.value)] for curve in curves])
        threshold = create_fit_curve("b = ½", np.array([x.min(), x.max()]), np.full(2, 0.5))
        yield replace(panel, curves=[*curves, threshold])


def _select_overlap_lengths(series: Series, options: Options) -> list[int]:
    lengths: list[int] = filter_values(series.sampled_lengths, options.select.N)
    if series.ensemble != "growth" or len(lengths) < 2:
        raise InsufficientDataError(
            "the overlap needs one replica at two lengths, which only the growth ensemble has"
        )
    return lengths


def _measure_overlap(series: Series, options: Options, T: float) -> list[Curve]:
    early, *later = (series.read_samples(T, N) for N in _select_overlap_lengths(series, options))
    later = [samples for samples in later if np.intersect1d(samples.replica, early.replica).size]
    y = stack_estimates(estimate_overlap(early, late) for late in later)
    return [Curve(f"T = {T:g}", np.array([late.N for late in later]), y, T)]


OVERLAP = Measurement(_measure_overlap)


def build_overlap_panels(series: Series, options: Options) -> Iterator[Panel]:
    y_label = f"overlap with $N = {_select_overlap_lengths(series, options)[0]}$"
    yield Panel("$N$", y_label, OVERLAP.collect_items(series, options), log_x=True, color_label="$T$")


def build_binder_minimum_panels(series: Series, options: Options) -> Iterator[Panel]:
    if series.job.model.K == 2 or not len((grid := series.select_resamples(options.select)).T):
        raise InsufficientDataError("it is drawn for K > 2")
    curve = Curve("minimum of U", grid.N, estimate_from_std(compute_binder_minima(grid)))
    incomplete_lengths = ", ".join(map(str, grid.N[np.isnan(grid.values["binder"][0]).any(axis=0)]))
    note = incomplete_lengths and f"rows are missing or not equilibrated at N = {incomplete_lengths}"
    yield Panel("$N$", r"$\min_T\,U$", [curve], log_x=True, note=note)
