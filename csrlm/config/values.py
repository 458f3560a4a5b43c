"""Converts one value of a job file to the type that the schema declares."""

import json
from typing import Any, get_args

import msgspec

from csrlm.errors import InputError


def format_value(value: object) -> str:
    text = repr(value) if isinstance(value, float) else json.dumps(value, default=str, ensure_ascii=False)
    return text if len(text) <= 80 else text[:77] + "..."


def parse_value(name: str, raw_value: object, value_type: Any) -> Any:
    """Raises InputError about the key `name`, with the description in the metadata of `value_type`."""
    if not hasattr(value_type, "__metadata__"):  # X | None
        value_type = get_args(value_type)[0]
    normalized = raw_value
    if isinstance(raw_value, str):
        choices = {str(x).lower(): x for x in get_args(get_args(value_type)[0])}
        normalized = choices.get(raw_value.strip().lower(), raw_value.strip())
    try:
        value = msgspec.convert(normalized, value_type, strict=False)
    except msgspec.ValidationError:
        expected = value_type.__metadata__[0].description
        raise InputError(f"{name} = {format_value(raw_value)}: expected {expected}") from None
    return value + 0.0 if isinstance(value, float) else value  # -0.0 would select another random stream
