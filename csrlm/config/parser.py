"""Converts the tables of a job file to validated jobs, one for each model."""

import difflib
import math
from collections.abc import Mapping
from itertools import product
from typing import Any, get_args

from msgspec.structs import fields

from csrlm.config.axes import iterate_axis
from csrlm.config.grid import round_grid_value
from csrlm.config.model_keys import ARRAY_RANKS, create_model, validate_key_combination
from csrlm.config.schema import Block, Grid, Job, Model, ReplicaCount, Section, Tempering, join_blocks
from csrlm.config.validation import MAX_AXIS_SIZES, MAX_BLOCK_COUNT, MAX_MODEL_COUNT, validate_job
from csrlm.config.values import format_value, parse_value
from csrlm.errors import InputError

MODEL_TYPES = {field.name: field.type for field in fields(Model)}
SECTION_KEYS = {
    "model": list(MODEL_TYPES),
    "grid": [*(field.name for field in fields(Block)), "model"],
    "tempering": [field.name for field in fields(Tempering)],
    "measure": ["observables"],
    "scan": [key for key in MODEL_TYPES if key not in ARRAY_RANKS],
}
KEYS_BY_SECTION = {"": ["seed", "replicas", "output", *SECTION_KEYS]} | SECTION_KEYS

Table = Mapping[str, Any]


def parse_job(table: Table) -> Job:
    """The same as `parse_jobs`, for a table without a scan."""
    [job] = parse_jobs(table)
    return job


def parse_jobs(table: Table) -> list[Job]:
    """Omits the models of a scan that have no block. Raises InputError about the first invalid key."""
    _validate_keys("", table)
    model_table, scan_table, tempering_table = (
        _get_section(name, table.get(name, {})) for name in ("model", "scan", "tempering")
    )
    block_tables = table["grid"] if isinstance(table.get("grid"), list) else [table.get("grid", {})]
    if not 0 < len(block_tables) <= MAX_BLOCK_COUNT:
        raise InputError(f"grid has {len(block_tables)} blocks; expected 1 to {MAX_BLOCK_COUNT}")
    block_tables = [_get_section("grid", x) for x in block_tables]
    seed = parse_value("seed", table.get("seed", 1), fields(Job)[0].type)
    replicas = parse_value("replicas", table["replicas"], ReplicaCount) if "replicas" in table else None
    validate_key_combination([*model_table, *scan_table])
    arrays = {key: x for key, x in model_table.items() if key in ARRAY_RANKS}
    model_values = _parse_values("model", Model, {k: x for k, x in model_table.items() if k not in arrays})
    scan = _parse_scan(scan_table, model_table)
    blocks = [
        (_parse_block(x, replicas), _parse_model_filter(x.get("model", {}), scan)) for x in block_tables
    ]
    tempering = Tempering(**_parse_values("tempering", Tempering, tempering_table))

    jobs = []
    for values in (dict(zip(scan, x, strict=True)) for x in product(*scan.values())):
        if selected := [x for x, allowed in blocks if all(values[key] in allowed[key] for key in allowed)]:
            try:
                jobs.append(
                    join_blocks(selected, seed, create_model(model_values | values, arrays), tempering)
                )
                validate_job(jobs[-1])
            except InputError as error:
                point = ", ".join(f"{key} = {value}" for key, value in values.items())
                raise InputError(f"in the scan at {point}: {error}" if scan else str(error)) from None
    return jobs


def parse_observable_sources(table: Table) -> tuple[str, ...]:
    """Returns the entries of `measure.observables`. Nothing is imported."""
    value = _get_section("measure", table.get("measure", {})).get("observables", [])
    sources = [value] if isinstance(value, str) else value
    if not isinstance(sources, list) or not all(isinstance(x, str) for x in sources):
        raise InputError(
            f"measure.observables = {format_value(value)}: expected a list of names, such as "
            '["domain_lengths", "my_module:my_function"]'
        )
    return tuple(dict.fromkeys(x.strip() for x in sources))


