"""The effective exponent a and the decay exponent b, against copying at J = 0, which is solvable."""

import numpy as np
import pytest

from support.commands import call_analyze, read_table, run_job
from support.jobs import make_job_toml
from support.synthetic_data import copying_chi_tilde


def compute_copying_decay_exponent(K, q, shorter, longer):
    """A copy multiplies the mean of N m by 1 + 1/n, and a rewrite by 1 − K/((K − 1) n)."""
    n = np.arange(shorter, longer)
    factors = (1 + 1 / n) * q / (1 - (1 - q) * (1 - K / (K - 1) / n))
    return 1 - np.log(factors).sum() / np.log(longer / shorter)


@pytest.mark.parametrize(("K", "q"), [(2, 0.9), (3, 0.7)])
def test_both_exponents_are_exact_for_copying(K, q):
    first, *rows = read_table(run_job(make_job_toml(1.0, q, [16, 50, 200], 20_000, K=K, rule="XX", J=0)))
    assert np.isnan([first["effective_exponent"], first["decay_exponent"]]).all()
    for row, (shorter, longer) in zip(rows, [(16, 50), (50, 200)], strict=True):
        a = np.log(copying_chi_tilde(K, q, longer) / copying_chi_tilde(K, q, shorter)) / np.log(
            longer / shorter
        )
        assert abs(row["effective_exponent"] - a) < 4 * row["effective_exponent_err"] < 0.05
        b, error = row["decay_exponent"], row["decay_exponent_err"]
        assert abs(b - compute_copying_decay_exponent(K, q, shorter, longer)) < 4 * error
        assert abs(b - compute_copying_decay_exponent(K, q - 0.03, shorter, longer)) > 4 * error


def test_the_equilibrium_chain_has_an_effective_exponent_but_no_decay_exponent(small_file):
    shorter, longer = read_table(small_file, "--q", 0, "--T", 1.0, "--N", 128, 256)
    assert longer["effective_exponent"] == pytest.approx(np.log2(longer["chi_tilde"] / shorter["chi_tilde"]))
    assert longer["effective_exponent_err"] > 0 and np.isnan(longer["decay_exponent"])
    assert call_analyze("plot", small_file, "--q", 0, "--kind", "B-T", "--output", "b.png").status == 2
