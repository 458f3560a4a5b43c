"""The subcommands that write files: `plot`, `report` and `paper`."""

import gc
from argparse import BooleanOptionalAction, Namespace
from pathlib import Path

from csrlm.cli.common import ArgumentParser
from csrlm.errors import InputError
from csrlm_analysis.cli.common import (
    Subparsers,
    add_command,
    add_fixed_parameter_options,
    add_selection_options,
    add_style_option,
    open_results,
)
from csrlm_analysis.data.result import load_series
from csrlm_analysis.figures.composition import create_figure_prefetchers
from csrlm_analysis.figures.export import FILE_FORMATS, get_file_format, write_kinds
from csrlm_analysis.figures.option_parsing import OPTION_PARSERS, SCAN_KEYS, parse_options
from csrlm_analysis.figures.ownership import validate_derived_paths
from csrlm_analysis.figures.paper import write_paper_figures
from csrlm_analysis.figures.registry import KINDS, parse_kind_name


def _add_format_option(parser: ArgumentParser) -> None:
    parser.add_argument("--format", default="pdf", choices=FILE_FORMATS, type=str.lower)
    add_style_option(parser)


def add_plot_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "plot", run_plot, "figures; several files are compared")
    add_selection_options(parser)
    add = parser.add_argument
    add("--kind", nargs="+", action="extend", help=f"{' '.join(KINDS)} (default: all that the data allow)")
    add("--output", type=Path, help="a .pdf, .svg or .png file for one kind, or a directory")
    add("--csv", action="store_true", help="also write the numbers, beside each figure")
    add("--against", choices=SCAN_KEYS, help="put this key on the x axis, across the files")
    add("--group-by", metavar="KEY", help="a second key: PHASE draws one boundary for each of its values")
    add("--estimator", metavar="NAME", help="the one estimator that PHASE draws, as `critical` names it")
    add("--M", metavar="LOW:HIGH", help="the magnetization window of CONF and RANK")
    add("--fit", metavar="LOW:HIGH", help="fit a power law over this range of x")
    add("--inverse", action="store_true", help="1/N in place of N, and 1/χ in place of χ")
    add("--corrected", action="store_true", help="subtract the sampling bias from MI")
    add("--letters", type=int, default=256, help="of each sentence in CONF (default 256)")
    add("--log-x", action=BooleanOptionalAction)
    add("--log-y", action=BooleanOptionalAction)
    add("--quantity", metavar="NAME", help="the column of FSS (default chi_tilde), or of OBS")
    add_fixed_parameter_options(parser)
    _add_format_option(parser)


def _derive_path(path: Path, suffix: str) -> Path:
    """Returns a path beside a result file or a scan's directory."""
    if path.is_dir():
        path = path if path.name not in ("", "..") else path.resolve()
        return path.with_name(path.name + suffix)
    return path.with_name(path.stem + suffix)


def _get_plot_path(arguments: Namespace, kind_count: int) -> Path:
    """Returns the output path, in which * stands for the kind."""
    first: Path = arguments.files[0]
    output: Path = arguments.output or _derive_path(first, "-figures")
    if get_file_format(output) in FILE_FORMATS:
        if kind_count != 1:
            raise InputError(f"--output {output} holds one figure; give one --kind, or a directory")
        return output
    if arguments.output and get_file_format(output).isalpha() and not output.is_dir():
        raise InputError(
            f"--output {output}: expected a directory, or a name ending in .{', .'.join(FILE_FORMATS)}"
        )
    return output / f"*.{arguments.format}"


def run_plot(arguments: Namespace) -> None:
    kind_names = [parse_kind_name(name) for names in arguments.kind or () for name in names.split(",")]
    output_path = _get_plot_path(arguments, len(kind_names))
    kind_names = kind_names or list(KINDS)
    with open_results(arguments) as (results, selection):
        options = parse_options(selection, {name: getattr(arguments, name) for name in OPTION_PARSERS})
        load_series(results, selection, create_figure_prefetchers(kind_names, options))
        for path in write_kinds(kind_names, results, options, output_path, arguments.csv):
            print(path)


def add_report_parser(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers, "report", run_report, "one HTML page with the findings, figures and tables"
    )
    parser.add_argument("--output", type=Path, metavar="PAGE", help="default: beside the first file")
    add_style_option(parser)


def run_report(arguments: Namespace) -> None:
    from csrlm_analysis.reports.html import render_report  # matplotlib and Jinja are slow to import

    gc.freeze()  # the collection after each figure then skips the loaded modules
    first, *others = arguments.files
    output: Path = arguments.output or (
        first.with_name("report.html") if others else _derive_path(first, ".html")
    )
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--output {output}: expected a name ending in .html")
    if not arguments.output:
        validate_derived_paths([output])
    with open_results(arguments) as (results, _):
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(render_report(results), encoding="utf-8", errors="replace")
    print(output)


def add_paper_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "paper", run_paper, "the paper's figures under their numbers")
    parser.add_argument("--output", type=Path, default=Path("results/paper"), metavar="DIR")
    _add_format_option(parser)


def run_paper(arguments: Namespace) -> None:
    with open_results(arguments) as (results, _):
        for path in write_paper_figures(results, arguments.output, arguments.format):
            print(path)
