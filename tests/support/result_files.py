"""Reads result files with plain h5py."""

from pathlib import Path

import h5py


def read_done_flags(path):
    if not Path(path).exists():
        return []
    with h5py.File(path, locking=False) as file:
        groups = [group for ensemble in file.values() for group in ensemble.values()]
        return [int(flag) for group in groups for flag in group["done"][:].flat]


def read_datasets(path):
    """Returns the bytes of every dataset except the timings, by name."""
    names = []
    with h5py.File(path, locking=False) as file:
        file.visit(names.append)
        datasets = [name for name in names if isinstance(file[name], h5py.Dataset)]
        return {name: file[name][()].tobytes() for name in datasets if not name.endswith("seconds")}
