"""The data figures of Toji et al. (arXiv:2412.01212), under the paper's numbers."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from csrlm.config.grid import round_grid_value
from csrlm.config.schema import Model
from csrlm.errors import InputError, InsufficientDataError
from csrlm_analysis.data.result import Result
from csrlm_analysis.data.selection import Interval, Selection
from csrlm_analysis.figures.composition import build_panels
from csrlm_analysis.figures.export import write_figures
from csrlm_analysis.figures.options import Options
from csrlm_analysis.figures.panel import Panel
from csrlm_analysis.fitting.collapse_model import FixedParameters

logger = logging.getLogger(__name__)

Case = tuple[int, str]  # K and the rule
Subfigure = tuple[str, Options]  # the kind and its options

Q_A, Q_B, Q_C = 0.01, 0.1, round_grid_value(10**-0.5)
TEMPERATURES = tuple(k / 10 for k in range(1, 21))
FIRST_FIGURE_NUMBERS = {(2, "YZ"): 6, (2, "XX"): 22, (10, "YZ"): 38, (10, "XX"): 54}  # in appendix D
GAMMA, EQUILIBRIUM_NU = 2.05, 2.29
# The paper's Tc and ν for each q.
PUBLISHED_COLLAPSES = {
    (2, "YZ"): {Q_A: (0.96, 2.625), Q_B: (0.48, 3.0)},
    (2, "XX"): {Q_A: (1.0, 2.625), Q_B: (1.14, 3.125)},
    (10, "YZ"): {Q_A: (0.40, 3.0)},
    (10, "XX"): {Q_A: (0.64, 2.875), Q_B: (0.70, 2.75)},
}


def _create_subfigure(
    kind: str, q: float | None, T: tuple[float, ...] | None = None, min_length: int = 0, **options: Any
) -> Subfigure:
    lengths = tuple(2**k for k in range(26) if 2**k >= min_length) if min_length else None
    return kind, Options(Selection(None if q is None else (q,), T, lengths), **options)


def _create_window_subfigure(kind: str, T: float, low: float, **options: Any) -> Subfigure:
    return _create_subfigure(kind, Q_A, (T,), M=Interval(low, round(low + 0.02, 2)), **options)


def _iterate_appendix_figures(case: Case) -> Iterator[list[Subfigure]]:
    """The figures that the four cases share, in the paper's order."""
    for kind in ("M-T", "CHI-T", "U-T"):
        yield [_create_subfigure(kind, Q_A), _create_subfigure(kind, Q_C)]
    for q in (Q_A, Q_C):
        yield [_create_subfigure("G-D", q, TEMPERATURES), _create_subfigure("G-N", q, TEMPERATURES)]
        if case[0] == 2:
            yield [_create_subfigure("MI", q, TEMPERATURES)]
        yield [_create_subfigure("HIST", q, (0.001, *TEMPERATURES))]
    yield [_create_subfigure("M-N", Q_A, TEMPERATURES, 32)]
    yield [_create_subfigure("CHI-N", Q_A, TEMPERATURES, 32)]
    yield [_create_subfigure("U-N", Q_A, TEMPERATURES, 32)]
    yield [_create_subfigure("PHASE", None)]
    yield [subfigure for q in PUBLISHED_COLLAPSES[case] for subfigure in _create_collapse_subfigures(case, q)]
    if case[0] == 2:
        yield [
            _create_subfigure("FSS", q, fixed=FixedParameters(Tc, EQUILIBRIUM_NU, gamma=GAMMA))
            for q, (Tc, _) in PUBLISHED_COLLAPSES[case].items()
        ]
    yield [_create_subfigure("EXP-Q", None)]
    if case == (10, "YZ"):
        yield [_create_window_subfigure("CONF", 0.001, low, letters=4096) for low in (0.54, 0.78)]
        # The paper names T = 0.1 for the second, where no sentence has so small an M.
        yield [_create_window_subfigure("RANK", 0.3, 0.28), _create_window_subfigure("RANK", 1.0, 0.02)]
        yield [_create_window_subfigure("RANK", 0.001, low) for low in (0.54, 0.78)]
    if case == (10, "XX"):
        windows = (0.44, 0.66), (0.001, 0.98)
        yield [_create_window_subfigure("CONF", *window, letters=4096) for window in windows]
        yield [_create_window_subfigure("RANK", *window, log_x=False, log_y=False) for window in windows]


def _create_collapse_subfigures(case: Case, q: float) -> list[Subfigure]:
    """With the published parameters, then with fitted ones."""
    return [
        _create_subfigure("FSS", q, fixed=FixedParameters(*PUBLISHED_COLLAPSES[case][q], gamma=GAMMA)),
        _create_subfigure("FSS", q),
    ]


def list_figures(case: Case) -> dict[str, list[Subfigure]]:
    """Returns the figures of one of the paper's four models, by their numbers."""
    numbered = {
        f"D{number}": subfigures
        for number, subfigures in enumerate(_iterate_appendix_figures(case), FIRST_FIGURE_NUMBERS[case])
    }
    if case == (2, "YZ"):
        fits = {"G-D": Interval(10, 1000), "G-N": Interval(100, 1000)}
        numbered |= {
            "2": [_create_window_subfigure("CONF", 0.76, 0.9), _create_window_subfigure("CONF", 1.16, 0.0)],
            "3": [_create_subfigure(kind, Q_A) for kind in ("M-T", "CHI-T", "U-T")],
            "4": [
                *numbered["D9"],
                *(_create_subfigure(kind, Q_A, (1.1,), fit=span) for kind, span in fits.items()),
            ],
            "5": [
                _create_subfigure("PHASE", None),
                *_create_collapse_subfigures(case, Q_A),
                _create_subfigure("EXP-Q", None),
            ],
        }
    return numbered


def write_paper_figures(
    results: Sequence[Result], output_directory: Path, file_format: str
) -> Iterator[Path]:
    """Writes each figure that the data allow, with its CSV, and yields each path as it is written."""
    results_by_case = {(result.job.model.K, result.job.model.rule): result for result in results}
    for result in results:
        model = result.job.model
        if (model.K, model.rule) not in FIRST_FIGURE_NUMBERS or model != Model(model.K, model.rule):
            raise InputError(f"{result.file.path} is not one of the paper's four models; use plot or report")
        if results_by_case[model.K, model.rule] is not result:
            raise InputError(f"two of the files hold K = {model.K}, {model.rule}; give one of each")
    figures = {}
    for case, result in results_by_case.items():
        for number, subfigures in list_figures(case).items():
            if panels := [panel for x in subfigures for panel in _build_subfigure_panels(number, x, result)]:
                figures[output_directory / f"figure-{number}.{file_format}"] = panels
    yield from write_figures(figures, with_csv=True)


def _build_subfigure_panels(number: str, subfigure: Subfigure, result: Result) -> list[Panel]:
    kind_name, options = subfigure
    try:
        panels, _ = build_panels(kind_name, [result], options)
    except InsufficientDataError as error:
        logger.warning("figure %s: %s", number, error)
        return []
    suffix = ""
    if options.fixed.nu == EQUILIBRIUM_NU:
        suffix = ", the paper's Tc and γ, equilibrium ν"
    elif options.fixed.nu is not None:
        suffix = ", the paper's Tc, ν and γ"
    return [replace(panel, title=panel.title + suffix) for panel in panels]
