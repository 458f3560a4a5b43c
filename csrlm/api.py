"""Sentences as NumPy arrays, with no job file and no MPI."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any, overload

import numpy as np

from csrlm.config.arguments import normalize_scalar, normalize_value, parse_input_path, parse_integer
from csrlm.config.grid import match_grid_value
from csrlm.config.parser import parse_job
from csrlm.config.schema import Job
from csrlm.errors import InputError
from csrlm.kernels.base import Device, Kernel, Letters, create_growth_state
from csrlm.kernels.registry import ACCELERATORS, DEFAULT_KERNEL, create_kernel
from csrlm.sampling.ensembles import find_cpu_only_key
from csrlm.sampling.growth import initialize_replicas, select_batch_size
from csrlm.storage.layout import PADDING_VALUE

logger = logging.getLogger(__name__)

MAX_LETTER_COUNT = 2**32
MAX_FIRST_INDEX = 2**62 - 1


@overload
def sample(N: int, *, T: float, q: float, **options: Any) -> Letters: ...
@overload
def sample(N: Sequence[int], *, T: float, q: float, **options: Any) -> dict[int, Letters]: ...
def sample(
    N: int | Sequence[int],
    *,
    T: float,
    q: float,
    count: int = 1,
    seed: int = 1,
    first: int = 0,
    kernel: str = DEFAULT_KERNEL,
    **model: object,
) -> Letters | dict[int, Letters]:
    """Grows sentences to length N. They equal the replicas of a job with the same keys.

    Parameters
    ----------
    N, T, q
        The length or a list of lengths, the temperature, and the probability of growth in a step.
    count, first
        The number of sentences, and the replica index of the first.
    seed
        The job's seed.
    kernel
        As the run command's `--kernel`. "cuda" uses the first GPU. All kernels give the same sentences.
    **model
        Keys of a job's [model] section, such as `K=3` or `field=[0.1, 0]`. Rounding errors are removed, so
        `s=0.3 * 3` and `s=np.float32(0.9)` give the random stream of 0.9.

    Returns
    -------
    uint8 [count, N]
        Letters from 0 to K − 1. With t > 0, 255 follows the end of a sentence that terminated early. For a
        list of lengths it is a dictionary by length, in which each row is one sentence as it grows.
    """
    first, count = parse_integer("first", first, 0), parse_integer("count", count, 1)
    if first > MAX_FIRST_INDEX:
        raise InputError(f"first = {first}: expected a replica index up to {MAX_FIRST_INDEX}")
    model = {key: normalize_value(value) for key, value in model.items() if value is not None}
    return _select_lengths(_grow_sentences(_create_job(N, T, q, count, seed, model), first, kernel), N)


def regrow(
    file: str | os.PathLike[str],
    replica: int,
    *,
    q: float | None = None,
    T: float | None = None,
    N: int | Sequence[int] | None = None,
    count: int = 1,
    kernel: str = DEFAULT_KERNEL,
) -> Letters | dict[int, Letters]:
    """Grows replicas of a result file again, in full.

    Parameters
    ----------
    file
        The result file.
    replica, count
        The index of the first replica, and the number of replicas.
    q, T
        A grid point. Either may be omitted where the file has only one value.
    N
        Any length or lengths; by default the file's longest.
    kernel
        As in `sample`.

    Returns
    -------
    uint8 [count, N]
        As `sample` returns them.
    """
    from csrlm.storage.reader import ResultFile  # sample() does not need h5py

    replica, count = parse_integer("replica", replica, 0), parse_integer("count", count, 1)
    with ResultFile(parse_input_path("file", file)) as source:
        source.validate_stream_version()
        job = source.job
    if job.tempering.during_growth:
        raise InputError(f"{file} is tempered-growth, where a sentence depends on its whole ladder")
    if replica + count > job.replicas:
        raise InputError(f"replica = {replica}, count = {count}: {file} has replicas 0 to {job.replicas - 1}")
    q = match_grid_value("q", [x for x in job.grid.q if x or q == 0], q)
    T = match_grid_value("T", job.grid.temperatures, T)
    N = job.grid.lengths[-1] if N is None else N
    # The stored model is not normalized, because its exact digits name its random stream.
    job = _create_job(N, T, q, count, job.seed, job.model.get_non_default_values())
    return _select_lengths(_grow_sentences(job, replica, kernel), N)


def _select_lengths(snapshots: dict[int, Letters], N: object) -> Letters | dict[int, Letters]:
    return snapshots if isinstance(normalize_value(N), list) or len(snapshots) > 1 else snapshots.popitem()[1]


def _create_job(N: object, T: float, q: float, count: int, seed: int, model: Mapping[str, object]) -> Job:
    grid = {"temperatures": normalize_scalar(T), "q": normalize_scalar(q), "lengths": normalize_value(N)}
    job = parse_job({"seed": normalize_scalar(seed), "replicas": count, "model": model, "grid": grid})
    if len(job.grid.temperatures) * len(job.grid.q) > 1:
        raise InputError("T and q must each be one number")
    return job


def _grow_sentences(job: Job, first: int, kernel_name: str) -> dict[int, Letters]:
    [q], [T], lengths, count, model = (
        job.grid.q,
        job.grid.temperatures,
        job.grid.lengths,
        job.replicas,
        job.model,
    )
    if not q:
        raise InputError("q = 0 grows nothing; run it as a job, and read the file's sentences")
    if count * sum(lengths) > MAX_LETTER_COUNT:
        raise InputError(f"count × N is {count * sum(lengths)} letters; the limit is {MAX_LETTER_COUNT}")
    snapshots, kernel = (
        {N: np.empty((count, N), np.uint8) for N in lengths},
        create_kernel(kernel_name, model),
    )
    device, batch_size = _open_device(kernel_name, kernel, lengths[-1]), select_batch_size(kernel, q, lengths)
    if device:
        batch_size = max(1, min(device.profile.capacity, 8 * device.profile.lane_count))
    for rows in (slice(start, start + batch_size) for start in range(0, count, batch_size)):
        initial = initialize_replicas(model, job.seed, q, [T], range(first, first + count)[rows])
        if device:
            for batch in device.grow_sentences(*initial, T, q, lengths):
                snapshots[batch.length][rows] = batch.read_letters(range(batch.length))
            continue
        kernel.grow(state := create_growth_state(model, *initial, lengths), T, q)
        for N, letters in snapshots.items():
            letters[rows] = state.get_snapshot(N)
            for row in np.flatnonzero(state.lengths < N):  # it terminated
                letters[rows][row, : state.lengths[row]] = state.get_snapshot(lengths[-1])[
                    row, : state.lengths[row]
                ]
                letters[rows][row, state.lengths[row] :] = PADDING_VALUE
    return snapshots


def _open_device(kernel_name: str, kernel: Kernel, max_length: int) -> Device | None:
    if not (accelerator := ACCELERATORS.get(kernel_name)):
        return None
    device_id = accelerator.list_devices()[0]
    if key := find_cpu_only_key(kernel.model):
        logger.warning("the %s kernel does not cover growth with %s, which runs on the CPU", kernel_name, key)
        return None
    return accelerator.open_device(device_id, kernel.model, max_length, kernel.poll)