def _get_section(name: str, section: object) -> Table:
    if not isinstance(section, dict):
        raise InputError(f"{name} = {format_value(section)}: expected a section, headed [{name}]")
    _validate_keys(name, section)
    return section


def _validate_keys(section: str, table: Table) -> None:
    for key, value in table.items():
        if key in KEYS_BY_SECTION[section]:
            continue
        is_section = isinstance(value, dict) and not section
        entry = f"[{key}]" if is_section else f"{_join_key(section, key)} = {format_value(value)}"
        if section == "scan" and key in ARRAY_RANKS:
            raise InputError(f"{entry}: a scan takes only keys with scalar values; put {key} under [model]")
        for parent, keys in KEYS_BY_SECTION.items():
            if key in keys:
                location = f"under [{parent}]" if parent else "at the top, above the first section"
                raise InputError(f"{entry} is misplaced: it belongs {location}, as {_join_key(parent, key)}")
        parents = [*reversed(KEYS_BY_SECTION), section]  # the last with a key is suggested
        known = {x.lower(): _join_key(parent, x) for parent in parents for x in KEYS_BY_SECTION[parent]}
        known |= {"t": "grid.temperatures" if section == "grid" else "model.t", "n": "grid.lengths"}
        matches = difflib.get_close_matches(key.lower(), known, n=1)
        hint = f"did you mean {known[matches[0]]}? " if matches else ""
        raise InputError(f"{entry} is unknown; {hint}The keys here are {', '.join(KEYS_BY_SECTION[section])}")


def _join_key(section: str, key: str) -> str:
    return f"{section}.{key}" if section else key


def _parse_values(name: str, section_type: type[Section], table: Table) -> dict[str, Any]:
    types = {field.name: field.type for field in fields(section_type)}
    return {key: parse_value(f"{name}.{key}", x, types[key]) for key, x in table.items()}


def _parse_block(table: Table, default_replicas: int | None) -> Block:
    if "replicas" not in table and default_replicas is None:
        raise InputError("replicas is missing; put a line such as replicas = 6400 above the first section")
    axes: dict[str, Any] = {}
    for field in fields(Grid):
        name, max_count, values = f"grid.{field.name}", MAX_AXIS_SIZES[field.name], set()
        for value in iterate_axis(name, table.get(field.name), get_args(field.type)[0], max_count):
            values.add(round_grid_value(value))
            if len(values) > max_count:
                raise InputError(f"{name} has more than {max_count} values, which is the limit")
        axes[field.name] = tuple(sorted(values))
    replicas = parse_value("grid.replicas", table.get("replicas", default_replicas), ReplicaCount)
    return Block(**axes, replicas=replicas)


def _parse_model_axis(name: str, key: str, raw_value: object) -> list[Any]:
    return list(dict.fromkeys(iterate_axis(f"{name}.{key}", raw_value, MODEL_TYPES[key], MAX_MODEL_COUNT)))


def _parse_scan(table: Table, model_table: Table) -> dict[str, list[Any]]:
    if repeated := [key for key in table if key in model_table]:
        raise InputError(f"{repeated[0]} is under both [model] and [scan]; remove one")
    scan = {key: _parse_model_axis("scan", key, value) for key, value in table.items()}
    if (count := math.prod(map(len, scan.values()))) > MAX_MODEL_COUNT:
        raise InputError(f"the scan has {count} models; the limit is {MAX_MODEL_COUNT}")
    return scan


def _parse_model_filter(table: object, scan: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    if not isinstance(table, dict) or not set(table) <= set(scan):
        raise InputError(
            f"grid.model = {format_value(table)}: expected values of the keys under [scan] "
            f"({', '.join(scan) or 'none'}), such as {{ K = 2 }}"
        )
    allowed = {key: _parse_model_axis("grid.model", key, value) for key, value in table.items()}
    for key, values in allowed.items():
        if unknown := [value for value in values if value not in scan[key]]:
            raise InputError(
                f"grid.model.{key} = {unknown[0]} is not in scan.{key} = {format_value(scan[key])}"
            )
    return allowed
