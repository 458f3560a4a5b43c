"""Reads a job file, and applies the command line's overrides."""

import os
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from csrlm.config.model_keys import REPLACED_KEYS
from csrlm.config.parser import parse_jobs, parse_observable_sources
from csrlm.config.schema import Job
from csrlm.config.values import format_value
from csrlm.errors import InputError


class JobFile(NamedTuple):
    jobs: list[Job]  # one for each model
    scan_keys: tuple[str, ...]  # if there are any, `output` is a directory
    output: Path
    observables: tuple[str, ...]


def read_job_file(path: Path, overrides: Sequence[str] = ()) -> JobFile:
    """Each of `overrides` is KEY=VALUE."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the job file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; a job is a TOML file saved as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        line = error.doc.split("\n")[error.lineno - 1].strip()[:200]
        hint = "Text needs straight quotes, and numbers look like 0.5 or 1e-3."
        if line.startswith(("[grid]", "[[grid]]")):
            hint = "With several blocks, each is headed [[grid]]."
        raise InputError(f"{path} is not valid TOML: {error}\n  {line}\n  {hint}") from None
    replaced = [
        x
        for text in overrides
        for x in REPLACED_KEYS.get(text.partition("=")[0].strip().removeprefix("model."), ())
    ]
    if isinstance(model := table.get("model"), dict):
        table["model"] = {key: value for key, value in model.items() if key not in replaced}
    for override in overrides:
        _apply_override(table, override)
    is_scan = bool(table.get("scan"))
    output = table.pop("output", f"results/{path.stem}" + ".h5" * (not is_scan))
    if not isinstance(output, str) or not output.strip() or "\0" in output:
        raise InputError(f'output = {format_value(output)}: expected a file name, such as "results/run.h5"')
    jobs = parse_jobs(table)
    return JobFile(
        jobs,
        tuple(table.get("scan", ())),
        parse_output_path(output, "output", is_scan),
        parse_observable_sources(table),
    )


def parse_output_path(text: str, option: str, is_directory: bool = False) -> Path:
    """Expands `~`. For a file it refuses the spelling of a directory, whose slash `Path` would drop."""
    path = Path(text).expanduser()
    if is_directory and (not text or path.is_file() or (path.suffix == ".h5" and not path.is_dir())):
        raise InputError(f"{option} = {text!r}: a scan writes a file for each model; expected a directory")
    if not is_directory and os.path.basename(text) in ("", ".", ".."):
        example = os.path.join(text, "run.h5")
        raise InputError(
            f"{option} = {text!r} cannot be written: it names a directory; expected a file, such as {example}"
        )
    return path


def _apply_override(table: dict[str, Any], override: str) -> None:
    name, separator, text = (part.strip() for part in override.partition("="))
    if not separator:
        raise InputError(f"--set {override}: expected KEY=VALUE, such as model.s=0.7")
    section, _, key = name.rpartition(".")
    if section == "model" and isinstance(scan := table.get("scan"), dict) and key in scan:
        section = "scan"
    elif section == "scan" and isinstance(model := table.get("model"), dict):
        model.pop(key, None)
    target = table.setdefault(section, {}) if section else table
    for block in target if section == "grid" and isinstance(target, list) else [target]:
        if not isinstance(block, dict):
            raise InputError(f"--set {override}: {section} is not a section")
        block[key] = parse_option_value(text)


def parse_option_value(text: str) -> object:
    """Shells remove quotes and expand brackets, so XX is a string and 0.1,0.2 is a list."""
    if ":" not in text or '"' in text:  # TOML would read 10:20:05 as a time
        for candidate in (text, f"[{text}]"):
            with suppress(tomllib.TOMLDecodeError):
                return tomllib.loads(f"value = {candidate}")["value"]
    parts = [part.strip() for part in text.strip("[]").split(",")]
    return parts if len(parts) > 1 else parts[0]
