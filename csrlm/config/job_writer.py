"""Writes jobs that share a seed and tempering keys as the text of one job file."""

from collections.abc import Mapping, Sequence
from typing import Any

import tomli_w
from msgspec.structs import asdict

from csrlm.config.schema import Block, Model, Tempering


def format_job_file(
    blocks: Mapping[Model, Sequence[Block]],
    seed: int,
    tempering: Tempering,
    output: str,
    scan_keys: Sequence[str] = (),
    observables: Sequence[str] = (),
) -> str:
    """The models may differ only in `scan_keys`."""
    common = {k: x for k, x in next(iter(blocks)).get_non_default_values().items() if k not in scan_keys}
    defaults = asdict(Tempering())
    sections: dict[str, Any] = {
        "model": common,
        "scan": {key: list(dict.fromkeys(getattr(model, key) for model in blocks)) for key in scan_keys},
        "tempering": {key: x for key, x in asdict(tempering).items() if x != defaults[key]},
        "measure": {"observables": observables} if observables else {},
    }
    parts = [_format_keys({"seed": seed, "output": output})]
    parts += [f"[{name}]\n{_format_keys(keys)}" for name, keys in sections.items() if keys]
    for model, model_blocks in blocks.items():
        selector = {f"model.{key}": getattr(model, key) for key in scan_keys}
        parts += [f"[[grid]]\n{_format_keys(selector | asdict(block))}" for block in model_blocks]
    return "\n".join(parts)


def _format_keys(keys: Mapping[str, object]) -> str:
    return "".join(f"{key} = {_format_value(value)}\n" for key, value in keys.items())


def _format_value(value: object) -> str:
    """The library would give each element of a list a line of its own."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(_format_keys(value).splitlines())} }}"
    return tomli_w.dumps({"x": value}).removeprefix("x = ").strip()
