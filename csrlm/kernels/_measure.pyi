import numpy as np
from numpy.typing import NDArray

def count_letters(
    letters: NDArray[np.uint8],
    lengths: NDArray[np.int64],
    counts: NDArray[np.int64],
    structure_factors: NDArray[np.float64],
) -> None: ...
def compute_phases(N: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
