"""The q = 0 chain against its Boltzmann weights."""

import pytest

from csrlm.sampling import replica_exchange

from support.reference_cases import EXACT_CASES, compute_max_z_score, format_case_id, run_case

MOVES = {
    "all moves": {},
    "Metropolis and exchanges": {"cluster_sweeps": 0},
    "clusters": {"metropolis_sweeps": 0, "exchanges": False},
}


@pytest.mark.parametrize("moves", MOVES)
@pytest.mark.parametrize("case", [case for case in EXACT_CASES if not case["q"]], ids=format_case_id)
def test_equilibrium_follows_the_boltzmann_weights(case, moves):
    assert compute_max_z_score(run_case(case, 4096, (0.8, 1, 1.3, 1.8), MOVES[moves]), case) < 4


def test_a_flipped_exchange_is_detected(monkeypatch):
    original, case = (
        replica_exchange.compute_log_acceptance,
        next(case for case in EXACT_CASES if not case["q"]),
    )
    monkeypatch.setattr(
        replica_exchange, "compute_log_acceptance", lambda beta, energy: -original(beta, energy)
    )
    assert compute_max_z_score(run_case(case, 4096, (0.8, 1, 1.3, 1.8)), case) > 4
