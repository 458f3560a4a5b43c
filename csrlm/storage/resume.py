"""Prepares a result file for a job. Every valid range that the file holds is kept."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from csrlm.config.validation import diff_jobs
from csrlm.errors import InputError
from csrlm.storage.allocation import Allocation, Mask, UnitKey, Validity, iterate_units
from csrlm.storage.filesystem import is_nonempty_file
from csrlm.storage.layout import FileLayout, GroupLayout, ObservableSpec, find_true_runs
from csrlm.storage.provenance import Provenance
from csrlm.storage.reader import ResultFile, describe_corrupt_ranges
from csrlm.storage.writer import Writer, create_result_file

logger = logging.getLogger(__name__)

MAX_LISTED_RANGES = 10

Poll = Callable[[], None]


class FilePlan(NamedTuple):
    """A file's layout for a request, and what the request still needs."""

    layout: FileLayout
    pending: list[Mask]  # for each group: [temperature, range]
    done: list[Mask]  # the same, for the ranges that have every requested layer
    is_extended: bool = False  # whether the request needs room that an existing file lacks


def plan_result_file(path: Path, requested: FileLayout) -> FilePlan:
    """Returns what `prepare_result_file` would, and writes nothing."""
    if not is_nonempty_file(path):
        return _plan_new_file(requested)
    with ResultFile(path) as source:
        _validate_shard(source, requested)
        return Transfer([source], requested).plan


def prepare_result_file(
    path: Path, requested: FileLayout, name: str, provenance: Provenance, poll: Poll = lambda: None
) -> FilePlan:
    """Creates `path`, or replaces it by a complete copy in the newest format if its groups must change."""
    if not is_nonempty_file(path):
        with create_result_file(path, requested, name, [provenance]):
            return _plan_new_file(requested)
    with ResultFile(path) as source:
        _validate_shard(source, requested)
        transfer = Transfer([source], requested, poll)
        if not os.access(path, os.W_OK):
            raise InputError(f"output = {str(path)!r} cannot be written: it is read-only")
        if not _has_same_groups(source.layout, transfer.plan.layout):
            records = [*source.provenance, *[provenance] * (provenance not in source.provenance)]
            with create_result_file(path, transfer.plan.layout, source.name, records) as writer:
                transfer.copy_ranges(writer)
        return transfer.plan


def _validate_shard(source: ResultFile, requested: FileLayout) -> None:
    if requested.shard != source.layout.shard:
        raise InputError(
            f"{source.path} holds another job: the shard is {requested.shard} against {source.layout.shard} "
            "in the file. Choose another --output"
        )


def _plan_new_file(layout: FileLayout) -> FilePlan:
    pending = [np.ones(group.status_shape, bool) for group in layout.groups]
    return FilePlan(layout, pending, [~mask for mask in pending])


def _has_same_groups(stored: FileLayout, new: FileLayout) -> bool:
    """A complete count matters only if it has risen, and is below the group's count."""

    def get_shape(group: GroupLayout) -> GroupLayout:
        return replace(group, complete_counts=(), tempering=new.groups[0].tempering)

    has_same_keys = stored.job.tempering == new.job.tempering or not new.job.has_replica_exchange
    return (
        has_same_keys
        and list(map(get_shape, stored.groups)) == list(map(get_shape, new.groups))
        and not any(
            old.get_complete_count(index) < count < group.replicas.stop
            for old, group in zip(stored.groups, new.groups, strict=True)
            for index, count in enumerate(group.complete_counts)
        )
    )


