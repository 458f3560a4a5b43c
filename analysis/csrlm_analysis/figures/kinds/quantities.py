"""The table's quantities against T or N."""

from collections.abc import Iterator

import numpy as np

from csrlm_analysis.data.selection import filter_values, is_selected
from csrlm_analysis.data.series import Series
from csrlm_analysis.figures.options import Options, select_temperatures
from csrlm_analysis.figures.panel import Curve, Panel, create_power_law_curve
from csrlm_analysis.stats.estimate import Array, Estimate, estimate_from_std
from csrlm_analysis.stats.resampling import Propagator


def build_temperature_panels(names: tuple[str, ...], series: Series, options: Options) -> Iterator[Panel]:
    rows = np.isin(series.T, filter_values(series.T.tolist(), options.select.T))
    for name in names:
        (value, error), curves = series[name], []
        for k, N in enumerate(series.N.tolist()):
            if is_selected(N, options.select.N):
                y = Estimate(value[rows, k], error[rows, k])
                curves.append(Curve(f"N = {N}", series.T[rows], y, N, is_flagged=series.is_flagged[rows, k]))
        yield Panel("$T$", series.get_axis_label(name), curves, color_label="$N$")


def build_length_panels(
    names: tuple[str, ...], log_y: bool, series: Series, options: Options
) -> Iterator[Panel]:
    columns = np.isin(series.N, filter_values(series.N.tolist(), options.select.N))
    x, x_label = (1 / series.N[columns], "$1/N$") if options.inverse else (series.N[columns], "$N$")
    for name in names:
        is_inverted, curves = options.inverse and name.startswith("chi"), []
        for T in select_temperatures(series, options):
            row = series.get_temperature_index(T)
            value, error = (array[row, columns] for array in series[name])
            with np.errstate(all="ignore"):
                y = Estimate(1 / value, error / value**2) if is_inverted else Estimate(value, error)
            curves.append(Curve(f"T = {T:g}", x, y, T, is_flagged=series.is_flagged[row, columns]))
            if options.fit:
                propagate = _create_propagator(series.resamples.values[name][:, row, columns].T)
                curves.append(create_power_law_curve(curves[-1], options.fit, propagate))
        y_label = ("$1/$" * is_inverted + series.get_axis_label(name)).replace("$$", "")
        log_x = not options.inverse
        yield Panel(x_label, y_label, curves, log_x=log_x, log_y=log_x and log_y, color_label="$T$")


def _create_propagator(resampled: Array) -> Propagator:
    return lambda function: estimate_from_std(function(resampled))
