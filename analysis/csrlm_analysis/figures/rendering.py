"""Draws Panels with matplotlib."""

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap, FuncNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patches import StepPatch

from csrlm_analysis.figures.ownership import FIGURE_METADATA
from csrlm_analysis.figures.panel import Curve, Panel
from csrlm_analysis.figures.static_axis import StaticAxis
from csrlm_analysis.stats.estimate import Array

CATEGORICAL_COLORS = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000"  # Okabe–Ito
MARKERS = "os^DvP<X>*h"
MAX_LEGEND_COLORS = 10  # more color values get a colorbar
MAX_LEGEND_ENTRIES = 20
PANEL_SCALE = 0.88, 0.73  # of the style's figure size
MAX_TILE_COLUMNS = 6


def draw_panel(panel: Panel, axes: Axes) -> None:
    # Titles and legends contain the user's text, in which $ must not start a formula.
    axes.set_title(textwrap.fill(panel.title, 50), fontsize="medium", parse_math=False)
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
    if panel.image is not None:
        _draw_sentences(panel.image, panel.image_labels, axes)
    elif panel.is_tiled:
        _draw_tiles(panel, axes)
    else:
        _draw_curves(panel, axes)
    if panel.note:
        position: dict[str, Any] = {
            "xycoords": axes.xaxis.label,
            "xytext": (0, -3),
            "textcoords": "offset points",
        }
        axes.annotate(
            panel.note, (0.5, 0), ha="center", va="top", fontsize="small", parse_math=False, **position
        )


def _draw_sentences(letters: Array, labels: Sequence[str], axes: Axes) -> None:
    max_letter, colors = max(int(letters.max()), 1), [*CATEGORICAL_COLORS, "#F0E442", "#999999", "#882255"]
    colormap = (
        ListedColormap(colors[: max_letter + 1]) if max_letter < len(colors) else mpl.colormaps["cividis"]
    )
    axes.imshow(letters, colormap, vmin=-0.5, vmax=max_letter + 0.5, aspect="auto", interpolation="nearest")
    axes.hlines(np.arange(len(letters) - 1) + 0.5, -0.5, letters.shape[1] - 0.5, "white", lw=3)
    axes.set_yticks(range(len(letters)), labels, fontsize=7)


def _is_styled(key: Any) -> bool:
    return bool(mpl.rcParams[key] != mpl.rcParamsDefault[key])


def _get_categorical_color(index: int) -> Any:
    colors = mpl.rcParams["axes.prop_cycle"].by_key().get("color") if _is_styled("axes.prop_cycle") else None
    return (colors or CATEGORICAL_COLORS)[index % len(colors or CATEGORICAL_COLORS)]


def _get_colormap(is_length: bool) -> Colormap:
    """It omits the pale end. The longest length has the color with most contrast."""
    colors = mpl.colormaps[mpl.rcParams["image.cmap"]](np.linspace(0, 0.9, 256))
    is_reversed = is_length and sum(mpl.colors.to_rgb(mpl.rcParams["axes.facecolor"])) > 1.5
    return ListedColormap(colors[::-1] if is_reversed else colors)


