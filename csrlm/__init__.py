"""Exact Monte Carlo for the context-sensitive random language model."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

from csrlm.version import __version__

if TYPE_CHECKING:
    from csrlm.api import regrow, sample

# At the root of a checkout this directory shadows an installed copy, which holds the compiled modules.
__path__ = extend_path(__path__, __name__)
__all__ = ["__version__", "regrow", "sample"]


def __getattr__(name: str) -> object:
    # On demand, because the analysis imports this package and must not load the kernel.
    if name in __all__:
        return getattr(import_module("csrlm.api"), name)
    raise AttributeError(f"module 'csrlm' has no attribute {name!r}")
