"""The subcommand `plan`."""

import math
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from csrlm.cli.common import EXIT_FAILURE, EXIT_INCOMPLETE, EXIT_SUCCESS
from csrlm.config.job_writer import format_job_file
from csrlm.config.schema import Block, Model
from csrlm.config.validation import diff_jobs
from csrlm.errors import InputError
from csrlm_analysis.cli.common import Subparsers, add_command, add_selection_options, open_results
from csrlm_analysis.data.result import Result, find_model_differences, load_series
from csrlm_analysis.data.series import Series
from csrlm_analysis.fitting.transitions import ESTIMATOR_NAMES
from csrlm_analysis.formatting import format_json, format_table
from csrlm_analysis.reports.plan import (
    count_spent_seconds,
    create_blocks,
    estimate_seconds,
    parse_target,
    plan_series,
    reduce_requests,
)


def add_plan_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "plan", run_plan, "the next job toward a target error", file_count=1)
    parser.epilog = (
        "Exit status: 0 the target is met, 75 a job comes next, 1 the budget is spent, 2 invalid input."
    )
    add_selection_options(parser)
    add = parser.add_argument
    add(
        "--target",
        required=True,
        action="append",
        metavar="NAME=ERROR",
        help="Tc or a column, as in Tc=0.005 or chi=1%%",
    )
    add("--estimator", choices=ESTIMATOR_NAMES, help="of Tc (default: decay_exponent in growth, else binder)")
    add(
        "--max-core-hours",
        type=float,
        default=math.inf,
        metavar="X",
        help="for all runs, the earlier ones too",
    )
    add("--output", type=Path, metavar="JOB", help="the .toml file to write; without it nothing is written")
    add("--json", action="store_true", help="print JSON")


def run_plan(arguments: Namespace) -> int:
    targets, output = list(map(parse_target, arguments.target)), arguments.output
    if output and output.suffix.lower() != ".toml":
        raise InputError(f"--output {output}: expected the name of a job file, ending in .toml")
    if not arguments.max_core_hours > 0:
        raise InputError(f"--max-core-hours {arguments.max_core_hours}: expected a number above 0")
    with open_results(arguments) as (results, selection):
        _validate_results(results)
        all_series = load_series(results, selection, [Series.prefetch_resamples])
        plans = [[plan_series(x, selection, y, arguments.estimator) for y in targets] for x in all_series]
        requests = {x[0].series: tuple(request for plan in x for request in plan.requests) for x in plans}
        spent = count_spent_seconds(result.series(q) for result in results for q in result.job.grid.q) / 3600
        cost = sum(estimate_seconds(*item) for item in requests.items()) / 3600
        is_met, needed = not any(requests.values()), cost
        if spent + cost > arguments.max_core_hours and not is_met:
            fraction = (arguments.max_core_hours - spent) / max(cost, 1e-300)
            requests = {series: reduce_requests(series, x, fraction) for series, x in requests.items()}
            cost = sum(estimate_seconds(*item) for item in requests.items()) / 3600
    blocks: dict[Model, list[Block]] = {}
    for series in filter(requests.get, requests):
        blocks.setdefault(series.job.model, []).extend(create_blocks(series.q, requests[series]))
    if blocks and output:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(_format_next_job(blocks, results, arguments.files[0]), encoding="utf-8")

    rows, hours = (
        [plan.row for x in plans for plan in x],
        {"spent_core_hours": spent, "next_core_hours": cost},
    )
    verdict = (
        f"The next job takes about {cost:.2g} core-hours"
        if cost == cost
        else "The next job's cost is unknown"
    )
    verdict += ", which ends the budget" * (cost < needed) + (f"; it is in {output}." if output else ".")
    if not blocks:
        verdict = f"The next job would take about {needed:.2g} core-hours, which exceeds the budget."
        verdict = "Nothing remains to be run." if is_met else verdict
    if arguments.json:
        print(format_json({"series": rows, **hours, "is_met": is_met}))
    else:
        print(format_table(rows), f"{spent:.2g} core-hours are spent. {verdict}", sep="\n")
    return EXIT_SUCCESS if is_met else EXIT_INCOMPLETE if blocks else EXIT_FAILURE


def _validate_results(results: Sequence[Result]) -> None:
    """One job file must be able to name them all."""
    first = max(results, key=lambda result: result.job.has_replica_exchange)
    for result in results:
        if result.file.layout.shard.total > 1:
            raise InputError(f"{result.file.path} is a shard; merge the shards first")
        for key, text in diff_jobs(result.job, first.job).items():
            values = [getattr(x.job.model, key.removeprefix("model."), None) for x in (result, first)]
            is_scannable = all(isinstance(value, int | float | str) for value in values)
            if not is_scannable and (result.job.has_replica_exchange or "tempering" not in key):
                raise InputError(f"{result.file.path} and {first.file.path} are not of one scan: {text}")
    if len({result.job.model for result in results}) < len(results):
        raise InputError(f"{first.file.path.parent} has several files of one model; merge or move them")


def _format_next_job(blocks: dict[Model, list[Block]], results: Sequence[Result], output: Path) -> str:
    job = max((result.job for result in results), key=lambda job: job.has_replica_exchange)
    scan_keys = list(find_model_differences(results)[0]) or ["K"] if output.is_dir() else []
    sources = list(dict.fromkeys(x.source for result in results for x in result.file.layout.observables))
    return format_job_file(blocks, job.seed, job.tempering, str(output), scan_keys, sources)
