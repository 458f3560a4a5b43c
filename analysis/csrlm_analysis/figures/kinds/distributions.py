"""Histograms of M, letter frequencies by rank, and individual sentences."""

from collections.abc import Iterator

import numpy as np

from csrlm.errors import InsufficientDataError
from csrlm.storage.layout import STORED_SENTENCE_COUNT
from csrlm_analysis.data.selection import Interval
from csrlm_analysis.data.series import Series
from csrlm_analysis.figures.options import Measurement, Options, select_length, select_stored_length
from csrlm_analysis.figures.panel import Curve, Panel
from csrlm_analysis.stats.estimate import Array, Estimate
from csrlm_analysis.stats.histogram import BIN_CENTERS, BIN_COUNT, compute_bin_indices

MAX_SENTENCE_COUNT = 8  # in a panel
FULL_WINDOW = Interval(0, 1)


def _measure_histogram(series: Series, options: Options, T: float) -> list[Curve]:
    samples = series.read_samples(T, select_length(series, options))
    if not len(indices := compute_bin_indices(samples.M)):
        return []
    error = samples.mean(indices == np.arange(BIN_COUNT)[:, None]).error * len(indices)
    y, is_flagged = (
        Estimate(np.bincount(indices, minlength=BIN_COUNT), error),
        series.is_row_flagged(T, samples.N),
    )
    return [Curve(f"T = {T:g}", BIN_CENTERS, y, T, is_flagged=is_flagged)]


HISTOGRAM = Measurement(_measure_histogram)


def build_histogram_panels(series: Series, options: Options) -> Iterator[Panel]:
    title = f"N = {select_length(series, options)}"
    yield Panel("$M$", "count", HISTOGRAM.collect_items(series, options), title=title, is_tiled=True)


def _is_in_window(M: Array, window: Interval) -> Array:
    is_inside: Array = (M >= window.low - 1e-9) & (M <= window.high + 1e-9)
    return is_inside


def _format_window(N: int, options: Options) -> str:
    return f"N = {N}" + (f", M in {options.M.low:g}–{options.M.high:g}" if options.M else "")


def _measure_ranks(series: Series, options: Options, T: float) -> list[Curve]:
    samples = series.read_samples(T, select_length(series, options))
    if not (is_inside := _is_in_window(samples.M, options.M or FULL_WINDOW)).any():
        return []
    frequencies = np.sort(samples["counts"], axis=1)[:, ::-1].T / samples.N
    x, y = (
        np.arange(1, len(frequencies) + 1),
        samples.mean(frequencies * is_inside, is_inside, then=np.divide),
    )
    return [Curve(f"T = {T:g}", x, y, T, is_flagged=series.is_row_flagged(T, samples.N))]


RANKS = Measurement(_measure_ranks)


def build_rank_panels(series: Series, options: Options) -> Iterator[Panel]:
    title = _format_window(select_length(series, options), options)
    curves = RANKS.collect_items(series, options)
    if options.M and not curves:
        raise InsufficientDataError(f"no sentence has {title}")
    yield Panel("rank", "relative frequency", curves, title=title, log_x=True, log_y=True, color_label="$T$")


def _measure_sentences(series: Series, options: Options, T: float) -> list[Panel]:
    samples, window = (
        series.read_stored_samples(T, select_stored_length(series, options)),
        options.M or FULL_WINDOW,
    )
    if not len(samples.replica):
        return []
    if not len(letters := samples["sentences"][:, : options.letters]):
        raise InsufficientDataError(
            f"none of the first {STORED_SENTENCE_COUNT} replicas, whose letters are stored, is available"
        )
    M, notes = samples.M[: len(letters)], ["not equilibrated"] * series.is_row_flagged(T, samples.N)
    if not len(rows := np.flatnonzero(_is_in_window(M, window))[:MAX_SENTENCE_COUNT]):
        rows = np.argsort(np.abs(M - np.clip(M, *window)))[:2]
        notes.append("no stored sentence is in the window; these are the nearest")
    title = f"T = {T:g}, {_format_window(samples.N, options)}"
    labels = [f"{samples.replica[row]}: M = {M[row]:.3f}" for row in rows]
    return [
        Panel(
            "site",
            "replica",
            [],
            title=title,
            note="; ".join(notes),
            image=letters[rows],
            image_labels=labels,
        )
    ]


SENTENCES = Measurement(_measure_sentences, max_temperature_count=3)
