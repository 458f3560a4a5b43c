"""The estimates at one q, from one snapshot of a result file."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, wraps
from typing import Any, Concatenate, NamedTuple, cast

import numpy as np

from csrlm.config.model_keys import describe_model
from csrlm.config.symmetry import is_antiferromagnetic
from csrlm.errors import InputError, InsufficientDataError
from csrlm.storage.layout import BASE_LAYER, GroupLayout
from csrlm.storage.reader import ResultFile, describe_corrupt_ranges
from csrlm_analysis.data.block import (
    MIN_UNIT_COUNT,
    JoinedBlock,
    TemperatureBlock,
    create_empty_block,
    get_unit_size,
)
from csrlm_analysis.data.censoring import select_uncensored_ranges
from csrlm_analysis.data.equilibration import Equilibration, EquilibrationStatus, check_equilibration
from csrlm_analysis.data.exports import create_dataframe, create_dataset
from csrlm_analysis.data.quantities import (
    AUXILIARY_FORMULAS,
    compute_log_slope,
    is_symmetric,
    list_quantities,
)
from csrlm_analysis.data.samples import Samples
from csrlm_analysis.data.selection import Selection, filter_values
from csrlm_analysis.stats.estimate import Array, Estimate
from csrlm_analysis.stats.resampled import BootstrapGrid, Order
from csrlm_analysis.stats.resampling import RESAMPLE_COUNT

# Called with each T while the blocks of that T are in memory, to cache what it will need of them.
type Prefetcher = Callable[[Series, float], object]


class BlockProgress(NamedTuple):
    """The valid ranges of one group at one T, including those that estimates exclude."""

    sample_count: int
    censored_count: int  # the excluded samples among them
    core_seconds: float


def cache_in_series[**P, R](
    function: Callable[Concatenate[Series, P], R],
) -> Callable[Concatenate[Series, P], R]:
    """Caches `function(series, ...)`, or its InsufficientDataError, for the lifetime of the series.

    The arguments must be hashable. The result must not refer to a block, which would stay in memory.
    """

    @wraps(function)
    def get_cached(series: Series, /, *args: P.args, **kwargs: P.kwargs) -> R:
        key = function, args, tuple(kwargs.items())
        if key not in series._cache:
            try:
                series._cache[key] = function(series, *args, **kwargs)
            except InsufficientDataError as error:
                series._cache[key] = InsufficientDataError(*error.args)  # a traceback would retain blocks
        if isinstance(result := series._cache[key], InsufficientDataError):
            raise InsufficientDataError(*result.args)
        return cast(R, result)

    return get_cached


class Series:
    """All rows at one q. `Result.series` returns it.

    It keeps the done flags that the file had when it was created, so all its estimates, resamples and
    samples describe the same replicas while a run adds more.

    Attributes
    ----------
    q : float
    ensemble : str
        "growth", "equilibrium" or "tempered-growth".
    T, N : ndarray
        The temperatures and the lengths, ascending.
    replicas : ndarray of int, shape (T, N)
        The number of finished samples that the estimates use.
    equilibrated : ndarray of str, shape (T, N)
        At q = 0 "yes", "no" or "untested", and otherwise empty.
    """

    def __init__(self, file: ResultFile, q: float) -> None:
        self.file, self.job, self.name, self.q = file, file.job, file.name, q
        self.groups = [group for group in file.layout.groups if group.q == q]
        self.ensemble = self.groups[0].ensemble
        self._groups_at: dict[float, list[tuple[GroupLayout, int]]] = defaultdict(
            list
        )  # with T's index in each
        for group in self.groups:
            for index, T in enumerate(group.temperatures):
                self._groups_at[T].append((group, index))
        self.T, self.N = (
            np.array(sorted(self._groups_at)),
            np.unique([N for x in self.groups for N in x.lengths]),
        )
        self.replicas = np.zeros((len(self.T), len(self.N)), int)
        self.equilibrated = np.full(self.replicas.shape, "", "U8")
        self.is_loaded, self.quantities = False, list_quantities(self.groups[0])
        self.order = Order.UNIFORM if is_symmetric(self.job.model, q) else Order.ASYMMETRIC
        self.order = Order.STAGGERED if is_antiferromagnetic(self.job.model) else self.order
        self._vector_specs = [spec for spec in file.layout.observables if spec.component_count]
        self.vector_names = [spec.name for spec in self._vector_specs]
        self.model_differences: dict[str, Any] | None = None  # from other files, if it is loaded with any
        self.corrupt_ranges: dict[str, None] = {}  # an ordered set of descriptions
        self.progress: dict[tuple[str, float], BlockProgress] = {}  # by group name and T, once it is read
        self._done_flags = {group.name: file.read_done_flags(group) for group in self.groups}
        self._estimates = {name: np.full((2, *self.replicas.shape), np.nan) for name in self.quantities}
        self._vectors = {
            x.name: np.full((2, *self.replicas.shape, x.component_count or 0), np.nan)
            for x in self._vector_specs
        }
        self._blocks: dict[str, TemperatureBlock] = {}  # by group name or "" if joined, all at one T
        self._cache: dict[Hashable, object] = {}

    def __getitem__(self, name: str) -> Estimate:
        """Returns a column of the table, such as "chi", as arrays of shape (T, N); NaN without samples.

        An observable with components has them as a third axis.
        """
        if not isinstance(name, str) or name not in (estimates := self._estimates | self._vectors):
            raise InputError(
                f"there is no column {name!r}; choose from {', '.join(self._estimates | self._vectors)}"
            )
        return Estimate(*estimates[name])

    def get_axis_label(self, name: str) -> str:
        """Raises InputError unless `name` is a column of the table."""
        if name not in self.quantities:
            raise InputError(f"quantity = {name!r}: expected one of {', '.join(self.quantities)}")
        return self.quantities[name].axis_label

    @property
    def label(self) -> str:
        return f"q = {self.q:.4g}" + f" ({self.ensemble})" * (self.ensemble != "growth")

    @property
    def title(self) -> str:
        if self.model_differences is None:
            return f"{self.name}, {self.label}"
        differences = [f"{key} = {str(value)[:40]}" for key, value in self.model_differences.items()]
        return f"{self.name} ({', '.join([str(self.file.path), *differences])}), {self.label}"

    @cached_property
    def sampled_temperatures(self) -> Array:
        """The temperatures at which any range is flagged as done."""
        masks = {x: self._done_flags[x.name][BASE_LAYER].any(axis=1) for x in self.groups}
        return np.unique(np.concatenate([np.array(x.temperatures)[mask] for x, mask in masks.items()]))

    @cached_property
    def sampled_groups(self) -> list[GroupLayout]:
        """The groups in which any range is flagged as done; all if there is none."""
        return [x for x in self.groups if self._done_flags[x.name][BASE_LAYER].any()] or self.groups

    @cached_property
    def sampled_lengths(self) -> list[int]:
        return sorted({N for group in self.sampled_groups for N in group.lengths})

    @cached_property
    def allocated_replicas(self) -> Array:
        """[T, N]: what `replicas` will be when the file is complete."""
        counts, stops = np.zeros((2, *self.replicas.shape), int)
        for group in sorted(self.groups, key=lambda x: x.replicas.start):
            index, replicas = (
                np.ix_(np.searchsorted(self.T, group.temperatures), np.searchsorted(self.N, group.lengths)),
                group.replicas,
            )
            if group.has_replica_exchange:
                counts[index] = np.maximum(counts[index], len(replicas))
            else:
                counts[index] += (replicas.stop - np.maximum(stops[index], replicas.start)).clip(0)
                stops[index] = np.maximum(stops[index], replicas.stop)
        allocated: Array = counts
        return allocated

    @property
    def is_flagged(self) -> Array:
        """[T, N]: whether the row is not equilibrated."""
        is_flagged: Array = self.equilibrated == EquilibrationStatus.NO
        return is_flagged

    def is_row_flagged(self, T: float, N: int) -> bool:
        return bool(self.is_flagged[self.get_temperature_index(T), np.searchsorted(self.N, N)])

    def get_parameters(self) -> dict[str, Any]:
        """Returns the job's name, the model's keys, the ensemble and q."""
        return {"name": self.name, **describe_model(self.job.model), "ensemble": self.ensemble, "q": self.q}

    def get_temperature_index(self, T: float) -> int:
        return int(np.searchsorted(self.T, T))

    def list_groups(self, T: float) -> list[GroupLayout]:
        return [group for group, _ in self._groups_at.get(T, ())]

    def read_block(self, group: GroupLayout, T: float) -> TemperatureBlock:
        """Returns one group at one T. Only the blocks of the most recent T stay in memory."""
        if any(block.T != T for block in self._blocks.values()):
            self._blocks = {}
        if group.name not in self._blocks:
            index = next(index for other, index in self._groups_at[T] if other is group)
            done = {layer: flags[index] for layer, flags in self._done_flags[group.name].items()}
            data = self.file.read_ranges(group, index, group.range_indices, done)
            self.corrupt_ranges |= dict.fromkeys(describe_corrupt_ranges(group, index, data))
            is_used, sizes = select_uncensored_ranges(group, index, data), group.get_range_sizes(data.ranges)
            self.progress[group.name, T] = BlockProgress(
                int(sizes[data.is_valid].sum()),
                int(sizes[data.is_valid & ~is_used].sum()),
                float(data.arrays["seconds"][data.is_valid].sum()),
            )
            data.validity[BASE_LAYER] = is_used
            self._blocks[group.name] = TemperatureBlock(group, T, data)
        return self._blocks[group.name]

    def list_blocks(self, T: float) -> list[TemperatureBlock]:
        """Returns those with samples, the largest first. Growth has one, and each ladder has its own."""
        blocks = [x for group in self.list_groups(T) if (x := self.read_block(group, T)).replica_count]
        if self.ensemble == "growth" and len(blocks) > 1:
            if "" not in self._blocks:
                self._blocks[""] = JoinedBlock(blocks)
            return [self._blocks[""]]
        return sorted(blocks, key=lambda block: -block.replica_count)

    def read_samples(self, T: float, N: int) -> Samples:
        """Returns the samples at exact grid values. There may be none. Their `mean` takes [..., replica]."""
        if self.ensemble == "growth":
            blocks = self.list_blocks(T)
        else:  # reads no other length
            blocks = [self.read_block(group, T) for group in self.list_groups(T) if N in group.lengths]
        block = max((x for x in blocks if N in x.N), key=lambda x: x.replica_count, default=None)
        return Samples(block or create_empty_block(self.groups[0], T, N), N, default_axis=-1)

    def read_stored_samples(self, T: float, N: int) -> Samples:
        """The same for the sentences whose longest length is N, which have probes and correlations there."""
        block = self.read_samples(T, N).block.get_part(N)
        return Samples(block if block.group.max_length == N else create_empty_block(block.group, T, N), N, -1)

    def visit_temperatures(self, prefetchers: Iterable[Prefetcher]) -> None:
        """Calls every prefetcher at each T in turn, so that they share one read of each block."""
        prefetchers = list(prefetchers)
        for T in self.T.tolist():
            for prefetch in prefetchers:
                with suppress(InsufficientDataError):  # raised again when the result is requested
                    prefetch(self, T)
        self._blocks = {}

    def load(self, prefetchers: Iterable[Prefetcher] = ()) -> None:
        """Computes the estimates, and runs `prefetchers` in the same pass over the file."""
        self.visit_temperatures([Series._compute_estimates, *prefetchers])
        self.is_loaded = True

    @cache_in_series
    def get_equilibration(self, group: GroupLayout, T: float) -> Equilibration:
        return check_equilibration(self.read_block(group, T), not self.job.tempering.burn_in)

    @cache_in_series
    def _compute_estimates(self, T: float) -> None:
        for block, index, columns in self._assign_rows(T):
            self.replicas[index] = block.replica_counts[columns]
            estimates = block.compute_jackknife([x.formula for x in self.quantities.values()])
            for target, estimate in zip(self._estimates.values(), estimates, strict=True):
                target[:, *index] = np.array(estimate)[:, columns]
            for spec in self._vector_specs:
                bin_size = max(x.bin_size for x in self.list_groups(T)) if spec.is_binned else 1
                self._vectors[spec.name][:, *index] = np.array(block.estimate_vector(spec.name, bin_size))[
                    :, columns
                ]
            if self.ensemble == "equilibrium":
                self.equilibrated[index] = self.get_equilibration(block.group, T).status
        if self.ensemble == "equilibrium":
            self._compare_independent_lengths(self.get_temperature_index(T))

    def _compare_independent_lengths(self, row: int) -> None:
        """At q = 0 each length is a block of its own. A row that is not equilibrated gives no exponent."""
        chi, error = np.where(self.is_flagged[row], np.nan, self._estimates["chi_tilde"][:, row])
        with np.errstate(all="ignore"):
            self._estimates["effective_exponent"][0, row] = compute_log_slope(chi, self.N)
            errors = np.hypot(error[1:] / chi[1:], error[:-1] / chi[:-1]) / np.diff(np.log(self.N))
        self._estimates["effective_exponent"][1, row, 1:] = errors

    def _assign_rows(self, T: float) -> Iterator[tuple[TemperatureBlock, tuple[int, Array], Array]]:
        """Yields each block with its index into an array [T, N], and the mask of its lengths that this has.

        Of several ladders with a row, the one with the most samples supplies it.
        """
        assigned: list[int] = []
        for block in self.list_blocks(T):
            if (columns := ~np.isin(block.N, assigned)).any():
                yield (
                    block,
                    (self.get_temperature_index(T), np.searchsorted(self.N, block.N[columns])),
                    columns,
                )
            assigned += block.N.tolist()

    @cached_property
    def _bootstrap_values(self) -> Array:
        return np.full(
            (len(self.quantities) + len(AUXILIARY_FORMULAS), 1 + RESAMPLE_COUNT, *self.replicas.shape), np.nan
        )

    @cache_in_series
    def prefetch_resamples(self, T: float) -> None:
        """Computes the resamples at one T."""
        self._compute_estimates(T)  # sets `equilibrated`
        for block, index, columns in self._assign_rows(T):
            if block.unit_count >= MIN_UNIT_COUNT and not self.is_flagged[index].any():
                formulas = [*(x.formula for x in self.quantities.values()), *AUXILIARY_FORMULAS.values()]
                resampled = block.compute_bootstrap(
                    formulas, [x[1, *index] for x in self._estimates.values()]
                )
                for target, values in zip(self._bootstrap_values, resampled, strict=True):
                    is_usable = np.isfinite(values).all(axis=1) & (block.replica_counts >= MIN_UNIT_COUNT)
                    target[:, *index] = np.where(is_usable, values.T, np.nan)[:, columns]

    @cached_property
    def resamples(self) -> BootstrapGrid:
        """The bootstrap resamples of every quantity, which fits take."""
        self.visit_temperatures([Series.prefetch_resamples])
        values = dict(zip([*self.quantities, *AUXILIARY_FORMULAS], self._bootstrap_values, strict=True))
        if self.ensemble == "equilibrium":
            with np.errstate(all="ignore"):
                values["effective_exponent"] = compute_log_slope(
                    values["chi_tilde"].T, self.N[:, None, None]
                ).T
        return BootstrapGrid(self.ensemble, self.T, self.N, values, self.order)

    def select_lengths(self, selection: Selection) -> list[int]:
        """Returns the lengths that fits use. In growth it omits those that have no sample yet."""
        return filter_values(self.sampled_lengths if self.q else self.N.tolist(), selection.N)

    def select_resamples(self, selection: Selection) -> BootstrapGrid:
        lengths = self.select_lengths(selection)
        return self.resamples.select(selection.T, lengths if len(lengths) < len(self.N) else None)

    def get_fit[R](self, fit: Callable[..., R], selection: Selection, *args: Hashable) -> R:
        """Returns `fit(selected resamples, *args)`, which is computed only once."""
        return cast(R, self._compute_fit(fit, Selection(T=selection.T, N=selection.N), args))

    @cache_in_series
    def _compute_fit(
        self, fit: Callable[..., object], selection: Selection, args: tuple[Hashable, ...]
    ) -> object:
        return fit(self.select_resamples(selection), *args)

    def to_dataframe(self) -> Any:
        """Returns the table as a pandas DataFrame. It needs the `export` extra."""
        return create_dataframe([self])

    def to_xarray(self) -> Any:
        """Returns every column as an xarray Dataset over T and N. It needs the `export` extra."""
        return create_dataset([self]).squeeze("q")

    def caveats(self) -> list[str]:
        """Returns a warning for each way in which these rows are incomplete or unreliable."""
        group, notes, is_allocated = self.groups[0], [], self.allocated_replicas > 0
        if incomplete_count := int((self.replicas < self.allocated_replicas).sum()):
            empty_count = int((self.replicas[is_allocated] == 0).sum())
            notes.append(
                f"unfinished: {incomplete_count} of {is_allocated.sum()} rows lack samples, and "
                f"{empty_count} have none"
            )
        if censored_count := sum(x.censored_count for x in self.progress.values()):
            notes.append(
                f"{censored_count} finished samples at unfinished temperatures are excluded, because at "
                "t > 0 short sentences finish first; resume the run to use them"
            )
        if flagged_count := int(self.is_flagged.sum()):
            notes.append(
                f"{flagged_count} rows are not equilibrated; they are flagged, and fits exclude them"
            )
        min_count = MIN_UNIT_COUNT * get_unit_size(group)
        if small_count := int(((self.replicas > 0) & (self.replicas < min_count)).sum()):
            notes.append(
                f"{small_count} rows have under {min_count} samples, too few for valid errors or fits"
            )
        if (shard := self.file.layout.shard).total > 1:
            notes.append(f"only shard {shard} of the job")
        return [f"{self.file.path}, {self.label}: {note}" for note in notes]
