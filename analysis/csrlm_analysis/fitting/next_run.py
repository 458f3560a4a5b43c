"""What to run next where the data do not determine an answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from csrlm.config.grid import round_grid_value
from csrlm_analysis.fitting.collapse import WINDOW_HALF_WIDTH, Collapse, CollapseFailure
from csrlm_analysis.fitting.crossing import Crossing, CrossingFailure
from csrlm_analysis.fitting.first_order import TransitionOrder
from csrlm_analysis.fitting.phases import PhaseFailure, PhaseInterval
from csrlm_analysis.fitting.scaling_laws import MAX_TEMPERATURE_RATIO, ScalingComparison

STEP_COUNT = 5  # at least, across an interval that is refined
MIN_REPLICAS = 256  # for a usable row at q = 0
REPLICA_FACTOR = LENGTH_FACTOR = 4  # the first halves the errors


class NextRun(NamedTuple):
    """The temperatures and lengths to add, and the total of replicas. The field names are JSON keys."""

    temperatures: tuple[float, ...] = ()
    lengths: tuple[int, ...] = ()
    replicas: int | None = None


class CurrentRun(NamedTuple):
    """What was analysed."""

    T: Sequence[float]
    N: Sequence[int]
    replicas: int
    bracket: tuple[float, float]  # of the change of phase; an unknown end is NaN

    def increase_replicas(self) -> NextRun:
        return NextRun(replicas=max(REPLICA_FACTOR * self.replicas, MIN_REPLICAS))

    def extend_lengths(self, count: int = 1) -> NextRun:
        return NextRun(lengths=tuple(max(self.N) * LENGTH_FACTOR**k for k in range(1, count + 1)))

    def complete_lengths(self, count: int) -> NextRun:
        """Adds lengths until there are `count`, shorter ones first; more replicas if there are enough."""
        if (missing_count := count - len(self.N)) <= 0:
            return self.increase_replicas()
        shorter = [N for k in range(missing_count, 0, -1) if (N := min(self.N) // LENGTH_FACTOR**k) >= 16]
        return NextRun(lengths=(*shorter, *self.extend_lengths(missing_count - len(shorter)).lengths))

    def refine_temperatures(self, low: float, high: float, step_count: int = STEP_COUNT) -> NextRun:
        """Covers `low` to `high` with a round step. If the grid already does, the noise is the limit."""
        max_step = (high - low) / step_count
        decade = 10 ** np.floor(np.log10(max_step) + 1e-9)
        step = max(decade * x for x in (1, 2, 5) if decade * x <= max_step * (1 + 1e-9))
        T = step * np.arange(max(np.floor(low / step + 1e-9), 1), np.ceil(high / step - 1e-9) + 1)
        is_new = np.abs(T[:, None] - self.T).min(axis=1) > step / 2.5
        if is_new.sum() < 2:
            return self.increase_replicas()
        return NextRun(temperatures=tuple(round_grid_value(x) for x in T[is_new].tolist()))

    def search_temperatures(self, low: float = np.nan, high: float = np.nan) -> NextRun:
        """Covers where a transition may lie. An end that is NaN comes from the phases, or is guessed."""
        if np.isnan(low) and not self.bracket[0] >= high:
            low = self.bracket[0]
        if np.isnan(high) and not self.bracket[1] <= low:
            high = self.bracket[1]
        if np.isnan(low):
            low = min(self.T) / 2 if np.isnan(high) else high / 3
        if np.isnan(high):
            high = max(2 * low, 1.5 * max(self.T) if low <= min(self.T) / 2 else 0)
        return self.refine_temperatures(low, high if high > low else low + 2)


def propose_run_for_crossing(crossing: Crossing, size_count: int, current: CurrentRun) -> NextRun | None:
    """Returns None if `crossing` has a temperature. `size_count` is the number of sizes that it needs."""
    match crossing.failure_reason:
        case None:
            return None
        case CrossingFailure.TOO_FEW_SIZES:
            return current.complete_lengths(max(size_count, 2))
        case CrossingFailure.TOO_FEW_TEMPERATURES if len(current.T) > 1:
            return current.increase_replicas()
        case CrossingFailure.DRIFTS_TO_ZERO:
            return current.extend_lengths()
        case CrossingFailure.NOT_SIGNIFICANT:
            return current.search_temperatures()._replace(replicas=current.increase_replicas().replicas)
        case _:
            return current.search_temperatures(*crossing.bracket)


def propose_run_for_collapse(
    fit: Collapse, crossings: Sequence[Crossing], current: CurrentRun
) -> NextRun | None:
    """Returns None if `fit` locates a transition. `crossings` are the estimators' on the same rows."""
    if not fit.failure_reason:
        return None
    if brackets := [x.bracket for x in crossings if x.is_bracketed]:
        if fit.failure_reason == CollapseFailure.NU_UNDETERMINED:
            return current.increase_replicas()
        low, high = np.median(brackets, axis=0)
        margin = WINDOW_HALF_WIDTH * (low + high) / 4
        return current.refine_temperatures(low - margin, high + margin, 2 * STEP_COUNT)
    return current.search_temperatures()


def propose_run_for_phase(interval: PhaseInterval, current: CurrentRun) -> NextRun | None:
    if not (reasons := interval.failure_reasons):
        return None
    run = current.complete_lengths(3) if PhaseFailure.MISSING_DATA in reasons else NextRun()
    if PhaseFailure.TOO_FEW_REPLICAS in reasons:
        run = run._replace(replicas=current.increase_replicas().replicas)
    return (
        run._replace(lengths=current.extend_lengths(2).lengths) if PhaseFailure.TOO_SHORT in reasons else run
    )


def propose_run_for_scaling_laws(
    comparison: ScalingComparison | None, crossing: Crossing, current: CurrentRun
) -> NextRun | None:
    """`comparison` is None if the window was too poor for a fit. `crossing` is that of χ̃."""
    if comparison is None:
        if not crossing.is_bracketed:
            return propose_run_for_crossing(crossing, 3, current)
        return current.refine_temperatures(
            crossing.bracket[0], MAX_TEMPERATURE_RATIO * crossing.bracket[1], 2 * STEP_COUNT
        )
    if comparison.favored_law:
        return None
    return current.increase_replicas() if comparison.has_good_fit else current.extend_lengths()


def propose_run_for_order(order: TransitionOrder, current: CurrentRun) -> NextRun | None:
    if order.first_order != "undecided":
        return None
    if len(order.by_size) < 2:
        return current.extend_lengths()
    if order.unresolved_interval is None:
        return current.extend_lengths() if order.is_precise else current.increase_replicas()
    low, high = order.unresolved_interval
    run = current.refine_temperatures(low, high) if low < high else current.search_temperatures()
    return run if order.is_precise else run._replace(replicas=current.increase_replicas().replicas)
