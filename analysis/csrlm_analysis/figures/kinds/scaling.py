"""Data on the rescaled axes of a scaling fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from csrlm.errors import InsufficientDataError
from csrlm_analysis.data.series import Series
from csrlm_analysis.figures.options import Options
from csrlm_analysis.figures.panel import Curve, Panel
from csrlm_analysis.fitting.collapse import FAILURE_MESSAGES, Collapse, fit_windowed_collapse
from csrlm_analysis.fitting.master_curve import MIN_P_VALUE
from csrlm_analysis.fitting.scaling_laws import compare_scaling_laws
from csrlm_analysis.fitting.transitions import find_transitions
from csrlm_analysis.stats.estimate import Array, Estimate
from csrlm_analysis.stats.resampled import FitData, Order

UNIFORM_QUANTITIES = "M", "M2", "M4", "chi", "chi_tilde", "binder", "correlation_ratio"


def get_collapse(series: Series, options: Options, quantities: tuple[str, ...] = ()) -> Collapse:
    """Fits `quantities`, or else `options.quantity`. An axis that is not selected gets its default window."""
    select, quantities = options.select, quantities or (options.quantity or series.order.value,)
    for name in quantities:
        series.get_axis_label(name)
        if series.order != Order.UNIFORM and name in UNIFORM_QUANTITIES and options.fixed.Tc is None:
            raise InsufficientDataError(
                f"{name} locates no transition in this model; try {series.order.value}"
            )
    arguments = (
        quantities,
        options.fixed,
        select.T is None,
        select.N is None,
        _has_transition(series, options),
    )
    return series.get_fit(fit_windowed_collapse, select, *arguments)


def _has_transition(series: Series, options: Options) -> bool:
    return any(x.is_found for x in series.get_fit(find_transitions, options.select).values())


def get_located_collapse(series: Series, options: Options) -> Collapse:
    """The same, but raises InsufficientDataError if there is no transition to scale around."""
    series.get_axis_label(options.quantity or series.order.value)  # an unknown name is not a lack of data
    if options.fixed.Tc is None and not _has_transition(series, options):
        raise InsufficientDataError("no transition is found")
    return _require_transition(get_collapse(series, options))


def _require_transition(fit: Collapse) -> Collapse:
    if fit.failure_reason:
        raise InsufficientDataError(f"no transition is located: {FAILURE_MESSAGES[fit.failure_reason]}")
    return fit


def _create_scaled_curves(
    data: FitData, x: Array, exponent: float, correction: Array | float = 0
) -> list[Curve]:
    y = np.array([data.y[0] - correction, data.error]) / data.N**exponent
    return [
        Curve(f"N = {N:.12g}", x[data.N == N], Estimate(*y[:, data.N == N]), N, style="points")
        for N in np.unique(data.N).tolist()
    ]


def create_collapse_panels(fit: Collapse, axis_labels: Sequence[str]) -> list[Panel]:
    """Returns a panel for each quantity. Raises InsufficientDataError if the fit failed."""
    Tc, nu, panels = _require_transition(fit).values["Tc"], fit.values["nu"], []
    for (name, data), axis_label in zip(fit.datasets.items(), axis_labels, strict=True):
        x, exponent = (
            (data.T - Tc) / (abs(Tc) or 1) * data.N ** (1 / nu),
            fit.values[fit.get_exponent_name(name)],
        )
        note = f"Tc = {fit['Tc']}, ν = {fit['nu']}, γ = {fit[fit.get_exponent_name(name, 'gamma')]}\n"
        note += (
            f"χ²/dof = {fit.chi2_per_dof:.3g}" if np.isfinite(fit.p_value) else "errors from the residuals"
        )
        note += ": no collapse within errors" * (fit.p_value < MIN_P_VALUE)
        note += "; the correction to scaling is subtracted" * ("omega" in fit.values)
        y_label = (axis_label + r"$\,/\,N^{\gamma/\nu}$").replace("$$", "")
        curves, title = (
            _create_scaled_curves(data, x, exponent, fit.corrections[name]),
            name * (len(axis_labels) > 1),
        )
        panels.append(
            Panel(r"$N^{1/\nu}\,(T - T_c)/T_c$", y_label, curves, title=title, color_label="$N$", note=note)
        )
    return panels


def build_collapse_panels(series: Series, options: Options) -> list[Panel]:
    return create_collapse_panels(
        get_located_collapse(series, options), [series.get_axis_label(options.quantity or series.order.value)]
    )


def build_scaling_law_panels(series: Series, options: Options) -> Iterator[Panel]:
    fits = series.get_fit(compare_scaling_laws, options.select).fits
    if not (fits := {name: fit for name, fit in fits.items() if not fit.is_at_bound}):
        raise InsufficientDataError("every fit failed, because a parameter reached its bound")
    for name, fit in fits.items():
        [axes] = fit.problem.compute_axes(fit.parameters[0])
        is_urn, factors = fit.law.compute_log_xi is None, np.exp(axes.log_factors)
        data = replace(fit.data, y=fit.data.y / factors, error=fit.data.error / factors)
        yield Panel(
            r"$\propto (T - T_c)\,\ln(N/N_0)$, compressed" if is_urn else r"$\ln(N/\xi)$",
            r"$\tilde\chi\,/\,(D \ln(N/N_0))$" if is_urn else r"$\tilde\chi\,/\,N^a$",
            _create_scaled_curves(data, axes.x, axes.exponent),
            title=name,
            log_y=True,
            color_label="$N$",
            note=f"Tc = {fit.Tc}, {fit.law.parameter_name} = {fit.law_parameter}"
            + f", a = {fit.exponent}" * (not is_urn)
            + f"\nχ² = {fit.chi2:.1f} for {fit.degrees_of_freedom} dof"
            + ": no fit within errors" * (fit.p_value < MIN_P_VALUE),
        )
