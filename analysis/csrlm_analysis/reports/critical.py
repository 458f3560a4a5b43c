"""The result of `critical`."""

import numpy as np

from csrlm_analysis.data.selection import Selection
from csrlm_analysis.data.series import Series
from csrlm_analysis.fitting.crossing import Crossing, CrossingFailure
from csrlm_analysis.fitting.next_run import propose_run_for_crossing
from csrlm_analysis.fitting.transitions import Transition, find_significant_differences, find_transitions
from csrlm_analysis.formatting import Row
from csrlm_analysis.reports.summary import ORDER_NOTES, Summary, create_summary, create_table, get_current_run

FAILURE_MESSAGES = {
    CrossingFailure.TOO_FEW_SIZES: "it needs {size_count} sizes with enough samples",
    CrossingFailure.TOO_FEW_TEMPERATURES: "too few temperatures have usable data",
    CrossingFailure.NOT_SIGNIFICANT: "undecided: the signal is within its noise at every temperature",
    CrossingFailure.NEVER_POSITIVE: "not found: if there is a transition, it lies below {high:g}",
    CrossingFailure.NEVER_NEGATIVE: "not found: if there is a transition, it lies above {low:g}",
    CrossingFailure.UNRESOLVED: "between {low:g} and {high:g}; the data do not resolve it further",
    CrossingFailure.DRIFTS_TO_ZERO: "no transition: the apparent one falls toward T = 0 as N grows",
}


def summarize_transitions(series: Series, selection: Selection) -> Summary:
    summary, transitions = create_summary(series), series.get_fit(find_transitions, selection)
    current = get_current_run(series, selection)
    rows = [_create_transition_row(x, len(current.T)) for x in transitions.values()]
    if series.order in ORDER_NOTES:
        summary.add_section(ORDER_NOTES[series.order])
    summary.add_section("At the largest sizes:", estimates=rows)
    summary.table = create_table(series, rows, ("quantity", "T", "T_low", "T_high", "drift", "sizes"))
    summary.resamples = {
        f"{name} at N={','.join(map(str, sizes))}": crossing.temperatures
        for name, transition in transitions.items()
        for sizes, crossing in transition.crossings.items()
        if crossing.temperatures is not None
    }

    differences = [f"{a} − {b} = {x}" for (a, b), x in find_significant_differences(transitions).items()]
    found_count = sum(x.is_found for x in transitions.values())
    resolved_count = sum(x.crossing.temperatures is not None for x in transitions.values())
    verdict = (
        f"Bracketed by {found_count} of {len(transitions)} estimators, and resolved by {resolved_count}."
    )
    if not found_count:
        verdict = "No estimator finds a transition."
    elif differences:
        verdict += f" These differ by more than three standard errors: {'; '.join(differences)}."
    elif resolved_count > 1:
        verdict += " None differ by more than three standard errors."
    low, high = current.bracket
    if low < high and not resolved_count:
        verdict += (
            f" At these lengths χ̃ diverges at T = {low:g} and saturates at {high:g}, so any transition of χ̃ "
            "lies between them."
        )
    summary.add_section(verdict, differences=tuple(differences), T_low=low, T_high=high)
    summary.add_next_runs(
        {
            name: propose_run_for_crossing(x.crossing, x.estimator.size_count, current)
            for name, x in transitions.items()
        }
    )

    rows = [
        {"quantity": name, "sizes": _format_sizes(sizes)} | _create_crossing_cells(crossing)
        for name, transition in transitions.items()
        for sizes, crossing in transition.crossings.items()
        if crossing.temperatures is not None
    ]
    if rows:
        summary.add_section("At each set of sizes:", by_size=rows)
    return summary


def _format_sizes(sizes: tuple[int, ...]) -> str:
    return " ".join(map(str, sizes))


def _create_crossing_cells(crossing: Crossing) -> Row:
    low, high = (x if np.isfinite(x) else None for x in crossing.bracket)
    return {"T": crossing.T, "T_low": low, "T_high": high}


def _create_transition_row(transition: Transition, temperature_count: int) -> Row:
    estimator = transition.estimator
    return {
        "quantity": estimator.quantity,
        "meaning": estimator.label,
        **_create_crossing_cells(transition.crossing),
        "drift": transition.drift,
        "sizes": _format_sizes(transition.largest_sizes),
        "estimator": estimator.method,
        "note": _describe_failure(transition.crossing, max(estimator.size_count, 2), temperature_count),
    }


def _describe_failure(crossing: Crossing, size_count: int, temperature_count: int) -> str:
    if crossing.failure_reason is None:
        return ""
    low, high = crossing.bracket
    text = FAILURE_MESSAGES[crossing.failure_reason].format(size_count=size_count, low=low, high=high)
    if 0 < (usable_count := len(crossing.usable_temperatures)) < temperature_count:
        text += (
            f"; rows are excluded at {temperature_count - usable_count} of {temperature_count} temperatures"
        )
    return text
