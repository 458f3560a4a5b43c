"""Loads, calls and checks the functions that `[measure]` names. Only a run imports this module."""

import importlib
import linecache
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csrlm.config.schema import Job
from csrlm.errors import InputError
from csrlm.kernels.base import Letters
from csrlm.observables import is_reserved_name
from csrlm.sampling.language import BUILT_IN_OBSERVABLES, BUILT_IN_VERSION
from csrlm.sampling.source_digest import compute_source_digest, unwrap_function
from csrlm.storage.layout import ObservableSpec

MAX_COMPONENT_COUNT = 10_000
PROBE_SENTENCE_COUNT = 3

Functions = Mapping[str, Callable[[Letters], object]]  # the users' own, by their source in the job


def load_functions(sources: Iterable[str], directory: Path) -> tuple[Functions, dict[str, str]]:
    """Imports from `directory` or `sys.path`. Returns the functions, and their digests. Raises InputError."""
    functions, digests, modules = {}, {}, dict[str, ModuleType]()
    for source in (x for x in sources if x not in BUILT_IN_OBSERVABLES):
        module_name, _, name = source.partition(":")
        if not (name.isidentifier() and all(map(str.isidentifier, module_name.split(".")))):
            raise InputError(
                f'measure.observables has "{source}": expected "module:function", or one of '
                f"{', '.join(BUILT_IN_OBSERVABLES)}"
            )
        with _name_failures(source):
            module_name = module_name.removesuffix(".py")
            modules[module_name] = modules.get(module_name) or _import_module(module_name, directory)
            functions[source] = getattr(modules[module_name], name)
            if not isinstance(function := unwrap_function(functions[source]), FunctionType):
                raise TypeError(f"{name} must be a function, defined with def")
            digests[source] = compute_source_digest(function)
    return functions, digests


def _import_module(name: str, directory: Path) -> ModuleType:
    if str(directory) not in sys.path:
        sys.path.append(str(directory))  # for packages, and for the module's own imports
    if not (path := directory / f"{name}.py").is_file():
        return importlib.import_module(name)
    # From its source, because cached bytecode can be older than an edit, and then differs from the digest.
    module = sys.modules[f"_csrlm_user_{name}"] = ModuleType(f"_csrlm_user_{name}")
    module.__file__ = str(path)
    linecache.cache.pop(str(path), None)
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def create_specs(
    sources: Sequence[str], functions: Functions, digests: Mapping[str, str], job: Job
) -> tuple[ObservableSpec, ...]:
    """Calls each function on random letters, only to learn its shape. Raises InputError."""
    shape, specs = (PROBE_SENTENCE_COUNT, job.grid.lengths[0]), dict[str, ObservableSpec]()
    letters = np.random.default_rng(0).integers(job.model.K, size=shape, dtype=np.uint8)
    for source in sources:
        name, is_built_in = source.rpartition(":")[2], source in BUILT_IN_OBSERVABLES
        if name in specs or (not is_built_in and (is_reserved_name(name) or name in BUILT_IN_OBSERVABLES)):
            raise InputError(f"the observable {source}: the name {name} is in use; rename the function")
        with np.errstate(all="ignore"):
            values = _call_function(source, functions, job.model.K, letters)
        if (
            values.ndim not in (1, 2)
            or len(values) != len(letters)
            or not 0 < values[0].size <= MAX_COMPONENT_COUNT
        ):
            raise InputError(
                f"the observable {source} returned the shape {values.shape} for letters of shape {shape}; "
                f"expected a number, or up to {MAX_COMPONENT_COUNT} components, for each sentence"
            )
        component_count = values.shape[1] if values.ndim == 2 else None
        specs[name] = ObservableSpec(
            name, source, digests.get(source, BUILT_IN_VERSION), component_count, is_built_in
        )
    return tuple(specs[name] for name in sorted(specs))


def measure_observable(spec: ObservableSpec, functions: Functions, K: int, letters: Letters) -> NDArray[Any]:
    """Raises InputError, with the function's name, unless it returns finite numbers in its shape."""
    values = _call_function(spec.source, functions, K, letters)
    expected = (len(letters), spec.component_count) if spec.component_count else (len(letters),)
    if values.shape != expected:
        raise InputError(
            f"the observable {spec.source} returned the shape {values.shape} for letters of shape "
            f"{letters.shape}; expected {expected}, with the same components at every length"
        )
    if not (is_finite := np.isfinite(values)).all():
        raise InputError(
            f"the observable {spec.source} returned {values[~is_finite][0]} at N = {letters.shape[1]}"
        )
    return values


def _call_function(source: str, functions: Functions, K: int, letters: Letters) -> NDArray[np.float64]:
    """A user's function gets a copy, so that it cannot change a sentence."""
    function = functions.get(source) or partial(BUILT_IN_OBSERVABLES[source], K=K)
    with _name_failures(source):
        values = function(np.array(letters, order="C", copy=source in functions or None))
        return np.asarray(values).astype(np.float64, casting="same_kind", copy=False)


@contextmanager
def _name_failures(source: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = [x for x in traceback.extract_tb(error.__traceback__) if x.filename != __file__]
        user_frames = [x for x in frames if "importlib" not in x.filename and "contextlib" not in x.filename]
        location = f" at {user_frames[0].filename}, line {user_frames[0].lineno}" if user_frames else ""
        raise InputError(
            f"the observable {source} failed{location}: {type(error).__name__}: {error}"
        ) from None
