"""An open result file."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from msgspec.structs import asdict, astuple

from csrlm.config.arguments import parse_input_path
from csrlm.config.grid import match_grid_value
from csrlm.config.model_keys import describe_model
from csrlm.errors import InsufficientDataError
from csrlm.storage.reader import ResultFile
from csrlm_analysis.data.exports import create_dataframe, create_dataset
from csrlm_analysis.data.samples import Samples
from csrlm_analysis.data.selection import Selection, filter_values
from csrlm_analysis.data.series import Prefetcher, Series

MAX_LISTED_RANGES = 10


class Result:
    """A result file, which is read on demand; a run may still be writing it. `open_result` returns it.

    Attributes
    ----------
    job : csrlm.config.schema.Job
        The seed and the model. Its `grid` has every value in the file, and `replicas` is the largest count.
    name : str
        The job's name.
    """

    def __init__(self, path: Path) -> None:
        self.file = ResultFile(path)
        self.job, self.name = self.file.job, self.file.name
        self._series: dict[float, Series] = {}

    def open_series(self, q: float | None) -> Series:
        """Returns the series at `q`, whose estimates may not be loaded. The first call takes its snapshot."""
        q = match_grid_value("q", self.job.grid.q, q)
        if q not in self._series:
            self._series[q] = Series(self.file, q)
        return self._series[q]

    def series(self, q: float | None = None) -> Series:
        """Reads all rows at one q.

        Parameters
        ----------
        q : float, optional
            A value of the grid. It may be omitted if the file has only one.

        Returns
        -------
        Series
            The same object at every call. Open the file again to see what a run has added since.
        """
        series = self.open_series(q)
        if not series.is_loaded:
            series.load()
        return series

    def samples(self, q: float | None = None, T: float | None = None, N: int | None = None) -> Samples:
        """Reads the replicas at one grid point, from the same snapshot as `series(q)`.

        Parameters
        ----------
        q, T : float, optional
            Values of the grid. Each may be omitted if the file has only one.
        N : int, optional
            A length of the grid; by default the longest.

        Returns
        -------
        Samples

        Raises
        ------
        csrlm.errors.InsufficientDataError
            If no sample is finished there, or at t > 0 too few to be a fair sample.
        """
        series = self.open_series(q)
        T = match_grid_value("T", series.T.tolist(), T)
        if N is None:
            lengths = {x.max_length for x in series.list_groups(T)}
            N = max(
                lengths.intersection(series.sampled_lengths) if series.q else lengths, default=max(lengths)
            )
        samples = series.read_samples(T, N := match_grid_value("N", series.N.tolist(), N))
        if not samples.block.replica_count:
            is_censored = any(
                series.progress[x.name, T].censored_count for x in series.list_groups(T) if N in x.lengths
            )
            missing = (
                "too few finished samples for an unbiased estimate"
                if is_censored
                else "no finished sample yet"
            )
            raise InsufficientDataError(
                f"{self.file.path} has {missing} at q = {series.q:g}, T = {T:g}, N = {N}"
            )
        return Samples(samples.block, N)

    def to_dataframe(self) -> Any:
        """Returns the table for every q as a pandas DataFrame. It needs the `export` extra."""
        return create_dataframe([self.series(q) for q in self.job.grid.q])

    def to_xarray(self) -> Any:
        """Returns every column as an xarray Dataset over q, T and N. It needs the `export` extra."""
        return create_dataset([self.series(q) for q in self.job.grid.q])

    def caveats(self) -> list[str]:
        """Returns warnings about missing, corrupt or unequilibrated data in the parts that have been read."""
        all_series = self._series.values()
        notes = [note for series in all_series if series.is_loaded for note in series.caveats()]
        if corrupt_ranges := [text for series in all_series for text in series.corrupt_ranges]:
            listed = "; ".join(corrupt_ranges[:MAX_LISTED_RANGES])
            listed += "; ..." * (len(corrupt_ranges) > MAX_LISTED_RANGES)
            notes.append(
                f"{self.file.path}: damaged data are excluded; the next run recomputes them: {listed}"
            )
        return notes

    def close(self) -> None:
        """Closes the file. Estimates that have been read stay available."""
        self.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open_result(path: str | os.PathLike[str]) -> Result:
    """Opens a result file for reading.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Result
        It is also a context manager.

    Raises
    ------
    csrlm.errors.InputError
        If the file is missing, or is not a result file that this version can read.
    """
    return Result(parse_input_path("path", path))


def sort_by_model(results: Iterable[Result]) -> list[Result]:
    """Sorts by the models' values, where file names would put K = 10 before K = 2."""

    def get_order(result: Result) -> list[tuple[float, str]]:
        return [(x, "") if isinstance(x, int | float) else (0, str(x)) for x in astuple(result.job.model)]

    return sorted(results, key=get_order)


def find_model_differences(results: Sequence[Result]) -> list[dict[str, Any]]:
    """Returns each result's values of the model keys that are not equal in all of them."""
    models = [asdict(result.job.model) for result in results]
    keys = [key for key in models[0] if len({model[key] for model in models}) > 1]
    described = [describe_model(result.job.model) for result in results]
    return [
        {key: texts.get(key, model[key]) for key in keys}
        for model, texts in zip(models, described, strict=True)
    ]


def load_series(
    results: Sequence[Result], selection: Selection, prefetchers: Iterable[Prefetcher] = ()
) -> list[Series]:
    """Returns the selected series of each result. `prefetchers` share the pass that loads the estimates."""
    prefetchers, selected = list(prefetchers), []
    for result, differences in zip(results, find_model_differences(results), strict=True):
        for q in filter_values(result.job.grid.q, selection.q):
            selected.append(series := result.open_series(q))
            series.model_differences = differences if len(results) > 1 else None
            series.load(prefetchers)
    return selected
