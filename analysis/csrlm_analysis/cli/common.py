"""The options and the file handling that the subcommands share."""

import argparse
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from csrlm.cli.common import ArgumentParser
from csrlm.errors import InputError
from csrlm.storage.directory import find_result_files
from csrlm_analysis.data.result import Result, open_result, sort_by_model
from csrlm_analysis.data.selection import Selection
from csrlm_analysis.figures.option_parsing import parse_options
from csrlm_analysis.fitting.collapse_model import FixedParameters
from csrlm_analysis.formatting import Row, format_json, format_latex, write_csv
from csrlm_analysis.reports.summary import Summary

logger = logging.getLogger(__name__)

type Subparsers = argparse._SubParsersAction[ArgumentParser]


def add_command(
    subparsers: Subparsers,
    name: str,
    run: Callable[[argparse.Namespace], int | None],
    description: str,
    file_count: int | str = "+",
) -> ArgumentParser:
    parser = subparsers.add_parser(name, help=description, description=description, allow_abbrev=False)
    parser.add_argument("files", type=Path, nargs=file_count, metavar="FILE", help="or a scan's directory")
    parser.set_defaults(command=run)
    return parser


def add_selection_options(parser: ArgumentParser) -> None:
    for axis, example in {"q": "0.01 0.1", "T": "0.76:1.16", "N": "64:"}.items():
        parser.add_argument(
            f"--{axis}", nargs="+", action="extend", help=f"values or ranges, as in {example}"
        )


def add_format_options(parser: ArgumentParser) -> None:
    """For a command that prints summaries of fits."""
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print everything as JSON")
    formats.add_argument("--csv", action="store_true", help="print the main table as CSV")
    formats.add_argument("--latex", action="store_true", help="print the main table as LaTeX")
    parser.add_argument("--resamples", type=Path, metavar="FILE.npz", help="also save the fits' resamples")


def print_summaries(summaries: Sequence[Summary], arguments: argparse.Namespace, json_data: Row) -> None:
    if (path := arguments.resamples) and path.suffix != ".npz":
        raise InputError(f"--resamples {path}: expected a name ending in .npz")
    rows = [row for summary in summaries for row in summary.table]
    if arguments.json:
        print(format_json(json_data))
    elif arguments.csv:
        write_csv(rows, sys.stdout)
    elif arguments.latex:
        print(format_latex(rows))
    else:
        print("\n".join(summary.format_text() for summary in summaries), end="")
    if path:
        prefixes = [f"{x.title}: ".replace("/", " ") * (len(summaries) > 1) for x in summaries]
        arrays = {
            prefix + key: y
            for prefix, x in zip(prefixes, summaries, strict=True)
            for key, y in x.resamples.items()
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, allow_pickle=False, **arrays)


def add_style_option(parser: ArgumentParser) -> None:
    """Wraps the parser's command, so that it runs in the style."""
    parser.add_argument("--style", action="append", metavar="NAME", help="a matplotlib style, or its file")
    run = parser.get_default("command")

    def run_in_style(arguments: argparse.Namespace) -> object:
        if not arguments.style:
            return run(arguments)
        import matplotlib.style  # slow to import

        with matplotlib.style.context(arguments.style):
            return run(arguments)

    parser.set_defaults(command=run_in_style)


def add_fixed_parameter_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    for name in ("Tc", "nu", "exponent", "gamma", "omega"):
        suffix = "; for several quantities a list such as 0,free" * (name in ("exponent", "gamma"))
        add(f"--{name}", metavar="X", help=f"hold {name} fixed in a collapse{suffix}")
    add("--correction", action="store_true", help="also fit a correction to scaling, N^-omega")


def get_fixed_parameters(arguments: argparse.Namespace) -> FixedParameters:
    return parse_options(
        Selection(), {name: getattr(arguments, name) for name in FixedParameters._fields}
    ).fixed


@contextmanager
def open_results(arguments: argparse.Namespace) -> Iterator[tuple[list[Result], Selection]]:
    """Opens the files and resolves --q, --T and --N. On exit it logs the caveats of what was read."""
    with ExitStack() as stack:
        results = [stack.enter_context(open_result(path)) for path in find_result_files(arguments.files)]
        results = sort_by_model(results) if any(path.is_dir() for path in arguments.files) else results
        selectors = (getattr(arguments, axis, None) for axis in "qTN")
        try:
            yield results, Selection.from_jobs([result.job for result in results], *selectors)
        finally:
            for result in results:
                for note in result.caveats():
                    logger.warning("%s", note)
