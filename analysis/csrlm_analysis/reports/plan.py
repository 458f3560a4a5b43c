"""The result of `plan`: for each series, the distance from a target, and the blocks of the next job."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from csrlm.config.schema import Block, Model
from csrlm.errors import InputError
from csrlm_analysis.data.selection import Selection, is_selected
from csrlm_analysis.data.series import Series
from csrlm_analysis.fitting.planning import (
    REPLICA_STEP,
    Progress,
    Proposal,
    Request,
    Stage,
    plan_column,
    plan_transition,
)
from csrlm_analysis.fitting.transitions import find_transitions, select_transition
from csrlm_analysis.formatting import Row
from csrlm_analysis.stats.estimate import Estimate

MIN_BUDGET_FRACTION = 0.1  # of the next job; a smaller part would hardly change an error


class Target(NamedTuple):
    name: str  # "Tc", or a column of the table
    error: float
    is_relative: bool = False

    def __str__(self) -> str:
        return f"{self.name} ± " + (f"{100 * self.error:g}%" if self.is_relative else f"{self.error:g}")


class SeriesPlan(NamedTuple):
    series: Series
    row: Row
    requests: tuple[Request, ...]


def parse_target(text: str) -> Target:
    name, _, value = (part.strip() for part in text.partition("="))
    try:
        error = float(value.removesuffix("%"))
    except ValueError:
        error = math.nan
    if not 0 < error < math.inf:
        raise InputError(
            f"--target {text}: expected NAME=ERROR with an error above 0, such as Tc=0.005 or chi=1%"
        )
    return Target(
        "Tc" if name.lower() == "tc" else name, error / 100 if "%" in value else error, "%" in value
    )


def plan_series(series: Series, selection: Selection, target: Target, estimator: str | None) -> SeriesPlan:
    grid = series.select_resamples(selection)
    index = np.ix_(np.searchsorted(series.T, grid.T), np.searchsorted(series.N, grid.N))
    ladders = [
        Request(x.temperatures, x.lengths, series.progress[x.name, x.temperatures[0]].sample_count)
        for x in series.groups
        if x.has_replica_exchange
    ]
    if not (len(grid.T) and len(grid.N)):
        raise InputError(f"{series.title} has none of the selected temperatures or lengths")
    progress = Progress(grid, series.replicas[index], ladders, _estimate_energy_scale(series.job.model))
    row: Row = {**(series.model_differences or {}), "q": series.q, "target": str(target)}
    if target.name == "Tc":
        transition = select_transition(series.get_fit(find_transitions, selection), estimator)
        scale = np.nanmax([transition.T.value, *transition.crossing.bracket, 0.0]) or grid.T[-1]
        error = target.error * (np.nan_to_num(transition.T.value, nan=scale) if target.is_relative else 1)
        proposal, drift = plan_transition(progress, transition, error), transition.drift
        is_limited = abs(drift.value) > max(error, 2 * drift.error)
        row |= {"estimator": transition.estimator.quantity, "Tc": transition.T, "drift": drift}
        note = f"the drift with N, not noise, limits Tc; try N = {4 * grid.N[-1]}" * bool(is_limited)
    else:
        if target.name not in series.quantities:
            raise InputError(f"--target {target.name}: choose from Tc, {', '.join(series.quantities)}")
        estimates = Estimate(*(x[index] for x in series[target.name]))
        errors = target.error * np.abs(
            estimates.value if target.is_relative else np.ones(estimates.value.shape)
        )
        proposal = plan_column(progress, estimates, errors, series.quantities[target.name].compares_lengths)
        row["largest_error"] = float(np.nan_to_num(estimates.error / errors * target.error).max())
        note = "" if np.isfinite(estimates.value).any() else f"no row has {target.name}"
        if unfinished := tuple(_list_empty_rows(series, selection)):
            proposal, note = Proposal(Stage.FIRST_SAMPLES, proposal.requests + unfinished), ""
    return SeriesPlan(series, row | {"status": proposal.stage.value, "note": note}, proposal.requests)


def _estimate_energy_scale(model: Model) -> float:
    coupling = abs(model.J) * np.ptp(model.coupling or [0, 1]) * np.abs(model.distance_weights or [1]).max()
    return float(max(coupling, np.ptp(model.field or [0]))) or 1.0


def _list_empty_rows(series: Series, selection: Selection) -> Iterable[Request]:
    """Requests what an earlier job did, where that has no sample yet."""
    for group in series.groups:
        lengths = tuple(N for N in group.lengths if is_selected(N, selection.N))
        for T in group.temperatures:
            counts = series.replicas[series.get_temperature_index(T), np.searchsorted(series.N, lengths)]
            if is_selected(T, selection.T) and not counts.all():
                yield Request(
                    group.temperatures if group.has_replica_exchange else (T,), lengths, group.replicas.stop
                )


def count_spent_seconds(all_series: Iterable[Series]) -> float:
    return sum(x.core_seconds for series in all_series for x in series.progress.values())


def _count_finished(series: Series, request: Request, T: float, N: int) -> int:
    """Returns the replicas of a request that the file has already."""
    if series.ensemble == "growth":
        return int(series.replicas[np.ix_(series.T == T, series.N == N)].sum())
    groups = (x for x in series.groups if x.temperatures == request.temperatures and N in x.lengths)
    return max((series.progress[x.name, T].sample_count for x in groups), default=0)


def _estimate_letter_seconds(series: Series) -> float:
    """Returns the measured time for each letter of a sample, which hardly depends on the length."""
    lengths = {group.name: group.max_length for group in series.groups}
    letter_count = sum(x.sample_count * lengths[name] for (name, _), x in series.progress.items())
    return count_spent_seconds([series]) / letter_count if letter_count else math.nan


def estimate_seconds(series: Series, requests: Sequence[Request]) -> float:
    """Returns the core-seconds of the requests, from those that the file records; NaN without any."""
    added: dict[float, dict[int, int]] = {}  # by T and N
    for request in requests:
        for T in request.temperatures:
            for N in request.lengths:
                count = request.replicas - _count_finished(series, request, T, N)
                added.setdefault(T, {})[N] = max(added.get(T, {}).get(N, 0), count)
    letter_count = 0
    for by_length in added.values():
        grown_count = 0  # a growing sentence passes the shorter lengths on its way
        for N, count in sorted(by_length.items(), reverse=True):
            letter_count += N * max(count - grown_count, 0)
            grown_count = max(grown_count, count) if series.q else 0
    return letter_count * _estimate_letter_seconds(series) if letter_count else 0.0


def reduce_requests(series: Series, requests: Sequence[Request], fraction: float) -> tuple[Request, ...]:
    """Keeps `fraction` of the replicas that each request adds."""
    reduced = []
    for request in requests if fraction >= MIN_BUDGET_FRACTION else ():
        count = min(_count_finished(series, request, T, request.lengths[-1]) for T in request.temperatures)
        if added := int(fraction * max(request.replicas - count, 0) / REPLICA_STEP) * REPLICA_STEP:
            reduced.append(request._replace(replicas=count + added))
    return tuple(reduced)


def create_blocks(q: float, requests: Iterable[Request]) -> list[Block]:
    """Joins the requests that differ only in their temperatures, and omits those that another contains."""
    requests = sorted(set(requests), key=lambda x: (-x.replicas, -len(x.lengths), x))
    kept: dict[tuple[float, ...], list[Request]] = {}
    for request in requests:
        others = kept.setdefault(request.temperatures, [])
        others += [request] * (not any(set(request.lengths) <= set(x.lengths) for x in others))
    joined: dict[tuple[tuple[int, ...], int], set[float]] = {}
    for request in (x for others in kept.values() for x in others):
        joined.setdefault((request.lengths, request.replicas), set()).update(request.temperatures)
    return [Block(tuple(sorted(T)), (q,), lengths, replicas) for (lengths, replicas), T in joined.items()]
