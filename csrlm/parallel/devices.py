"""Assigns each accelerator device to one rank."""

from collections.abc import Sequence

from csrlm.errors import InputError
from csrlm.kernels.registry import ACCELERATORS
from csrlm.parallel.communicator import Communicator


def discover_devices(communicator: Communicator, kernel_name: str) -> dict[int, str]:
    """Collective. Returns the device ID of each rank that drives one; raises InputError on rank 0 for none.

    Every rank lists its devices, because a batch system may show each rank different ones.
    """
    try:
        device_ids, error = ACCELERATORS[kernel_name].list_devices(), None
    except InputError as raised:
        device_ids, error = [], raised
    assignment = assign_devices(communicator.allgather(device_ids))
    if error and not assignment and communicator.rank == 0:
        raise error
    return assignment


def assign_devices(visible_ids: Sequence[Sequence[str]]) -> dict[int, str]:
    """Takes the device IDs that each rank sees. Rank 0 comes last, because it also serves the others."""
    assignment: dict[int, str] = {}
    for rank in reversed(range(len(visible_ids))):
        if unused := [device_id for device_id in visible_ids[rank] if device_id not in assignment.values()]:
            assignment[rank] = unused[-1]
    return assignment
