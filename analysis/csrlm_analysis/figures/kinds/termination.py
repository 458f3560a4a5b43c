"""Figures of the sentences that terminate, at t > 0."""

from collections.abc import Iterator

import numpy as np

from csrlm.errors import InsufficientDataError
from csrlm_analysis.data.series import Series
from csrlm_analysis.data.termination import compute_catalan_law, compute_length_bins
from csrlm_analysis.figures.options import Measurement, Options, select_temperatures
from csrlm_analysis.figures.panel import Curve, Panel, create_fit_curve
from csrlm_analysis.stats.estimate import Estimate, stack_estimates


def _get_termination_probability(series: Series) -> float:
    if not (t := series.job.model.t):
        raise InsufficientDataError("no sentence finishes at t = 0")
    return t


def _measure_length_bins(series: Series, options: Options, T: float) -> list[tuple[Curve, Curve]]:
    """Returns the probability of each length, and ⟨M⟩, at the geometric center of each bin."""
    if not (bins := compute_length_bins(series, T)[:-1]):
        return []
    low, high = np.array([(x.min_length, x.max_length) for x in bins]).T
    L, width, (fraction, error) = (
        np.sqrt(low * high),
        high - low + 1,
        stack_estimates(x.fraction for x in bins),
    )
    density = Estimate(np.where(fraction > 0, fraction / width, np.nan), error / width)
    label = f"T = {T:g}"
    return [
        (Curve(label, L, density, T, style="points"), Curve(label, L, stack_estimates(x.M for x in bins), T))
    ]


LENGTH_BINS = Measurement(_measure_length_bins)


def build_length_panels(series: Series, options: Options) -> Iterator[Panel]:
    t, pairs = _get_termination_probability(series), LENGTH_BINS.collect_items(series, options)
    densities, magnetizations = [density for density, _ in pairs], [M for _, M in pairs]
    if densities:
        max_length = max(curve.x[np.isfinite(curve.y.value)].max(initial=2) for curve in densities)
        L = np.unique(np.geomspace(1, max_length).round())
        densities.append(create_fit_curve("Catalan law", L, compute_catalan_law(t, L)))
    x_label = "length when finished"
    yield Panel(x_label, "probability of each length", densities, log_x=True, log_y=True, color_label="$T$")
    yield Panel(x_label, r"$\langle M\rangle$", magnetizations, log_x=True, color_label="$T$")


def build_finished_fraction_panels(series: Series, options: Options) -> Iterator[Panel]:
    t, (reached, error), curves = _get_termination_probability(series), series["reached"], []
    for T in select_temperatures(series, options):
        row = series.get_temperature_index(T)
        curves.append(Curve(f"T = {T:g}", series.N, Estimate(1 - reached[row], error[row]), T))
    if curves:
        expected = np.cumsum(compute_catalan_law(t, np.arange(1, series.N[-1])))[series.N - 2]
        curves.append(create_fit_curve("Catalan law", series.N, expected))
    yield Panel("$N$", "fraction that finish below $N$", curves, log_x=True, color_label="$T$")
