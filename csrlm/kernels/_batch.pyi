from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from csrlm.config.schema import Model
from csrlm.kernels.base import GrowthState
from csrlm.kernels.weights import WeightTables

def get_simd_variants() -> list[str]: ...
def compute_rule_thresholds(model: Model, q: float) -> tuple[int, int]: ...
def compute_next_threshold(
    model: Model, q: float, temperature: float, rng_state: NDArray[np.uint64], N: int
) -> int: ...

class Batch:
    def __init__(
        self,
        model: Model,
        weight_tables: WeightTables,
        q: float,
        state: GrowthState,
        temperatures: NDArray[np.float64],
        step_limit: int,
        block_capacity: int,
        poll: Callable[[], None],
    ) -> None: ...
