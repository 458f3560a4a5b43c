"""Reads csrlm result files. It needs neither MPI nor the kernels; docs/python.md is the guide."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from csrlm_analysis.data.quantities import Moments
    from csrlm_analysis.data.result import Result, open_result
    from csrlm_analysis.data.samples import Samples
    from csrlm_analysis.data.series import Series
    from csrlm_analysis.figures.api import plot
    from csrlm_analysis.stats.estimate import Estimate

__all__ = ["Estimate", "Moments", "Result", "Samples", "Series", "open_result", "plot"]
_MODULE_NAMES = {
    "Estimate": "stats.estimate",
    "Moments": "data.quantities",
    "Result": "data.result",
    "Samples": "data.samples",
    "Series": "data.series",
    "open_result": "data.result",
    "plot": "figures.api",
}


def __getattr__(name: str) -> object:
    # On demand, because the command must configure HDF5 and BLAS before they load.
    if name in _MODULE_NAMES:
        return getattr(import_module(f"{__name__}.{_MODULE_NAMES[name]}"), name)
    raise AttributeError(f"module 'csrlm_analysis' has no attribute {name!r}")
