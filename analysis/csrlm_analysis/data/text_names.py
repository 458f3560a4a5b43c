"""The usual names of sizes, control parameters and errors, in headers, comments and file names."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from csrlm.errors import InputError
from csrlm_analysis.data.quantities import QUANTITIES

LINEAR_SIZE_NAMES = (
    *("l", "lx", "nx", "nlat", "lat", "lattice", "size", "length"),
    *("systemsize", "latticesize", "linearsize", "lsize"),
)
SIZE_NAMES = (*LINEAR_SIZE_NAMES, "n", "ns", "nsites", "sites", "nspins")  # by priority: N is often L^d
TEMPERATURE_NAMES = "temperature", "temp", "kt", "kbt", "beta", "β"  # by priority, after T itself
PARAMETER_NAMES = "t", "p", "q", "k", "j", "h", "g", "x", "field", "coupling", "lambda", "λ", "control"
COUNTER_NAMES = "", "index", "id", "run", "seed", "step", "steps", "sweeps", "mcs", "samples", "replicas"
OBSERVABLE_NAMES = (
    *("u", "u4", "m", "|m|", "e", "c", "cv", "χ", "xi", "mag", "magnetization", "susceptibility"),
    *(name.lower().replace("_", "") for name in QUANTITIES),
)
# By priority: beside a standard error, a standard deviation is that of single samples.
ERROR_NAMES = (
    *(
        "err",
        "error",
        "errors",
        "stderr",
        "stderror",
        "sem",
        "se",
        "unc",
        "uncertainty",
        "errorbar",
        "+-",
        "±",
    ),
    *("d", "delta", "δ", "sigma", "σ", "sig", "std", "stdev", "stddev", "sd", "e"),
)
UNQUALIFIED_ERROR_NAMES = {*ERROR_NAMES, "dy", "yerr"} - {"d", "delta", "δ", "e"}

_SIZE_PATTERN = re.compile(
    rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[LN]))(?i:({'|'.join(SIZE_NAMES)}))\s*[=:_-]?\s*(\d+(?:\.\d+)?)(?![\d]|[eE][-+]?\d)"
)


def normalize_name(name: str) -> str:
    """Removes case, separators, brackets, and an affix such as `_mean`."""
    name = re.sub(
        r"^(mean|avg|ave)[_ ]|[_ ](mean|avg|ave|value)$|\[.*\]$|\s\(.*\)$", "", name.strip().lower()
    )
    return "+-" if name in ("+-", "+/-") else re.sub(r"[\s_.\-()<>⟨⟩^{}$\\]", "", name)


def is_size_name(name: str) -> bool:
    return normalize_name(name) in SIZE_NAMES


def get_temperature_priority(name: str) -> int | None:
    """Returns 0 for the most certain name, and None for one that is not a temperature."""
    if name.startswith("T") and normalize_name(name) in ("t", "t/j"):  # t is often a time
        return 0
    return 1 + TEMPERATURE_NAMES.index(key) if (key := normalize_name(name)) in TEMPERATURE_NAMES else None


def is_parameter_name(name: str) -> bool:
    return normalize_name(name) in PARAMETER_NAMES or get_temperature_priority(name) is not None


def find_error_columns(names: Sequence[str]) -> dict[int, list[int]]:
    """Returns the indices of each column's errors, the best first. Columns without any are omitted."""
    keys, matches = [normalize_name(name) for name in names], list[tuple[int, int, int]]()
    for index, key in enumerate(keys):
        for priority, affix in enumerate(ERROR_NAMES):
            bases = {key.removeprefix(affix), key.removesuffix(affix) if len(affix) > 1 else key} - {key, ""}
            columns = [column for column, base in enumerate(keys) if base in bases]
            # Case separates P from p, and otherwise the nearest column is meant.
            columns.sort(key=lambda column: (names[column] not in names[index], abs(column - index + 0.5)))
            if columns and key not in UNQUALIFIED_ERROR_NAMES - {"dy", "yerr"}:
                matches.append((priority, columns[0], index))
    paired = {index for _, *indices in matches for index in indices}
    for index in range(1, len(keys)):
        previous = names[index - 1]
        is_axis = is_size_name(previous) or get_temperature_priority(previous) is not None
        is_after_value = not is_axis and (index > 2 or not is_parameter_name(previous))
        if keys[index] in UNQUALIFIED_ERROR_NAMES and index not in paired and is_after_value:
            matches.append((len(ERROR_NAMES), index - 1, index))
    errors: dict[int, list[int]] = {}
    for _, column, index in sorted(matches):
        errors.setdefault(column, []).append(index)
    return errors


def find_labeled_sizes(text: str) -> dict[str, float]:
    """Returns the sizes in text such as "L = 16" or "obs_nlat16", by their labels in lower case."""
    return {label.lower(): float(size) for label, size in _SIZE_PATTERN.findall(text) if float(size)}


def select_sizes(candidates: Sequence[Mapping[str, float]]) -> list[float] | None:
    """Returns the sizes under a label that all `candidates` have; by preference one whose size varies."""
    labels = [label for label in SIZE_NAMES if all(label in sizes for sizes in candidates)]
    labels.sort(key=lambda label: len({sizes[label] for sizes in candidates}) == 1)
    return [sizes[labels[0]] for sizes in candidates] if labels else None


def _get_distinct_names(paths: Sequence[Path]) -> list[str]:
    """Returns the paths without their common directory and their suffixes."""
    absolute = [Path(os.path.abspath(path)) for path in paths]
    common = os.path.commonpath([path.parent for path in absolute])
    return [re.sub(r"\.[A-Za-z]+$", "", str(path.relative_to(common))) for path in absolute]


def find_labeled_path_sizes(paths: Sequence[Path]) -> list[float] | None:
    """Returns the size in each path, such as `data_L16.dat` or `L16/data.dat`."""
    return select_sizes([find_labeled_sizes(name) for name in _get_distinct_names(paths)])


def find_unlabeled_path_sizes(paths: Sequence[Path]) -> list[float] | None:
    """Returns the one integer that differs between paths such as `data16.dat` and `data32.dat`."""
    names = _get_distinct_names(paths)
    numbers = [re.findall(r"([^\W\d_]*)[=_-]?(\d+(?:\.\d+)?)", name) for name in names]
    if len({len(x) for x in numbers}) > 1:
        return None
    candidates = set()
    for labeled_numbers in zip(*numbers, strict=True):
        labels, sizes = zip(*((label, float(text)) for label, text in labeled_numbers), strict=True)
        is_other_key = labels[0] and (is_parameter_name(labels[0]) or labels[0].lower() in COUNTER_NAMES)
        if len(set(sizes)) > 1 and all(x.is_integer() and x > 1 for x in sizes) and not is_other_key:
            candidates.add(sizes)
    if len(candidates) > 1:
        raise InputError(f"several numbers differ between {names[0]} and the other file names; give --sizes")
    return list(candidates.pop()) if candidates else None
