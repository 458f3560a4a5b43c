"""The messages between rank 0 (the coordinator) and the other ranks (the workers).

A member of a process group first receives its shared task. A worker then requests a list of tasks, and sends
its previous results only after the reply. Both ranks are then awake for the transfer. Each worker receives
exactly one SHUTDOWN, as a reply or as an interruption, and then sends any checkpoint, and one message with
`is_exiting`. So no message is unmatched at the end.
"""

from pathlib import Path
from typing import NamedTuple

from csrlm.kernels.base import ProfileFunction
from csrlm.sampling.task import Task
from csrlm.storage.layout import Arrays, GroupLayout

SHUTDOWN = "shutdown"


class DeviceQuery(NamedTuple):
    """Broadcast by rank 0 before the plan, if the kernel is an accelerator."""

    kernel_name: str


class RunPlan(NamedTuple):
    """Broadcast by rank 0 before the first task."""

    groups: list[GroupLayout]  # of all files, each with only the observables that this run measures
    paths: list[Path]  # of each group's file
    kernel_name: str
    has_parallel_writes: bool
    process_groups: list[list[int]]  # the ranks that share each of the first tasks
    device_ids: dict[int, str]  # by the rank that drives each
    job_directory: Path = Path()  # where the modules of the observables may lie


class Assignment(NamedTuple):
    tasks: list[Task]  # one, unless they are for the device
    is_for_device: bool = False
    checkpoint: bytes | None = None  # from which the task resumes


class Checkpoint(NamedTuple):
    task: Task
    state: bytes


class TaskResult(NamedTuple):
    task: Task
    arrays: Arrays
    is_from_device: bool = False


class WorkerMessage(NamedTuple):
    """With at most `rank` and `estimate_profile` set, it requests the next assignment."""

    rank: int
    result: TaskResult | None = None
    stop_reason: str = ""
    is_exiting: bool = False
    checkpoint: Checkpoint | None = None
    estimate_profile: ProfileFunction | None = None  # of the rank's device
    progress: float = 0  # the further fraction of the device's assignment that is done
