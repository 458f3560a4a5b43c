"""The valid samples at one temperature, of one HDF5 group or of several."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from csrlm.observables import compute_squared_magnetization
from csrlm.storage.layout import BASE_LAYER, GroupLayout
from csrlm.storage.reader import RangeData
from csrlm_analysis.data.quantities import Formula, Moments, Observable, is_symmetric, list_observables
from csrlm_analysis.data.rare_domains import estimate_rare_domains
from csrlm_analysis.stats.estimate import Array, Estimate
from csrlm_analysis.stats.resampling import (
    compute_bootstrap_totals,
    compute_chunked_jackknife,
    compute_jackknife,
    sum_by_unit,
)

CHUNK_SIZE = 2**15  # replicas whose observables are in memory together; a multiple of the bootstrap's bins
# With fewer parallel-tempering runs, their scatter alone often gives far too small an error.
MIN_RUN_COUNT_FOR_ERRORS = 32
SEGMENT_LENGTH = 8  # samples
MIN_UNIT_COUNT = 4  # of a row that fits use


def get_unit_size(group: GroupLayout) -> int:
    """Returns the samples in an independent unit: a replica, or at q = 0 a parallel-tempering run."""
    return group.range_size if group.ensemble == "equilibrium" else 1


class TemperatureBlock:
    """One temperature of one group, at all its lengths. `arrays` hold only the valid ranges.

    `presence[layer]` is [N, replica]: whether the block has that measurement.
    """

    def __init__(self, group: GroupLayout, T: float, data: RangeData) -> None:
        self.group, self.T, self.N = group, T, np.array(group.lengths)
        self.is_range_valid, sizes = data.is_valid, group.get_range_sizes(data.ranges)
        is_replica_valid = np.repeat(data.is_valid, sizes)
        self.replica_indices: Array = (
            np.flatnonzero(is_replica_valid).astype(np.int32) + group.get_row_indices(data.ranges).start
        )
        self.arrays = dict(data.arrays)
        for name, spec in group.datasets.items():
            array = self.arrays[name]
            if spec.row_kind == "bin":  # each replica gets the mean of its bin
                self.arrays[name] = array[np.flatnonzero(is_replica_valid) // group.bin_size]
            elif not data.is_valid.all():
                self.arrays[name] = array[
                    data.is_valid if spec.row_kind == "range" else is_replica_valid[: len(array)]
                ]
        self.presence: dict[str, Array] = {
            layer: np.broadcast_to(
                np.repeat(mask, sizes)[is_replica_valid], (len(self.N), self.replica_count)
            )
            for layer, mask in data.validity.items()
        }

    @property
    def replica_count(self) -> int:
        return len(self.replica_indices)

    @cached_property
    def replica_counts(self) -> Array:
        """[N]: the replicas that were grown toward each length."""
        counts: Array = self.presence[BASE_LAYER].sum(axis=1)
        return counts

    @property
    def unit_indices(self) -> Array:
        """[replica]."""
        size = get_unit_size(self.group)
        return self.replica_indices if size == 1 else self.replica_indices // size

    @cached_property
    def unit_count(self) -> int:
        return int(np.count_nonzero(np.diff(self.unit_indices, prepend=-1)))

    @cached_property
    def M2(self) -> Array:
        """The squared magnetization as [N, replica]; 0 at a length that was not reached."""
        return self._compute_M2(slice(None))

    @cached_property
    def has_reached(self) -> Array:
        """[N, replica]: whether the sentence was measured at that length."""
        is_present = self.presence[BASE_LAYER]
        return is_present & self.arrays["counts"].any(axis=2).T if self.group.model.t else is_present

    def get_part(self, N: int) -> TemperatureBlock:
        """Returns the block whose datasets without a length axis belong best to length N."""
        return self

    def _compute_M2(self, rows: slice) -> Array:
        return np.ascontiguousarray(compute_squared_magnetization(self.arrays["counts"][rows], self.N).T)

    def _derive_sources(self, rows: slice) -> dict[str, Array]:
        """Returns what observables use besides the datasets, as [N, replica]."""
        sources = {"M2": self.M2 if self.replica_count <= CHUNK_SIZE else self._compute_M2(rows)}
        if self.group.ensemble == "growth":  # these compare with the next shorter length, so not at the first
            counts, K = self.arrays["counts"][rows], self.group.model.K
            products = np.einsum("rnk,rnk->nr", counts, np.roll(counts, 1, axis=1), dtype=float)
            has_previous = np.roll(self.has_reached[:, rows], 1, axis=0)
            sources["overlap"] = (
                has_previous * (K * products / (self.N * np.roll(self.N, 1))[:, None] - 1) / (K - 1)
            )
            sources["previous_M2"] = np.roll(sources["M2"], 1, axis=0)
        if not is_symmetric(self.group.model, self.group.q):  # as [letter, N, replica]
            sources["frequency"] = frequencies = self.arrays["counts"][rows].T / self.N[:, None]
            if self.group.ensemble == "growth":
                sources["paired_frequency"] = frequencies * has_previous
                sources["previous_frequency"] = np.roll(frequencies, 1, axis=1)
        for name in (x.name for x in self.group.observables if not x.component_count):
            sources[f"{name} count"] = is_present = self.presence[name][:, rows]
            sources[name] = np.where(is_present, self.arrays[name][rows].T, 0)
        if "energy" in self.arrays:
            sources["E_shifted"] = self.arrays["energy"][rows].T - self._E_offset
        return sources

    @property
    def _E_offset(self) -> float:
        return float(self.arrays["energy"][0, 0]) if "energy" in self.arrays else 0.0

    @cached_property
    def _observables(self) -> dict[str, Observable]:
        sources = {*self.arrays, *self._derive_sources(slice(1))}
        return {name: x for name, x in list_observables(self.group).items() if x.source in sources}

    def _compute_values(self, rows: slice) -> Array:
        """[row, N, replica]. The rows count all sentences and those that reached N, then observables follow.

        Replicas come last, so that the rounding at one length does not depend on the other lengths.
        """
        sources, has_reached = self._derive_sources(rows), self.has_reached[:, rows]
        values = np.empty((2 + len(self._observables), *has_reached.shape))
        values[0], values[1] = self.presence[BASE_LAYER][:, rows], has_reached
        for row, (source, compute) in zip(values[2:], self._observables.values(), strict=True):
            row[:] = compute(sources[source] if source in sources else self.arrays[source][rows].T)
        if not has_reached.all():
            values[2:, ~has_reached] = 0
        return values

    @cached_property
    def _all_values(self) -> Array:
        return self._compute_values(slice(None))

    def _iterate_sums(self, unit_indices: Array) -> Iterator[Array]:
        """Yields the values of each chunk of replicas, summed within each of `unit_indices[replica]`."""
        if self.replica_count <= CHUNK_SIZE:
            yield sum_by_unit(self._all_values, unit_indices)
            return
        chunks = (slice(start, start + CHUNK_SIZE) for start in range(0, self.replica_count, CHUNK_SIZE))
        sums = (sum_by_unit(self._compute_values(rows), unit_indices[rows]) for rows in chunks)
        yield from [np.concatenate(list(sums), axis=-1)] if self.group.ensemble == "equilibrium" else sums

    @property
    def _has_few_runs(self) -> bool:
        return (
            self.group.ensemble == "equilibrium"
            and MIN_UNIT_COUNT <= self.unit_count < MIN_RUN_COUNT_FOR_ERRORS
        )

    @property
    def _segment_indices(self) -> Array:
        return self.replica_indices // SEGMENT_LENGTH

    def _evaluate_formulas(self, formulas: Sequence[Formula], totals: Array) -> list[Array]:
        with np.errstate(all="ignore"):
            means = dict(zip(self._observables, totals[2:] / totals[1], strict=True))
            means |= {
                name: x / means[f"{name} count"] for name, x in means.items() if f"{name} count" in means
            }
            moments = Moments(
                self.group.model.K, self.N[:, None], self.T, totals[1] / totals[0], means, self._E_offset
            )
            return [formula(moments) for formula in formulas]

    def _estimate_rare_domain_errors(self, formulas: Sequence[Formula]) -> list[Array]:
        """Returns the standard error [N] that each formula has from domains that the runs may have missed."""
        [sums], M2 = self._iterate_sums(self.unit_indices), float(self.M2.mean())
        totals = sums.sum(axis=-1, keepdims=True)
        factors, variances = estimate_rare_domains(
            self.group.model, self.group.max_length, self.T, M2, self.replica_count
        )
        # Each bin adds one sample, which is average except for its magnetization. The first adds none.
        added = np.repeat(totals / self.replica_count, 1 + len(factors), axis=-1)
        for row, (source, compute) in zip(added[2:], self._observables.values(), strict=True):
            if source == "M2":
                row[:, 1:] = compute(M2 * factors[None])
        values = self._evaluate_formulas(formulas, totals + added)
        shifts = (np.broadcast_to(x, added.shape[1:]) - x[:, :1] for x in values)
        return [np.sqrt(np.square(x[:, 1:]) @ variances) for x in shifts]

    def compute_jackknife(self, formulas: Sequence[Formula]) -> list[Estimate]:
        """Returns each formula's estimate as [N]. At q = 0 its error has the floors of docs/methods.md."""
        evaluate = partial(self._evaluate_formulas, formulas)
        estimates = compute_chunked_jackknife(partial(self._iterate_sums, self.unit_indices), evaluate)
        if (self.replica_counts < self.replica_count).any():  # the factor (n − 1)/n is that of each length
            counts = np.where(self.replica_counts > 1, self.replica_counts, np.nan)
            factors = np.sqrt((1 - 1 / counts) / (1 - 1 / self.replica_count))
            return [Estimate(x.value, x.error * factors) for x in estimates]
        if self.group.ensemble != "equilibrium":
            return estimates
        floors = self._estimate_rare_domain_errors(formulas)
        if self._has_few_runs:
            by_segment = compute_chunked_jackknife(
                partial(self._iterate_sums, self._segment_indices), evaluate
            )
            floors = [np.maximum(x.error, floor) for x, floor in zip(by_segment, floors, strict=True)]
        return [
            Estimate(x.value, np.maximum(x.error, floor)) for x, floor in zip(estimates, floors, strict=True)
        ]

    def estimate_vector(self, name: str, bin_size: int) -> Estimate:
        """Returns an observable's mean as [N, component]. The replicas of a bin are one unit."""
        estimates, size = [], max(bin_size, get_unit_size(self.group))
        for index, is_used in enumerate(self.presence[name] & self.has_reached):
            values = self.arrays[name][is_used, index].T
            sums = sum_by_unit(
                np.vstack([np.ones(values.shape[1]), values]), self.replica_indices[is_used] // size
            )
            estimates.append(
                compute_jackknife(sums, lambda totals: [totals[1:] / totals[0]])[0]
                if sums.size
                else np.full((2, len(values)), np.nan)
            )
        return Estimate(*np.array(estimates).swapaxes(0, 1))

    def compute_bootstrap(self, formulas: Sequence[Formula], errors: Sequence[Array]) -> list[Array]:
        """Returns each formula as [N, resample]. At q = 0 they are scaled to the jackknife's `errors`."""
        # A few runs have too few distinct resamples.
        indices = self._segment_indices if self._has_few_runs else self.unit_indices
        unit_count = int(np.count_nonzero(np.diff(indices, prepend=-1)))
        resampled = self._evaluate_formulas(
            formulas, compute_bootstrap_totals(self._iterate_sums(indices), unit_count)
        )
        if self.group.ensemble == "equilibrium":
            for values, error in zip(resampled, errors, strict=False):
                if values.shape[1] > 1:  # otherwise the file lacks its source
                    deviations = values[:, 1:] - values[:, :1]
                    scale = error / np.maximum(deviations.std(axis=1, ddof=1), 1e-300)
                    values[:, 1:] = values[:, :1] + deviations * np.minimum(scale, 1e3)[:, None]
        return resampled


