"""The bootstrap arrays that fits take. Resample 0 is always the original data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from csrlm.storage.layout import Ensemble
from csrlm_analysis.stats.estimate import Array, estimate_from_std

MAX_POINT_COUNT = 20_000  # of a fit


class Order(Enum):
    """What a model's transition could order. Each value is the susceptibility that would diverge."""

    UNIFORM = "chi_tilde"
    ASYMMETRIC = "chi_connected"  # the letters are not equivalent
    STAGGERED = "chi_staggered"


@dataclass(frozen=True)
class FitData:
    """Values `y[resample, point]`, with `N`, `T` and `error` as [point]."""

    N: Array
    T: Array
    y: Array
    error: Array

    def select(self, mask: Array) -> FitData:
        """Returns the points where `mask[point]` is true."""
        return FitData(self.N[mask], self.T[mask], self.y[:, mask], self.error[mask])


@dataclass(frozen=True, eq=False)
class BootstrapGrid:
    """Each quantity as `values[name][resample, T, N]`, with NaN in the rows that fits must exclude."""

    ensemble: Ensemble
    T: Array
    N: Array
    values: dict[str, Array] = field(repr=False)
    order: Order = Order.UNIFORM

    def select(self, T: Sequence[float] | None, N: Sequence[int] | None) -> BootstrapGrid:
        """Returns the part at these temperatures and lengths. None selects a whole axis."""
        if T is None and N is None:
            return self
        rows = np.isin(self.T, self.T if T is None else T)
        columns = np.isin(self.N, self.N if N is None else N)
        values = {name: x[:, rows][:, :, columns] for name, x in self.values.items()}
        return BootstrapGrid(self.ensemble, self.T[rows], self.N[columns], values, self.order)

    def get_fit_data(self, quantity: str) -> FitData:
        """Returns the usable rows. A row with zero error, as at very low T, has no finite weight."""
        y = self.values[quantity].reshape(len(self.values[quantity]), -1)
        N, T = np.meshgrid(self.N.astype(float), self.T)
        error = estimate_from_std(y).error
        return FitData(N.ravel(), T.ravel(), y, error).select(error > 1e-12 * np.abs(y[0]))
