"""The subcommands `status` and `table`."""

import logging
import sys
from argparse import Namespace
from functools import partial

from csrlm.errors import InputError
from csrlm.storage.directory import find_result_files
from csrlm_analysis.cli.common import Subparsers, add_command, add_selection_options, open_results
from csrlm_analysis.data.result import load_series, open_result
from csrlm_analysis.formatting import Row, format_latex, format_table, list_keys, write_csv
from csrlm_analysis.reports.status import format_status
from csrlm_analysis.reports.tables import iterate_component_rows, iterate_estimate_rows, iterate_finished_rows
from csrlm_analysis.stats.estimate import Estimate

logger = logging.getLogger(__name__)


def add_status_parser(subparsers: Subparsers) -> None:
    add_command(
        subparsers, "status", run_status, "the progress of a run, and its replica-exchange statistics"
    )


def run_status(arguments: Namespace) -> None:
    for index, path in enumerate(find_result_files(arguments.files)):
        with open_result(path) as result:
            print("\n" * bool(index) + format_status(result))


def add_table_parser(subparsers: Subparsers) -> None:
    description = "estimates with jackknife errors, one row for each q, T and N"
    parser = add_command(subparsers, "table", run_table, description)
    add_selection_options(parser)
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--csv", action="store_true", help="every number in full, as CSV")
    formats.add_argument("--latex", action="store_true", help="as a LaTeX table")
    parser.add_argument("--columns", metavar="A,B", help="only these estimates, as in M,chi,binder")
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--finished", action="store_true", help="with t > 0: finished sentences by length")
    kinds.add_argument("--observable", metavar="NAME", help="a row for each component of this observable")


def run_table(arguments: Namespace) -> None:
    with open_results(arguments) as (results, selection):
        if arguments.finished and not all(result.job.model.t for result in results):
            raise InputError("--finished needs model.t above 0; at t = 0 no sentence finishes")
        iterate_rows = iterate_finished_rows if arguments.finished else iterate_estimate_rows
        if arguments.observable:
            iterate_rows = partial(iterate_component_rows, arguments.observable)
        rows = [row for series in load_series(results, selection) for row in iterate_rows(series, selection)]
        if rows and arguments.columns:
            rows = _select_columns(rows, [name.strip() for name in arguments.columns.split(",")])
        if not rows:
            logger.warning("the selection has no usable samples yet")
        elif arguments.csv:
            write_csv(rows, sys.stdout)
        else:
            print(format_latex(rows) if arguments.latex else format_table(rows))


def _select_columns(rows: list[Row], names: list[str]) -> list[Row]:
    estimates = [key for key in list_keys(rows) if any(isinstance(row.get(key), Estimate) for row in rows)]
    if unknown := [name for name in names if name not in estimates]:
        raise InputError(f"--columns {unknown[0]}: choose from {', '.join(estimates)}")
    return [
        {k: x for k, x in row.items() if k not in estimates} | {k: row[k] for k in names if k in row}
        for row in rows
    ]
