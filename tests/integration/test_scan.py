"""A scan over model keys, and the runs that `plan` writes for it."""

import os
import subprocess
from pathlib import Path

import pytest

from csrlm.config.job_file import read_job_file
from csrlm.storage.lock import hold_scan_lock, hold_writer_lock

from support import ROOT
from support.commands import (
    call_analyze,
    call_csrlm,
    call_run,
    parse_csv,
    read_analysis_json,
    read_table,
    run_job,
)
from support.jobs import make_job_toml, write_job
from support.processes import OPEN_MPI_VARIABLES, SCRIPTS, run_job_with_mpi
from support.result_files import read_datasets

GRID = [0.7, 1.2], [0, 0.1], [8, 40], 100
SCAN = make_job_toml(*GRID) + "[scan]\nK = [2, 10]\ns = [0.6, 1.2]\n"


def read_directory(path):
    return {file.name: read_datasets(file) for file in Path(path).iterdir()}


def test_each_model_of_a_scan_equals_its_own_run():
    assert "scan: finished, 2400 new samples" in run_job_with_mpi(3, SCAN, "scan").out
    assert read_directory("scan") == {
        f"K={K},s={s}.h5": read_datasets(run_job(make_job_toml(*GRID, K=K, s=s), f"{K}-{s}.h5"))
        for K in (2, 10)
        for s in (0.6, 1.2)
    }
    assert list(dict.fromkeys(row["K"] for row in read_table("scan"))) == [2, 10]
    for command in ("status", "critical", "diagnose"):
        assert call_analyze(command, "scan").out.count("K=10,s=1.2.h5") >= 1


def test_a_scan_resumes_extends_and_shards():
    expected = read_directory(run_job(SCAN, "expected"))
    run_job(SCAN, "scan", "--set", "model.K=2", "--set", "replicas=64")
    assert read_directory(run_job(SCAN, "scan")) == expected
    assert ", 0 new samples" in call_run("scan.toml", "--output", "scan", "--set", "scan.J=1").out
    assert [call_run("scan.toml", "--shard", f"{k}/2").status for k in (1, 2)] == [0, 0]
    assert call_csrlm("merge", "merged", "results/scan.shard-1-of-2").status == 75
    assert call_csrlm("merge", "merged", "results/scan.shard-2-of-2").status == 0
    assert read_directory("merged") == expected


def test_a_scan_and_a_run_on_one_of_its_files_exclude_each_other():
    with hold_scan_lock(Path("scan").resolve()):
        assert "another run" in call_run(*write_job(make_job_toml(*GRID), "scan/K=2,s=0.6.h5")).err
    with hold_writer_lock(Path("scan/K=2,s=0.6.h5").resolve()):
        assert "another run" in call_run(*write_job(SCAN, "scan")).err


def test_the_shipped_script_reaches_its_target_and_one_command_draws_the_diagram():
    write_job(
        make_job_toml([0.1, 0.3], 0.02, [64, 128, 256], 64) + "[scan]\nK = [2, 3]\ns = [0.6, 1.0]\n",
        "my scan",
    )
    environment = os.environ | OPEN_MPI_VARIABLES | {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", ROOT / "jobs/refine.sh", "my scan.toml", "my scan/", "--target", "Tc=0.01"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0 and "widening" in result.stdout, result.stderr
    options = "--kind", "PHASE", "--against", "s", "--output", "phase.svg", "--csv"
    assert "--group-by K" in call_analyze("plot", "my scan", *options).err
    assert call_analyze("plot", "my scan", *options, "--group-by", "K").status == 0
    rows = parse_csv(Path("phase.csv").read_text())
    assert [(row["curve"], row["x"]) for row in rows] == [(f"K = {K}", s) for K in (2, 3) for s in (0.6, 1)]
    assert max(row["y_err"] for row in rows) <= 0.01 and "disordered" in Path("phase.svg").read_text()
    assert not list(Path().glob("*.next.toml"))


def run_until_planned(*options):
    for _ in range(15):
        if (result := call_analyze("plan", "run.h5", "--output", "next.toml", *options)).status != 75:
            return result
        assert read_job_file(Path("next.toml")).output == Path("run.h5") and call_run("next.toml").status == 0
    raise AssertionError(result.out)


@pytest.mark.parametrize("q", [0, 0.1])
def test_a_column_gets_the_replicas_that_each_row_needs(q):
    run_job(make_job_toml([0.3, 1.0, 2.0], q, [16, 64], 256))
    assert run_until_planned("--target", "M=0.004", "--T", "0.5:").status == 0
    rows = [row for row in read_table("run.h5") if row["T"] > 0.5]
    assert max(row["M_err"] for row in rows) <= 0.004 and len({row["replicas"] for row in rows}) > 1
    assert q == 0 or read_table("run.h5", "--T", 0.3)[0]["replicas"] == 256


def test_the_binder_crossing_is_refined_on_a_ladder():
    run_job(make_job_toml([0.5, 0.8, 1.1, 1.4], 0, [16, 64], 256))
    assert run_until_planned("--target", "Tc=0.02").status == 0
    [row] = read_analysis_json("plan", "run.h5", "--target", "Tc=0.02")["series"]
    assert row["estimator"] == "binder" and row["Tc_err"] <= 0.02


def test_a_model_without_a_transition_ends_the_search():
    run_job(make_job_toml([0.5, 1.0], 0.7, [64, 128], 64))
    status, out, _ = run_until_planned("--target", "Tc=0.01")
    assert status == 0 and "no transition" in out


def test_the_budget_ends_the_runs():
    run_job(make_job_toml([0.4, 0.8, 1.2], 0.02, [256, 512], 128))
    status, out, _ = run_until_planned("--target", "Tc=1e-5", "--max-core-hours", 2e-4)
    assert status == 1 and "exceeds the budget" in out


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ("--target Tc", "NAME=ERROR"),
        ("--target Tc=0", "above 0"),
        ("--target U=0.1", "choose from"),
        ("--target Tc=0.1 --output run.h5", ".toml"),
    ],
)
def test_an_invalid_plan_is_refused(options, expected_text):
    status, _, err = call_analyze("plan", run_job(make_job_toml(1.0, 0.1, 16, 8)), *options.split())
    assert status == 2 and expected_text in err
