"""Calls the commands in this process."""

import csv
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from csrlm.cli import main as csrlm_cli
from csrlm.cli.common import log_to_stderr
from csrlm.cli.run import run_coordinator
from csrlm.parallel.cancellation import CancellationToken
from csrlm.parallel.communicator import Communicator
from csrlm_analysis.cli import main as analysis_cli

from support.jobs import write_job


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str


def capture_output(main, *arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main([str(x) for x in arguments])
    return CommandResult(status, out.getvalue(), err.getvalue())


def call_run(*arguments):
    """The run command on one rank, without its signal handlers."""

    def main(argv):
        with log_to_stderr():
            return run_coordinator(Communicator(None), CancellationToken(), argv)

    return capture_output(main, *arguments)


def call_csrlm(*arguments):
    return capture_output(csrlm_cli.main, *arguments)


def call_analyze(*arguments):
    return capture_output(analysis_cli.main, *arguments)


def run_job(job_toml, output="run.h5", *options):
    result = call_run(*write_job(job_toml, output), *options)
    assert result.status == 0, result
    return Path(output)


def read_analysis_json(*arguments):
    result = call_analyze(*arguments, "--json")
    assert result.status == 0, result
    return json.loads(result.out)


def _parse_cell(text):
    try:
        return float(text)
    except ValueError:
        return text


def parse_csv(text):
    return [{key: _parse_cell(x) for key, x in row.items()} for row in csv.DictReader(io.StringIO(text))]


def read_table(*arguments):
    result = call_analyze("table", *arguments, "--csv")
    assert result.status == 0, result
    return parse_csv(result.out)


def read_table_lines(*arguments):
    """The lines of the CSV table, without the job's name."""
    result = call_analyze("table", *arguments, "--csv")
    assert result.status == 0 and result.out, result
    return [line.partition(",")[2] for line in result.out.splitlines()]
