"""Figures with q, or a model key, on the x axis."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, product
from typing import Any

import numpy as np
from msgspec.structs import asdict

from csrlm.config.model_keys import describe_model
from csrlm.config.validation import diff_jobs
from csrlm.errors import InputError, InsufficientDataError
from csrlm_analysis.data.quantities import QUANTITIES
from csrlm_analysis.data.result import Result
from csrlm_analysis.data.selection import filter_values
from csrlm_analysis.data.series import Series
from csrlm_analysis.figures.kinds.scaling import get_located_collapse
from csrlm_analysis.figures.options import Options
from csrlm_analysis.figures.panel import Curve, Panel, create_fit_curve
from csrlm_analysis.fitting.crossing import Crossing
from csrlm_analysis.fitting.transitions import find_transitions, select_transition
from csrlm_analysis.formatting import format_cell
from csrlm_analysis.stats.estimate import NAN_ESTIMATE, Array, Estimate, stack_estimates

MAX_PANEL_COUNT = 24
# The phases below and above each estimator's temperature.
PHASE_LABELS = {
    "chi": ("χ diverges", "disordered"),
    "chi_tilde": ("χ̃ diverges", "disordered"),
    "decay_exponent": ("χ̃ diverges (b < ½)", "disordered (b > ½)"),
    "chi_connected": ("the connected χ diverges", "disordered"),
    "chi_staggered": ("the staggered χ̃ diverges", "disordered"),
    "binder_staggered": ("the staggered U rises with N", "it falls with N"),
    "M": ("⟨M⟩ stays finite", "⟨M⟩ vanishes"),
    "binder": ("U rises with N", "U falls with N"),
    "correlation_ratio": ("the ratio rises with N", "the ratio falls with N"),
}

LabeledSeries = list[tuple[Series, str]]  # each with its file's label


class _Bracket(Estimate):
    """An interval, as its middle and half its width."""


def validate_scan(options: Options, results: Sequence[Result]) -> None:
    """Raises InputError unless the models differ only in the keys `against` and `group_by`."""
    keys = [key for key in (options.against or "q", options.group_by) if key]
    if len(set(keys)) < len(keys):
        raise InputError(f"group_by = {keys[0]} is already on the x axis; choose another key")
    free_keys = {*keys, *(("r_minus", "r_plus") if any(key.startswith("r_") for key in keys) else ())}
    for result in results:
        if missing := [key for key in keys if describe_model(result.job.model).get(key, 0) is None]:
            raise InputError(f"{result.file.path} has no model.{missing[0]}")
        for name, difference in diff_jobs(result.job, results[0].job).items():
            if name.startswith("model.") and (key := name.removeprefix("model.")) not in free_keys:
                hint = "" if options.group_by else f"; try --group-by {key}"
                raise InputError(
                    f"against {keys[0]}, the models must be otherwise equal, but {difference}{hint}"
                )


def _get_x_values(all_series: Iterable[Series], key: str) -> Array:
    return np.array([series.get_parameters()[key] for series in all_series], float)


def _group_series(labeled_series: LabeledSeries, options: Options) -> Iterator[tuple[str, str, list[Series]]]:
    """Yields a title, a value of `group_by` as text, and their series: one file against q, or else one q."""
    key, group_key = options.against or "q", options.group_by

    def get_titles(item: tuple[Series, str]) -> tuple[str, Any]:
        series, label = item
        title = series.label if key != "q" else label * (not group_key)
        title += " (tempered-growth)" * (key == "q" and series.job.tempering.during_growth)
        return "" if group_key == "q" else title.strip(), (asdict(series.job.model) | {"q": series.q}).get(
            group_key or "", ""
        )

    for (title, value), items in groupby(sorted(labeled_series, key=get_titles), key=get_titles):
        group = sorted((series for series, _ in items), key=lambda x: x.get_parameters()[key])
        yield title, f"{group_key} = {format_cell(value)}" * bool(group_key), group


def _build_fit_panels(
    labeled_series: LabeledSeries,
    options: Options,
    omissions: list[str],
    y_label: str,
    get_estimates: Callable[[Series], dict[str, Estimate]],
) -> list[Panel]:
    """Draws a curve for each label that `get_estimates` returns."""
    key, panels = options.against or "q", list[Panel]()
    for title, group_label, group in _group_series(labeled_series, options):
        estimates = {}
        for series in group:
            try:
                estimates[series] = get_estimates(series)
            except InsufficientDataError as error:
                omissions.append(f"{series.title}: {error}")
        x, curves = _get_x_values(estimates, key), []
        for label in (label_names := dict.fromkeys(x for by_label in estimates.values() for x in by_label)):
            points = [by_label.get(label, NAN_ESTIMATE) for by_label in estimates.values()]
            is_bracket = np.array([isinstance(point, _Bracket) for point in points])
            curves.append(
                Curve(
                    label,
                    x,
                    stack_estimates(points),
                    style="line" if len(label_names) <= 2 and y_label == "$T_c$" else "points",
                    is_bracket=is_bracket,
                )
            )
        omitted_values = _get_x_values((series for series in group if series not in estimates), key)
        omitted = ", ".join(f"{value:.3g}" for value in omitted_values)
        note = omitted and f"none at {key} = {omitted}" + f" for {group_label}" * bool(group_label)
        if group_label:
            curves = [replace(x, label=", ".join(filter(None, [group_label, x.label]))) for x in curves]
        if panels and panels[-1].title == title:
            earlier = panels.pop()
            curves, note = earlier.curves + curves, "; ".join(filter(None, [earlier.note, note]))
        curves = [replace(curve, marker_index=index) for index, curve in enumerate(curves)]
        panels.append(Panel(key, y_label, curves, title=title, note=note))
    return [panel for panel in panels if panel.has_data]


def _get_point(crossing: Crossing) -> Estimate:
    low, high = crossing.bracket
    is_bracket = crossing.temperatures is None and crossing.is_bracketed
    return _Bracket((low + high) / 2, (high - low) / 2) if is_bracket else crossing.T


def build_phase_diagram_panels(
    labeled_series: LabeledSeries, options: Options, omissions: list[str]
) -> list[Panel]:
    if options.group_by or options.estimator:
        return build_boundary_panels(labeled_series, options, omissions)

    def get_temperatures(series: Series) -> dict[str, Estimate]:
        transitions = series.get_fit(find_transitions, options.select).values()
        if not any(x.is_found for x in transitions):
            raise InsufficientDataError("no transition is found")
        return {x.estimator.label: _get_point(x.crossing) for x in transitions}

    panels = _build_fit_panels(labeled_series, options, omissions, "$T_c$", get_temperatures)
    for panel in panels if not options.against else ():
        if len(panel.curves) < 3:  # the model has no estimator from χ̃
            continue
        x, (T, error) = panel.curves[1].x, panel.curves[1].y  # of χ̃
        is_used = (
            np.isfinite(T) & ~np.asarray(panel.curves[1].is_bracket) & (x > 0)
        )  # q = 0 is another ensemble
        if is_used.sum() >= 3:
            q = np.linspace(x[is_used].min(), x[is_used].max())
            parabola = np.polyfit(x[is_used], T[is_used], 2, w=1 / error[is_used])
            panel.curves.append(create_fit_curve("parabola through χ̃", q, np.polyval(parabola, q)))
    return panels


def build_boundary_panels(
    labeled_series: LabeledSeries, options: Options, omissions: list[str]
) -> list[Panel]:
    """Draws one estimator, and names the phases that it separates."""
    labels: set[tuple[str, str]] = set()

    def get_temperature(series: Series) -> dict[str, Estimate]:
        transitions = series.get_fit(find_transitions, options.select)
        if not (transition := select_transition(transitions, options.estimator)).is_found:
            raise InsufficientDataError("no transition is found")
        is_equilibrium = series.ensemble == "equilibrium"
        labels.add(
            ("ordered", "disordered") if is_equilibrium else PHASE_LABELS[transition.estimator.quantity]
        )
        return {
            ""
            if options.group_by and not is_equilibrium
            else transition.estimator.label.removesuffix(" at"): _get_point(transition.crossing)
        }

    panels = _build_fit_panels(labeled_series, options, omissions, "$T_c$", get_temperature)
    labels -= {("ordered", "disordered")} if len(labels) > 1 else set()  # its point is labelled in the legend
    below, above = (" or ".join(sorted({pair[k] for pair in labels})) for k in (0, 1))
    return [replace(panel, region_labels=(f"below: {below}", f"above: {above}")) for panel in panels]


def build_exponent_panels(
    labeled_series: LabeledSeries, options: Options, omissions: list[str]
) -> list[Panel]:
    def get_exponents(series: Series) -> dict[str, Estimate]:
        fit = get_located_collapse(series, options)
        return {"ν": fit["nu"], "γ": fit["gamma"]}

    return _build_fit_panels(labeled_series, options, omissions, "exponent", get_exponents)


def build_scan_panels(names: tuple[str, ...], all_series: list[Series], options: Options) -> list[Panel]:
    """Returns a panel for each quantity in `names`, each q and each T, with a point for each file."""
    key, panels = options.against or "q", []
    for *titles, group in _group_series([(series, series.name) for series in all_series], options):
        title = ", ".join(filter(None, titles))
        temperatures = sorted({T for series in group for T in series.T.tolist()})
        lengths = filter_values(sorted({N for series in group for N in series.N.tolist()}), options.select.N)
        for name, T in product(names, filter_values(temperatures, options.select.T)):
            curves = [_create_scan_curve(group, key, name, T, N) for N in lengths]
            y_label = QUANTITIES[name].axis_label
            panels.append(Panel(key, y_label, curves, title=f"{title}, T = {T:g}", color_label="$N$"))
    if len(panels := [panel for panel in panels if panel.has_data]) > MAX_PANEL_COUNT:
        raise InputError(
            f"against {key} there is a panel for each q and T, here {len(panels)}; select fewer with --T"
        )
    return panels


def _create_scan_curve(group: list[Series], key: str, name: str, T: float, N: int) -> Curve:
    masks = {series: (series.T == T, series.N == N) for series in group if T in series.T and N in series.N}
    y = stack_estimates(Estimate(*(x[mask].item() for x in series[name])) for series, mask in masks.items())
    is_flagged = np.array([series.is_flagged[mask].item() for series, mask in masks.items()], bool)
    return Curve(f"N = {N}", _get_x_values(masks, key), y, N, is_flagged=is_flagged)
