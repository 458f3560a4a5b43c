"""Parses the values of one axis: numbers, arithmetic and geometric ranges, and lists of them."""

import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from csrlm.config.values import format_value, parse_value
from csrlm.errors import InputError

RANGE_EXAMPLE = "{ start = 0.1, stop = 2.0, step = 0.1 }"
GEOMETRIC_EXAMPLE = "{ start = 16, stop = 4096, factor = 2 }"


def iterate_axis(name: str, raw_value: object, value_type: Any, max_count: int) -> Iterator[Any]:
    """Yields each value as `value_type`. There may be repeats."""
    if raw_value is None or raw_value == []:
        problem = "is missing" if raw_value is None else "= [] is empty"
        raise InputError(
            f"{name} {problem}: expected a number, a range such as {RANGE_EXAMPLE}, or a list of them"
        )
    for item in raw_value if isinstance(raw_value, list) else [raw_value]:
        if isinstance(item, str) and ":" in item:
            item = _parse_range_text(name, item)
        if not isinstance(item, dict):
            yield parse_value(name, item, value_type)
            continue
        is_rounded = name.endswith("lengths") and "factor" in item
        for value in _expand_range(name, item, max_count):
            yield parse_value(name, round(value) if is_rounded else value, value_type)


def _parse_range_text(name: str, text: str) -> dict[str, float]:
    try:
        start, stop, step = (part.strip() for part in text.split(":"))
        key = "factor" if step.startswith(("x", "*")) else "step"
        return {"start": float(start), "stop": float(stop), key: float(step.lstrip("x*"))}
    except ValueError:
        raise InputError(
            f"{name} = {format_value(text)}: expected start:stop:step, such as 0.1:2:0.1, or a factor in "
            "place of the step, such as 16:4096:x2"
        ) from None


def _expand_range(name: str, table: dict[str, Any], max_count: int) -> Iterator[float]:
    entry, key = f"{name} = {format_value(table)}", "factor" if "factor" in table else "step"
    numbers: list[Any] = [table.get(x) for x in ("start", "stop", key)]
    if len(table) != 3 or not all(type(x) in (int, float) and abs(x) < 1e300 for x in numbers):
        raise InputError(
            f"{entry}: expected a range of three finite numbers, such as {RANGE_EXAMPLE} or "
            f"{GEOMETRIC_EXAMPLE}"
        )
    start, stop, step = (Decimal(repr(x)) for x in numbers)  # in decimal, 0.1 + 2 × 0.1 is 0.3
    if key == "factor" and min(numbers) <= 0:
        raise InputError(f"{entry}: expected a start, a stop and a factor above 0")
    span, increment = ((stop / start).ln(), step.ln()) if key == "factor" else (stop - start, step)
    if not increment or span / increment < 0:
        raise InputError(f"{entry}: expected a {key} that leads from start to stop")
    count = math.floor(span / increment + Decimal("1e-9")) + 1
    if count > max_count:
        raise InputError(f"{entry} has more than {max_count} values, which is the limit")
    return (float(start * step**k if key == "factor" else start + k * step) for k in range(count))
