"""`critical`, `collapse` and `diagnose` on coarse scans, and on windows that miss the transition."""

from pathlib import Path

import numpy as np
import pytest

from csrlm_analysis import open_result
from csrlm_analysis.data.equilibration import EquilibrationStatus

from support.commands import call_analyze, parse_csv, read_analysis_json, read_table, run_job
from support.jobs import make_job_toml

COARSE_T = [round(0.1 + 0.2 * k, 1) for k in range(11)]
LENGTHS = [2**k for k in range(4, 11)]


def read_estimates(*arguments):
    [series] = read_analysis_json("critical", *arguments)["series"]
    return {row["quantity"]: row for row in series["estimates"]}, series


def is_consistent(row, T):
    """Whether both the bracket and any estimate allow the temperature `T`."""
    is_inside = (row["T_low"] or 0) <= T <= (row["T_high"] or np.inf)
    return is_inside and (row["T"] is None or abs(row["T"] - T) < 3.5 * row["T_err"])


def get_next_run(series, target):
    [run] = [run for run in series["next_runs"] if target in run["for"]]
    return run


def test_a_coarse_scan_brackets_the_transition_and_names_the_next_temperatures():
    estimates, series = read_estimates(run_job(make_job_toml(COARSE_T, 0.01, LENGTHS, 256, K=5)))
    # A step of 0.05 gives 0.575(10).
    assert is_consistent(estimates["M"], 0.575) and estimates["M"]["T_high"] - estimates["M"]["T_low"] < 0.5
    assert np.abs(np.subtract(get_next_run(series, "M")["temperatures"], 0.575)).min() < 0.03
    assert estimates["decay_exponent"]["T_err"] < 0.04


def test_noise_in_a_flat_susceptibility_gives_no_temperature():
    estimates, _ = read_estimates(run_job(make_job_toml(COARSE_T, 0.01, LENGTHS, 256, seed=5, K=5, s=1.2)))
    assert estimates["chi_tilde"]["T"] is None and is_consistent(estimates["chi_tilde"], 0.51)


def test_one_temperature_on_each_side_gives_only_a_bracket():
    path = run_job(make_job_toml([0.5, 1.2, 1.5, 2.0], 0, [64, 256, 1024], 1024))
    estimates, series = read_estimates(path)
    assert [(row["T"], is_consistent(row, 1.02)) for row in estimates.values()] == [(None, True)] * 5
    assert (series["T_low"], series["T_high"]) == (0.5, 1.2)
    assert 1.0 in get_next_run(series, "binder")["temperatures"]


def test_too_few_lengths_name_the_lengths_to_add(small_file):
    _, series = read_estimates(small_file, "--q", 0, "--N", 256)
    assert get_next_run(series, "binder")["lengths"] == [64]
    assert get_next_run(series, "chi")["lengths"] == [16, 64]


@pytest.mark.parametrize("source", ["result", "table"])
@pytest.mark.parametrize("quantity", ["chi_tilde", "binder"])
@pytest.mark.parametrize(("q", "window"), [(0, "1.12:"), (0.02, "1.18:")])
def test_a_window_above_the_transition_has_no_collapse(small_file, source, quantity, q, window):
    if source == "table":
        Path("table.csv").write_text(call_analyze("table", small_file, "--csv").out)
    arguments = "collapse", small_file if source == "result" else "table.csv", "--q", q, "--T", window
    fit = read_analysis_json(*arguments, "--quantity", quantity)
    assert (fit["Tc"], fit["nu"], fit["collapses"]) == (None, None, False)
    assert min(get_next_run(fit, "Tc")["temperatures"]) < 1.0
    assert call_analyze(*arguments, "--quantity", quantity, "--plot", "fit.png").status == 2
    assert not Path("fit.png").exists()


