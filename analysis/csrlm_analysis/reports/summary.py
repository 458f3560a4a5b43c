"""A result as text, as JSON and as a part of the report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from csrlm_analysis.data.selection import Selection, filter_values
from csrlm_analysis.data.series import Series
from csrlm_analysis.fitting.next_run import CurrentRun, NextRun
from csrlm_analysis.fitting.phases import bracket_phase_change
from csrlm_analysis.fitting.transitions import find_transitions
from csrlm_analysis.formatting import Row, format_table
from csrlm_analysis.stats.estimate import Array
from csrlm_analysis.stats.resampled import Order


@dataclass
class Summary:
    """`parts` are sentences and tables for people; `data` holds the same results for JSON."""

    title: str
    parts: list[str | list[Row]] = field(default_factory=list)
    data: Row = field(default_factory=dict)
    table: list[Row] = field(default_factory=list)  # the main results, for CSV and LaTeX
    resamples: dict[str, Array] = field(default_factory=dict)  # behind them; the first is the estimate

    def add_section(self, sentence: str, **data: object) -> None:
        """Adds `sentence`, followed by a table for each value of `data` that is a nonempty list of rows."""
        self.parts += [sentence, *(x for x in data.values() if isinstance(x, list) and x)]
        self.data |= data

    def add_next_runs(self, runs: Mapping[str, NextRun | None]) -> None:
        """Adds the run that would determine each missing result. Equal runs share a row."""
        targets: dict[NextRun, list[str]] = {}
        for target, run in runs.items():
            if run:
                targets.setdefault(run, []).append(target)
        self.data["next_runs"] = rows = [{"for": tuple(x)} | run._asdict() for run, x in targets.items()]
        if rows:
            self.parts += [
                "Run next, with these temperatures and lengths added, or this many replicas:",
                rows,
            ]

    def format_text(self) -> str:
        parts = [part if isinstance(part, str) else format_table(part) + "\n" for part in self.parts]
        return "\n".join([self.title, "=" * len(self.title), *parts]).rstrip() + "\n"


ORDER_NOTES = {
    Order.ASYMMETRIC: "The letters are not equivalent, so M, χ, χ̃ and U locate no transition.",
    Order.STAGGERED: "Neighbours prefer to differ, so only staggered quantities locate a transition.",
}


def create_summary(series: Series) -> Summary:
    """Returns an empty summary that identifies the series."""
    source = {
        "name": series.name,
        "file": str(series.file.path),
        "model_differences": series.model_differences or {},
    }
    return Summary(series.title, data=source | {"ensemble": series.ensemble, "q": series.q})


def create_table(series: Series, rows: Iterable[Row], keys: Sequence[str]) -> list[Row]:
    """Returns these columns of `rows`, after the parameters of the series."""
    return [series.get_parameters() | {key: row[key] for key in keys if key in row} for row in rows]


def get_current_run(series: Series, selection: Selection) -> CurrentRun:
    T, N = filter_values(series.T.tolist(), selection.T), series.select_lengths(selection)
    low, high = series.get_fit(bracket_phase_change, selection)
    if low < (
        crossing_high := series.get_fit(find_transitions, selection)[series.order.value].crossing.bracket[1]
    ):
        high = np.fmin(high, crossing_high)
    return CurrentRun(
        T or series.T.tolist(),
        N or series.N.tolist(),
        int(series.allocated_replicas.max()),
        (low, float(high)),
    )


def round_significant(value: float, digit_count: int) -> float:
    return float(f"{value:.{digit_count}g}")
