"""Figures for notebooks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from csrlm.errors import InputError
from csrlm_analysis.data.result import Result
from csrlm_analysis.data.selection import AxisSelector, Selection
from csrlm_analysis.figures.composition import build_panels
from csrlm_analysis.figures.option_parsing import parse_options
from csrlm_analysis.figures.registry import parse_kind_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure


def plot(
    kind: str,
    *results: Result,
    q: AxisSelector = None,
    T: AxisSelector = None,
    N: AxisSelector = None,
    M: tuple[float, float] | str | None = None,
    fit: tuple[float, float] | str | None = None,
    axes: Axes | Sequence[Axes] | None = None,
    **options: Any,
) -> Figure | SubFigure:
    """Draws one kind of figure.

    Parameters
    ----------
    kind : str
        Such as "U-T"; docs/analysis.md lists the kinds.
    *results : Result
        One or more results from `open_result`.
    q, T, N : float, str or sequence of these, optional
        Grid values, or ranges such as "0.7:1.2" and "64:". By default all.
    M : (float, float) or "LOW:HIGH", optional
        The window of the magnetization, for CONF and RANK.
    fit : (float, float) or "LOW:HIGH", optional
        The range of x over which a power law is fitted.
    axes : Axes or sequence of Axes, optional
        One for each panel. By default a new pyplot figure is created.
    **options
        `inverse`, `against`, `group_by`, `estimator`, `log_x`, `log_y`, `corrected`, `letters`, `quantity`,
        `Tc`, `nu`, `exponent`, `gamma`, `omega` and `correction`, as for the command.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that holds the panels.

    Raises
    ------
    csrlm.errors.InputError
        If an argument is unknown or invalid.
    csrlm.errors.InsufficientDataError
        If the data allow no panel of this kind.
    """
    from matplotlib.axes import Axes  # matplotlib is slow to import

    from csrlm_analysis.figures import rendering

    if not isinstance(kind, str) or not results or not all(isinstance(result, Result) for result in results):
        raise InputError("plot takes a kind, and then one or more results from open_result(path)")
    selection = Selection.from_jobs([result.job for result in results], q, T, N)
    figure_options = parse_options(selection, {"M": M, "fit": fit, **options})
    panels, _ = build_panels(parse_kind_name(kind), results, figure_options)
    if axes is None:
        from matplotlib import pyplot  # a notebook shows only the figures that pyplot manages

        return rendering.create_figure(panels, pyplot.figure)
    targets = np.array(axes, object).ravel().tolist()
    if not all(isinstance(target, Axes) for target in targets):
        raise InputError(f"axes = {axes!r}: expected a matplotlib Axes, or a sequence of them")
    if len(targets) < len(panels):
        raise InputError(
            f"{kind} has {len(panels)} panels here, for {len(targets)} axes; select one q, or pass more axes"
        )
    for panel, target in zip(panels, targets, strict=False):
        rendering.draw_panel(panel, target)
    figure: Figure | SubFigure = targets[0].figure
    return figure
