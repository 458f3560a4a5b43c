"""The subcommands `critical` and `diagnose`."""

import sys
from argparse import Namespace
from pathlib import Path

from csrlm.cli.common import ArgumentParser
from csrlm_analysis.cli.common import (
    Subparsers,
    add_command,
    add_format_options,
    add_selection_options,
    add_style_option,
    open_results,
    print_summaries,
)
from csrlm_analysis.data.result import load_series
from csrlm_analysis.data.series import Series
from csrlm_analysis.figures.composition import create_figure_prefetchers
from csrlm_analysis.figures.export import write_kinds
from csrlm_analysis.figures.options import Options
from csrlm_analysis.reports.critical import summarize_transitions
from csrlm_analysis.reports.diagnosis import create_diagnosis_prefetchers, summarize_diagnosis
from csrlm_analysis.reports.summary import Summary

DIAGNOSTIC_KINDS = (
    "A-T",
    "A-N",
    "B-T",
    "B-N",
    "U-T",
    "U-N",
    "RATIO-T",
    "RATIO-N",
    "MEMORY",
    "G-AVG",
    "SCALING",
    "HIST",
    "U-MIN",
)


def _add_shared_options(parser: ArgumentParser) -> None:
    add_selection_options(parser)
    add_format_options(parser)


def _print_summaries(summaries: list[Summary], arguments: Namespace, **extra_keys: object) -> None:
    print_summaries(summaries, arguments, {**extra_keys, "series": [summary.data for summary in summaries]})


def add_critical_parser(subparsers: Subparsers) -> None:
    description = "transition temperatures, by up to six estimators"
    _add_shared_options(add_command(subparsers, "critical", run_critical, description))


def run_critical(arguments: Namespace) -> None:
    with open_results(arguments) as (results, selection):
        all_series = load_series(results, selection, [Series.prefetch_resamples])
        _print_summaries([summarize_transitions(series, selection) for series in all_series], arguments)


def add_diagnose_parser(subparsers: Subparsers) -> None:
    description = "the phase at each temperature, and the kind of transition"
    parser = add_command(subparsers, "diagnose", run_diagnose, description)
    _add_shared_options(parser)
    parser.add_argument("--figures", type=Path, metavar="DIR", help="also draw its figures")
    add_style_option(parser)


def run_diagnose(arguments: Namespace) -> None:
    with open_results(arguments) as (results, selection):
        options, prefetchers = Options(selection), create_diagnosis_prefetchers(selection)
        if arguments.figures:
            prefetchers += create_figure_prefetchers(DIAGNOSTIC_KINDS, options)
        all_series = load_series(results, selection, prefetchers)
        summaries = [summarize_diagnosis(series, selection) for series in all_series]
        phase_rows = [
            {key: summary.data[key] for key in ("name", "file", "model_differences", "ensemble")} | row
            for summary in summaries
            for row in summary.data["readings"]
        ]
        _print_summaries(summaries, arguments, readings=phase_rows)
        if arguments.figures:
            pattern = arguments.figures / "*.pdf"
            for path in write_kinds(DIAGNOSTIC_KINDS, results, options, pattern, with_csv=True):
                print(path, file=sys.stderr)  # stdout may be JSON
