"""Estimates as pandas and xarray objects, which the `export` extra provides."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from csrlm.errors import InputError

if TYPE_CHECKING:
    from csrlm_analysis.data.series import Series


def _import_extra(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(f"{name} is missing; in csrlm's source, run: pip install '.[export]'") from None


def create_dataframe(all_series: Sequence[Series]) -> Any:
    pandas, frames = _import_extra("pandas"), []
    for series in all_series:
        rows, columns = index = np.nonzero(series.replicas)
        data = series.get_parameters() | {"T": series.T[rows], "N": series.N[columns]}
        data |= {"replicas": series.replicas[index], "equilibrated": series.equilibrated[index]}
        for name in series.quantities:
            data[name], data[f"{name}_err"] = (x[index] for x in series[name])
        frames.append(pandas.DataFrame(data))
    return pandas.concat(frames, ignore_index=True)


def create_dataset(all_series: Sequence[Series]) -> Any:
    xarray, datasets = _import_extra("xarray"), []
    for series in all_series:
        variables: dict[str, Any] = {
            "replicas": (("T", "N"), series.replicas),
            "is_flagged": (("T", "N"), series.is_flagged),
        }
        for name in [*series.quantities, *series.vector_names]:
            axes = ("T", "N", f"{name}_component")[: series[name].value.ndim]
            variables |= {name: (axes, series[name].value), f"{name}_err": (axes, series[name].error)}
        attributes = {
            key: x
            for key, x in series.get_parameters().items()
            if x is not None and key not in ("q", "ensemble")
        }
        coordinates = {"T": series.T, "N": series.N, "q": series.q, "ensemble": series.ensemble}
        datasets.append(xarray.Dataset(variables, coordinates, attributes))
    fill_values = {"replicas": 0, "is_flagged": False}
    return xarray.concat(
        datasets, "q", data_vars="all", coords=["ensemble"], join="outer", fill_value=fill_values
    )
