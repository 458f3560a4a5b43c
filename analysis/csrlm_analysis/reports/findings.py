"""The summary of the report: its findings in a few sentences, and the table of Tc."""

from collections.abc import Sequence

import numpy as np

from csrlm_analysis.data.selection import Selection
from csrlm_analysis.data.series import Series
from csrlm_analysis.fitting.transitions import Transition, find_transitions, select_transition
from csrlm_analysis.formatting import Row
from csrlm_analysis.reports.mechanism import VERDICTS
from csrlm_analysis.reports.summary import Summary

MAX_LISTED_SERIES = 4


def _get_transition(series: Series) -> Transition:
    return select_transition(series.get_fit(find_transitions, Selection()), None)


def _get_label(series: Series) -> str:
    differences = (f"{key} = {str(value)[:40]}" for key, value in (series.model_differences or {}).items())
    return ", ".join([*differences, series.label])


def _format_temperature(transition: Transition) -> str:
    low, high = transition.crossing.bracket
    return f"Tc = {transition.T}" if np.isfinite(transition.T.value) else f"Tc between {low:g} and {high:g}"


def _join_labels(labels: Sequence[str]) -> str:
    excess = len(labels) - MAX_LISTED_SERIES
    return "; ".join(labels[:MAX_LISTED_SERIES]) + f"; and {excess} more" * (excess > 0)


def list_findings(all_series: Sequence[Series], diagnoses: Sequence[Summary]) -> list[str]:
    found = {series: x for series in all_series if (x := _get_transition(series)).is_found}
    missing = [_get_label(series) for series in all_series if series not in found]
    sentences = []
    if found:
        listing = _join_labels(
            [f"{_format_temperature(x)} at {_get_label(series)}" for series, x in found.items()]
        )
        sentences.append(f"There is a transition in {len(found)} of {len(all_series)} cases: {listing}.")
    if missing:
        sentences.append(f"These data locate no transition at {_join_labels(missing)}.")
    drifting = [series for series, x in found.items() if abs(x.drift.value) > 3 * x.drift.error]
    if drifting:
        labels = _join_labels(list(map(_get_label, drifting)))
        sentences.append(
            f"Tc still drifts with the length at {labels}. Longer sentences would gain more than replicas."
        )
    for mechanism, text in VERDICTS.items():
        pairs = zip(all_series, diagnoses, strict=True)
        cases = [
            _get_label(x)
            for x, y in pairs
            if y.data.get("mechanism") == mechanism and (x in found or mechanism != "undecided")
        ]
        scope = "In every case" if len(cases) == len(all_series) > 1 else f"At {_join_labels(cases)}"
        sentences += [f"{scope}: {text[0].lower()}{text[1:]}"] * bool(cases)
    first_order = [
        _get_label(x)
        for x, y in zip(all_series, diagnoses, strict=True)
        if y.data.get("first_order") == "yes"
    ]
    return sentences + [f"The transition is first order at {_join_labels(first_order)}."] * bool(first_order)


def create_transition_rows(all_series: Sequence[Series]) -> list[Row]:
    rows = []
    for series in all_series:
        transition = _get_transition(series)
        low, high = (x if np.isfinite(x) else None for x in transition.crossing.bracket)
        rows.append(
            {
                "case": _get_label(series),
                "Tc": transition.T,
                "above": low,
                "below": high,
                "drift with N": transition.drift,
                "at N": " ".join(map(str, transition.largest_sizes)),
                "estimator": transition.estimator.label.removesuffix(" at"),
            }
        )
    return rows
