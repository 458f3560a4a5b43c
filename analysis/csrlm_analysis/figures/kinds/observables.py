"""The observables of `[measure]`: the statistics of language, and the users' own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from csrlm.errors import InsufficientDataError
from csrlm.observables import DOMAIN_BIN_COUNT, get_ngram_length, list_ngram_ranks
from csrlm_analysis.data.series import Series
from csrlm_analysis.figures.kinds.quantities import build_temperature_panels
from csrlm_analysis.figures.options import Options, select_length, select_temperatures
from csrlm_analysis.figures.panel import Curve, Panel
from csrlm_analysis.stats.estimate import Array, Estimate


def _create_component_panel(
    name: str, series: Series, options: Options, x: Array, divisors: Array | float = 1
) -> Panel:
    """Draws the first components of a vector, for each T. NaN in `divisors` omits one."""
    if name not in series.vector_names:
        raise InsufficientDataError(f"{name} is not measured; add it under [measure]")
    N, curves = select_length(series, options), []
    for T in select_temperatures(series, options):
        y = np.array(series[name])[:, series.get_temperature_index(T), np.searchsorted(series.N, N), : len(x)]
        curves.append(
            Curve(f"T = {T:g}", x, Estimate(*y / divisors), T, is_flagged=series.is_row_flagged(T, N))
        )
    return Panel("component", name, curves, title=f"N = {N}", color_label="$T$")


def _omit_zeros(panel: Panel) -> Panel:
    """On a log axis, a mean of zero only says that no sentence had one."""
    curves = [replace(x, y=Estimate(*np.where(x.y.value > 0, x.y, np.nan))) for x in panel.curves]
    return replace(panel, curves=curves, log_x=True, log_y=True)


def build_domain_panels(series: Series, options: Options) -> Iterator[Panel]:
    N, low = select_length(series, options), 2 ** np.arange(DOMAIN_BIN_COUNT)
    high = np.append(np.minimum(2 * low[:-1] - 1, N), N)[low <= N]
    low = low[: len(high)]
    panel = _create_component_panel("domain_lengths", series, options, np.sqrt(low * high), high - low + 1)
    yield replace(_omit_zeros(panel), x_label="domain length", y_label="domains of this length per letter")


def build_entropy_panels(series: Series, options: Options) -> Iterator[Panel]:
    n = np.arange(1, min(get_ngram_length(series.job.model.K), select_length(series, options)) + 1)
    panel = _create_component_panel("block_entropy", series, options, n, n)
    yield replace(panel, x_label="block length $n$", y_label="block entropy $H_n/n$ in nats")


def build_zipf_panels(series: Series, options: Options) -> Iterator[Panel]:
    K = series.job.model.K
    panel = _create_component_panel("rank_frequency", series, options, np.array(list_ngram_ranks(K)))
    yield replace(
        _omit_zeros(panel), x_label=f"rank of the {get_ngram_length(K)}-gram", y_label="relative frequency"
    )


def build_own_panels(series: Series, options: Options) -> Iterator[Panel]:
    """Draws a scalar against T, and a vector against its component."""
    specs = [
        x for x in series.file.layout.observables if not x.is_binned and options.quantity in (None, x.name)
    ]
    if not specs and options.quantity in series.quantities:
        yield from build_temperature_panels((str(options.quantity),), series, options)
    elif not specs:
        raise InsufficientDataError(
            f"{options.quantity or 'no observable of your own'} is {'not ' * bool(options.quantity)}measured"
        )
    for spec in specs:
        if spec.component_count:
            yield _create_component_panel(spec.name, series, options, np.arange(spec.component_count))
        else:
            yield from build_temperature_panels((spec.name,), series, options)


def build_model_panels(
    names: tuple[str, ...], reason: str, series: Series, options: Options
) -> Iterator[Panel]:
    """Draws against T the columns that only some models have."""
    if names[0] not in series.quantities:
        raise InsufficientDataError(reason)
    yield from build_temperature_panels(names, series, options)


def build_frequency_panels(series: Series, options: Options) -> Iterator[Panel]:
    if "frequency_0" not in series.quantities:
        raise InsufficientDataError("all letters are equivalent")
    N = select_length(series, options)
    at_length = replace(options, select=replace(options.select, N=(N,)))
    panels = build_temperature_panels(
        tuple(f"frequency_{k}" for k in range(series.job.model.K)), series, at_length
    )
    curves = [
        replace(x.curves[0], label=f"letter {k}", color_value=None, marker_index=k)
        for k, x in enumerate(panels)
    ]
    yield Panel("$T$", "mean frequency", curves, title=f"N = {N}")
