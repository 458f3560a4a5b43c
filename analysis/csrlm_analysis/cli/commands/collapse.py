"""The subcommand `collapse`."""

import logging
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import h5py

from csrlm.config.grid import match_grid_value
from csrlm.errors import InputError, InsufficientDataError
from csrlm_analysis.cli.common import (
    Subparsers,
    add_command,
    add_fixed_parameter_options,
    add_format_options,
    add_selection_options,
    add_style_option,
    get_fixed_parameters,
    open_results,
    print_summaries,
)
from csrlm_analysis.data.result import load_series
from csrlm_analysis.data.selection import filter_values
from csrlm_analysis.data.series import Series
from csrlm_analysis.data.text_columns import DEFAULT_QUANTITY, NO_COLUMN, ColumnOptions
from csrlm_analysis.data.text_table import read_text_tables
from csrlm_analysis.figures.export import FILE_FORMATS, get_file_format, write_figure
from csrlm_analysis.figures.kinds.scaling import create_collapse_panels, get_collapse
from csrlm_analysis.figures.options import Options
from csrlm_analysis.fitting.collapse import Collapse, fit_collapse
from csrlm_analysis.fitting.collapse_noise import NoiseModel
from csrlm_analysis.formatting import format_table
from csrlm_analysis.reports.collapse import summarize_series_collapse, summarize_table_collapse
from csrlm_analysis.reports.summary import Summary

logger = logging.getLogger(__name__)

TEXT_OPTION_NAMES = "size_column", "control_column", "error_column", "sizes"


class _SummarizedFit(NamedTuple):
    fit: Collapse
    summary: Summary
    axis_labels: list[str]


def add_collapse_parser(subparsers: Subparsers) -> None:
    description = "finite-size scaling collapse: fit Tc, nu and the exponent to result files or text tables"
    # Not "+", because --quantity takes the files that follow it.
    parser = add_command(subparsers, "collapse", run_collapse, description, file_count="*")
    add_selection_options(parser)
    parser.add_argument(
        "--quantity",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help=f"the columns to fit jointly (default: {DEFAULT_QUANTITY}, or a text table's only candidate)",
    )
    add_fixed_parameter_options(parser)
    add_format_options(parser)
    add_style_option(parser)
    parser.add_argument("--plot", type=Path, metavar="FIGURE", help="also draw the collapse")
    add = parser.add_argument_group("text tables", "A column is a name or a number from 1.").add_argument
    add("--size-column", metavar="COLUMN", help=f"or {NO_COLUMN}, for sizes from comments or file names")
    add("--control-column", metavar="COLUMN", help="the control parameter")
    add(
        "--error-column",
        nargs="+",
        action="extend",
        metavar="COLUMN",
        help=f"one for each quantity, or {NO_COLUMN}",
    )
    add("--sizes", nargs="+", type=float, metavar="L", help="the size of each file")


def run_collapse(arguments: Namespace) -> None:
    _collect_files(arguments)
    if arguments.plot and get_file_format(arguments.plot) not in FILE_FORMATS:
        raise InputError(f"--plot {arguments.plot}: expected a name ending in .{', .'.join(FILE_FORMATS)}")
    if len(set(arguments.quantity)) < len(arguments.quantity):
        raise InputError(f"--quantity {' '.join(arguments.quantity)}: expected each name once")
    examples = {_is_result_file(path): path for path in arguments.files}
    if len(examples) > 1:
        raise InputError(f"{examples[True]} is a result file, and {examples[False]} is not; give one kind")
    fits = _fit_result_files(arguments) if True in examples else [_fit_text_tables(arguments)]
    data = fits[0].summary.data if len(fits) == 1 else {"series": [x.summary.data for x in fits]}
    print_summaries([x.summary for x in fits], arguments, data)
    if arguments.plot:
        # If every fit failed, the first one raises the reason.
        drawn = [x for x in fits if not x.fit.failure_reason] or fits
        panels = [
            replace(panel, title=f"{summary.title} {panel.title}".strip()) if len(fits) > 1 else panel
            for fit, summary, axis_labels in drawn
            for panel in create_collapse_panels(fit, axis_labels)
        ]
        write_figure(panels, arguments.plot)
        print(arguments.plot, file=sys.stderr)  # stdout may be JSON


def _collect_files(arguments: Namespace) -> None:
    """Recovers the files of `collapse --quantity NAME FILE`, and drops repeated ones."""
    if not arguments.files:
        while len(arguments.quantity) > 1 and Path(arguments.quantity[-1]).exists():
            arguments.files = [Path(arguments.quantity.pop()), *arguments.files]
    if not arguments.files:
        raise InputError("FILE is missing or does not exist; put the files before the options")
    arguments.files = list(dict.fromkeys(arguments.files))


def _is_result_file(path: Path) -> bool:
    return path.is_dir() or path.suffix in (".h5", ".hdf5") or bool(h5py.is_hdf5(path))


def _fit_result_files(arguments: Namespace) -> list[_SummarizedFit]:
    """Fits each file separately."""
    for name in TEXT_OPTION_NAMES:
        if getattr(arguments, name) is not None:
            raise InputError(
                f"--{name.replace('_', '-')} is for text tables; {arguments.files[0]} is a result file"
            )
    with open_results(arguments) as (results, selection):
        for result in results:
            try:
                match_grid_value("q", filter_values(result.job.grid.q, selection.q), None)
            except InputError as error:
                raise InputError(f"{result.file.path}: {error}, with --q") from None
        options, fits = Options(selection, fixed=get_fixed_parameters(arguments)), []
        for series in load_series(results, selection, [Series.prefetch_resamples]):
            quantities = arguments.quantity or [series.order.value]
            try:
                fit = get_collapse(series, options, tuple(quantities))
            except InsufficientDataError as error:
                raise InsufficientDataError(f"{series.title}: {error}") from None
            summary = summarize_series_collapse(fit, series, selection)
            fits.append(_SummarizedFit(fit, summary, [series.get_axis_label(name) for name in quantities]))
    return fits


def _fit_text_tables(arguments: Namespace) -> _SummarizedFit:
    """Fits all files together."""
    tables = read_text_tables(
        arguments.files,
        arguments.quantity,
        columns=ColumnOptions(arguments.size_column, arguments.control_column, arguments.error_column),
        sizes=arguments.sizes,
        q=arguments.q,
        T=arguments.T,
        N=arguments.N,
    )
    noise_model = NoiseModel.STATED_ERRORS if tables.has_errors else NoiseModel.NO_ERRORS
    try:
        fit = fit_collapse(tables.data, get_fixed_parameters(arguments), noise_model)
    except InsufficientDataError:  # a misread column may be the cause
        logger.info("The input was read as follows:\n%s", format_table(tables.description))
        raise
    first, *others = arguments.files
    title = str(first) + f" and {len(others)} more" * bool(others)
    summary = summarize_table_collapse(fit, title, tables.description, tables.has_errors)
    return _SummarizedFit(
        fit, summary, ["$y$"] * len(tables.data)
    )  # a column's name could be read as a formula
