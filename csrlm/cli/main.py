"""The `csrlm` command: copies the shipped jobs, samples sentences, and merges shards."""

import argparse
import logging
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from csrlm.cli.common import EXIT_INCOMPLETE, EXIT_SUCCESS, ArgumentParser, disable_hdf5_locking, run_command
from csrlm.cli.sample import add_sample_options
from csrlm.config.job_file import parse_output_path
from csrlm.version import __version__

logger = logging.getLogger(__name__)


def write_jobs(options: argparse.Namespace) -> None:
    options.directory.mkdir(parents=True, exist_ok=True)
    for source in sorted(files("csrlm.jobs").iterdir(), key=lambda source: source.name):
        if not source.name.endswith((".toml", ".sbatch", ".pbs", ".sh")):
            continue
        target = options.directory / source.name
        if target.exists() and target.read_bytes() != source.read_bytes():
            logger.warning("kept your %s, which differs from the shipped one", target)
        else:
            target.write_bytes(source.read_bytes())
            print(target)


def merge_shards(options: argparse.Namespace) -> int:
    from csrlm.storage.merge import merge_directories, merge_files  # after disable_hdf5_locking()

    is_scan = all(path.is_dir() for path in options.inputs)
    merge = merge_directories if is_scan else merge_files
    done_count, total_count = merge(parse_output_path(options.output, "OUT", is_scan), options.inputs)
    is_complete = done_count == total_count
    if not is_complete:
        logger.warning(
            "the merged file is incomplete; merge the missing shards into it, or run its job on it"
        )
    status = "finished" if is_complete else "incomplete"
    print(f"{options.output}: {status}, {done_count} of {total_count} samples")
    return EXIT_SUCCESS if is_complete else EXIT_INCOMPLETE


def main(argv: Sequence[str] | None = None) -> int:
    disable_hdf5_locking()
    parser = ArgumentParser(prog="csrlm", epilog="Jobs are run with: python -m csrlm.mpi_run JOB")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True)

    jobs = commands.add_parser("jobs", help="write the shipped jobs and batch scripts")
    jobs.add_argument("directory", type=Path, metavar="DIR")
    jobs.set_defaults(command=write_jobs)

    add_sample_options(commands.add_parser("sample", help="print or save sentences", allow_abbrev=False))

    merge = commands.add_parser("merge", help="join the shards of one job")
    merge.add_argument("output", metavar="OUT")
    merge.add_argument("inputs", type=Path, nargs="+", metavar="IN")
    merge.set_defaults(command=merge_shards)
    return run_command(parser, argv)
