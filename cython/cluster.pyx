"""Swendsen-Wang sweeps for the equilibrium chain, at a cost of O(N) plus the number of bonds.

Two equal letters at distance d bond with probability 1 - exp(-w_d J / T), where w_d is the weight.
As in Luijten and Blöte's method, one exponential variate gives the index of the next candidate bond,
so the pairs in between are never visited. Clusters are stored in a union-find forest, `parents`,
with the invariant parents[site] <= site.
"""

from libc.math cimport M_LN2, expm1, ldexp, log
from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t

from rng cimport RngState, draw_word, extract_bounded_int
from rules cimport WEIGHT_FRACTION_BITS

cdef enum:
    BOND_CAPACITY = 512
    HAZARD_BATCH_SIZE = 64

cdef double LOG_ERROR_BOUND = 1e-5  # of approximate_exponential(); single-precision rounding dominates


# Bonds that await their unions. Collecting them first keeps unpredictable branches out of the draws.
cdef struct BondBuffer:
    int32_t left[BOND_CAPACITY]
    int32_t right[BOND_CAPACITY]


# Exponential variates that are drawn in advance, so that their logarithms vectorize.
cdef struct HazardBatch:
    RngState start, end  # the generator before and after its words
    uint64_t words[HAZARD_BATCH_SIZE]
    float approximations[HAZARD_BATCH_SIZE]


cdef union FloatBits:
    float value
    int32_t bits


def run_cluster_sweep(
    uint8_t[:, ::1] letters, uint64_t[:, ::1] rng_states, const double[::1] temperatures,
    int64_t[::1] sweep_counts, int64_t sweep, uint64_t K, const int64_t[::1] cumulative_weights,
    int64_t interaction_range, int32_t[::1] parents,
):
    """Apply one Swendsen-Wang sweep to each sentence that has had `sweep` sweeps.

    Parameters
    ----------
    letters : uint8 array, shape (sentence_count, N)
        Updated in place.
    rng_states : uint64 array, shape (sentence_count, 4)
        Advanced in place.
    temperatures : float64 array, shape (sentence_count,)
        T / J.
    sweep_counts : int64 array, shape (sentence_count,)
        Advanced in place.
    sweep : int
    K : int
        The alphabet size.
    cumulative_weights : int64 array, shape (at least interaction_range + 1,)
        `WeightTables.cumulative`.
    interaction_range : int
        The largest distance of a bond.
    parents : int32 array, shape (at least N,)
        Scratch space.

    Raises
    ------
    ValueError
        If `parents` or `cumulative_weights` is too short.
    """
    cdef Py_ssize_t row
    cdef int64_t N = letters.shape[1], cluster_count
    cdef double T, neighbor_rate
    cdef RngState rng
    if parents.shape[0] < N:
        raise ValueError(f"parents has {parents.shape[0]} elements, expected at least N = {N}")
    if cumulative_weights.shape[0] <= interaction_range:
        raise ValueError(
            f"cumulative_weights has {cumulative_weights.shape[0]} elements, expected more than "
            f"interaction_range = {interaction_range}"
        )
    with nogil:
        for row in range(letters.shape[0]):
            if sweep_counts[row] != sweep:
                continue
            sweep_counts[row] += 1
            rng = (<RngState *>&rng_states[row, 0])[0]
            T = temperatures[row]
            neighbor_rate = compute_bond_rate(&cumulative_weights[0], 1, T) if interaction_range else 0
            cluster_count = bond_nearest_neighbors(&letters[row, 0], &parents[0], N, &rng, neighbor_rate)
            bond_distant_pairs(
                &letters[row, 0], &parents[0], N, &rng, &cumulative_weights[0], interaction_range, T,
                cluster_count,
            )
            relabel_clusters(&letters[row, 0], &parents[0], N, &rng, K)
            (<RngState *>&rng_states[row, 0])[0] = rng


cdef inline double compute_bond_rate(
    const int64_t *cumulative_weights, int64_t distance, double temperature
) noexcept nogil:
    """Return w_d J / T at d = `distance`."""
    return (cumulative_weights[distance] - cumulative_weights[distance - 1]) / (
        temperature * (<int64_t>1 << WEIGHT_FRACTION_BITS)
    )


cdef inline double compute_exponential(uint64_t word) noexcept nogil:
    return -log((<int64_t>(word >> 11) + 0.5) * (1.0 / (<int64_t>1 << 53)))


cdef inline float scale_word(uint64_t word) noexcept nogil:
    """Return 2^54 times the uniform variate of compute_exponential()."""
    return <int64_t>(word >> 10 | 1)


cdef inline float approximate_exponential(float scaled_word) noexcept nogil:
    """Return compute_exponential() within LOG_ERROR_BOUND, from the series of atanh."""
    cdef FloatBits mantissa
    mantissa.value = scaled_word
    cdef int32_t exponent = (mantissa.bits - 0x3f3504f3) >> 23  # leaves a mantissa from 1/√2 to √2
    mantissa.bits -= exponent << 23
    cdef float ratio = (mantissa.value - <float>1) / (mantissa.value + <float>1), square = ratio * ratio
    return <float>(54 - exponent) * <float>M_LN2 - ratio * (
        <float>2 + square * (<float>(2.0 / 3) + square * (<float>0.4 + square * <float>(2.0 / 7)))
    )


cdef void draw_hazards(HazardBatch *batch) noexcept nogil:
    cdef RngState rng = batch.end
    cdef int index
    batch.start = rng
    for index in range(HAZARD_BATCH_SIZE):
        batch.words[index] = draw_word(&rng)
        batch.approximations[index] = scale_word(batch.words[index])
    batch.end = rng
    for index in range(HAZARD_BATCH_SIZE):
        batch.approximations[index] = approximate_exponential(batch.approximations[index])


