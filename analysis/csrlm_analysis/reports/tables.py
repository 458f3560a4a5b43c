"""The rows that `table` prints."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from csrlm.errors import InputError
from csrlm_analysis.data.quantities import QUANTITIES
from csrlm_analysis.data.selection import Selection, filter_values, is_selected
from csrlm_analysis.data.series import Series
from csrlm_analysis.data.termination import compute_length_bins
from csrlm_analysis.formatting import Row
from csrlm_analysis.stats.estimate import Estimate


def iterate_estimate_rows(series: Series, selection: Selection) -> Iterator[Row]:
    """Yields a row for each selected (T, N) that has a finished sample."""
    tables = {name: np.moveaxis(np.array(series[name]), 0, -1).tolist() for name in series.quantities}
    parameters = series.get_parameters()
    for (i, T), (k, N) in product(enumerate(series.T.tolist()), enumerate(series.N.tolist())):
        if series.replicas[i, k] and is_selected(T, selection.T) and is_selected(N, selection.N):
            point = {"T": T, "N": N, "replicas": int(series.replicas[i, k])}
            estimates = {name: Estimate(*table[i][k]) for name, table in tables.items()}
            later = [x for x in estimates if x not in QUANTITIES or QUANTITIES[x].compares_lengths]
            comparisons = {
                name: estimates.pop(name) for name in later
            }  # the earlier columns keep their positions
            yield (
                parameters
                | point
                | estimates
                | {"equilibrated": str(series.equilibrated[i, k])}
                | comparisons
            )


def iterate_component_rows(name: str, series: Series, selection: Selection) -> Iterator[Row]:
    """Yields a row for each component of an observable, at each selected (T, N) that has it."""
    if name not in series.vector_names:
        choices = ", ".join(series.vector_names) or "none"
        raise InputError(f"--observable {name}: those with components in {series.file.path} are: {choices}")
    (values, errors), parameters = series[name], series.get_parameters()
    for i, k, component in np.argwhere(np.isfinite(values)).tolist():
        if is_selected(T := float(series.T[i]), selection.T) and is_selected(
            N := int(series.N[k]), selection.N
        ):
            estimate = Estimate(float(values[i, k, component]), float(errors[i, k, component]))
            yield parameters | {"T": T, "N": N, "component": component, name: estimate}


def iterate_finished_rows(series: Series, selection: Selection) -> Iterator[Row]:
    """Yields, for each selected T, a row for each bin of final lengths and then one for all lengths."""
    for T in filter_values(series.T.tolist(), selection.T):
        for length_bin in compute_length_bins(series, T):
            yield series.get_parameters() | {
                "T": T,
                "replicas": length_bin.replica_count,
                "length_min": length_bin.min_length,
                "length_max": length_bin.max_length,
                "finished": length_bin.finished_count,
                "share": length_bin.fraction,
                "catalan": length_bin.expected_fraction,
                "M": length_bin.M,
            }