class JoinedBlock(TemperatureBlock):
    """Several growth groups. A replica index is one history in all, so they join by index and by length."""

    def __init__(self, parts: Sequence[TemperatureBlock]) -> None:
        self._parts, self.T = list(parts), parts[0].T
        self.group = max((part.group for part in parts), key=lambda group: group.max_length)
        self.N = np.unique(np.concatenate([part.N for part in parts]))
        self.replica_indices = np.unique(np.concatenate([part.replica_indices for part in parts]))
        shape, self.arrays, self.presence = (self.replica_count, len(self.N)), {}, {}
        for layer_name, layer in self.group.layers.items():
            self.presence[layer_name] = np.zeros(shape[::-1], bool)
            names = [name for name, x in layer.data.items() if "N" in x.axes and x.row_kind != "range"]
            for name in names:
                self.arrays[name] = np.zeros(shape + parts[0].arrays[name].shape[2:], layer.data[name].dtype)
            for part in parts:
                is_present = part.presence[layer_name][0]
                index = np.ix_(
                    np.searchsorted(self.replica_indices, part.replica_indices[is_present]),
                    np.searchsorted(self.N, part.N),
                )
                self.presence[layer_name].T[index] = True
                for name in names:
                    self.arrays[name][index] = part.arrays[name][is_present]

    def get_part(self, N: int) -> TemperatureBlock:
        parts = (part for part in self._parts if N in part.group.lengths)
        return max(parts, key=lambda x: (x.group.max_length == N, x.replica_count))


def create_empty_block(group: GroupLayout, T: float, N: int) -> TemperatureBlock:
    """Returns a block of `group`'s ensemble without samples."""
    group = replace(group, lengths=(N,), replicas=range(0))
    arrays = {
        name: np.zeros(group.get_shape(x, 1, range(0))[1:], x.dtype) for name, x in group.datasets.items()
    }
    validity = dict.fromkeys(group.layers, np.zeros(0, bool))
    return TemperatureBlock(group, T, RangeData(range(0), arrays, validity, validity))