def _draw_tiles(panel: Panel, axes: Axes) -> None:
    """Small multiples, each scaled to its maximum. They share one Axes, which is far faster to lay out."""
    column_count = min(MAX_TILE_COLUMNS, math.ceil(len(panel.curves) ** 0.5))
    row_count, pitch, color = -(-len(panel.curves) // column_count), 1.3, _get_categorical_color(0)
    for index, curve in enumerate(panel.curves):
        x, y = index % column_count * pitch, row_count - 1 - index // column_count
        heights = (
            np.array([curve.y.value, curve.y.value + np.nan_to_num(curve.y.error)]) / curve.y.value.max()
        )
        edges = x + np.linspace(0, 1, len(curve.x) + 1)
        for height, alpha in zip(y + 0.62 * heights.clip(max=1.1), (1, 0.3), strict=True):
            axes.add_patch(StepPatch(height, edges, baseline=y, fill=True, color=color, alpha=alpha, lw=0))
        axes.plot([x, x + 1], [y, y], color="grey", lw=0.5)
        flag: dict[str, Any] = {"color": "red"} if np.any(curve.is_flagged) else {}
        axes.text(
            x + 0.5,
            y + 0.72,
            curve.label + " ×" * bool(flag),
            ha="center",
            fontsize="x-small",
            parse_math=False,
            **flag,
        )
    axes.set_xticks([k * pitch + x for k in range(column_count) for x in (0, 1)], ["0", "1"] * column_count)
    axes.set(xlim=(-0.15, column_count * pitch - 0.15), ylim=(-0.08, row_count), yticks=[])
    axes.set_ylabel(f"{panel.y_label}, scaled to each maximum")
    axes.grid(False)


def _draw_curves(panel: Panel, axes: Axes) -> None:
    curves = [x for x in panel.curves if x.style == "fit" or np.isfinite(x.y.value).any()]
    values = sorted({curve.color_value for curve in curves if curve.color_value is not None})
    is_length, has_colorbar = "N" in panel.color_label, len(values) > MAX_LEGEND_COLORS
    colormap, positions = _get_colormap(is_length), np.arange(len(values), dtype=float)
    if panel.color_center and not is_length:
        positions += len(values) / 2 * np.tanh(8 * (np.divide(values, panel.color_center) - 1))
    positions = (
        (positions - positions[0]) / np.ptp(positions) if len(values) > 1 else np.full(1, 0.99 * is_length)
    )
    handles: dict[str, Artist] = {}
    flag_handles: dict[str, Artist] = {}
    for index, curve in enumerate(curves):
        color, weight = (
            mpl.rcParams["text.color"] if curve.style == "fit" else _get_categorical_color(index),
            1.0,
        )
        if curve.color_value is not None:
            color = colormap(positions[rank := values.index(curve.color_value)])
            if is_length:
                curve = replace(curve, marker_index=len(values) - 1 - rank)
                weight = 1.5 if rank == len(values) - 1 else 0.9
        handle = _draw_curve(curve, color, weight, panel, axes, flag_handles)
        if not (has_colorbar and curve.color_value is not None) and len(handles) < MAX_LEGEND_ENTRIES:
            handles[curve.label] = handle
    _set_scales(panel, axes)
    if panel.region_labels:
        axes.margins(y=0.18)
        for label, height in zip(panel.region_labels, (0.06, 0.94), strict=True):
            axes.text(
                0.5,
                height,
                label,
                ha="center",
                va="center",
                fontsize="small",
                style="italic",
                transform=axes.transAxes,
            )
    handles |= flag_handles
    if has_colorbar:
        ticks = np.unique(np.take(values, np.abs(positions[:, None] - np.linspace(0, 1, 7)).argmin(axis=0)))
        functions = partial(np.interp, xp=values, fp=positions), partial(np.interp, xp=positions, fp=values)
        mappable = ScalarMappable(FuncNorm(functions, values[0], values[-1]), colormap)
        bar_axes = axes.inset_axes((1.03, 0, 0.035, max(0.3, 1 - 0.1 * len(handles))))  # below the legend
        colorbar = axes.figure.colorbar(mappable, cax=bar_axes, label=panel.color_label)
        colorbar.set_ticks(ticks.tolist(), labels=[f"{x:.7g}" for x in ticks])
    if handles:
        # Beside the axes, so that it covers no data. Matplotlib hides a label that starts with _.
        labels = [" " + textwrap.fill(label, 24) for label in handles]
        legend = axes.legend(
            handles.values(), labels, loc="upper left", bbox_to_anchor=(1, 1),
            fontsize=mpl.rcParams["legend.fontsize"] if _is_styled("legend.fontsize") else "x-small",
            frameon=False, handletextpad=0.2, labelspacing=0.3, borderaxespad=0.2,
        )  # fmt: skip
        for text in legend.get_texts():
            text.set_parse_math(False)


def _set_scales(panel: Panel, axes: Axes) -> None:
    # A log axis needs a positive point to set its range.
    has_positive_x = any((curve.x > 0).any() for curve in panel.curves)
    axes.set_xscale("log" if panel.log_x and has_positive_x else "linear")
    if axes.get_xscale() == "linear":
        axes.locator_params(axis="x", nbins=6)  # long labels, as for small q, would overlap
    positive_y = np.concatenate([curve.y.value[curve.y.value > 0] for curve in panel.curves])
    if panel.log_y and len(positive_y):
        axes.set_yscale("log", nonpositive="clip")
        axes.set_ylim(positive_y.min() / 1.5, positive_y.max() * 1.5)
    axes.tick_params(which="minor", labelsize="xx-small")  # a log axis of under a decade labels these


def _draw_curve(
    curve: Curve, color: Any, weight: float, panel: Panel, axes: Axes, flag_handles: dict[str, Artist]
) -> Line2D:
    """Returns the curve's legend handle, and adds those of any special markers to `flag_handles`."""
    line_width, marker_size = (
        weight * 0.55 * mpl.rcParams["lines.linewidth"],
        weight * 0.45 * mpl.rcParams["lines.markersize"],
    )
    x, (y, error) = np.asarray(curve.x, float), curve.y
    if curve.style == "fit":
        return axes.plot(x, y, "--", color=color, lw=1.3 * line_width, zorder=4)[0]
    if panel.log_y and (is_nonpositive := y <= 0).any():
        height, transform = np.full(is_nonpositive.sum(), 0.015), axes.get_xaxis_transform()
        axes.plot(x[is_nonpositive], height, "v", color=color, ms=3, mfc="none", transform=transform)
        flag_handles["zero or negative"] = Line2D([], [], ls="", marker="v", color="grey", ms=3, mfc="none")
        y = np.where(is_nonpositive, np.nan, y)
    if (is_flagged := np.broadcast_to(curve.is_flagged, x.shape)).any():
        [crosses] = axes.plot(x[is_flagged], y[is_flagged], "x", color="red", ms=6, zorder=5)
        flag_handles["not equilibrated"] = crosses
    if (is_bracket := np.broadcast_to(curve.is_bracket, x.shape)).any():
        axes.vlines(x[is_bracket], (y - error)[is_bracket], (y + error)[is_bracket], color, lw=5, alpha=0.3)
        flag_handles["bracket only"] = Line2D([], [], color="grey", lw=5, alpha=0.5)
        y = np.where(is_bracket, np.nan, y)
    style: dict[str, Any] = {
        "marker": MARKERS[curve.marker_index % len(MARKERS)],
        "ms": marker_size,
        "lw": line_width,
    }
    if curve.style == "points":
        style |= {"ls": "", "ms": marker_size * (1.7 if curve.color_value is None else 1.1)}
    _draw_error_bars(x, y - error, y + error, color, axes)
    is_drawn = np.isfinite(y) | panel.log_y  # a line continues across a temperature that lacks this length
    return axes.plot(x[is_drawn], y[is_drawn], color=color, **style)[0]


def _draw_error_bars(x: Array, low: Array, high: Array, color: Any, axes: Axes) -> None:
    """Draws the bars as one path with NaN between them, which is several times faster than `vlines`."""
    is_finite = np.isfinite(x + low + high)
    vertices = np.column_stack([x, low, x, high, x, np.full(len(x), np.nan)])[is_finite].reshape(-1, 2)
    axes.add_collection(LineCollection([vertices], colors=[color], linewidths=0.6), autolim=False)
    axes.update_datalim(vertices)


def create_figure(panels: Sequence[Panel], factory: Callable[..., Figure] = Figure) -> Figure:
    column_count = len(panels) if len(panels) <= 3 else 2 if len(panels) == 4 else 3
    row_count = -(-len(panels) // column_count)
    width, height = np.multiply(PANEL_SCALE, mpl.rcParams["figure.figsize"])
    size = width * column_count, height * row_count
    figure = factory(figsize=size, layout="constrained")
    for number, panel in enumerate(panels, 1):
        draw_panel(panel, figure.add_subplot(row_count, column_count, number))
    return figure


def save_figure(
    panels: Sequence[Panel], target: Path | IO[bytes], file_format: str, dpi: float | None = None
) -> None:
    dpi = dpi or (200 if mpl.rcParams["savefig.dpi"] == "figure" else mpl.rcParams["savefig.dpi"])
    with mpl.rc_context({"pdf.fonttype": 42}):  # journals reject Type 3 fonts
        figure = create_figure(panels, partial(Figure, dpi=dpi))
        FigureCanvasAgg(figure)  # supplies the text metrics of the layout
        _freeze_layout(figure)
        figure.savefig(target, format=file_format, dpi=dpi, metadata=FIGURE_METADATA[file_format])


def _freeze_layout(figure: Figure) -> None:
    """Runs the constrained layout and then disables it; otherwise `savefig` draws the figure twice."""
    static_axes = []
    for axes in figure.axes:
        static_axes.append(StaticAxis(axes, axes.yaxis))
        if not axes.texts:  # a note is anchored to the x label, which must be positioned before it
            static_axes.append(StaticAxis(axes, axes.xaxis))
    while True:
        ConstrainedLayoutEngine().execute(figure)
        if not (with_offset := [axis for axis in static_axes if axis.needs_offset_text]):
            break
        for axis in with_offset:
            axis.restore_axis()
            static_axes.remove(axis)
    figure.set_layout_engine(None)
