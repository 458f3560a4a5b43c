"""The directory of a scan, which has a result file for each model."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from csrlm.config.schema import Job, Model
from csrlm.errors import InputError
from csrlm.storage.filesystem import is_nonempty_file
from csrlm.storage.reader import ResultFile


def list_directory(directory: Path) -> list[Path]:
    """Omits hidden files, such as the `._NAME.h5` that macOS leaves on other file systems."""
    return sorted(path for path in directory.glob("[!.]*.h5") if is_nonempty_file(path))


def find_result_files(paths: Iterable[Path]) -> list[Path]:
    """Replaces each directory by its result files, and removes repeats."""
    found = []
    for path in paths:
        if not (files := list_directory(path) if path.is_dir() else [path]):
            raise InputError(f"{path} is a directory without result files")
        found += files
    return list(dict.fromkeys(found))


def read_models(paths: Iterable[Path]) -> dict[Path, Model]:
    models = {}
    for path in paths:
        with ResultFile(path) as file:
            models[path] = file.job.model
    return models


def assign_paths(directory: Path, jobs: Sequence[Job], scan_keys: Sequence[str]) -> list[Path]:
    """Returns each job's file: the one that has its model, or else a name such as `K=2,s=0.9.h5`."""
    models, paths = read_models(list_directory(directory)), []
    by_model = {model: path for path, model in reversed(models.items())}
    for job in jobs:
        path = directory / (",".join(f"{key}={getattr(job.model, key)}" for key in scan_keys) + ".h5")
        paths.append(path if models.get(path) == job.model else by_model.get(job.model, path))
    return paths
