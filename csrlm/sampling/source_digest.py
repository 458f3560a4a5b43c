"""A hash of what a user's function computes, which ignores its comments and its formatting."""

import ast
import hashlib
import inspect
import textwrap
from collections.abc import Iterator
from types import FunctionType

import numpy as np


def compute_source_digest(function: FunctionType) -> str:
    """It includes the functions and constants of the same module that `function` names.

    Raises OSError if there is no source.
    """
    return hashlib.sha256("\n".join(_describe_function(function, set())).encode()).hexdigest()


def _describe_function(function: FunctionType, visited: set[object]) -> Iterator[str]:
    visited.add(function)
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    yield ast.unparse(tree)
    variables = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    for name in sorted({node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} & set(variables)):
        value = unwrap_function(variables[name])
        if not isinstance(value, FunctionType):
            yield f"{name} = {_describe_constant(value)}"
        elif value.__globals__ is function.__globals__ and value not in visited:
            yield from _describe_function(value, visited)


def unwrap_function(value: object) -> object:
    """Returns the function within a decorator's result, such as Numba's."""
    return inspect.unwrap(value) if callable(value) else value


def _describe_constant(value: object) -> object:
    """Other objects are omitted, because their text may differ between processes."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, tuple | list):
        return list(map(_describe_constant, value))
    is_scalar = isinstance(value, int | float | complex | str | bytes | range | np.generic)
    return str(value) if is_scalar else None
