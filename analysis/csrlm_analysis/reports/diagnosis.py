"""The result of `diagnose`."""

from functools import partial

import numpy as np

from csrlm.errors import InsufficientDataError
from csrlm_analysis.data.correlations import estimate_magnitude_correlation, estimate_overlap
from csrlm_analysis.data.selection import Selection, filter_values, is_selected
from csrlm_analysis.data.series import Prefetcher, Series, cache_in_series
from csrlm_analysis.fitting import phases
from csrlm_analysis.fitting.first_order import Peak, classify_transition_order
from csrlm_analysis.fitting.next_run import (
    CurrentRun,
    NextRun,
    propose_run_for_order,
    propose_run_for_phase,
    propose_run_for_scaling_laws,
)
from csrlm_analysis.fitting.scaling_laws import ScalingFit, compare_scaling_laws
from csrlm_analysis.fitting.transitions import find_transitions
from csrlm_analysis.formatting import Row
from csrlm_analysis.reports.mechanism import add_mechanism_sections, prefetch_mechanism
from csrlm_analysis.reports.summary import (
    ORDER_NOTES,
    Summary,
    create_summary,
    create_table,
    get_current_run,
    round_significant,
)
from csrlm_analysis.stats.estimate import NAN_ESTIMATE
from csrlm_analysis.stats.histogram import Histograms, compute_histograms
from csrlm_analysis.stats.resampled import BootstrapGrid

FIRST_ORDER_VERDICTS = {
    "yes": "First order: the minimum between coexisting peaks deepens, and the Binder minimum grows.",
    "no": "Not first order at these lengths: M falls gradually, no disordered peak coexists with an ordered "
    "one, and the minimum of U grows more slowly than −√N, if at all.",
    "undecided": "Whether it is first order is undecided.",
}
DECAY_COLUMNS = "T", "b", "a", "a_predicted", "noise", "G_exponent", "b_of_mean", "b_of_fluctuations"
UNKNOWN_OVERLAPS = {"memory": NAN_ESTIMATE, "memory_of_size": NAN_ESTIMATE}


def create_diagnosis_prefetchers(selection: Selection) -> list[Prefetcher]:
    """Returns what `load_series` must run so that `summarize_diagnosis` reads no samples again."""
    return [
        Series.prefetch_resamples,
        partial(_prefetch_diagnosis, selection),
        partial(prefetch_mechanism, selection),
    ]


def _prefetch_diagnosis(selection: Selection, series: Series, T: float) -> None:
    if is_selected(T, selection.T) and (lengths := filter_values(series.sampled_lengths, selection.N)):
        _compute_overlaps(series, T, lengths[0], lengths[-1])
    if series.job.model.K > 2:
        _compute_histograms(series, T)


@cache_in_series
def _compute_overlaps(series: Series, T: float, early_length: int, late_length: int) -> Row:
    if series.ensemble != "growth" or not len((late := series.read_samples(T, late_length)).replica):
        return UNKNOWN_OVERLAPS
    if not len((early := series.read_samples(T, early_length)).replica):
        return UNKNOWN_OVERLAPS
    return {
        "memory": estimate_overlap(early, late),
        "memory_of_size": estimate_magnitude_correlation(early, late),
    }


@cache_in_series
def _compute_histograms(series: Series, T: float) -> Histograms:
    samples = [series.read_samples(T, N) for N in series.select_lengths(Selection())]
    return compute_histograms([x.M for x in samples], samples[-1]["counts"])


def summarize_diagnosis(series: Series, selection: Selection) -> Summary:
    summary, grid = create_summary(series), series.select_resamples(selection)
    if series.order in ORDER_NOTES:
        summary.add_section(f"{ORDER_NOTES[series.order]} The phases are not classified.", readings=[])
        summary.add_next_runs(
            {
                "mechanism": add_mechanism_sections(
                    summary, series, selection, get_current_run(series, selection)
                )
            }
        )
        summary.table = create_table(series, summary.data.get("decay", ()), DECAY_COLUMNS)
        return summary
    indicators = phases.compute_phase_indicators(grid)
    intervals = phases.find_phase_intervals(grid.T.tolist(), indicators)
    current = get_current_run(series, selection)
    phase_runs = [propose_run_for_phase(x, current) for x in intervals]
    rows = [_create_phase_row(x, series.q, run) for x, run in zip(intervals, phase_runs, strict=True)]
    summary.add_section("Phases:", readings=rows)
    next_runs = {f"phase {x.T_min:g}–{x.T_max:g}": run for x, run in zip(intervals, phase_runs, strict=True)}
    summary.data["changes_with_T"] = depends_on_T = phases.detect_temperature_dependence(indicators)
    if depends_on_T is False:
        span = f"from T = {grid.T[0]:g} to {grid.T[-1]:g}"
        summary.add_section(f"No transition is seen: within errors, χ̃ has one effective exponent {span}.")
    next_runs["mechanism"] = add_mechanism_sections(summary, series, selection, current)
    _add_indicator_section(summary, series, grid, indicators)
    decay = {
        row["T"]: {key: row[key] for key in DECAY_COLUMNS if key in row and key != "a"}
        for row in summary.data.get("decay", ())
    }
    summary.table = [
        series.get_parameters()
        | {"T": T, "phase": phases.classify_phase(x).phase.value}
        | x._asdict()
        | decay.get(T, {})
        for T, x in zip(grid.T.tolist(), indicators, strict=True)
    ]
    if depends_on_T:
        next_runs["scaling law"] = _add_scaling_law_section(summary, series, selection, current)
    if series.job.model.K > 2:
        next_runs["first order"] = _add_first_order_sections(summary, series)
    summary.add_next_runs(next_runs)
    return summary


