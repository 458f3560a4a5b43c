"""Validates the options of a figure, for both the command and `plot`."""

import math
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import fields

from csrlm.config.arguments import normalize_scalar, parse_integer, parse_number
from csrlm.config.model_keys import ARRAY_RANKS
from csrlm.config.schema import Model
from csrlm.errors import InputError
from csrlm_analysis.data.selection import Interval, Selection
from csrlm_analysis.figures.options import Options
from csrlm_analysis.fitting.collapse_model import FixedParameters, PerQuantity
from csrlm_analysis.fitting.transitions import ESTIMATOR_NAMES

TEXT_KEYS = "rule", "acceptance"
SCAN_KEYS = ["q", *(field.name for field in fields(Model) if field.name not in (*TEXT_KEYS, *ARRAY_RANKS))]


def _parse_interval(name: str, value: Any) -> Interval:
    """Accepts "LOW:HIGH" and (low, high). An end that is empty or None is unbounded."""
    with suppress(TypeError, ValueError):
        low, high = [end or None for end in value.split(":")] if isinstance(value, str) else value
        interval = Interval(
            -math.inf if low is None else parse_number(name, low),
            math.inf if high is None else parse_number(name, high),
        )
        if interval.low <= interval.high:
            return interval
    raise InputError(f"{name} = {value!r}: expected an ascending range LOW:HIGH, such as 0.9:0.92")


def _parse_flag(name: str, value: object) -> bool:
    if not isinstance(flag := normalize_scalar(value), int) or flag not in (0, 1):
        raise InputError(f"{name} = {value!r}: expected True or False")
    return bool(flag)


def _parse_per_quantity(name: str, value: object) -> PerQuantity:
    """Accepts a number, or a list such as "0,free" for a joint collapse."""
    if not isinstance(value, str) or "," not in value:
        return parse_number(name, value)
    return tuple(None if x.strip() == "free" else parse_number(name, x) for x in value.split(","))


def _parse_name(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} = {value!r}: expected the name of a column")
    return value


def parse_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Returns `value`, or raises InputError about the option `name`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} = {value!r}: expected one of {', '.join(choices)}")
    return value


OPTION_PARSERS: dict[str, Callable[[str, Any], Any]] = {
    "M": _parse_interval,
    "fit": _parse_interval,
    "inverse": _parse_flag,
    "against": partial(parse_choice, choices=SCAN_KEYS),
    "group_by": partial(parse_choice, choices=[*SCAN_KEYS, *TEXT_KEYS]),
    "estimator": partial(parse_choice, choices=ESTIMATOR_NAMES),
    "log_x": _parse_flag,
    "log_y": _parse_flag,
    "corrected": _parse_flag,
    "letters": partial(parse_integer, minimum=1),
    "quantity": _parse_name,
    **dict.fromkeys(("Tc", "nu", "omega"), parse_number),
    **dict.fromkeys(("exponent", "gamma"), _parse_per_quantity),
    "correction": _parse_flag,
}


def parse_options(selection: Selection, values: Mapping[str, object]) -> Options:
    """Converts `values`, whose keys are those of OPTION_PARSERS. None selects the default."""
    for name in values:
        if name not in OPTION_PARSERS:
            raise InputError(f"there is no option {name!r}; choose from q, T, N, {', '.join(OPTION_PARSERS)}")
    parsed = {name: OPTION_PARSERS[name](name, value) for name, value in values.items() if value is not None}
    fixed = FixedParameters(**{name: parsed.pop(name) for name in FixedParameters._fields if name in parsed})
    return Options(selection, fixed=fixed, **parsed)
