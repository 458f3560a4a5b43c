"""Files of other versions."""

import errno
import os
import shutil
from pathlib import Path

import h5py
import pytest

from csrlm.storage.writer import Writer
from csrlm_analysis import open_result

from support import REFERENCE
from support.commands import (
    call_analyze,
    call_csrlm,
    call_run,
    parse_csv,
    read_table,
    run_job,
)
from support.jobs import make_job_toml
from support.result_files import read_datasets

T, Q, N = [0.7, 1.0, 1.3], [0, 0.1], [8, 40]
REFERENCE_NAMES = sorted(path.stem for path in REFERENCE.glob("format-*.h5"))


def select_portable(datasets):
    """The others rest on the C library's cos and sin, which may round differently on another platform."""
    return {key: data for key, data in datasets.items() if not key.endswith(("structure", "checksum"))}


def test_a_newer_format_and_other_streams_are_refused():
    run_job(make_job_toml(T, 0.1, N, 10))
    with h5py.File("run.h5", "r+") as file:
        file.attrs["stream_version"] += 1
    assert call_analyze("table", "run.h5").status == 0
    assert "random streams" in call_run("run.toml", "--output", "run.h5").err
    assert "random streams" in call_csrlm("merge", "merged.h5", "run.h5").err
    with h5py.File("run.h5", "r+") as file:
        file.attrs["format_version"] += 1
    status, _, err = call_analyze("table", "run.h5")
    assert status == 2 and "upgrade csrlm" in err


@pytest.mark.parametrize("name", REFERENCE_NAMES)
def test_released_files_open_whole(name):
    """These files are never written again: every later version must read them as they are."""
    path = shutil.copy(REFERENCE / f"{name}.h5", "old.h5")
    assert ": finished" in call_analyze("status", path).out
    expected = parse_csv((REFERENCE / f"{name}.csv").read_text())
    for row, expected_row in zip(read_table(path), expected, strict=True):
        for key, x in expected_row.items():
            assert row[key] == (x if isinstance(x, str) else pytest.approx(x, rel=1e-9, nan_ok=True))
    with (
        open_result(path) as old,
        open_result(run_job(REFERENCE.joinpath(f"{name}.toml").read_text())) as new,
    ):
        assert old.job == new.job
        for q in old.job.grid.q:  # the streams are as they were, so the file can be continued
            assert (old.samples(q, 1.0)["sentences"] == new.samples(q, 1.0)["sentences"]).all()


@pytest.mark.parametrize("name", REFERENCE_NAMES)
def test_a_released_job_keeps_every_stored_byte(name):
    expected = read_datasets(REFERENCE / f"{name}.h5")
    actual = read_datasets(run_job((REFERENCE / f"{name}.toml").read_text()))
    assert [key for key, data in select_portable(expected).items() if actual[key] != data] == []


def test_a_stored_job_with_an_unknown_key_is_refused():
    run_job(make_job_toml(T, 0.1, N, 10))
    with h5py.File("run.h5", "r+") as file:
        file.attrs["job"] = file.attrs["job"].replace('"K":', '"future_key":1,"K":')
    before = Path("run.h5").read_bytes()
    status, _, err = call_run("run.toml", "--output", "run.h5", "--set", "replicas=20")
    assert status == 2 and "future_key" in err and "upgrade csrlm" in err
    assert Path("run.h5").read_bytes() == before


@pytest.mark.parametrize("name", ["ladders", "terminal"])
def test_a_file_of_format_1_is_resumed_in_place_and_migrated_when_extended(name):
    job, path = (REFERENCE / f"format-1-{name}.toml").read_text(), Path("old.h5")
    original = shutil.copy(REFERENCE / f"format-1-{name}.h5", path).read_bytes()
    assert run_job(job, path).read_bytes() == original
    os.link(path, "original.h5")
    with h5py.File(run_job(job, path, "--set", "replicas=200")) as file:
        assert file.attrs["format_version"] == 2
    assert Path("original.h5").read_bytes() == original
    assert select_portable(read_datasets(path)) == select_portable(
        read_datasets(run_job(job, "new.h5", "--set", "replicas=200"))
    )
    assert call_csrlm("merge", "merged.h5", "original.h5", "new.h5").status == 0
    assert select_portable(read_datasets("merged.h5")) == select_portable(read_datasets("new.h5"))


def test_a_failed_migration_leaves_the_original(monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    original = shutil.copy(REFERENCE / "format-1-ladders.h5", Path("old.h5")).read_bytes()
    monkeypatch.setattr(Writer, "write_ranges", fail)
    assert (
        call_run(REFERENCE / "format-1-ladders.toml", "--output", "old.h5", "--set", "replicas=200").status
        == 2
    )
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("old.h5", original)]


def test_xarray_names_every_axis():
    xarray = pytest.importorskip("xarray")
    run_job(make_job_toml(T, Q, N, 70, K=3))
    growth = xarray.load_dataset("run.h5", group="growth/q=0.1", engine="h5netcdf")
    assert growth["counts"].dims == ("T", "replica", "N", "letter")
    assert (growth["counts"].sel(T=1.3, N=40).sum("letter") == 40).all()
    assert xarray.load_dataset("run.h5", group="equilibrium/N=8", engine="h5netcdf")["done"].dims == (
        "T",
        "range",
    )