def _create_phase_row(interval: phases.PhaseInterval, q: float, run: NextRun | None) -> Row:
    remedies = [f"replicas = {run.replicas}"] if run and run.replicas else []
    remedies += [f"lengths {', '.join(map(str, run.lengths))}"] if run and run.lengths else []
    return {
        "q": q,
        "T_min": interval.T_min,
        "T_max": interval.T_max,
        "phase": interval.phase.value,
        "would_decide": f"a run at these temperatures with {' and '.join(remedies)}" if run else "",
    }


def _add_indicator_section(
    summary: Summary, series: Series, grid: BootstrapGrid, indicators: list[phases.PhaseIndicators]
) -> None:
    if not (sizes := grid.N[phases.select_largest_sizes(grid)].tolist()):
        return
    (early_length, late_length), rows = grid.N[[0, -1]].tolist(), []
    for T, M, at_T in zip(grid.T.tolist(), grid.values["M"][0, :, -1], indicators, strict=True):
        overlaps = (
            _compute_overlaps(series, T, early_length, late_length) if np.isfinite(M) else UNKNOWN_OVERLAPS
        )
        rows.append({"T": T} | at_T._asdict() | overlaps)
    legend = (
        f"χ̃ ~ N^a and χ ~ N^a_chi from N = {sizes[1]} to {sizes[2]}; a_change is against {sizes[0]} to "
        f"{sizes[1]}; a step_change below 0 means that χ̃ saturates; spread is var(M)/⟨M²⟩"
    )
    if series.q:
        legend += f"; memory is the overlap with N = {early_length}:"
    summary.add_section(legend, signs=rows)


def _add_scaling_law_section(
    summary: Summary, series: Series, selection: Selection, current: CurrentRun
) -> NextRun | None:
    crossing = series.get_fit(find_transitions, selection)["chi_tilde"].crossing
    try:
        comparison = series.get_fit(compare_scaling_laws, selection)
    except InsufficientDataError as error:
        summary.add_section(f"The form of scaling is undecided: {error}.", favoured="undecided")
        return propose_run_for_scaling_laws(None, crossing, current)
    if comparison.favored_law:
        verdict = f"The data favour the {comparison.favored_law} form."
    elif comparison.has_good_fit:
        verdict = "Undecided: the data do not single out one form."
    else:
        verdict = "Undecided: no form fits within the errors."
    rows = [_create_scaling_fit_row(name, fit) for name, fit in comparison.fits.items()]
    summary.add_section(verdict, favoured=comparison.favored_law or "undecided", scaling_fits=rows)
    for name, fit in comparison.fits.items():
        summary.resamples |= {
            f"{name} form {key}": fit.parameters[:, k] for k, key in enumerate(("Tc", fit.law.parameter_name))
        }
    return propose_run_for_scaling_laws(comparison, crossing, current)


def _create_scaling_fit_row(name: str, fit: ScalingFit) -> Row:
    data = fit.data
    return {
        "form": name,
        "Tc": fit.Tc,
        "parameter": fit.law.parameter_name,
        "value": fit.law_parameter,
        "exponent": fit.exponent,
        "chi2": round(fit.chi2, 1),
        "dof": fit.degrees_of_freedom,
        "p_value": round_significant(fit.p_value, 2),
        "T_min": float(data.T.min()),
        "T_max": float(data.T.max()),
        "N_min": int(data.N.min()),
        "note": "the fit failed: a parameter reached its bound" * fit.is_at_bound,
    }


def _add_first_order_sections(summary: Summary, series: Series) -> NextRun | None:
    histograms = [_compute_histograms(series, T) for T in series.T.tolist()]
    order = classify_transition_order(series.select_resamples(Selection()), histograms)
    rows: list[Row] = [
        {"N": x.N, "binder_min": x.binder_minimum, "coexistence_T": x.T, "valley": x.depth}
        for x in order.by_size
    ]
    summary.add_section(
        FIRST_ORDER_VERDICTS[order.first_order], first_order=order.first_order, order_by_size=rows
    )
    if np.isfinite((exponent := order.binder_exponent).value):
        summary.add_section(f"The minimum of U grows as −N^{exponent}.", binder_min_exponent=exponent)
    if order.peaks:
        rows = [{"T": peak.T, "M": peak.M, "peak": _describe_peak(peak)} for peak in order.peaks]
        summary.add_section("Where the longest length has several peaks of M:", peaks=rows)
    return propose_run_for_order(order, get_current_run(series, Selection()))


def _describe_peak(peak: Peak) -> str:
    if peak.is_disordered:
        return "disordered"
    return f"ordered, {peak.letter_count} letter{'s' * (peak.letter_count > 1)}"
