"""A faster replacement for matplotlib's Axis, in a figure that is only saved.

An Axis creates five artists for each tick, and measures every label about ten times while a figure is laid
out and drawn. That is most of the time of a report. A test checks that the pixels are the same.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, Tick
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from csrlm_analysis.stats.estimate import Array


class StaticAxis(Artist):
    """Hides `axis`, and draws its ticks by moving one Tick. The limits and the dpi must not change.

    It draws no offset text, such as a factor 1e-5; `needs_offset_text` tells if there is one.
    """

    def __init__(self, axes: Axes, axis: Axis) -> None:
        super().__init__()
        self._axis, self._parent = axis, axes
        self._normal = 1 if axis is axes.xaxis else 0  # the display coordinate across the axis
        self._ticks: dict[int, list[tuple[Tick, float, str]]] = {}  # by the number of ticks that fit
        self._label_extents: dict[tuple[Text, str], Array] = {}  # relative to the label's anchor
        self.set(zorder=axis.zorder, clip_on=False)
        axis.set_visible(False)
        axes.add_artist(self)

    def restore_axis(self) -> None:
        self._axis.set_visible(True)
        self.remove()

    @property
    def needs_offset_text(self) -> bool:
        self._get_ticks()  # passes the current locations to the formatter
        return bool(self._axis.get_major_formatter().get_offset())

    def _get_ticks(self) -> list[tuple[Tick, float, str]]:
        """Returns the template, the location and the label of each tick within the limits."""
        axis = self._axis
        if (tick_space := axis.get_tick_space()) not in self._ticks:
            transform = axis.get_transform().transform
            low, high = sorted(transform(np.array(axis.get_view_interval())))
            tolerance, ticks = 1e-10 * (high - low), []
            for locations, formatter, get_templates in (
                (axis.get_majorticklocs(), axis.get_major_formatter(), axis.get_major_ticks),
                (axis.get_minorticklocs(), axis.get_minor_formatter(), axis.get_minor_ticks),
            ):
                values = np.array(locations, float)
                labels = formatter.format_ticks(values.tolist())
                for value, position, label in zip(values, transform(values), labels, strict=True):
                    if low - tolerance <= position <= high + tolerance:
                        ticks.append((get_templates(1)[0], value, label))
            self._ticks = {tick_space: ticks}
        return self._ticks[tick_space]

    def _measure_tick_labels(self, renderer: RendererBase | None) -> Iterator[Array]:
        """Yields the corners [2, 2] of each tick label, in display coordinates."""
        for tick, location, label in self._get_ticks():
            for text in (tick.label1, tick.label2):
                if label and text.get_visible():
                    tick.update_position(location)
                    anchor = text.get_transform().transform(text.get_position())
                    if (text, label) not in self._label_extents:
                        text.set_text(label)
                        corners = text.get_window_extent(renderer).get_points()
                        self._label_extents[text, label] = corners - anchor
                    yield anchor + self._label_extents[text, label]

    def _position_axis_label(self, renderer: RendererBase | None) -> Array:
        """Moves the axis label beyond the tick labels. Returns the corners of these and of the axes."""
        axis, corners = self._axis, [self._parent.bbox.get_points(), *self._measure_tick_labels(renderer)]
        points, padding = np.concatenate(corners), axis.labelpad * self._parent.figure.dpi / 72
        edges = points[:, self._normal]
        is_low_side = axis.get_label_position() in ("left", "bottom")
        set_coordinate = axis.label.set_y if self._normal else axis.label.set_x
        set_coordinate(edges.min() - padding if is_low_side else edges.max() + padding)
        return points

    def get_tightbbox(self, renderer: RendererBase | None = None) -> Bbox:
        points = self._position_axis_label(renderer)
        low, high = points.min(axis=0), points.max(axis=0)
        # As in matplotlib's layout, the length of the axis label is ignored.
        label_edges = self._axis.label.get_window_extent(renderer).get_points()[:, self._normal]
        low[self._normal] = min(low[self._normal], label_edges.min())
        high[self._normal] = max(high[self._normal], label_edges.max())
        return Bbox([low, high])

    def draw(self, renderer: Any) -> None:
        self._position_axis_label(renderer)
        for tick, location, label in self._get_ticks():
            tick.update_position(location)
            for line in (tick.gridline, tick.tick1line, tick.tick2line):
                if line.get_visible():
                    line.draw(renderer)
            for text in (tick.label1, tick.label2):
                if label and text.get_visible():
                    text.set_text(label)
                    text.draw(renderer)
        self._axis.label.draw(renderer)
