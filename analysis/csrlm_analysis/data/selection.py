"""The values of q, T and N that a user selects."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from csrlm.config.arguments import normalize_scalar
from csrlm.config.grid import match_grid_value
from csrlm.config.schema import Job
from csrlm.errors import InputError


class Interval(NamedTuple):
    """Both ends are included."""

    low: float
    high: float


AxisSelector = float | str | Sequence[float | str] | None


def parse_selector(name: str, selector: AxisSelector) -> list[float | Interval]:
    """Parses numbers, and text such as "0.76,1.16", "0.7:1.2" or "64:". Errors refer to the axis `name`."""
    parsed: list[float | Interval] = []
    for item in [] if selector is None else _flatten_selector(selector):
        try:
            for part in str(item).split(","):
                low, colon, high = part.partition(":")
                parsed.append(Interval(float(low or "-inf"), float(high or "inf")) if colon else float(part))
        except ValueError:
            raise InputError(f"{name} = {item}: expected numbers, or a range such as 0.7:1.2") from None
    return parsed


def _flatten_selector(selector: object) -> list[object]:
    selector = normalize_scalar(selector)
    if isinstance(selector, Iterable) and not isinstance(selector, str | bytes):
        return [item for part in selector for item in _flatten_selector(part)]
    return [selector]


def select_values[Number: (int, float)](
    name: str, axis: Sequence[Number], selector: AxisSelector
) -> list[Number]:
    """Returns the selected values of the ascending `axis`; all of them for None."""
    selected: set[Number] = set()
    for item in parse_selector(name, selector):
        if not isinstance(item, Interval):
            selected.add(match_grid_value(name, axis, item))
        elif matches := [x for x in axis if item.low <= x <= item.high]:
            selected.update(matches)
        else:
            span = f"the values range from {axis[0]:g} to {axis[-1]:g}"
            raise InputError(f"no {name} lies in {item.low:g}:{item.high:g}; {span}")
    return sorted(selected or axis)


@dataclass(frozen=True)
class Selection:
    """Values of the grid. None means that the user did not restrict the axis."""

    q: tuple[float, ...] | None = None
    T: tuple[float, ...] | None = None
    N: tuple[int, ...] | None = None

    @classmethod
    def from_jobs(
        cls, jobs: Iterable[Job], q: AxisSelector = None, T: AxisSelector = None, N: AxisSelector = None
    ) -> Selection:
        """Resolves the selectors on the union of the grids. Raises InputError for a value that none has."""
        grids = [job.grid for job in jobs]

        def resolve_axis[Number: (int, float)](
            name: str, axes: list[tuple[Number, ...]], selector: AxisSelector
        ) -> tuple[Number, ...] | None:
            if selector is None:
                return None
            return tuple(select_values(name, sorted(set().union(*axes)), selector))

        return cls(
            resolve_axis("q", [grid.q for grid in grids], q),
            resolve_axis("T", [grid.temperatures for grid in grids], T),
            resolve_axis("N", [grid.lengths for grid in grids], N),
        )


def is_selected(value: float, selected: Sequence[float] | None) -> bool:
    return selected is None or value in selected


def filter_values[Number: (int, float)](
    values: Iterable[Number], selected: Sequence[Number] | None
) -> list[Number]:
    return [x for x in values if is_selected(x, selected)]
