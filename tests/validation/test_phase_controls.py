"""`diagnose`, `critical` and `collapse` on runs whose phases are known."""

import numpy as np
import pytest

from csrlm_analysis.fitting.scaling_laws import REJECTION_P_VALUE

from support.commands import call_analyze, read_analysis_json, run_job
from support.jobs import make_job_toml
from support.synthetic_data import copying_chi_tilde

LENGTHS = [16, 64, 256, 1024]


@pytest.fixture(scope="module")
def diagnosis_by_q(small_file):
    return {series["q"]: series for series in read_analysis_json("diagnose", small_file)["series"]}


def diagnose_job(job_toml):
    [series] = read_analysis_json("diagnose", run_job(job_toml))["series"]
    return series


def get_phase_intervals(series):
    return [(row["T_min"], row["T_max"], row["phase"]) for row in series["readings"]]


def get_phase(series, T):
    [phase] = [phase for T_min, T_max, phase in get_phase_intervals(series) if T_min <= T <= T_max]
    return phase


def assert_no_transition(*arguments):
    """All estimators must have had usable data, and have found no transition in them."""
    [series] = read_analysis_json("critical", *arguments)["series"]
    outcomes = [
        (x["T"], x["note"].startswith(("not found", "undecided", "no transition")))
        for x in series["estimates"]
    ]
    assert outcomes == [(None, True)] * 6


def test_independent_letters_are_disordered():
    series = diagnose_job(make_job_toml([0.2, 0.6, 1.0, 1.4], 0.5, LENGTHS, 2000, J=0))
    assert get_phase_intervals(series) == [(0.2, 1.4, "disordered")]
    assert series["changes_with_T"] is False
    assert "No transition" in call_analyze("diagnose", "run.h5").out
    one_temperature = call_analyze("diagnose", "run.h5", "--T", 1).out
    assert "disordered" in one_temperature and "No transition" not in one_temperature
    assert_no_transition("run.h5")


def test_copying_gives_its_exact_effective_exponent_and_no_transition():
    series = diagnose_job(make_job_toml([0.2, 0.6, 1.0, 1.4], 0.9, LENGTHS, 6400, J=0, rule="XX"))
    expected = np.log(copying_chi_tilde(2, 0.9, 1024) / copying_chi_tilde(2, 0.9, 256)) / np.log(4)
    assert [abs(row["a"] - expected) < 4 * row["a_err"] < 0.1 for row in series["signs"]] == [True] * 4
    assert get_phase_intervals(series) == [(0.2, 1.4, "critical")]
    assert series["changes_with_T"] is False
    assert_no_transition("run.h5")


def test_equilibrium_orders_where_growth_does_not_self_average(diagnosis_by_q):
    assert get_phase(diagnosis_by_q[0], 0.3) == get_phase(diagnosis_by_q[0], 0.6) == "ordered"
    assert get_phase(diagnosis_by_q[0.02], 0.6) == "non-self-averaging"
    assert get_phase(diagnosis_by_q[0.7], 2.0) == "disordered"


def test_the_equilibrium_chain_has_no_extended_critical_phase(diagnosis_by_q):
    intervals = get_phase_intervals(diagnosis_by_q[0])
    assert intervals[0][2] == "ordered" and intervals[-1][2] in ("disordered", "undecided")
    assert sum(T_max - T_min for T_min, T_max, phase in intervals if phase == "critical") < 0.1


def test_the_equilibrium_chain_is_consistent_with_a_power_law():
    # `small_file` is too short for the comparison, which would be undecided without any fit.
    T = [0.9, 0.96, 1.02, 1.08, 1.14, 1.2, 1.26, 1.32, 1.38, 1.44, 1.5, 1.56]
    series = diagnose_job(make_job_toml(T, 0, [64, 128, 256, 512, 1024], 1024))
    p_values = {fit["form"]: fit["p_value"] for fit in series["scaling_fits"]}
    assert list(p_values) == ["power law", "BKT"]
    assert p_values["power law"] >= REJECTION_P_VALUE and series["favoured"] != "BKT"


def test_exactly_the_undecided_phases_suggest_a_run(diagnosis_by_q):
    rows = [row for series in diagnosis_by_q.values() for row in series["readings"]]
    assert {(row["phase"] == "undecided", bool(row["would_decide"])) for row in rows} == {
        (True, True),
        (False, False),
    }


def test_the_overlap_is_nonzero_only_at_low_temperature(diagnosis_by_q):
    cold, *_, hot = diagnosis_by_q[0.02]["signs"]
    assert cold["memory"] > 10 * cold["memory_err"] and abs(hot["memory"]) < 4 * hot["memory_err"]


def test_critical_finds_the_equilibrium_transition_and_none_in_fast_growth(small_file):
    [equilibrium] = read_analysis_json("critical", small_file, "--q", 0)["series"]
    binder = next(x for x in equilibrium["estimates"] if x["quantity"] == "binder")
    assert abs(binder["T"] - 1.0) < 4 * binder["T_err"] < 0.2
    assert_no_transition(small_file, "--q", 0.7)


def test_a_collapse_with_fixed_gamma_has_its_transition_in_the_window(small_file):
    fit = read_analysis_json("collapse", small_file, "--q", 0, "--gamma", 2.05)
    assert fit["exponent"] * fit["nu"] == pytest.approx(2.05) and fit["T_min"] < fit["Tc"] < fit["T_max"]


@pytest.mark.parametrize(("q", "T", "J"), [(0.8, [0.5, 1.0], 0), (0.316, [0.001], 1)])
def test_copying_among_ten_letters_shows_no_coexistence(q, T, J):
    series = diagnose_job(make_job_toml(T, q, LENGTHS, 6400, K=10, rule="XX", J=J))
    assert series["first_order"] == "undecided"  # M does not fall within these temperatures
    assert [row["valley"] for row in series["order_by_size"]] == [None, None]
    if J:
        peaks = {peak["peak"]: peak["M"] for peak in series["peaks"]}
        assert peaks["ordered, 2 letters"] == pytest.approx(2 / 3, abs=0.04) and "disordered" not in peaks
