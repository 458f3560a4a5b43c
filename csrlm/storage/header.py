"""The metadata of a result file: the list of its groups, and each group's datasets and dimension scales."""

from collections.abc import Mapping
from typing import Any

import h5py
import msgspec
import numpy as np

from csrlm.config.schema import Job
from csrlm.storage.layout import Ensemble, FileLayout, GroupLayout, ObservableSpec

# A dimension scale needs a name of its own, where one label stands for axes of several sizes.
SCALE_NAMES = {
    ("end_probes", "site"): "end_probe",
    ("middle_probes", "site"): "middle_probe",
    ("exchanges", "accepted, offered"): "accepted_offered",
    ("rounds", "burn-in, spacing"): "burn_in_spacing",
}


class GroupRecord(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """The fields of `GroupLayout` that are not the whole file's. An interval is its start and its stop."""

    ensemble: Ensemble
    q: float
    lengths: tuple[int, ...]
    temperatures: tuple[float, ...]
    replicas: tuple[int, int]
    job_replicas: tuple[int, int]
    part: int = 1
    is_remainder: bool = False
    complete_counts: tuple[int, ...] = ()


def encode_groups(layout: FileLayout) -> dict[str, str]:
    """Returns the root's attributes `groups` and `observables`."""
    records = [
        GroupRecord(
            x.ensemble, x.q, x.lengths, x.temperatures, (x.replicas.start, x.replicas.stop),
            (x.job_replicas.start, x.job_replicas.stop), x.part, x.is_remainder,
            x.complete_counts if any(x.complete_counts) else (),
        )
        for x in layout.groups
    ]  # fmt: skip
    attributes = {"groups": records, "observables": [spec._asdict() for spec in layout.observables]}
    return {name: msgspec.json.encode(value).decode() for name, value in attributes.items()}


def decode_groups(attributes: Mapping[str, Any], job: Job) -> list[GroupLayout]:
    specs = [
        list(x.values()) for x in msgspec.json.decode(attributes["observables"], type=list[dict[str, Any]])
    ]
    observables = msgspec.convert(specs, tuple[ObservableSpec, ...])
    return [
        GroupLayout(
            job.seed, job.model, job.tempering, x.ensemble, x.q, x.lengths, x.temperatures,
            range(*x.replicas), range(*x.job_replicas), observables, x.part, x.is_remainder,
            x.complete_counts,
        )
        for x in msgspec.json.decode(attributes["groups"], type=list[GroupRecord])
    ]  # fmt: skip


def create_group(file: h5py.File, group: GroupLayout) -> None:
    """Allocates every dataset in full, with a dimension scale on each axis."""
    node, ranges = file.create_group(group.name), group.range_indices
    node.attrs.update(q=group.q, range_size=group.range_size, first_replica=group.replicas.start)
    scales: dict[str, Any] = {}

    def get_scale(name: str, values: Any) -> Any:
        if name not in scales:
            indices = (
                np.arange(values.start, values.stop, dtype="<i4") if isinstance(values, range) else values
            )
            scales[name] = node.create_dataset(name, data=indices).id
            h5py.h5ds.set_scale(scales[name], name.encode())
        return scales[name]

    for name, values in {"T": group.temperatures, "N": group.lengths, "distance": group.distances}.items():
        get_scale(name, values)
    for name, spec in group.datasets.items():
        properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        properties.set_fill_time(h5py.h5d.FILL_TIME_NEVER)  # a new file reads as zeros
        space = h5py.h5s.create_simple(group.get_shape(spec, len(group.temperatures), ranges))
        dataset = h5py.h5d.create(node.id, name.encode(), h5py.h5t.py_create(spec.dtype), space, properties)
        axes = [("T", "T", range(0))]
        axes += [
            (
                spec.row_kind.split()[-1],
                spec.row_kind.replace(" ", "_"),
                group.get_row_indices(ranges, spec.row_kind),
            )
        ]
        for label, size in spec.axes.items():
            default = f"{name}_component" if label == "component" else label
            axes.append((label, SCALE_NAMES.get((name, label), default), range(size)))
        for axis, (label, scale_name, indices) in enumerate(axes):
            h5py.h5ds.set_label(dataset, axis, label.encode())
            h5py.h5ds.attach_scale(dataset, get_scale(scale_name, indices), axis)
