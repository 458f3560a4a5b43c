"""Every model key, alone and in mixtures, against the master equation and the Boltzmann weights."""

import numpy as np
import pytest

import csrlm

from support.commands import read_table, run_job
from support.jobs import make_job_toml
from support.master_equation import solve_exact_law
from support.reference_cases import compute_max_z_score

COUPLING = [[1.0, -0.8, 0.3], [0.6, 0.4, -0.2], [-0.5, 0.9, 0.0]]
SYMMETRIC = [[1.0, -0.8, 0.3], [-0.8, 0.4, 0.7], [0.3, 0.7, 0.0]]
FIELD, WEIGHTS = [0.3, 0.0, -0.2], [1.0, -0.6, 0.3]
GROWTH = np.random.default_rng(0).dirichlet(np.full(9, 0.4), 3).reshape(3, 3, 3).tolist()
WIDE = {"r_minus": 0.5, "r_plus": 0.5}
GLAUBER = {"acceptance": "glauber"}
EQUILIBRIUM_MODELS = {
    "negative J": {"J": -1.0, **WIDE},
    "field": {"field": FIELD},
    "coupling": {"coupling": SYMMETRIC, **WIDE},
    "weights": {"distance_weights": WEIGHTS},
    "weights with clusters": {"distance_weights": [0.5, 0, 0.8]},
    "Glauber": {**GLAUBER, **WIDE},
    "bits: field, negative J": {"K": 2, "J": -0.7, "field": FIELD[:2], **WIDE},
    "bits: weights, Glauber, field": {"K": 2, "distance_weights": WEIGHTS, "field": FIELD[:2], **GLAUBER},
    "two letters with a coupling": {
        "K": 2,
        "coupling": [[1.0, -0.4], [-0.4, 0.2]],
        "J": -1.0,
        "r_minus": 1,
        "r_plus": 1,
    },
    "coupling, field": {"coupling": SYMMETRIC, "field": FIELD, "r_minus": 1, "r_plus": 1},
    "coupling, weights, negative J": {"coupling": SYMMETRIC, "distance_weights": WEIGHTS, "J": -1.2},
    "field alone at J = 0": {"J": 0.0, "field": FIELD, **GLAUBER},
    "all": {"coupling": SYMMETRIC, "distance_weights": WEIGHTS, "J": -0.8, "field": FIELD, **GLAUBER},
}
GROWTH_MODELS = EQUILIBRIUM_MODELS | {
    "asymmetric coupling": {"coupling": COUPLING, **WIDE},
    "growth matrix": {"growth_matrix": GROWTH},
    "initial sentence": {"initial_sentence": [0, 1, 1]},
    "uniform initial sentence": {"K": 2, "initial_sentence": {"letter": 1, "length": 4}, "rule": "XX"},
    "ties at T = 0": {"K": 2, "T": 0.0, "distance_weights": [0.1, 0.2, -0.3], "field": [0.1, 0], **GLAUBER},
    "all in growth, with terminals": EQUILIBRIUM_MODELS["all"]
    | {"coupling": COUPLING, "growth_matrix": GROWTH, "initial_sentence": [2, 0], "t": 0.2, "N": 5},
}


def list_mistakes(model):
    """Yields the model with one sign flipped, one matrix transposed, or one rule changed."""
    yield from [model | {"J": -model.get("J", 1.0)}] * (model.get("J") != 0)
    changes = {
        "field": lambda x: (-np.array(x)).tolist(),
        "coupling": lambda x: np.transpose(x).tolist(),
        "growth_matrix": lambda x: np.swapaxes(x, 1, 2).tolist(),
        "distance_weights": lambda x: [*x[:-1], -x[-1]],
        "initial_sentence": lambda x: x[::-1] if isinstance(x, list) else x | {"letter": 0},
    }
    for key, change in changes.items():
        if key in model and change(model[key]) != model[key]:
            yield model | {key: change(model[key])}


def compute_sentence_z_score(letters, law, K):
    """Pearson's χ² over whole sentences, as a normal deviate. Rare sentences are pooled."""
    observed, expected = (
        np.bincount(letters @ K ** np.arange(letters.shape[1])[::-1], minlength=len(law)),
        law * len(letters),
    )
    is_rare = expected < 10
    observed, expected = (np.append(x[~is_rare], x[is_rare].sum()) for x in (observed, expected))
    chi2 = (np.square(observed - expected) / np.maximum(expected, 1)).sum()
    return (chi2 - len(expected) + 1) / np.sqrt(2 * len(expected))


@pytest.mark.parametrize("name", GROWTH_MODELS)
def test_growth_follows_the_master_equation(name):
    case = {"K": 3, "q": 0.25, "T": 0.7, "N": 6} | GROWTH_MODELS[name]
    letters = csrlm.sample(count=200_000, **case)
    letters, expected = letters[letters[:, -1] != 255], solve_exact_law(**case)
    assert abs(compute_sentence_z_score(letters, expected.pop("law"), case["K"])) < 4
    mistakes = [*list_mistakes(case), *[case | {"acceptance": "metropolis"}] * ("acceptance" in case)]
    assert (
        min(compute_sentence_z_score(letters, solve_exact_law(**x)["law"], case["K"]) for x in mistakes) > 4
    )
    model = {key: x for key, x in case.items() if key not in ("q", "T", "N")}
    [row] = read_table(run_job(make_job_toml(case["T"], case["q"], case["N"], 40_000, seed=2, **model)))
    assert (
        compute_max_z_score(row, expected, [key for key in expected if key in row and key != "G_quarter"]) < 4
    )


@pytest.mark.parametrize("name", EQUILIBRIUM_MODELS)
def test_equilibrium_follows_the_boltzmann_weights(name):
    model, tempering = (
        {"K": 3} | EQUILIBRIUM_MODELS[name],
        {"burn_in": 20, "spacing": 1, "metropolis_sweeps": 4},
    )
    [row] = read_table(
        run_job(make_job_toml([0.7, 1.0], 0, 8, 3072, tempering=tempering, **model)), "--T", 0.7
    )

    def compute_z_score(model):
        expected = solve_exact_law(q=0, T=0.7, N=8, **model)
        return compute_max_z_score(row, expected, [key for key in expected if key in row])

    assert compute_z_score(model) < 4 < min(map(compute_z_score, list_mistakes(model)))
