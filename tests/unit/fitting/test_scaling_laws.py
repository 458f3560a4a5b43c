"""Power-law against BKT scaling, on data that follow one of them."""

from collections import Counter

import numpy as np
import pytest

from csrlm_analysis.fitting.scaling_laws import fit_scaling_laws

from support.synthetic_data import make_scaling_data


@pytest.mark.parametrize("law", ["power law", "BKT"])
@pytest.mark.parametrize("trial_count", [2, pytest.param(50, marks=pytest.mark.slow)])
def test_the_scaling_laws_are_distinguished(law, trial_count):
    rng = np.random.default_rng(3)
    counts = Counter(fit_scaling_laws(make_scaling_data(rng, law)).favored_law for _ in range(trial_count))
    print(law, counts)
    assert counts[law] >= 0.8 * trial_count
    assert trial_count - counts[law] - counts[None] <= 0.04 * trial_count
