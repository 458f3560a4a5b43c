"""The interaction range, and the weights 1 / d^(1+s) in fixed point."""

from libc.math cimport ldexp, llrint, pow
from libc.stdint cimport int64_t

from rng cimport int128_t
from rules cimport WEIGHT_FRACTION_BITS, Rules, compute_side_range


cdef Rules create_range_rules(model):
    """Return Rules in which only the fields that compute_side_range() needs are initialized."""
    cdef Rules rules
    rules.r_minus, rules.r_plus = model.r_minus, model.r_plus
    rules.fixed_range = -1 if model.fixed_range is None else model.fixed_range
    return rules


cpdef int64_t compute_interaction_range(model, int64_t length):
    """Compute the largest distance at which two letters of a sentence interact.

    Parameters
    ----------
    model : Model
        Provides `r_minus`, `r_plus` and `fixed_range`.
    length : int
        The sentence length N.

    Returns
    -------
    int
        The number of sites on the longer side of the context, at most N - 1.
    """
    cdef Rules rules = create_range_rules(model)
    return compute_side_range(&rules, max(rules.r_minus, rules.r_plus), length)


def fill_weights(double s, int64_t[::1] weights):
    """Tabulate the weights with libm's pow, because NumPy's rounding depends on the processor.

    Parameters
    ----------
    s : float
        The decay exponent of the interaction.
    weights : int64 array, shape (max_distance + 1,)
        Output. Element d is 1 / d^(1+s) in units of 2^-55, and element 0 is 0.
    """
    cdef Py_ssize_t distance
    weights[0] = 0
    for distance in range(1, weights.shape[0]):
        weights[distance] = llrint(ldexp(pow(distance, -1 - s), WEIGHT_FRACTION_BITS))


def sum_pair_weights(
    const int64_t[:, ::1] pair_counts, const int64_t[::1] cumulative_weights, double[::1] out
):
    """Sum the weights of the equal pairs of each sentence in integers, and round once.

    Parameters
    ----------
    pair_counts : int64 array, shape (sentence_count, max_distance)
        Column d - 1 is the number of equal pairs at distance d.
    cumulative_weights : int64 array, shape (at least max_distance + 1,)
        `WeightTables.cumulative`.
    out : float64 array, shape (sentence_count,)
        Output: the sum over d of the pair count times its weight.
    """
    cdef Py_ssize_t row, column
    cdef int128_t total
    for row in range(pair_counts.shape[0]):
        total = 0
        for column in range(pair_counts.shape[1]):
            total += <int128_t>pair_counts[row, column] * (
                cumulative_weights[column + 1] - cumulative_weights[column]
            )
        out[row] = ldexp(<double>total, -WEIGHT_FRACTION_BITS)


def compute_side_ranges(model, int64_t length):
    """Compute the numbers of context sites to the left and to the right, at the sentence length N."""
    cdef Rules rules = create_range_rules(model)
    return compute_side_range(&rules, rules.r_minus, length), compute_side_range(&rules, rules.r_plus, length)
