import numpy as np
from numpy.typing import NDArray

def run_cluster_sweep(
    letters: NDArray[np.uint8],
    rng_states: NDArray[np.uint64],
    temperatures: NDArray[np.float64],
    sweep_counts: NDArray[np.int64],
    sweep: int,
    K: int,
    cumulative_weights: NDArray[np.int64],
    interaction_range: int,
    parents: NDArray[np.int32],
) -> None: ...
def measure_log_error(words: NDArray[np.uint64]) -> tuple[float, float]: ...
