"""Whether the stated errors match the scatter over independent trials."""

from collections import defaultdict

import numpy as np
import pytest

from csrlm_analysis.fitting.collapse import fit_collapse
from csrlm_analysis.fitting.transitions import find_transitions

from support.commands import read_table, run_job
from support.jobs import make_job_toml
from support.synthetic_data import COLLAPSE_CASES, TRANSITION_CASES, make_collapse_data, make_transition_grid


def compute_collapse_z_scores(trial_count):
    rng, z_scores = np.random.default_rng(1), defaultdict(list)
    for case in list(COLLAPSE_CASES) * (trial_count // len(COLLAPSE_CASES)):
        data, expected = make_collapse_data(rng, case)
        fit = fit_collapse({"y": data})
        for name, value in expected.items():
            z_scores[name].append((fit[name].value - value) / fit[name].error)
    return z_scores


def compute_transition_z_scores(trial_count):
    rng, z_scores = np.random.default_rng(1), defaultdict(list)
    for case in list(TRANSITION_CASES) * (trial_count // len(TRANSITION_CASES)):
        grid, expected = make_transition_grid(rng, case)
        for name, transition in find_transitions(grid).items():
            z_scores[name].append((transition.T.value - expected[name]) / transition.T.error)
    return z_scores


@pytest.mark.parametrize(
    ("compute_z_scores", "trial_count"),
    [
        (compute_transition_z_scores, 400),
        pytest.param(compute_transition_z_scores, 2000, marks=pytest.mark.slow),
        pytest.param(compute_collapse_z_scores, 1000, marks=pytest.mark.slow),
    ],
)
def test_one_sigma_intervals_cover_the_true_value(compute_z_scores, trial_count):
    z_scores = compute_z_scores(trial_count)
    coverage = {name: float(np.mean(np.abs(z) < 1)) for name, z in z_scores.items()}
    print(coverage)
    assert (
        0.60 <= min(coverage.values()) <= max(coverage.values()) <= 0.87
    )  # the errors include interpolation
    assert max(np.mean(np.abs(z) < 0.5) for z in z_scores.values()) < 0.60  # halved errors would fail


@pytest.mark.slow
@pytest.mark.parametrize(("K", "T"), [(2, [0.96, 1.0, 1.04]), (10, [0.58, 0.6, 0.61, 0.62, 0.64])])
def test_equilibrium_errors_match_the_scatter_over_seeds(K, T):
    tables = [
        read_table(run_job(make_job_toml(T, 0, 1024, 640, seed, K=K), f"{seed}.h5")) for seed in range(60)
    ]
    ratios = []
    for rows in zip(*tables, strict=True):
        unflagged = [row for row in rows if row["equilibrated"] != "no"]
        for key in ("M", "binder") if len(unflagged) >= 20 else ():
            stated_error = np.sqrt(np.mean([row[f"{key}_err"] ** 2 for row in unflagged]))
            ratios.append(np.std([row[key] for row in unflagged], ddof=1) / stated_error)
            print(f"K = {K}, T = {rows[0]['T']}, {len(unflagged)} unflagged: {key} {ratios[-1]:.2f}")
    assert len(ratios) >= 4  # at least the temperatures at both ends
    assert np.abs(np.subtract(ratios, 1)).max() < 0.35