def measure_log_error(const uint64_t[::1] words):
    """Return the largest error of the approximate variate over `words`, and the bound that is assumed."""
    errors = [abs(approximate_exponential(scale_word(word)) - compute_exponential(word)) for word in words]
    return max(errors), LOG_ERROR_BOUND


cdef inline int64_t bond_nearest_neighbors(
    const uint8_t *letters, int32_t *parents, int64_t N, RngState *rng, double bond_rate
) noexcept nogil:
    """Initialize `parents` from the bonds at distance 1. Return the number of clusters."""
    cdef uint64_t bond_threshold = <uint64_t>ldexp(-expm1(-bond_rate), 63)
    cdef int32_t site, root = 0, is_bonded
    cdef int64_t cluster_count = N
    parents[0] = 0
    for site in range(1, N):
        is_bonded = (letters[site] == letters[site - 1]) & (draw_word(rng) >> 1 < bond_threshold)
        root = parents[site] = max(root, site & (is_bonded - 1))  # branchless: root if is_bonded else site
        cluster_count -= is_bonded
    return cluster_count


cdef inline int32_t find_root(int32_t *parents, int32_t site) noexcept nogil:
    """Return the root of the cluster of `site`. Most paths are short enough to need no loop."""
    cdef int32_t root = parents[parents[site]]
    while parents[root] != root:
        parents[root] = parents[parents[root]]
        root = parents[root]
    return root


cdef int64_t merge_clusters(int32_t *parents, const BondBuffer *bonds, int64_t bond_count) noexcept nogil:
    """Apply the bonds. Return the number of merges."""
    cdef int64_t index, merge_count = 0
    cdef int32_t left, right, left_root, right_root, root
    for index in range(bond_count):
        left, right = bonds.left[index], bonds.right[index]
        left_root, right_root = find_root(parents, left), find_root(parents, right)
        root = min(left_root, right_root)
        parents[left_root] = parents[right_root] = parents[left] = parents[right] = root
        merge_count += left_root != right_root
    return merge_count


cdef inline void bond_distant_pairs(
    const uint8_t *letters, int32_t *parents, int64_t N, RngState *rng, const int64_t *cumulative_weights,
    int64_t interaction_range, double temperature, int64_t cluster_count,
) noexcept nogil:
    """Add the bonds at distances 2 to `interaction_range`."""
    # The rates to skip before the next candidate bond.
    cdef double hazard = compute_exponential(draw_word(rng))
    cdef double bond_rate, mean_spacing, approximate_skip, tolerance
    cdef int64_t distance, site, skip, bond_count = 0, used_count = 0
    cdef int32_t left, right
    cdef BondBuffer bonds
    cdef HazardBatch batch
    batch.end = rng[0]
    draw_hazards(&batch)
    for distance in range(2, interaction_range + 1):
        bond_rate = compute_bond_rate(cumulative_weights, distance, temperature)
        if bond_count and cluster_count - bond_count <= 1:
            cluster_count -= merge_clusters(parents, &bonds, bond_count)
            bond_count = 0
        if cluster_count == 1:  # no further merge is possible; this bounds the low-T cost
            break
        # Most distances have no candidate; this saves a division.
        if hazard > 1.001 * (N - distance) * bond_rate or bond_rate == 0:
            hazard -= (N - distance) * bond_rate
            continue
        site, mean_spacing = 0, 1 / bond_rate
        while hazard * mean_spacing < N - distance - site:
            if used_count == HAZARD_BATCH_SIZE:
                draw_hazards(&batch)
                used_count = 0
            if bond_count > BOND_CAPACITY - HAZARD_BATCH_SIZE:
                cluster_count -= merge_clusters(parents, &bonds, bond_count)
                bond_count = 0
            skip, tolerance = <int64_t>(hazard * mean_spacing), LOG_ERROR_BOUND * min(mean_spacing, 1e12)
            # The approximate variates serve as long as they certainly give the skips of the exact ones.
            while True:
                site += skip
                left, right = parents[site], parents[site + distance]
                bonds.left[bond_count], bonds.right[bond_count] = left, right
                bond_count += (letters[site] == letters[site + distance]) & (left != right)
                site += 1
                approximate_skip = batch.approximations[used_count] * min(mean_spacing, 1e12)
                used_count += 1
                skip = <int64_t>(approximate_skip + tolerance)
                if (
                    skip >= N - distance - site or skip != <int64_t>(approximate_skip - tolerance)
                    or used_count == HAZARD_BATCH_SIZE
                ):
                    break
            hazard = compute_exponential(batch.words[used_count - 1])
        hazard = max(hazard - (N - distance - site) * bond_rate, 0)
    merge_clusters(parents, &bonds, bond_count)
    rng[0] = batch.start
    for _ in range(used_count):
        draw_word(rng)


cdef inline void relabel_clusters(
    uint8_t *letters, const int32_t *parents, int64_t N, RngState *rng, uint64_t K
) noexcept nogil:
    """Assign a uniform letter to each cluster. One pass suffices, because parents[site] <= site."""
    cdef int64_t site, parent
    cdef uint8_t letter
    cdef uint64_t word
    for site in range(N):
        word = draw_word(rng)
        parent = parents[site]
        letter = letters[parent]  # already new, unless `site` is the root
        letters[site] = letter ^ (letter ^ extract_bounded_int(&word, K)) & -<uint8_t>(parent == site)
