"""A model's rewrite and growth rules in the kernels' units.

ΔE = unit × (sign × S + fields[old] − fields[new]), with S = Σ_j w_j (couplings[old] − couplings[new])[σ_j].
Weights and couplings are scaled so that no term of S exceeds 1.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from csrlm.config.schema import Model

# These must equal the constants in cython/rules.pxd.
WEIGHT_FRACTION_BITS, COUPLING_FRACTION_BITS = 55, 62
MAX_SIDE_WEIGHT = 16  # so that no sum overflows


class Interaction(NamedTuple):
    is_general: bool  # whether the acceptance differs from that of the paper's model
    is_binary: bool  # whether the tuned kernel stores letters as bits
    unit: float  # of energies and temperatures; 0 if every rewrite is accepted
    sign: int  # of J; 0 without an interaction
    weight_scale: float  # a power of two, by which `distance_weights` are divided
    fields: NDArray[np.float64]  # [letter], in fixed point
    couplings: NDArray[np.int64] | None  # [letter, letter], from 0 to 1 in fixed point; None for the identity
    growth_thresholds: NDArray[np.uint64] | None  # [parent, K × first + second]: cumulative, times 2^63


@lru_cache(maxsize=4)
def get_interaction(model: Model) -> Interaction:
    weight_scale, coupling_scale, couplings, growth_thresholds = 1.0, 1.0, None, None
    if model.distance_weights:
        magnitudes = list(map(abs, model.distance_weights))
        weight_scale = 2.0 ** math.frexp(max(*magnitudes, math.fsum(magnitudes) / MAX_SIDE_WEIGHT))[1]
    if model.coupling:
        differences = model.coupling - np.min(model.coupling, axis=0)  # only differences of rows matter
        coupling_scale = float(differences.max())
        couplings = np.ldexp(differences / (coupling_scale or 1), COUPLING_FRACTION_BITS).astype(np.int64)
    if model.growth_matrix:
        cumulative = np.cumsum(np.reshape(model.growth_matrix, (model.K, -1)), axis=1)
        growth_thresholds = np.ldexp(cumulative / cumulative[:, -1:], 63).astype(np.uint64)
    is_general = bool(model.J < 0 or model.coupling or model.field or model.distance_weights)
    is_general |= model.acceptance == "glauber"
    unit = abs(model.J) * weight_scale * coupling_scale
    sign, unit = int(np.sign(model.J)) * bool(unit), unit or float(is_general)
    fields = np.array(model.field or np.zeros(model.K))
    fields = np.ldexp((fields - fields.min()) / (unit or 1), WEIGHT_FRACTION_BITS)
    is_binary = model.K == 2 and couplings is None
    return Interaction(is_general, is_binary, unit, sign, weight_scale, fields, couplings, growth_thresholds)
