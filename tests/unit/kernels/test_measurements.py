"""The kernels' measurements against their definitions."""

import numpy as np
import pytest

from csrlm.config.schema import Model
from csrlm.kernels import _cluster
from csrlm.kernels._weights import compute_interaction_range
from csrlm.kernels.energy import compute_energies
from csrlm.kernels.registry import KERNELS, create_kernel


def test_the_approximate_exponential_variate_stays_within_its_bound():
    rng = np.random.default_rng(1)
    words = rng.integers(2**64, size=200_000, dtype=np.uint64) >> rng.integers(
        64, size=200_000, dtype=np.uint64
    )
    max_error, bound = _cluster.measure_log_error(np.append(words, np.array([0, 2**64 - 1], np.uint64)))
    assert max_error < bound / 2


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("K", [2, 16])
def test_pair_counts_are_exact_in_long_sentences(name, K):
    letters = np.random.default_rng(K).integers(K, size=(1, 20_011), dtype=np.uint8)
    distances = [*range(1, 70), 4096, 19_999, 20_010]
    expected = [(letters[0, d:] == letters[0, :-d]).sum() for d in distances]
    assert create_kernel(name, Model(K=K)).count_equal_pairs(letters, distances)[0].tolist() == expected


def test_the_interaction_range_is_guarded_against_rounding():
    assert compute_interaction_range(Model(r_minus=0.29, r_plus=0.29), 100) == 29
    assert compute_interaction_range(Model(), 3) == 0


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize(
    ("K", "N", "r"),
    [(2, 3, 0.25), (2, 1700, 1.0), (3, 3000, 1.0), (7, 300, 1.0), (10, 333, 0.25), (17, 333, 0.25)],
)
def test_measurements_equal_their_definitions(name, K, N, r, monkeypatch):
    monkeypatch.setattr("csrlm.kernels.energy.DISTANCES_PER_FFT", 100)  # the longest two use the FFT
    letters = np.random.default_rng(N).integers(K, size=(2, N), dtype=np.uint8)
    distances = range(1, min(int(N * r) + 1, N))
    weight_sums = sum(
        ((letters[:, d:] == letters[:, :-d]).sum(axis=1) * d**-1.9 for d in distances), np.zeros(2)
    )
    kernel = create_kernel(name, Model(K=K, J=2.0, r_minus=r, r_plus=r))
    assert compute_energies(kernel, letters) == pytest.approx(-2 * weight_sums, rel=1e-12)
    indicator = letters[:, None] == np.arange(K)[:, None]
    counts, structure_factor = kernel.count_letters(letters)
    assert (counts == indicator.sum(axis=2)).all()
    mode_power = (abs(np.fft.fft(indicator)[..., 1]) ** 2).sum(axis=1)
    assert structure_factor == pytest.approx(mode_power * K / (K - 1) / N)
