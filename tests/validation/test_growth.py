"""Growth against independent expected: the master equation, the direct sum in C, and closed forms."""

import numpy as np
import pytest

import csrlm
from csrlm_analysis import open_result

from support.commands import read_table, run_job
from support.jobs import make_job_toml
from support.master_equation import solve_exact_law
from support.reference_cases import (
    EXACT_CASES,
    MODEL_KEYS,
    SAMPLED_CASES,
    compute_max_z_score,
    format_case_id,
    run_case,
)
from support.synthetic_data import copying_chi_tilde


@pytest.mark.parametrize("case", [case for case in EXACT_CASES if case["q"]], ids=format_case_id)
def test_growth_follows_the_master_equation(case):
    assert compute_max_z_score(run_case(case, 60_000), case) < 4
    K, N = int(case["K"]), int(case["N"])
    letters = csrlm.sample(
        N, T=case["T"], q=case["q"], count=60_000, **{key: case[key] for key in MODEL_KEYS}
    )
    letters = letters[letters[:, -1] != 255]
    for key, (i, j) in {"G_first_pair": (0, 1), "G_last_pair": (-2, -1), "G_ends": (0, -1)}.items():
        G = (K * (letters[:, i] == letters[:, j]) - 1.0) / (K - 1)
        assert abs(G.mean() - case[key]) < 4 * G.std() / np.sqrt(len(G))


@pytest.mark.parametrize("case", SAMPLED_CASES, ids=format_case_id)
def test_growth_agrees_with_the_direct_sum_in_c(case):
    assert compute_max_z_score(run_case(case, 3200), case, ("M", "M2", "M4")) < 4


@pytest.mark.parametrize("change", [{"s": 1.1}, {"J": 1.05}, {"r_plus": 0.4}, {"p_copy": 0.2}], ids=str)
def test_a_wrong_model_is_detected(change):
    assert compute_max_z_score(run_case(EXACT_CASES[0], 60_000, **change), EXACT_CASES[0]) > 4


VARIANTS = [
    {"K": 2, "rule": "YZ", "q": 0.3, "T": 0.7, "N": 10, "p_copy": 0.6},
    {"K": 3, "rule": "YZ", "q": 0.2, "T": 0.5, "N": 5, "p_copy": 0.3, "t": 0.2},
    {"K": 2, "rule": "YZ", "q": 0.05, "T": 0.8, "N": 10, "context": 2},
    {"K": 3, "rule": "XX", "q": 0.1, "T": 0.6, "N": 8, "context": 1},
    {"K": 3, "rule": "YZ", "q": 0, "T": 0.7, "N": 9, "context": 3},
    {"K": 2, "rule": "YZ", "q": 0, "T": 1.0, "N": 12, "J": 1.5},
]


@pytest.mark.parametrize("case", VARIANTS, ids=format_case_id)
def test_variants_and_the_other_columns_follow_the_master_equation(case):
    expected = solve_exact_law(**case)
    row = run_case(case, 60_000 if case["q"] else 4096)
    names = [key for key in expected if key in row and (key != "G_quarter" or case["N"] >= 8)]
    assert compute_max_z_score(row, expected, names) < 4


def test_the_extended_master_equation_keeps_the_reference_values():
    case = EXACT_CASES[10]
    expected = solve_exact_law(int(case["K"]), case["rule"], case["q"], case["T"], int(case["N"]))
    assert expected["M2"] == pytest.approx(case["M2"], rel=1e-8)


@pytest.mark.parametrize("K", [2, 10])
def test_errors_are_calibrated_without_interaction(K):
    rows = read_table(run_job(make_job_toml([k / 100 for k in range(1, 201)], 0.5, 64, 2000, K=K, J=0)))
    for key, expected in {"chi_tilde": 1, "binder": 1 / 64, "G_quarter": 0, "unequal": 1 - 1 / K}.items():
        z = [(row[key] - expected) / row[f"{key}_err"] for row in rows]
        assert 0.8 < np.sqrt(np.mean(np.square(z))) < 1.25, key


def test_copying_alone_orders_every_sentence():
    with open_result(run_job(make_job_toml(1, 1, 300, 50, K=7, rule="XX"))) as result:
        assert (result.samples().M == 1).all()


@pytest.mark.parametrize(("q", "expected"), [(0.316, 1.27), (0.8, 10.3), (0.9, 47.8)])
def test_copying_without_interaction_follows_its_recursion(q, expected):
    [row] = read_table(run_job(make_job_toml(1, q, 256, 20_000, rule="XX", J=0)))
    assert copying_chi_tilde(2, q, 256) == pytest.approx(expected, rel=0.005)
    assert abs(row["chi_tilde"] - copying_chi_tilde(2, q, 256)) < 4 * row["chi_tilde_err"]


def test_exchanges_during_growth_are_another_model():
    T = [k / 10 for k in range(4, 13)]
    [independent] = read_table(run_job(make_job_toml(T, 0.01, 128, 3200), "plain.h5"), "--T", 0.5)
    [tempered] = read_table(
        run_job(make_job_toml(T, 0.01, 128, 3200, tempering={"during_growth": True})), "--T", 0.5
    )
    assert (independent["ensemble"], tempered["ensemble"]) == ("growth", "tempered-growth")
    assert compute_max_z_score(tempered, independent, ["M"]) > 4
