"""The groups of a file that keeps all finished samples, and has room for what a job asks for.

A unit is what is computed independently of the rest: one temperature of a growth group, or a whole ladder.
Its key says which samples it has, so units with equal keys have equal replicas, wherever they are stored.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from csrlm.storage.grouping import name_parts
from csrlm.storage.layout import BASE_LAYER, GroupLayout, ObservableSpec, find_true_runs

Mask = NDArray[np.bool_]
Validity = dict[str, Mask]  # by layer: [temperature, range]


class UnitKey(NamedTuple):
    q: float
    lengths: tuple[int, ...]
    temperatures: tuple[float, ...]


class StoredUnit(NamedTuple):
    group: GroupLayout
    rows: slice  # of the group's temperatures
    validity: Validity  # of the whole group

    def list_valid_replicas(
        self, layers: Iterable[str] = (BASE_LAYER,), is_whole: bool = True
    ) -> list[range]:
        """With `is_whole` a range must be valid at all the unit's temperatures, and otherwise at any."""
        if any(layer not in self.validity for layer in layers):
            return []
        mask = np.logical_and.reduce([self.validity[layer][self.rows] for layer in layers])
        runs = find_true_runs(
            mask.all(axis=0) if is_whole else mask.any(axis=0), self.group.range_indices.start
        )
        return [self.group.get_row_indices(ranges) for ranges in runs]


def iterate_units(group: GroupLayout) -> Iterator[tuple[UnitKey, slice]]:
    size = len(group.temperatures) if group.has_replica_exchange else 1
    for rows in (slice(start, start + size) for start in range(0, len(group.temperatures), size)):
        yield UnitKey(group.q, group.lengths, group.temperatures[rows]), rows


class Allocation:
    """`groups` is the new layout. `get_required_mask` says what the request needs of each."""

    def __init__(
        self,
        stored: Iterable[tuple[GroupLayout, Validity]],
        requested: Sequence[GroupLayout],
        observables: tuple[ObservableSpec, ...],
        is_shard: bool,
    ) -> None:
        """The groups get `observables`, and the seed, model and tempering keys of `requested`."""
        self._template, self._is_shard = replace(requested[0], observables=observables), is_shard
        self._layers = list(requested[0].layers)
        self._stored: dict[UnitKey, list[StoredUnit]] = defaultdict(list)
        self._keys_at: dict[tuple[float, float], dict[UnitKey, None]] = defaultdict(dict)  # by q and T
        for group, validity in stored:
            for key, rows in iterate_units(group):
                self._stored[key].append(StoredUnit(group, rows, validity))
                for T in key.temperatures:
                    self._keys_at[key.q, T][key] = None
        requests: dict[UnitKey, GroupLayout] = {}
        for group in requested:
            for key, _ in iterate_units(group):
                other = requests.get(key, group)  # a merge may request a unit twice
                requests[key] = (
                    replace(group, replicas=_join([group.replicas, other.replicas]))
                    if other is not group
                    else group
                )

        self._required: dict[UnitKey, range] = {}
        shapes: dict[GroupLayout, dict[float, int]] = defaultdict(dict)  # complete counts by temperature
        for key in requests | self._stored:
            for shape, complete_count in self._allocate_unit(key, requests.get(key)):
                shapes[shape] |= dict.fromkeys(key.temperatures, complete_count)
        self.groups = name_parts(
            replace(shape, temperatures=tuple(sorted(x)), complete_counts=tuple(x[T] for T in sorted(x)))
            for shape, x in shapes.items()
        )

    def get_required_mask(self, group: GroupLayout) -> Mask:
        """Returns [temperature, range] for one of `groups`. Some of these ranges may be valid already."""
        is_required = np.zeros(group.status_shape, bool)
        for key, rows in iterate_units(group):
            if (replicas := self._required.get(key)) and replicas.stop <= group.replicas.stop:
                first, stop = replicas.start // group.range_size, -(-replicas.stop // group.range_size)
                offset = group.range_indices.start
                is_required[rows, max(first - offset, 0) : stop - offset] = not group.is_remainder
        return is_required

    def _allocate_unit(self, key: UnitKey, request: GroupLayout | None) -> Iterator[tuple[GroupLayout, int]]:
        """Yields the unit's group, and any remainders, each with its complete count. Growth has no T."""
        units = self._stored.get(key, [])
        example = request or units[0].group
        valid = [x.list_valid_replicas(is_whole=False) for x in units]
        extents = [run for runs in valid for run in runs]
        complete_count = 0
        if example.model.t and extents:
            # Trimming an unfinished unit would make its biased samples look complete.
            limits = [x.group.replicas.stop for x in units] + ([request.replicas.stop] if request else [])
            prefix_stop = _advance(min(x.group.replicas.start for x in units), extents)
            inherited = [x.group.get_complete_count(x.rows.start) for x in units]
            complete_count = max(inherited + [stop for stop in limits if stop <= prefix_stop])
            if _join(extents).stop > complete_count:
                extents += [x.group.replicas for x in units]
        if request and (required := self._find_required_replicas(key, request, _join(extents))):
            self._required[key] = required
            extents.append(required)
        if not extents and not (request and self._is_shard):
            return
        replicas = _join(extents) if extents else example.replicas
        job_replicas = _join([example.job_replicas, replicas]) if self._is_shard else replicas
        shape = replace(
            self._template, ensemble=example.ensemble, q=key.q, lengths=key.lengths, complete_counts=(),
            temperatures=key.temperatures if example.has_replica_exchange else (), is_remainder=False,
        )  # fmt: skip
        yield replace(shape, replicas=replicas, job_replicas=job_replicas), complete_count

        # A partial last range stays readable until the whole range replaces it.
        all_valid, size = [run for runs in valid for run in runs], example.range_size
        for stop in {run.stop for run in all_valid if run.stop % size and run.stop < replicas.stop}:
            if _advance(stop, all_valid) == stop:
                kept = range(replicas.start if example.has_replica_exchange else stop - stop % size, stop)
                yield replace(shape, replicas=kept, job_replicas=kept, is_remainder=True), complete_count

    def _find_required_replicas(self, key: UnitKey, request: GroupLayout, kept: range) -> range:
        """Omits the first replicas as far as the file has them, perhaps with more lengths or temperatures."""
        start, stop = request.replicas.start, request.replicas.stop
        available = {
            other: [run for x in self._stored[other] for run in x.list_valid_replicas(self._layers)]
            for other in self._keys_at.get((key.q, key.temperatures[0]), ())
            if other == key or (not self._is_shard and _includes(other, key))
        }
        if request.has_replica_exchange:  # the samples of different ladders are never joined
            return (
                range(0) if any(_advance(start, x) >= stop for x in available.values()) else request.replicas
            )
        if (first := _advance(start, [run for runs in available.values() for run in runs])) >= stop:
            return range(0)
        first = min(first, kept.stop) if kept and not self._is_shard else first  # leaves no gap
        return range(first - first % request.range_size, stop)


def _includes(larger: UnitKey, key: UnitKey) -> bool:
    return set(key.lengths) <= set(larger.lengths) and set(key.temperatures) <= set(larger.temperatures)


def _join(intervals: Sequence[range]) -> range:
    """Returns the smallest interval that contains the nonempty ones."""
    intervals = [x for x in intervals if x] or [range(0)]
    return range(min(x.start for x in intervals), max(x.stop for x in intervals))


def _advance(index: int, intervals: Iterable[range]) -> int:
    """Returns the first index from `index` on that is in none of the intervals."""
    for interval in sorted(intervals, key=lambda x: x.start):
        if index in interval:
            index = interval.stop
    return index
