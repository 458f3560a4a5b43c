"""The large domains of an ordered chain, which can dominate χ although a short run sees none of them."""

import numpy as np

from csrlm.config.schema import Model
from csrlm.config.symmetry import allows_cluster_moves
from csrlm_analysis.stats.estimate import Array

BIN_COUNT = 8  # of the domain's length, from N/16 to N/2
LIFETIME_SAMPLES = 4  # of a domain, as measured at K = 10
WELL_SAMPLED_COUNT = 6  # with more domains than this, the scatter of the samples shows their effect


def estimate_rare_domains(
    model: Model, N: int, T: float, M2: float, sample_count: int
) -> tuple[Array, Array]:
    """Returns, for each bin of lengths, the factor by which a domain lowers M² and the variance of its count.

    The count is of samples. This is the low-temperature expansion to one domain wall, whose energy is scaled
    by the measured `M2`. The variance falls to zero where such domains are common.
    """
    if not allows_cluster_moves(model):  # the expansion is that of the Potts ferromagnet
        return np.empty(0), np.empty(0)
    edges = np.linspace(N / 16, N / 2, BIN_COUNT + 1)
    lengths = (edges[1:] + edges[:-1]) / 2
    distances = np.arange(1.0, min(model.fixed_range or model.r_plus * N, N - 1) // 1 + 1)
    weights = model.J * np.array(model.distance_weights or distances ** -(1 + model.s))[: len(distances)]
    pair_counts = np.minimum(distances, N - distances)
    sums = [weights @ pair_counts.clip(max=x) for x in lengths]
    energies = np.array(sums)
    multiplicity = 2 * (model.K - 1) * np.diff(edges)  # ends, letters and lengths
    counts = sample_count * multiplicity * np.exp(-M2 * energies / max(T, 1e-300))
    variances = LIFETIME_SAMPLES * counts * np.exp(-counts.sum() / LIFETIME_SAMPLES / WELL_SAMPLED_COUNT)
    return 1 - 2 * lengths / N * (1 - lengths / N) * model.K / (model.K - 1), variances