def test_a_first_order_transition_on_a_coarse_grid_is_undecided():
    path = run_job(make_job_toml([0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0], 0, [64, 256, 1024], 256, K=10))
    [series] = read_analysis_json("diagnose", path)["series"]
    assert series["first_order"] == "undecided"
    assert 0.62 in get_next_run(series, "first order")["temperatures"]
    assert all(is_consistent(row, 0.61) for row in read_estimates(path)[0].values())


def test_a_scaling_fit_at_its_bound_is_neither_printed_nor_drawn(small_file, monkeypatch):
    arguments = "plot", small_file, "--kind", "SCALING", "--q", 0.02, "--output", "fit.svg"
    monkeypatch.setattr("csrlm_analysis.fitting.scaling_laws.ScalingFit.is_at_bound", True)
    status, _, err = call_analyze(*arguments)
    assert status == 2 and "every fit failed" in err and not Path("fit.svg").exists()
    [series] = read_analysis_json("diagnose", small_file, "--q", 0.02)["series"]
    assert [fit["Tc"] for fit in series["scaling_fits"]] == [None] * 3 and series["favoured"] == "undecided"


def test_the_phase_diagram_draws_an_unresolved_transition_as_its_bracket(small_file):
    selection = "--q", 0.02, "--T", 0.3, 0.6, 1.45, 2.0
    decay = read_estimates(small_file, *selection)[0]["decay_exponent"]
    assert (
        call_analyze("plot", small_file, *selection, "--kind", "PHASE", "--output", "p.png", "--csv").status
        == 0
    )
    [row] = [x for x in parse_csv(Path("p.csv").read_text()) if x["curve"] == decay["meaning"]]
    assert row["note"] == "bracket"
    assert [row["y"] - row["y_err"], row["y"] + row["y_err"]] == pytest.approx(
        [decay["T_low"], decay["T_high"]]
    )


def test_a_row_near_coexistence_is_flagged_until_it_has_enough_samples():
    path = run_job(make_job_toml(0.63, 0, 1024, 256, K=10))
    assert read_table(path)[0]["equilibrated"] == EquilibrationStatus.NO
    assert "rare states need about" in call_analyze("status", path).out


def test_the_error_of_chi_allows_for_large_domains_that_a_short_run_misses():
    # 6400 samples give χ = 0.22(7), nearly all of it from a few samples with a large domain.
    with open_result(run_job(make_job_toml(0.5, 0, 1024, 256, K=10))) as result:
        value, error = (x.item() for x in result.series()["chi"])
    assert value < 0.1 and 0.22 - value < 2 * error < 1


@pytest.mark.slow
def test_unflagged_rows_near_coexistence_are_calibrated():
    """The truth is the mean of the moments over all seeds, flagged or not."""
    z_scores = []
    for T in (0.5, 0.53, 0.56, 0.58, 0.6, 0.61, 0.62, 0.63, 0.64, 0.66, 0.7):
        jobs = [make_job_toml(T, 0, 1024, 256, seed, K=10) for seed in range(7001, 7061)]
        rows = [read_table(run_job(job, f"{T}-{k}.h5"))[0] for k, job in enumerate(jobs)]
        M, M2, energy, heat = (
            np.array([row[key] for row in rows]) for key in ("M", "M2", "energy", "specific_heat")
        )
        expected = {
            "M": M.mean(),
            "chi": 1024 * (M2.mean() - M.mean() ** 2),
            "specific_heat": heat.mean() + 1024 * energy.var() / T**2,
        }
        unflagged = [row for row in rows if row["equilibrated"] != "no"]
        z = [[(row[key] - x) / row[f"{key}_err"] for key, x in expected.items()] for row in unflagged]
        print(
            f"T = {T}: {len(z)} unflagged, rms z",
            np.sqrt(np.mean(np.square(z), axis=0)).round(2) if z else "",
        )
        z_scores += z
    rms = np.sqrt(np.mean(np.square(z_scores), axis=0))
    print(f"all {len(z_scores)}: {rms.round(2)}")
    assert len(z_scores) > 120 and rms.max() < 1.4
