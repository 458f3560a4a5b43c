"""The result files and checkpoints of one run, on rank 0."""

import logging
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from csrlm.cli.run_options import RunOptions
from csrlm.errors import InputError, RunInterrupted
from csrlm.parallel.cancellation import CancellationToken
from csrlm.parallel.messages import Checkpoint, TaskResult
from csrlm.sampling.task import Task
from csrlm.storage.checkpoints import CheckpointStore, TaskKey, compute_stream_digest
from csrlm.storage.layout import count_samples
from csrlm.storage.lock import hold_scan_lock, hold_writer_lock
from csrlm.storage.monitor import OutputMonitor
from csrlm.storage.provenance import Provenance
from csrlm.storage.resume import FilePlan, prepare_result_file
from csrlm.storage.writer import Writer

logger = logging.getLogger(__name__)


class RunOutputs:
    """The `TaskStore` of a run. A task's group index counts through the groups of all files."""

    def __init__(
        self, options: RunOptions, provenance: Provenance, token: CancellationToken, cleanup: ExitStack
    ) -> None:
        """Locks and prepares the files. Raises InputError or OSError if that is impossible."""
        self._options, self._provenance, self._token = options, provenance, token
        for path in options.layouts:
            if path.exists() and not path.is_file():
                raise InputError(f"output = {str(path)!r} cannot be written: it is not a regular file")
        hold_lock = hold_scan_lock if options.scan_keys else hold_writer_lock
        cleanup.enter_context(hold_lock(options.output.resolve()))
        self._requests = {path.resolve(): layout for path, layout in options.layouts.items()}
        self._plans = {path: self._prepare_file(path) for path in self._requests}
        self.extensions = {
            path: x for path in options.layouts if (x := self._plans[path.resolve()]).is_extended
        }
        self._monitors = {
            x.resolve(): cleanup.enter_context(closing(OutputMonitor(x))) for x in options.layouts
        }
        self.writers: dict[Path, Writer] = {}
        self.total_count = sum(layout.sample_count for layout in self._requests.values())

        self.paths = [path for path, plan in self._plans.items() for _ in plan.layout.groups]
        self.groups = [
            replace(group, observables=self._requests[path].observables)
            for path, plan in self._plans.items()
            for group in plan.layout.groups
        ]
        self.pending = [mask for plan in self._plans.values() for mask in plan.pending]
        for group, mask in zip(self.groups, self.pending, strict=True):
            if group.has_replica_exchange:  # a ladder is redone at all its temperatures
                mask[:] = mask.any(axis=0)
        self._written = [np.zeros_like(mask) for mask in self.pending]

        self._stores = {path: CheckpointStore(path) for path in self._plans}
        self.checkpoint_tasks: dict[Task, TaskKey] = {}  # the unfinished ones that have a checkpoint
        self.saved_tasks: set[Task] = set()  # those among them whose checkpoint this run wrote
        for path, store in self._stores.items():
            cleanup.callback(store.remove_if_empty)
            self._match_checkpoints(path, store)

    def count_pending_samples(self) -> int:
        return count_samples(self.groups, self.pending)

    def write_result(self, result: TaskResult) -> None:
        index, temperature_indices, ranges = task = result.task
        path, group = self.paths[index], self.groups[index]
        self.writers[path].write_ranges(group, temperature_indices, ranges, result.arrays)
        self.pending[index][temperature_indices, group.get_range_slice(ranges)] = False
        self._written[index][temperature_indices, group.get_range_slice(ranges)] = True
        if not self._monitors[path].is_intact():
            self._token.request_stop("a change to the output file")
        elif key := self.checkpoint_tasks.pop(task, None):
            self._monitors[path].sync_output()  # so that a node's crash leaves the result or the checkpoint
            self._stores[path].remove_state(key)
        self.saved_tasks.discard(task)

    def write_checkpoint(self, checkpoint: Checkpoint) -> None:
        index, temperature_indices, ranges = task = checkpoint.task
        group, replicas = self.groups[index], self.groups[index].get_row_indices(ranges)
        temperatures = tuple(group.temperatures[k] for k in temperature_indices)
        key = TaskKey(compute_stream_digest(group), temperatures, replicas.start, replicas.stop)
        if self._stores[self.paths[index]].write_state(key, checkpoint.state):
            self.checkpoint_tasks[task] = key
            self.saved_tasks.add(task)

    def read_checkpoint(self, task: Task) -> bytes | None:
        key = self.checkpoint_tasks.get(task)
        return key and self._stores[self.paths[task.group_index]].read_state(key)

    def verify_files(self) -> None:
        """Raises OutputLostError, for all of them together, unless each path has this run's results."""
        errors = []
        for path, plan in self._plans.items():
            written = [mask for mask, owner in zip(self._written, self.paths, strict=True) if owner == path]
            try:
                self._monitors[path].verify_output(plan.layout, written)
            except OSError as error:
                errors.append(error)
        if errors:
            raise OSError("; ".join(map(str, errors)))

    def compact_files(self) -> None:
        """After a finished run: removes the remainders that it replaced, and records what is complete."""
        for path, plan in self._plans.items():
            if any(
                x.any() for x, owner in zip(self._written, self.paths, strict=True) if owner == path
            ) and any(
                x.is_remainder or (x.model.t and x.replicas.stop > self._requests[path].job.replicas)
                for x in plan.layout.groups
            ):
                try:
                    self._prepare_file(path)
                except (InputError, OSError, RunInterrupted) as error:
                    logger.info(
                        "%s is complete, but was not compacted: %s", path, self._token.reason or error
                    )

    def _prepare_file(self, path: Path) -> FilePlan:
        name, poll = self._options.name, self._token.raise_if_cancelled
        return prepare_result_file(path, self._requests[path], name, self._provenance, poll)

    def _match_checkpoints(self, path: Path, store: CheckpointStore) -> None:
        """Finds the task of each checkpoint. One for other samples stays, for the job that asks for them."""
        indices: dict[str, list[int]] = {}
        for index in (k for k, owner in enumerate(self.paths) if owner == path):
            indices.setdefault(compute_stream_digest(self.groups[index]), []).append(index)
        unclaimed = [mask.copy() for mask in self.pending]
        for key in store.iterate_keys():
            for index in indices.get(key.stream_digest, ()):
                if not (task := self._locate_task(index, key)):
                    continue
                cells = task.temperature_indices, self.groups[index].get_range_slice(task.ranges)
                if unclaimed[index][cells].all():
                    unclaimed[index][cells], self.checkpoint_tasks[task] = False, key
                elif self._plans[path].done[index - self.paths.index(path)][cells].any():
                    store.remove_state(key)
                break

    def _locate_task(self, index: int, key: TaskKey) -> Task | None:
        group, replicas = self.groups[index], range(key.first_replica, key.replica_stop)
        first = (
            group.temperatures.index(key.temperatures[0]) if key.temperatures[0] in group.temperatures else 0
        )
        rows = range(first, first + len(key.temperatures))
        ranges = range(replicas.start // group.range_size, -(-replicas.stop // group.range_size))
        is_inside = replicas.start >= group.replicas.start and group.get_row_indices(ranges) == replicas
        is_match = (
            is_inside
            and ranges[-1] in group.range_indices
            and group.temperatures[first : rows.stop] == key.temperatures
        )
        return Task(index, rows, ranges) if is_match else None
