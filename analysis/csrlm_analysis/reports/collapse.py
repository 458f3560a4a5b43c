"""The result of `collapse`."""

import numpy as np

from csrlm_analysis.data.selection import Selection
from csrlm_analysis.data.series import Series
from csrlm_analysis.fitting.collapse import FAILURE_MESSAGES, Collapse, CollapseFailure
from csrlm_analysis.fitting.collapse_noise import has_relative_weights
from csrlm_analysis.fitting.next_run import NextRun, propose_run_for_collapse
from csrlm_analysis.fitting.transitions import find_transitions
from csrlm_analysis.formatting import Row
from csrlm_analysis.reports.summary import Summary, create_summary, get_current_run, round_significant


def summarize_series_collapse(fit: Collapse, series: Series, selection: Selection) -> Summary:
    summary = create_summary(series)
    _add_fit_sections(summary, fit)
    summary.table = [series.get_parameters() | row for row in summary.table]
    crossings = [x.crossing for x in series.get_fit(find_transitions, selection).values()]
    summary.add_next_runs(
        {"Tc": propose_run_for_collapse(fit, crossings, get_current_run(series, selection))}
    )
    return summary


def summarize_table_collapse(fit: Collapse, title: str, description: list[Row], has_errors: bool) -> Summary:
    """`description` says how the text tables were read."""
    summary = Summary(title)
    summary.add_section("The input was read as follows:", input=description, has_errors=has_errors)
    if not has_errors:
        weights = {
            name: "relative" if has_relative_weights(x) else "equal" for name, x in fit.datasets.items()
        }
        weighting = " and ".join(f"{kind} errors in {name}" for name, kind in weights.items())
        summary.add_section(
            f"The input has no errors, so the points have {weighting}, of a size "
            "that makes χ²/dof = 1. The quality of the fit cannot be tested.",
            weights=weights,
        )
    if fit.row_correlation > 0:
        summary.add_section(
            f"The rows of a size scatter less than their errors say, so {fit.row_correlation:.0%} of their "
            "variance is taken as correlated."
        )
    summary.data["row_correlation"] = fit.row_correlation
    _add_fit_sections(summary, fit)
    summary.add_next_runs({"Tc": _propose_table_run(fit)})
    return summary


def _propose_table_run(fit: Collapse) -> NextRun | None:
    """Another model's control parameter may have any sign and unit, so this only extends its grid."""
    if not fit.failure_reason:
        return None
    if fit.failure_reason == CollapseFailure.NU_UNDETERMINED:
        return NextRun(lengths=(round(2 * fit.data.N.max()),))
    T = np.unique(fit.data.T)
    offsets = np.ptp(T) * np.array([0.25, 0.5, 1])
    return NextRun(
        tuple(
            round_significant(x, 5)
            for x in np.sort([*(T[0] - offsets), *(T[-1] + offsets)])
            if x > 0 or T[0] <= 0
        )
    )


def _get_verdict(fit: Collapse) -> str:
    if fit.failure_reason:
        return f"No transition is located: {FAILURE_MESSAGES[fit.failure_reason]}."
    if np.isnan(fit.p_value):
        return "The best collapse:"
    if fit.is_good_fit:
        return "The data collapse within their errors."
    remedy = (
        "Larger sizes or a narrower window" if "omega" in fit.values else "--correction or a narrower window"
    )
    return f"This scaling form does not fit within the errors, so they are enlarged. {remedy} may help."


def _add_fit_sections(summary: Summary, fit: Collapse) -> None:
    summary.table = [
        {name: fit[name] for name in fit.values} | {"chi2_per_dof": fit.chi2_per_dof, "p_value": fit.p_value}
    ]
    summary.resamples = {} if fit.failure_reason else fit.resamples
    verdict = _get_verdict(fit)
    row = {name: fit[name] for name in fit.values} | {
        "chi2_per_dof": round_significant(fit.chi2_per_dof, 4),
        "dof": fit.degrees_of_freedom,
        "p_value": round_significant(fit.p_value, 2) if np.isfinite(fit.p_value) else None,
        "collapses": fit.is_good_fit if fit.failure_reason or np.isfinite(fit.p_value) else None,
        "T_min": float(fit.data.T.min()),
        "T_max": float(fit.data.T.max()),
        "sizes": " ".join(f"{N:.12g}" for N in np.unique(fit.data.N)),
    }
    summary.add_section(verdict, **row, verdict=verdict, quantities=tuple(fit.datasets))
    summary.parts.append([row])
    if fit.failure_reason:
        return
    rows = [
        {"parameter": name} | {part: round_significant(x, 2) for part, x in budget._asdict().items()}
        for name, budget in fit.errors.items()
        if budget.statistical > 0
    ]
    if rows:
        summary.add_section("The parts of each error, which add in quadrature:", error_parts=rows)
    if correlations := {",".join(pair): r for pair, r in fit.correlations.items()}:
        text = ", ".join(f"{pair}: {r:+.2f}" for pair, r in correlations.items())
        summary.add_section(f"Correlations of the statistical errors: {text}", correlations=correlations)
    if fit.chi2_profile:
        rows = [{key: round_significant(x, 5) for key, x in p._asdict().items()} for p in fit.chi2_profile]
        summary.add_section("The χ² profile, from the best fit at each fixed Tc:", valley=rows)
