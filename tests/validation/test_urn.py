"""The decay exponent on two solvable models, and the urn verdict on models that have none."""

import numpy as np
import pytest

from csrlm_analysis.fitting import urn
from csrlm_analysis.stats.resampling import RESAMPLE_COUNT

from support.commands import read_analysis_json, run_job
from support.jobs import make_job_toml

LENGTHS = [256, 1024, 4096]
GLAUBER = {"rule": "XX", "distance_weights": [1], "acceptance": "glauber"}


def diagnose_job(job_toml):
    [series] = read_analysis_json("diagnose", run_job(job_toml))["series"]
    return series


def get_outcomes(series):
    return {row["test"]: row["outcome"] for row in series["mechanism_tests"]}


def compute_z_scores(rows, name, expected):
    return np.abs([(row[name] - b) / row[f"{name}_err"] for row, b in zip(rows, expected, strict=True)])


@pytest.mark.parametrize(("K", "q"), [(2, 0.8), (3, 0.85), (10, 0.6)])
def test_copying_has_its_exact_decay_exponent(K, q):
    def compute_exponent(b):
        return np.log1p(b / np.arange(1024, 4096)).sum() / np.log(4)

    series = diagnose_job(make_job_toml([1, 2], q, LENGTHS, 12800, K=K, J=0, rule="XX"))
    assert compute_z_scores(series["decay"], "b", [compute_exponent(K * (1 - q) / (K - 1) / q)] * 2).max() < 4
    assert compute_z_scores(series["decay"], "b", [compute_exponent((1 - q) / q)] * 2).min() > 4
    assert series["mechanism"] == "urn process"


def test_the_glauber_chain_has_its_exact_exponent_and_threshold():
    T, q = np.array([0.45, 0.5, 0.53, 0.56, 0.59, 0.62, 0.68]), 0.1
    series = diagnose_job(make_job_toml(T.tolist(), q, LENGTHS, 6400, **GLAUBER))
    assert compute_z_scores(series["decay"], "b", (1 - q) * (1 - np.tanh(1 / T)) / q).max() < 4
    assert compute_z_scores(series["decay"], "b", (1 - np.tanh(1 / T)) / q).min() > 4
    assert series["mechanism"] == "urn threshold" and get_outcomes(series)["zero"] == "no"
    [critical] = read_analysis_json("critical", "run.h5")["series"]
    [estimate] = (x for x in critical["estimates"] if x["quantity"] == "decay_exponent")
    assert abs(estimate["T"] - 1 / np.arctanh(1 - q / (2 * (1 - q)))) < 4 * estimate["T_err"] < 0.015


def test_a_biased_start_decays_with_the_same_exponent():
    T, q = np.array([0.5, 0.56, 0.6]), 0.1
    start = {"letter": 0, "length": 128}
    series = diagnose_job(make_job_toml(T.tolist(), q, LENGTHS, 3200, initial_sentence=start, **GLAUBER))
    assert compute_z_scores(series["decay"], "b_of_mean", (1 - q) * (1 - np.tanh(1 / T)) / q).max() < 4
    assert compute_z_scores(series["decay"], "b_of_mean", (1 - np.tanh(1 / T)) / q).min() > 4
    assert get_outcomes(series)["start"] == "yes"


@pytest.mark.parametrize("s", [0.9, 1.0])
def test_the_equilibrium_chain_is_no_urn(s):
    T = np.round(np.arange(0.76, 1.5, 0.06), 2).tolist()
    series = diagnose_job(make_job_toml(T, 0, [64, 128, 256, 512], 512, s=s))
    assert series["mechanism"] is None and series.get("favoured") != "urn"


def make_memory(rng, T, compute_log_xi):
    """Returns m of a critical model that grows slowly: χ̃ = N^a F(N/ξ), and a relaxation rate ξ^−z.

    The rate is a decay exponent that is cut off by N, and the decay alone fixes the overlaps.
    """
    N, z, a = np.array([1024, 4096, 16384]), rng.uniform(0.8, 2), rng.uniform(0.7, 0.9)
    xi = np.exp(np.minimum(compute_log_xi(np.maximum(T - 1, 1e-9)), 100))
    length = (N[:, None] ** -1.0 + 1 / xi) ** -1.0
    rates = (rng.uniform(500, 3000) / np.sqrt(length[1:] * length[:-1])) ** z
    decay, products = (
        np.exp(-np.log(4) * np.cumsum([0 * T, *rates], axis=0).clip(max=50)),
        np.empty((3, 3, len(T))),
    )
    for i, j in np.ndindex(3, 3):
        first, second = sorted((i, j))
        products[i, j] = length[first] ** a / N[first] * decay[second] / decay[first]
    noise = rng.normal(0, rng.choice([0.002, 0.01, 0.03]), (3, 3, 1 + RESAMPLE_COUNT, len(T)))
    noise[:, :, 1:] += noise[:, :, :1]
    products = products[:, :, None] * (1 + noise)
    return urn.Memory(T, N, products, products[1, 1:])


@pytest.mark.parametrize("law", ["power law", "BKT"])
def test_synthetic_critical_scaling_is_no_urn(law):
    rng, rejection_count = np.random.default_rng(1), 0
    for _ in range(100):
        x = rng.uniform(1.5, 3)
        compute_log_xi = {"power law": lambda t, x=x: -x * np.log(t), "BKT": lambda t, x=x: x / t**0.5}[law]
        tests = urn.run_urn_tests(
            make_memory(rng, np.linspace(0.96, 1.3, rng.integers(8, 40)), compute_log_xi)
        )
        assert not urn.is_urn_threshold(tests) and not urn.is_urn_process(tests)
        rejection_count += any(test.outcome == urn.Outcome.NO for test in tests.values())
    assert rejection_count > 50
