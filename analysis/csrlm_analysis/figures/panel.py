"""The numbers of a figure, before anything is drawn."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from csrlm.errors import InsufficientDataError
from csrlm_analysis.data.selection import Interval
from csrlm_analysis.fitting.power_law import fit_power_law
from csrlm_analysis.stats.estimate import Array, Estimate, create_errorless_estimate
from csrlm_analysis.stats.resampling import Propagator


@dataclass(frozen=True)
class Curve:
    label: str
    x: Array  # [point]
    y: Estimate  # [point]
    color_value: float | None = None  # the N or T that determines its color
    _: KW_ONLY
    marker_index: int = 0
    style: Literal["line", "points", "fit"] = "line"
    is_flagged: Array | bool = False  # points that are not equilibrated
    is_bracket: Array | bool = False  # points of which only the interval y ± error is known


@dataclass(frozen=True)
class Panel:
    x_label: str
    y_label: str
    curves: list[Curve]
    _: KW_ONLY
    title: str = ""
    log_x: bool = False
    log_y: bool = False
    color_label: str = ""
    note: str = ""
    color_center: float | None = None  # the T around which the colors change fastest
    is_tiled: bool = False  # each curve, from x = 0 to 1, gets a small frame of its own
    region_labels: tuple[str, str] | None = None  # below and above all curves
    image: Array | None = None  # letters as [sentence, site]
    image_labels: Sequence[str] = ()  # [sentence]

    @property
    def has_data(self) -> bool:
        return self.image is not None or any(np.isfinite(curve.y.value).any() for curve in self.curves)


def create_fit_curve(label: str, x: Array, y: Array) -> Curve:
    return Curve(label, x, create_errorless_estimate(y), style="fit")


def create_power_law_curve(curve: Curve, window: Interval, propagate: Propagator) -> Curve:
    """Fits the equilibrated points of `curve` in `window`. The label gives the slope or the failure."""
    is_allowed = (curve.x >= window.low) & (curve.x <= window.high) & ~np.asarray(curve.is_flagged)
    try:
        slope, x, y = fit_power_law(curve.x, curve.y, is_allowed, propagate)
    except InsufficientDataError as error:
        return create_fit_curve(f"{curve.label}: {error}", np.empty(0), np.empty(0))
    return create_fit_curve(f"{curve.label}: slope {slope} over {x[0]:g}–{x[-1]:g}", x, y)
