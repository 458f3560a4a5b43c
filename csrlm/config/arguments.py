"""Converts the arguments of the Python API to built-in types."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from csrlm.errors import InputError


def normalize_scalar(value: object) -> Any:
    """Returns a built-in value for a NumPy scalar, and for a float the decimal number that it denotes.

    So `np.float32(0.9)` and `0.3 * 3` give 0.9. A float that is near no short decimal, such as `1 / 3`,
    keeps all its digits. Other values are returned unchanged.
    """
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if isinstance(value, float | np.floating):
        digit_count = min(np.finfo(np.asarray(value).dtype).precision, 12)
        rounded, short = (float(f"{value:.{count}g}") for count in (digit_count, digit_count * 2 // 3))
        return short if rounded == short else float(str(value))
    return value.item() if isinstance(value, np.generic) else value


def normalize_value(value: object) -> Any:
    """The same for the entries of nested arrays, lists and dictionaries."""
    if isinstance(value, dict):
        return {key: normalize_value(x) for key, x in value.items()}
    if isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim):
        return list(map(normalize_value, value))
    return normalize_scalar(value)


def parse_number(name: str, value: object) -> float:
    """Returns `value` as a float, or raises InputError about the argument `name`."""
    if not isinstance(number := normalize_scalar(value), bool):
        with suppress(TypeError, ValueError, OverflowError):
            return float(number)
    raise InputError(f"{name} = {value!r}: expected one number")


def parse_integer(name: str, value: object, minimum: int) -> int:
    """Returns `value`, such as 3, 3.0 or `np.uint8(3)`, as an int, or raises InputError about `name`."""
    number = value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value
    if isinstance(number, float) and number.is_integer():
        number = int(number)
    if isinstance(number, bool) or not isinstance(number, int) or number < minimum:
        raise InputError(f"{name} = {number!r}: expected an integer, {minimum} or more")
    return number


def parse_input_path(name: str, value: str | os.PathLike[str]) -> Path:
    """Returns the path with `~` expanded, or raises InputError about the argument `name`."""
    try:
        return Path(os.path.expanduser(os.fsdecode(value)))
    except (TypeError, ValueError):
        raise InputError(f"{name} = {value!r}: expected the path of a file") from None
