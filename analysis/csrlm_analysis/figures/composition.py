"""Builds the panels of one kind from several files and values of q."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from csrlm.errors import InputError, InsufficientDataError
from csrlm_analysis.data.result import Result, find_model_differences
from csrlm_analysis.data.selection import filter_values
from csrlm_analysis.data.series import Prefetcher, Series
from csrlm_analysis.figures.kinds import parameter_scans
from csrlm_analysis.figures.options import Options
from csrlm_analysis.figures.panel import Panel
from csrlm_analysis.figures.registry import KINDS, SeriesBuilder

MAX_OVERLAID_CURVES = 12


def create_figure_prefetchers(kind_names: Iterable[str], options: Options) -> list[Prefetcher]:
    """Returns what `load_series` must run so that these kinds read no samples again."""
    measurements = (KINDS[name].measurement for name in kind_names)
    return [partial(x.prefetch_items, options) for x in measurements if x is not None]


def build_panels(
    kind_name: str, results: Sequence[Result], options: Options
) -> tuple[list[Panel], list[str]]:
    """Returns the panels that the data allow, and why each other one is omitted.

    Raises InsufficientDataError if there is no panel, and InputError if `options` do not suit the kind.
    """
    kind, omissions = KINDS[kind_name], list[str]()
    labeled_series = [
        (result.series(q), label)
        for result, label in zip(results, _get_file_labels(results), strict=True)
        for q in filter_values(result.job.grid.q, options.select.q)
    ]
    if options.fit and options.inverse:
        raise InputError("a power law is fitted on log axes; omit --inverse")
    if options.group_by or options.against not in (None, "q"):
        parameter_scans.validate_scan(options, results)
    if kind.build_combined:
        panels = kind.build_combined(labeled_series, options, omissions)
    elif options.against or options.group_by:
        if not kind.quantities:
            allowed = ", ".join(name for name, x in KINDS.items() if x.quantities or x.build_combined)
            raise InputError(
                f"{kind_name} cannot be drawn against {options.against or 'q'}; these can: {allowed}"
            )
        panels = parameter_scans.build_scan_panels(kind.quantities, [x for x, _ in labeled_series], options)
    else:
        assert kind.build_per_series is not None
        shared_lengths = set.intersection(*(set(result.job.grid.lengths) for result in results))
        if len(results) > 1 and kind.quantities and options.select.N is None and shared_lengths:
            options = replace(options, select=replace(options.select, N=(max(shared_lengths),)))
        panels = _build_series_panels(kind.build_per_series, labeled_series, options, omissions)
    if not panels:
        reason = "; ".join(omissions[:3]) or "no data are selected"
        raise InsufficientDataError(f"nothing to draw for {kind_name}: {reason}")
    return [_apply_scale_options(panel, options) for panel in panels], omissions


def _apply_scale_options(panel: Panel, options: Options) -> Panel:
    return replace(
        panel,
        log_x=panel.log_x if options.log_x is None else options.log_x,
        log_y=panel.log_y if options.log_y is None else options.log_y,
    )


def _build_series_panels(
    build: SeriesBuilder, labeled_series: list[tuple[Series, str]], options: Options, omissions: list[str]
) -> list[Panel]:
    matching_panels: dict[tuple[float, int], list[tuple[Panel, str]]] = {}  # by q and panel index
    for series, label in labeled_series:
        try:
            if not (panels := [panel for panel in build(series, options) if panel.has_data]):
                raise InsufficientDataError("no data")
        except InsufficientDataError as error:
            omissions.append(f"{label}, {series.label}: {error}")
            continue
        for index, panel in enumerate(panels):
            title = ", ".join(filter(None, [series.label, panel.title]))
            matching_panels.setdefault((series.q, index), []).append(
                (replace(panel, title=title, color_center=_guess_transition(series)), label)
            )
    return [panel for group in matching_panels.values() for panel in _overlay_panels(group)]


def _guess_transition(series: Series) -> float | None:
    """Returns the last T at which χ̃ grows faster than N^0.4. It only sets colors, so it needs no fit."""
    exponents = series["effective_exponent"].value[:, np.searchsorted(series.N, series.sampled_lengths[-1])]
    return max(series.T[exponents > 0.4].tolist(), default=None)


def _overlay_panels(labeled_panels: list[tuple[Panel, str]]) -> list[Panel]:
    """Merges the panels of several files, if their curves are few enough to distinguish."""
    first = labeled_panels[0][0]
    curves = [
        replace(curve, label=curve.label and f"{curve.label}, {label}", marker_index=index, color_value=None)
        for index, (panel, label) in enumerate(labeled_panels)
        for curve in panel.curves
    ]
    is_compatible = (
        first.image is None
        and not first.is_tiled
        and all(
            (panel.title, panel.x_label, panel.note) == (first.title, first.x_label, "")
            for panel, _ in labeled_panels
        )
    )
    if len(labeled_panels) > 1 and is_compatible and len(curves) <= MAX_OVERLAID_CURVES:
        return [replace(first, curves=curves)]
    return [replace(panel, title=f"{label}, {panel.title}") for panel, label in labeled_panels]


def _get_file_labels(results: Sequence[Result]) -> list[str]:
    """Returns the first of these that are unique: the jobs' names, the model keys that differ, the paths."""
    key_labels = [
        ", ".join(f"{key} = {value}" for key, value in differences.items())
        for differences in find_model_differences(results)
    ]
    names, paths = [result.name for result in results], [str(result.file.path) for result in results]
    return next((labels for labels in (names, key_labels) if len(set(labels)) == len(labels)), paths)
