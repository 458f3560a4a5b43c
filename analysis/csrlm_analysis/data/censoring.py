"""Selects the finished ranges of an unfinished run that are a fair sample.

At t > 0 a sentence that terminates early costs almost nothing, so the ranges that are finished when a run
stops have too few long sentences.
"""

import numpy as np

from csrlm.storage.layout import BASE_LAYER, GroupLayout
from csrlm.storage.reader import RangeData
from csrlm_analysis.stats.estimate import Array

# The ranges before the first unfinished one are selected by index, but that one is probably slow. Omitting
# one slow range among n biases a mean by about 1/√n of its standard error.
MIN_LONG_RANGE_COUNT = 100


def select_uncensored_ranges(group: GroupLayout, temperature_index: int, data: RangeData) -> Array:
    """Returns [range]: the valid ranges that estimates may use. `data` are all ranges of one temperature."""
    is_done = data.is_valid | data.corruption[BASE_LAYER]  # damage does not depend on the sentences
    if not group.model.t or is_done.all() or not is_done.any():
        return data.is_valid
    is_in_prefix: Array = np.logical_and.accumulate(is_done) & data.is_valid
    lengths = data.arrays["last_length"]
    max_lengths = np.maximum.reduceat(lengths, np.arange(0, len(lengths), group.range_size))
    long_range_count = np.count_nonzero(max_lengths[is_in_prefix] >= group.max_length)
    if long_range_count < MIN_LONG_RANGE_COUNT:  # the number that an earlier run finished was not random
        range_stops = (np.array(data.ranges) + 1) * group.range_size
        is_in_prefix = data.is_valid & (range_stops <= group.get_complete_count(temperature_index))
    return is_in_prefix
