"""Parses the model keys whose values are vectors, matrices or sentences."""

import json
import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from msgspec.structs import asdict

from csrlm.config.schema import MAX_LENGTH, Model, UniformSentence
from csrlm.config.values import format_value
from csrlm.errors import InputError

ARRAY_RANKS = {"field": 1, "distance_weights": 1, "coupling": 2, "growth_matrix": 3, "initial_sentence": 1}
REPLACED_KEYS = {
    "distance_weights": ("s", "r_minus", "r_plus", "context"),
    "growth_matrix": ("rule", "p_copy"),
}
MAX_LIST_LENGTH = 2**16  # of distance_weights and initial_sentence
MAX_GROWTH_MATRIX_K = 64
MIN_MAGNITUDE, MAX_MAGNITUDE = 1e-30, 1e12  # of an entry that is not 0
PROBABILITY_TOLERANCE = 1e-6


def validate_key_combination(keys: Collection[str]) -> None:
    for key, replaced in REPLACED_KEYS.items():
        if key in keys and (clashing := [other for other in replaced if other in keys]):
            raise InputError(f"model.{key} replaces {', '.join(replaced)}; omit model.{clashing[0]}")


def create_model(scalars: Mapping[str, Any], raw_arrays: Mapping[str, Any]) -> Model:
    """An array that equals its default becomes None, so that it gives the default's random streams."""
    K, arrays = scalars.get("K", Model().K), dict[str, Any]()
    for key, raw_value in raw_arrays.items():
        if key == "initial_sentence":
            arrays[key] = _parse_sentence(raw_value, K)
            continue
        if key == "growth_matrix" and K > MAX_GROWTH_MATRIX_K:
            raise InputError(f"model.growth_matrix needs K up to {MAX_GROWTH_MATRIX_K}, not {K}")
        if key == "distance_weights":
            raw_value = raw_value if isinstance(raw_value, list | tuple) else [raw_value]
            if not 0 < len(raw_value) <= MAX_LIST_LENGTH:
                raise InputError(f"model.{key} has {len(raw_value)} entries; expected 1 to {MAX_LIST_LENGTH}")
        size = len(raw_value) if key == "distance_weights" else K
        arrays[key] = _parse_array(f"model.{key}", raw_value, size, ARRAY_RANKS[key])
    for parent, matrix in enumerate(arrays.get("growth_matrix", ())):
        _validate_probabilities(f"model.growth_matrix[{parent}]", matrix)
    defaults = {"field": 0, "coupling": np.eye(K), "growth_matrix": 1 / K**2}
    kept = {
        key: x for key, x in arrays.items() if key not in defaults or (np.array(x) != defaults[key]).any()
    }
    return Model(**scalars, **kept)


def _parse_array(name: str, value: Any, size: int, rank: int) -> Any:
    if not rank:
        if type(value) not in (int, float) or not (
            value == 0 or MIN_MAGNITUDE <= abs(value) <= MAX_MAGNITUDE
        ):
            raise InputError(
                f"{name} = {format_value(value)}: expected 0, or a number of magnitude {MIN_MAGNITUDE:g} to "
                f"{MAX_MAGNITUDE:g}"
            )
        return value + 0.0
    if not isinstance(value, list | tuple) or len(value) != size:
        shape = " × ".join([str(size)] * rank)
        raise InputError(
            f"{name} = {format_value(value)}: expected a list of {shape} numbers, because K = {size}"
        )
    return tuple(_parse_array(f"{name}[{index}]", x, size, rank - 1) for index, x in enumerate(value))


def _validate_probabilities(name: str, matrix: tuple[tuple[float, ...], ...]) -> None:
    for first, second in np.argwhere(np.less(matrix, 0)):
        raise InputError(f"{name}[{first}][{second}] = {matrix[first][second]}: expected a probability")
    if abs((total := math.fsum(x for row in matrix for x in row)) - 1) > PROBABILITY_TOLERANCE:
        raise InputError(
            f"{name} sums to {total:.9g}: the probabilities of all pairs of children must sum to 1"
        )


def _parse_sentence(value: Any, K: int) -> tuple[int, ...] | UniformSentence:
    name = "model.initial_sentence"
    if isinstance(value, dict) and set(value) == {"letter", "length"}:
        letter = _parse_whole_number(f"{name}.letter", value["letter"], 0, K - 1)
        return UniformSentence(letter, _parse_whole_number(f"{name}.length", value["length"], 1, MAX_LENGTH))
    if not isinstance(value, list | tuple) or not 0 < len(value) <= MAX_LIST_LENGTH:
        raise InputError(
            f"{name} = {format_value(value)}: expected a list of 1 to {MAX_LIST_LENGTH} letters, such as "
            "[0, 1, 1], or { letter = 0, length = 64 }"
        )
    letters = tuple(_parse_whole_number(f"{name}[{index}]", x, 0, K - 1) for index, x in enumerate(value))
    return UniformSentence(letters[0], len(letters)) if len(set(letters)) == 1 else letters


def _parse_whole_number(name: str, value: Any, low: int, high: int) -> int:
    if type(value) not in (int, float) or not low <= value <= high or value != int(value):
        raise InputError(f"{name} = {format_value(value)}: expected a whole number from {low} to {high}")
    return int(value)


def describe_model(model: Model) -> dict[str, Any]:
    """Returns the paper's keys, with None for a replaced one, and any others that are set, as scalars."""
    given, values = model.get_non_default_values(), asdict(model)
    replaced = [key for name, keys in REPLACED_KEYS.items() if name in given for key in keys]
    arrays = {key: json.dumps(given[key], separators=(",", ":")) for key in ARRAY_RANKS if key in given}
    omitted = {*ARRAY_RANKS, "acceptance"} - set(given)
    return {
        key: None if key in replaced else arrays.get(key, x)
        for key, x in values.items()
        if key not in omitted
    }
