"""Correlations and mutual information against the distance between two sites."""

from collections.abc import Callable, Iterator
from functools import partial

from csrlm_analysis.data.correlations import (
    measure_anchored_correlation,
    measure_averaged_correlation,
    measure_mutual_information,
)
from csrlm_analysis.data.samples import Samples
from csrlm_analysis.data.series import Series
from csrlm_analysis.figures.options import Measurement, Options, select_stored_length
from csrlm_analysis.figures.panel import Curve, Panel, create_power_law_curve
from csrlm_analysis.stats.resampling import Propagator


def _measure_curves(
    measure: Callable[[Samples], Propagator], series: Series, options: Options, T: float
) -> list[Curve]:
    samples = series.read_stored_samples(T, select_stored_length(series, options))
    if not len(samples.replica):
        return []
    propagate, x = measure(samples), samples.block.group.distances
    curve = Curve(f"T = {T:g}", x, propagate(lambda y: y), T, is_flagged=series.is_row_flagged(T, samples.N))
    return [curve, create_power_law_curve(curve, options.fit, propagate)] if options.fit else [curve]


def _measure_information_curves(series: Series, options: Options, T: float) -> list[Curve]:
    measure = partial(measure_mutual_information, is_corrected=options.corrected)
    return _measure_curves(measure, series, options, T)


ANCHORED = Measurement(partial(_measure_curves, measure_anchored_correlation))
AVERAGED = Measurement(partial(_measure_curves, measure_averaged_correlation))
MUTUAL_INFORMATION = Measurement(_measure_information_curves)


def _create_panel(measurement: Measurement[Curve], y_label: str, series: Series, options: Options) -> Panel:
    title, curves = f"N = {select_stored_length(series, options)}", measurement.collect_items(series, options)
    return Panel(r"$\Delta i$", y_label, curves, title=title, log_x=True, log_y=True, color_label="$T$")


def build_anchored_panels(series: Series, options: Options) -> Iterator[Panel]:
    yield _create_panel(ANCHORED, r"$\tilde G(N/2, N/2 + \Delta i)$", series, options)


def build_averaged_panels(series: Series, options: Options) -> Iterator[Panel]:
    yield _create_panel(AVERAGED, r"$\bar G(\Delta i)$", series, options)


def build_mutual_information_panels(series: Series, options: Options) -> Iterator[Panel]:
    y_label = r"$I(N/2, N/2 + \Delta i)$ in nats" + ", bias-corrected" * options.corrected
    yield _create_panel(MUTUAL_INFORMATION, y_label, series, options)