class Transfer:
    """Maps the valid ranges of `sources` to a layout that also has room for `requested`.

    Raises InputError if a source holds another model, seed or version of an observable.
    """

    def __init__(
        self, sources: Sequence[ResultFile], requested: FileLayout, poll: Poll = lambda: None
    ) -> None:
        self._sources, self._poll = sources, poll
        for source in sources:
            requested = _reconcile_keys(source, requested)
        stored = [
            (x, pair) for x in sources for pair in zip(x.layout.groups, _verify_file(x, poll), strict=True)
        ]
        observables = _join_observables(requested, stored)
        pairs = [pair for _, pair in stored]
        allocation = Allocation(pairs, requested.groups, observables, requested.shard.total > 1)
        try:
            layout = FileLayout(allocation.groups, requested.shard)
            layout.estimate_file_size()
        except InputError as error:
            raise InputError(f"together with the results in {sources[0].path}, {error}") from None

        self._targets: dict[UnitKey, list[tuple[GroupLayout, int]]] = defaultdict(list)
        for group in layout.groups:
            for key, rows in iterate_units(group):
                self._targets[key].append((group, rows.start))
        validity = {
            x.name: {layer: np.zeros(x.status_shape, bool) for layer in x.layers} for x in layout.groups
        }
        for group, stored_validity in pairs:
            for index in range(len(group.temperatures)):
                for target, row, ranges in self._list_destinations(group, index, group.range_indices):
                    for layer in stored_validity.keys() & target.layers:
                        validity[target.name][layer][row, target.get_range_slice(ranges)] |= stored_validity[
                            layer
                        ][index, group.get_range_slice(ranges)]
        layers = requested.groups[0].layers
        done = [np.logical_and.reduce([validity[x.name][layer] for layer in layers]) for x in layout.groups]
        pending = [
            allocation.get_required_mask(x) & ~mask for x, mask in zip(layout.groups, done, strict=True)
        ]
        is_extended = not _has_same_groups(sources[0].layout, layout) and any(x.any() for x in pending)
        self.plan = FilePlan(layout, pending, done, is_extended)

    def copy_ranges(self, writer: Writer) -> None:
        for source in self._sources:
            for group in source.layout.groups:
                for index, data in source.iterate_chunks(group):
                    self._poll()
                    for target, row, common in self._list_destinations(group, index, data.ranges):
                        for layer in data.validity.keys() & target.layers:
                            mask = data.validity[layer][group.get_row_slice(common, "range", data.ranges)]
                            for ranges in find_true_runs(mask, common.start):
                                arrays = {
                                    name: data.arrays[name][
                                        None, group.get_row_slice(ranges, x.row_kind, data.ranges)
                                    ]
                                    for name, x in group.layers[layer].datasets.items()
                                }
                                writer.write_ranges(target, range(row, row + 1), ranges, arrays)

    def _list_destinations(
        self, group: GroupLayout, index: int, ranges: range
    ) -> list[tuple[GroupLayout, int, range]]:
        """Returns each group and temperature index that has some of `ranges`, with the same replicas."""
        is_ladder, destinations = group.has_replica_exchange, []
        key = UnitKey(
            group.q, group.lengths, group.temperatures if is_ladder else group.temperatures[index : index + 1]
        )
        for target, row in self._targets.get(key, ()):
            start, stop = (
                max(ranges.start, target.range_indices.start),
                min(ranges.stop, target.range_indices.stop),
            )
            last = range(stop - 1, stop)
            stop -= group.get_row_indices(last) != target.get_row_indices(last)
            if start < stop:
                destinations.append((target, index if is_ladder else row, range(start, stop)))
        return destinations


def _reconcile_keys(source: ResultFile, requested: FileLayout) -> FileLayout:
    """Returns `requested` with the tempering keys that the file needs. Raises InputError on a conflict."""
    source.validate_stream_version()
    stored, job = source.job, requested.job
    conflicts = diff_jobs(job, stored)
    # The tempering keys matter only to a job that has replica exchange.
    if job.tempering.during_growth == stored.tempering.during_growth and not (
        job.has_replica_exchange and stored.has_replica_exchange
    ):
        conflicts = {key: text for key, text in conflicts.items() if not key.startswith("tempering.")}
    if conflicts:
        raise InputError(
            f"{source.path} holds another job: {', '.join(conflicts.values())} in the file. "
            "Choose another output"
        )
    tempering = stored.tempering if stored.has_replica_exchange else job.tempering
    return FileLayout([replace(group, tempering=tempering) for group in requested.groups], requested.shard)


def _verify_file(source: ResultFile, poll: Poll) -> list[Validity]:
    all_validity, corrupt_ranges = [], list[str]()
    for group in source.layout.groups:
        all_validity.append(validity := {layer: np.zeros(group.status_shape, bool) for layer in group.layers})
        for index, data in source.iterate_chunks(group):
            poll()
            corrupt_ranges += describe_corrupt_ranges(group, index, data)
            for layer, mask in data.validity.items():
                validity[layer][index, group.get_range_slice(data.ranges)] = mask
    if corrupt_ranges:
        excess = len(corrupt_ranges) - MAX_LISTED_RANGES
        listing = "; ".join(corrupt_ranges[:MAX_LISTED_RANGES]) + f", and {excess} more" * (excess > 0)
        logger.warning("damaged data in %s, to be computed again: %s", source.path, listing)
    return all_validity


def _join_observables(
    requested: FileLayout, stored: Sequence[tuple[ResultFile, tuple[GroupLayout, Validity]]]
) -> tuple[ObservableSpec, ...]:
    """Returns those that are requested or have valid data. The validity of the others is removed."""
    specs = {spec.name: spec for spec in requested.observables}
    for source, (group, validity) in stored:
        for spec in group.observables:
            if not validity[spec.name].any():
                del validity[spec.name]
            elif specs.setdefault(spec.name, spec) != spec:
                raise InputError(
                    f"{source.path} holds {spec.name} from another version of its function. Restore that "
                    "version, rename the function, or choose another output"
                )
    return tuple(specs[name] for name in sorted(specs))
