import numpy as np
from numpy.typing import NDArray

from csrlm.config.schema import Model

def compute_interaction_range(model: Model, length: int) -> int: ...
def fill_weights(s: float, weights: NDArray[np.int64]) -> None: ...
def sum_pair_weights(
    pair_counts: NDArray[np.int64], cumulative_weights: NDArray[np.int64], out: NDArray[np.float64]
) -> None: ...
