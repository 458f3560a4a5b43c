"""The run command on rank 0, the only rank that reads the input and reports to the user."""

import logging
import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from csrlm.cli.common import EXIT_FAILURE, EXIT_INCOMPLETE, EXIT_INVALID_INPUT, EXIT_SUCCESS, set_log_level
from csrlm.cli.dry_run import describe_additions, describe_run
from csrlm.cli.outputs import RunOutputs
from csrlm.cli.progress import ProgressReporter
from csrlm.cli.run_options import RunOptions, parse_run_options
from csrlm.errors import InputError, RunInterrupted
from csrlm.kernels.registry import ACCELERATORS
from csrlm.parallel.cancellation import CancellationToken
from csrlm.parallel.communicator import Communicator
from csrlm.parallel.coordinator import Coordinator
from csrlm.parallel.devices import discover_devices
from csrlm.parallel.messages import DeviceQuery, RunPlan
from csrlm.parallel.scheduler import Scheduler
from csrlm.sampling.ensembles import can_run_on_device, find_cpu_only_key
from csrlm.storage.layout import GroupLayout
from csrlm.storage.parallel_io import has_parallel_hdf5, open_parallel_writers
from csrlm.storage.provenance import collect_provenance
from csrlm.storage.writer import Writer

logger = logging.getLogger(__name__)


def run_coordinator(communicator: Communicator, token: CancellationToken, argv: Sequence[str] | None) -> int:
    """Runs the command, and returns its exit status, which it also broadcasts to the workers."""
    with ExitStack() as cleanup:
        status = _prepare_and_run(communicator, token, argv, cleanup)
    communicator.broadcast(status)
    return status


def _prepare_and_run(
    communicator: Communicator, token: CancellationToken, argv: Sequence[str] | None, cleanup: ExitStack
) -> int:
    try:
        options = parse_run_options(argv)
        if options.quiet:
            set_log_level(logging.WARNING)
        if options.dry_run:
            print(describe_run(options))
            return EXIT_SUCCESS
        token.set_deadline(options.walltime, communicator.size)
        device_ids, kernel_name = {}, options.cpu_kernel_name
        if options.kernel_name in ACCELERATORS:
            communicator.broadcast(DeviceQuery(options.kernel_name))
            device_ids = discover_devices(communicator, options.kernel_name)
            kernel_name = f"{options.kernel_name} and {kernel_name}"
        provenance = collect_provenance(ranks=communicator.size, kernel=kernel_name)
        outputs = RunOutputs(options, provenance, token, cleanup)
    except (InputError, OSError) as error:
        logger.error("error: %s", error)
        return EXIT_INVALID_INPUT
    except SystemExit:  # --help
        return EXIT_SUCCESS
    except RunInterrupted:
        logger.warning("stopped by %s before finishing any task", token.reason)
        print(f"{options.output}: stopped, 0 new samples")
        return EXIT_INCOMPLETE
    return _compute_missing_ranges(communicator, token, options, outputs, device_ids)


def _compute_missing_ranges(
    communicator: Communicator,
    token: CancellationToken,
    options: RunOptions,
    outputs: RunOutputs,
    device_ids: dict[int, str],
) -> int:
    groups, rank_count, initial_count = outputs.groups, communicator.size, outputs.count_pending_samples()
    available_time = token.remaining_time * rank_count if not device_ids else math.inf
    scheduler = Scheduler(
        groups, outputs.pending, options.kernel_name, outputs.checkpoint_tasks, available_time
    )
    for path, file_plan in outputs.extensions.items():
        logger.warning("extending %s by %s", path, describe_additions(file_plan, options.kernel_name))
    is_parallel = rank_count > 1 and options.writer == "auto" and has_parallel_hdf5()
    if device_ids:
        _log_device_use(options, groups, len(device_ids))
    device_ids = device_ids if scheduler.device_queue else {}
    cpu_ranks = [rank for rank in range(rank_count) if rank not in device_ids]
    shared_tasks, size = scheduler.pop_shared_tasks(len(cpu_ranks)) if cpu_ranks else ([], 1)
    process_groups = [cpu_ranks[k * size : (k + 1) * size] for k in range(len(shared_tasks))]
    plan = RunPlan(
        groups,
        outputs.paths,
        options.kernel_name,
        is_parallel,
        process_groups,
        device_ids,
        options.job_directory,
    )
    communicator.broadcast(plan)
    with ExitStack() as stack:
        writers: dict[Path, Writer] = {}
        if is_parallel and communicator.comm:
            writers, cause = open_parallel_writers(communicator.comm, plan.paths, stack)
            if cause:
                logger.info("parallel HDF5 is off, because %s", cause)
        details = [f"{options.cpu_kernel_name} kernel", f"writes through {'mpio' if writers else 'rank 0'}"]
        details += [f"ladders on groups of {size} ranks"] * bool(shared_tasks)
        details += [
            f"resuming {_format_count(n, 'checkpoint')}" for n in [len(outputs.checkpoint_tasks)] if n
        ]
        ranks = f"{_format_count(rank_count, 'rank')} ({', '.join(details)})"
        logger.info("%d of %d samples to compute on %s", initial_count, outputs.total_count, ranks)
        outputs.writers = writers or {x: stack.enter_context(Writer(x)) for x in dict.fromkeys(plan.paths)}
        progress = ProgressReporter(scheduler.total_duration)
        Coordinator(communicator, plan, token, scheduler, outputs, progress.add_work).run_tasks(shared_tasks)
        progress.close()
        pending_count, total_count = outputs.count_pending_samples(), outputs.total_count
        done_count = max(total_count - pending_count, 0)  # the last range may exceed the job
        counts = f"{initial_count - pending_count} new samples, {done_count} of {total_count} in all"
        if pending_count:
            # Before the slow part of the shutdown: a batch script needs this line to requeue.
            saved = f", {_format_count(n, 'new checkpoint')}" if (n := len(outputs.saved_tasks)) else ""
            print(f"{options.output}: stopped, {counts}{saved}", flush=True)
    try:
        outputs.verify_files()
    except OSError as error:
        logger.error("error: %s", error)
        return EXIT_FAILURE
    if pending_count:
        has_progress = pending_count < initial_count or outputs.saved_tasks
        suffix = "; the same command resumes" if has_progress else " before finishing any task"
        logger.warning("stopped by %s%s", token.reason, suffix)
        return EXIT_INCOMPLETE
    outputs.compact_files()
    print(f"{options.output}: finished, {counts}", flush=True)
    return EXIT_SUCCESS


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)


def _log_device_use(options: RunOptions, groups: Sequence[GroupLayout], device_count: int) -> None:
    if any(map(can_run_on_device, groups)):
        logger.info("growth runs on %d GPU%s, and on any free cores", device_count, "s" * (device_count > 1))
    names = dict.fromkeys(
        f"growth with {find_cpu_only_key(group.model)}"
        if group.ensemble == "growth"
        else f"the {group.ensemble} ensemble"
        for group in groups
        if not can_run_on_device(group)
    )
    for name in names:
        logger.warning("the %s kernel does not cover %s, which runs on the CPU", options.kernel_name, name)
