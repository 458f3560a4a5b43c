"""Rounds numbers to grid values, and matches a user's number to one."""

from collections.abc import Sequence
from decimal import Decimal

from csrlm.config.arguments import parse_number
from csrlm.errors import InputError


def round_grid_value[Number: (int, float)](value: Number) -> Number:
    """Rounds to 12 digits, so that 0.1 + 0.2 and 0.3 are one grid point."""
    return type(value)(f"{value:.12g}")


def match_grid_value[Number: (int, float)](name: str, axis: Sequence[Number], value: float | None) -> Number:
    """Returns the one entry of `axis` that `value` denotes, or raises InputError about `name`.

    A value of three or more digits also matches an entry that rounds to it: 0.316 matches 10^-0.5.
    None matches the entry of an axis that has only one.
    """
    matches = list(axis)
    if value is not None:
        value = parse_number(name, value)
        matches = [x for x in axis if x == round_grid_value(value)]
        _, digits, exponent = Decimal(repr(value)).normalize().as_tuple()
        if not matches and len(digits) >= 3 and isinstance(exponent, int) and exponent < 0:
            matches = [x for x in axis if round(x, -exponent) == value]
    if len(matches) == 1:
        return matches[0]
    choices = ", ".join(f"{x:.12g}" for x in axis[:60]) + " ..." * (len(axis) > 60) or "none"
    raise InputError(
        f"choose one {name} from {choices}" if value is None else f"{name} = {value:g} is not among {choices}"
    )
