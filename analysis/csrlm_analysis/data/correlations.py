"""Correlations between two sites of a sentence, and between two lengths of one replica."""

import numpy as np

from csrlm.observables import compute_correlation
from csrlm_analysis.data.samples import Samples
from csrlm_analysis.stats.estimate import Array, Estimate
from csrlm_analysis.stats.resampling import Propagator, compute_jackknife


def measure_anchored_correlation(samples: Samples) -> Propagator:
    """G̃ between the middle site and the site at each stored distance."""
    probes, K = samples["middle_probes"].T, samples.block.group.model.K
    return lambda function: samples.mean(
        probes[1:] == probes[0], then=lambda equal: function(compute_correlation(equal, K))
    )


def measure_averaged_correlation(samples: Samples) -> Propagator:
    """G̃ at each stored distance, averaged over the middle half of the sentence."""
    # The file holds a mean for each range, and ranges are independent.
    G, weights = samples.block.arrays["correlation"].T, samples.block.arrays["moments"][:, -1, 0]
    sums = np.vstack([weights, G * weights])
    return lambda function: compute_jackknife(sums, lambda totals: [function(totals[1:] / totals[0])])[0]


def measure_mutual_information(samples: Samples, is_corrected: bool) -> Propagator:
    """The plug-in mutual information of the middle site and the site at each stored distance, in nats."""
    anchor, *others = samples["middle_probes"].T.astype(int)
    terms = np.array([_compute_pointwise_information(anchor, other, is_corrected) for other in others])
    return lambda function: samples.mean(terms.reshape(len(others), len(anchor)), then=function)


def _compute_pointwise_information(a: Array, b: Array, is_corrected: bool) -> Array:
    """Returns ln p(a, b)/p(a)p(b) for each sample, optionally less Miller's bias term."""
    pairs, count = a * 256 + b, len(a)
    joint, left, right = np.bincount(pairs), np.bincount(a), np.bincount(b)
    bias = (np.count_nonzero(joint) - np.count_nonzero(left) - np.count_nonzero(right) + 1) / (2 * count)
    occurring, terms = np.flatnonzero(joint), np.zeros(len(joint))
    terms[occurring] = np.log(count * joint[occurring] / (left[occurring // 256] * right[occurring % 256]))
    sample_terms: Array = terms[pairs] - is_corrected * bias
    return sample_terms


def _align_replicas(values: Array, early: Samples, late: Samples) -> tuple[Array, Array]:
    """Returns the rows of `values[early replica]` for each late replica, and whether it has one."""
    if np.array_equal(early.replica, late.replica):
        return values, np.ones(len(values), bool)
    rows = np.searchsorted(early.replica, late.replica).clip(max=len(values) - 1)
    return values[rows], early.replica[rows] == late.replica


def estimate_overlap(early: Samples, late: Samples) -> Estimate:
    """Returns ⟨m·m′⟩ / √(⟨m²⟩⟨m′²⟩) for the magnetization vectors of each replica at two lengths."""
    K = late.block.group.model.K
    (a, has_both), b = (
        _align_replicas(early["counts"] - early.N / K, early, late),
        late["counts"] - late.N / K,
    )
    products = [has_both * np.einsum("rk,rk->r", x, y) for x, y in ((a, b), (a, a), (b, b))]
    return late.mean(*products, then=lambda ab, aa, bb: ab / np.sqrt(aa * bb))


def estimate_magnitude_correlation(early: Samples, late: Samples) -> Estimate:
    """Returns the correlation coefficient of M at two lengths, which ignores the direction of m."""
    (a, has_both), b = _align_replicas(early.M, early, late), late.M

    def compute_coefficient(fraction: Array, *means: Array) -> Array:
        a, b, ab, aa, bb = np.array(means) / fraction
        coefficient: Array = (ab - a * b) / np.sqrt((aa - a * a) * (bb - b * b))
        return coefficient

    return late.mean(*(has_both * x for x in (1, a, b, a * b, a * a, b * b)), then=compute_coefficient)
