"""The options of the run command."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from csrlm.cli.common import ArgumentParser
from csrlm.config.job_file import parse_output_path, read_job_file
from csrlm.kernels.registry import DEFAULT_KERNEL, KERNEL_NAMES, create_kernel
from csrlm.parallel.slurm import parse_duration
from csrlm.sampling.functions import create_specs, load_functions
from csrlm.storage.directory import assign_paths
from csrlm.storage.grouping import build_groups
from csrlm.storage.layout import FileLayout, Shard


@dataclass(frozen=True)
class RunOptions:
    layouts: dict[Path, FileLayout]  # what the job asks of each result file
    name: str
    output: Path
    scan_keys: tuple[str, ...]  # if there are any, `output` is the directory of the files
    job_directory: Path
    kernel_name: str  # as specified; each rank resolves it for its own processor
    cpu_kernel_name: str  # on this rank
    writer: str
    walltime: float | None
    dry_run: bool
    quiet: bool


def parse_run_options(argv: Sequence[str] | None) -> RunOptions:
    """Parses the command line and the job file that it names. Raises InputError for either."""
    parser = ArgumentParser(
        prog="python -m csrlm.mpi_run",
        description="Runs or resumes a job, on any number of MPI ranks.",
        epilog="Exit status: 0 finished, 75 stopped early and resumable, 2 invalid input, 1 anything else.",
    )
    parser.add_argument("job", type=Path, help="the job file (TOML)")
    parser.add_argument(
        "--output", metavar="PATH", help="the result file or a scan's directory, in place of the job's"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="override a key, as in model.s=0.7"
    )
    parser.add_argument("--walltime", type=_parse_walltime, metavar="HH:MM:SS", help="stop by this time")
    parser.add_argument("--dry-run", action="store_true", help="print the grid and its cost; write nothing")
    parser.add_argument("--shard", type=_parse_shard, default=Shard(), metavar="I/N", help="only part I of N")
    parser.add_argument(
        "--kernel", default=DEFAULT_KERNEL, help=f"{', '.join(KERNEL_NAMES)} (default %(default)s)"
    )
    parser.add_argument(
        "--writer", default="auto", choices=("auto", "rank0"), help="rank0 turns parallel HDF5 off"
    )
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    options = parser.parse_args(argv)

    (jobs, scan_keys, output, sources), shard = read_job_file(options.job, options.set), options.shard
    if options.output is not None:
        output = parse_output_path(options.output, "--output", bool(scan_keys))
    elif shard.total > 1:
        stem, suffix = (output.name, "") if scan_keys else (output.stem, output.suffix)
        output = output.with_name(f"{stem}.shard-{shard.number}-of-{shard.total}{suffix}")
    paths = assign_paths(output, jobs, scan_keys) if scan_keys else [output]
    functions, digests = load_functions(sources, job_directory := options.job.resolve().parent)
    layouts = {
        path: FileLayout(build_groups(job, shard, create_specs(sources, functions, digests, job)), shard)
        for path, job in zip(paths, jobs, strict=True)
    }
    for layout in layouts.values():
        layout.estimate_file_size()
    return RunOptions(
        layouts,
        options.job.stem,
        output,
        scan_keys,
        job_directory,
        options.kernel,
        create_kernel(options.kernel, jobs[0].model).name,
        options.writer,
        options.walltime,
        options.dry_run,
        options.quiet,
    )


def _parse_walltime(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _parse_shard(text: str) -> Shard:
    match = re.fullmatch(r"(\d+)/([1-9]\d{0,8})", text)
    if not match or int(match[1]) > int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r}: expected I/N with I from 1 to N, such as 3/16")
    # 0 stands for N, so that a job array that counts from 0 also covers every shard.
    return Shard(int(match[1]) or int(match[2]), int(match[2]))
