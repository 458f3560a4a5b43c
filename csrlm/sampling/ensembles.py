"""Computes one task of any ensemble. It sees no files, and no ranks outside its process group."""

import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from csrlm.config.schema import Model
from csrlm.kernels.base import Device, Kernel
from csrlm.sampling.checkpoint import decode_state, encode_state
from csrlm.sampling.equilibrium import ParallelTemperingRun
from csrlm.sampling.functions import Functions
from csrlm.sampling.growth import GrowthSampler, sample_growth_on_device
from csrlm.sampling.measurements import MeasurementBuffer
from csrlm.sampling.task import ProcessGroup, Sampler, Task
from csrlm.sampling.tempered_growth import TemperedGrowthSampler
from csrlm.storage.layout import Arrays, Ensemble, GroupLayout

SAMPLERS: dict[Ensemble, Callable[[MeasurementBuffer, ProcessGroup], Sampler]] = {
    "growth": GrowthSampler,
    "equilibrium": ParallelTemperingRun,
    "tempered-growth": TemperedGrowthSampler,
}
BUFFER_PREFIX = "buffer/"  # of the measurements in a checkpoint


class TaskRun:
    """One task, from its start or from a checkpoint. Its methods are collective over `processes`."""

    def __init__(
        self,
        group: GroupLayout,
        task: Task,
        kernel: Kernel,
        processes: ProcessGroup,
        checkpoint: bytes | None = None,
        functions: Functions | None = None,
    ) -> None:
        self._start_time, self._earlier_seconds, self._processes = time.perf_counter(), 0.0, processes
        self._buffer = MeasurementBuffer(group, task, kernel, functions or {})
        self._sampler = SAMPLERS[group.ensemble](self._buffer, processes)
        if checkpoint:
            state = decode_state(checkpoint)
            self._earlier_seconds = float(state["seconds"])
            self._buffer.arrays = {name: state[BUFFER_PREFIX + name] for name in self._buffer.arrays}
            self._sampler.import_state(state)

    def compute_arrays(self) -> Arrays:
        """Returns the task's rows of every dataset, as [temperature, row, ...].

        After a RunInterrupted, another call continues.
        """
        self._sampler.collect_samples()
        buffer = self._buffer
        buffer.arrays = {name: self._processes.allreduce_bits(x) for name, x in buffer.arrays.items()}
        return buffer.finalize_arrays(self._count_core_seconds())

    def export_checkpoint(self) -> bytes | None:
        """Returns None except on the first rank. Any number of ranks, with any kernel, can resume from it."""
        state = self._sampler.export_state() | {BUFFER_PREFIX + k: x for k, x in self._buffer.arrays.items()}
        state = {name: self._processes.allreduce_bits(array) for name, array in state.items()}
        state["seconds"] = np.array(self._count_core_seconds())
        return None if self._processes.rank else encode_state(state)

    def _count_core_seconds(self) -> float:
        return self._earlier_seconds + (time.perf_counter() - self._start_time) * self._processes.size


def can_run_on_device(group: GroupLayout) -> bool:
    return group.ensemble == "growth" and not find_cpu_only_key(group.model)


def find_cpu_only_key(model: Model) -> str | None:
    """Returns a description of a key that no device covers."""
    keys = "coupling", "field", "distance_weights", "growth_matrix"
    conditions = {"t > 0": model.t, "J < 0": model.J < 0, "Glauber acceptance": model.acceptance == "glauber"}
    return next(
        (name for name, x in (conditions | {key: getattr(model, key) for key in keys}).items() if x), None
    )


def run_device_tasks(
    groups: Sequence[GroupLayout],
    tasks: Sequence[Task],
    kernel: Kernel,
    device: Device,
    on_progress: Callable[[float], None],
    functions: Functions,
) -> Iterator[Arrays]:
    """Computes the tasks together, and yields each one's arrays. Their groups may differ only in q."""
    start_time = time.perf_counter()
    buffers = [MeasurementBuffer(groups[task.group_index], task, kernel, functions) for task in tasks]
    sample_growth_on_device(buffers, device, on_progress)
    step_counts = [buffer.sentence_count / buffer.group.q for buffer in buffers]
    step_time = (time.perf_counter() - start_time) / sum(step_counts)
    return (
        buffer.finalize_arrays(count * step_time) for buffer, count in zip(buffers, step_counts, strict=True)
    )
