"""The finished samples at one grid point."""

from collections.abc import Callable

import numpy as np

from csrlm.config.arguments import parse_integer
from csrlm.errors import InputError
from csrlm_analysis.data.block import TemperatureBlock
from csrlm_analysis.data.quantities import Formula, Moments
from csrlm_analysis.stats.estimate import Array, Estimate
from csrlm_analysis.stats.resampling import compute_jackknife, sum_by_unit


class Samples:
    """The sentences that reached length `N` at one q and T, in the order of their replica indices."""

    def __init__(self, block: TemperatureBlock, N: int, default_axis: int | None = None) -> None:
        self.block, self.N, self._default_axis = block, N, default_axis
        self._length_index = block.N.tolist().index(N)
        self._has_reached: Array = block.has_reached[self._length_index]

    @property
    def replica(self) -> Array:
        """The index of each sentence's replica, as [replica]."""
        indices: Array = self.block.replica_indices[self._has_reached]
        return indices

    @property
    def M(self) -> Array:
        """The magnetization of each sentence, as [replica]."""
        M: Array = np.sqrt(self.block.M2[self._length_index][self._has_reached])
        return M

    def __getitem__(self, name: str) -> Array:
        """Returns a dataset that has a row for each replica.

        Parameters
        ----------
        name : str
            Such as "counts"; docs/result-file.md lists the datasets.

        Returns
        -------
        ndarray, shape (replica, ...)
            A copy, without the axes T and N. Integers are int64, so that arithmetic on them cannot wrap.
            An observable is NaN for a replica that lacks it. A built-in one is the mean of its bin.
        """
        specs = {key: spec for key, spec in self.block.group.datasets.items() if spec.row_kind != "range"}
        if not isinstance(name, str) or name not in specs:
            raise InputError(f"there is no per-replica dataset {name!r}; choose from {', '.join(specs)}")
        if "N" not in specs[name].axes and (part := self.block.get_part(self.N)) is not self.block:
            return Samples(part, self.N)[name]
        array = self.block.arrays[name]
        rows = array[:, self._length_index] if "N" in specs[name].axes else array
        if name in self.block.presence:
            rows = np.where(self.block.presence[name][self._length_index], rows.T, np.nan).T
        rows = np.compress(self._has_reached[: len(array)], rows, axis=0)
        return rows.astype(np.int64) if rows.dtype.kind == "u" else rows

    def jackknife(self, formula: Formula) -> Estimate:
        """Estimates a function of the moments, with its jackknife error.

        Parameters
        ----------
        formula : callable
            Takes `Moments` and works elementwise, such as ``lambda m: m.M4 / m.M2**2``.

        Returns
        -------
        Estimate
            Of floats.
        """
        if not callable(formula):
            raise InputError(f"formula = {formula!r}: expected a function, such as lambda m: m.M2")

        def evaluate_formula(moments: Moments) -> Array:
            values = np.asarray(formula(moments))
            if values.shape not in (moments.reached.shape, moments.N.shape):
                raise InputError(f"formula returned the shape {values.shape}; it must work elementwise")
            return values

        [(value, error)] = self.block.compute_jackknife([evaluate_formula])
        return Estimate(float(value[self._length_index]), float(error[self._length_index]))

    def mean(
        self, *values: Array, then: Callable[..., Array] | None = None, axis: int | None = None
    ) -> Estimate:
        """Estimates a function of the means of per-replica arrays, with its jackknife error.

        Parameters
        ----------
        *values : ndarray
            Arrays with a replica axis. Their other axes must broadcast together.
        then : callable, optional
            Takes one mean for each array, as (..., resample), and keeps the last axis. It is required
            for more than one array.
        axis : int, optional
            The replica axis of each array of two or more dimensions. By default it is found by its length,
            and an ambiguous shape is refused.

        Returns
        -------
        Estimate
            Of the shape that `then` returns, without its last axis.
        """
        if not values or not (callable(then) or (then is None and len(values) == 1)):
            raise InputError("mean takes one array, or arrays and a function of their means as `then`")
        arrays = [self._move_replica_axis_last(x, axis) for x in values]
        try:
            stacked = np.array(np.broadcast_arrays(1.0, *arrays), float)
        except ValueError:
            shapes = ", ".join(str(x.shape[:-1]) for x in arrays)
            raise InputError(f"values have the shapes {shapes} per replica, which do not broadcast") from None

        def evaluate_function(totals: Array) -> list[Array]:
            means = totals[1:] / totals[0]
            result = np.asarray(then(*means) if then else means[0])
            if result.shape[-1:] != totals.shape[-1:]:
                raise InputError(f"then returned the shape {result.shape}; it must keep the last axis")
            return [result]

        sums = sum_by_unit(stacked, self.block.unit_indices[self._has_reached])
        return compute_jackknife(sums, evaluate_function)[0]

    def _move_replica_axis_last(self, values: Array, axis: int | None) -> Array:
        try:
            array = np.asarray(values).astype(float, casting="same_kind", copy=False)
        except TypeError, ValueError:
            raise InputError(f"values of type {type(values).__name__}: expected real numbers") from None
        count, axis = int(self._has_reached.sum()), self._default_axis if axis is None else axis
        axes = [index for index, length in enumerate(array.shape) if length == count]
        if array.ndim > 1 and axis is not None:
            axis = parse_integer("axis", axis, -array.ndim)
            axes = [index for index in axes if axis in (index, index - array.ndim)]
        elif array.ndim > 1 and axes:
            # "sentences" has fewer rows than there are replicas, and may have as many sites.
            stored_count = len(self["sentences"])
            if len(axes) > 1 or len(array) == stored_count != count:
                raise InputError(
                    f"values of shape {array.shape}: the axis of the {count} replicas is ambiguous; pass axis"
                )
        if not axes:
            expected = "an axis" if axis is None else f"axis = {axis}"
            raise InputError(f"values of shape {array.shape}: expected {expected} with all {count} replicas")
        return np.moveaxis(array, axes[0], -1)
