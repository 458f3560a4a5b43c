"""The options of a figure, and the samples that they select."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from csrlm.errors import InsufficientDataError
from csrlm_analysis.data.selection import Interval, Selection, filter_values
from csrlm_analysis.data.series import Series, cache_in_series
from csrlm_analysis.fitting.collapse_model import ALL_FREE, FixedParameters

MAX_TEMPERATURE_COUNT = 21  # curves in a panel, unless the user selects them


@dataclass(frozen=True)
class Options:
    """The field names are the keywords of `plot`."""

    select: Selection = Selection()  # noqa: RUF009 (it is immutable)
    M: Interval | None = None  # CONF and RANK use the sentences in this window
    fit: Interval | None = None  # the range of x for a power-law fit
    inverse: bool = False  # 1/N for N, and 1/χ for χ
    against: str | None = None  # a model key for the x axis
    group_by: str | None = None  # a second key, with a curve or a panel for each of its values
    estimator: str | None = None  # the one that PHASE draws
    log_x: bool | None = None
    log_y: bool | None = None
    corrected: bool = False  # subtracts the bias of MI
    letters: int = 256  # of each sentence in CONF
    quantity: str | None = None  # for FSS and EXP-Q, by default the susceptibility; and for OBS
    fixed: FixedParameters = ALL_FREE


def select_temperatures(
    series: Series, options: Options, max_count: int = MAX_TEMPERATURE_COUNT
) -> list[float]:
    """Returns the selected temperatures, or else up to `max_count`, which are dense where the grid is."""
    T = series.sampled_temperatures
    if options.select.T is not None or len(T) <= max_count:
        return filter_values(T.tolist(), options.select.T)
    return list(T[np.linspace(0, len(T) - 1, max_count).round().astype(int)].tolist())


def select_length(series: Series, options: Options) -> int:
    """Returns the longest selected length."""
    return _select_max_length(series.sampled_lengths, options)


def select_stored_length(series: Series, options: Options) -> int:
    """The same among the lengths with stored probes and sentences: in growth, only the longest."""
    return _select_max_length(sorted({group.max_length for group in series.sampled_groups}), options)


def _select_max_length(lengths: list[int], options: Options) -> int:
    if not (selected := filter_values(lengths, options.select.N)):
        raise InsufficientDataError(f"this is stored only at N = {', '.join(map(str, lengths))}")
    return max(selected)


@dataclass(frozen=True)
class Measurement[Item]:
    """Reduces the samples at one T to the items, such as curves, that a figure needs.

    The series caches the items. A kind that names its measurement in the registry has it computed while
    the series is loaded, so the file is not read again.
    """

    measure: Callable[[Series, Options, float], list[Item]]
    max_temperature_count: int = MAX_TEMPERATURE_COUNT

    def collect_items(self, series: Series, options: Options) -> list[Item]:
        """Returns the items of all temperatures that are drawn."""
        temperatures = select_temperatures(series, options, self.max_temperature_count)
        return [item for T in temperatures for item in cache_in_series(self.measure)(series, options, T)]

    def prefetch_items(self, options: Options, series: Series, T: float) -> None:
        if T in select_temperatures(series, options, self.max_temperature_count):
            cache_in_series(self.measure)(series, options, T)
