"""A series' snapshot of the file, its cache, and the declaration of observables."""

import gc
import shutil
import subprocess
import sys
import weakref

import h5py
import numpy as np
import pytest
from matplotlib.figure import Figure

from csrlm.errors import InsufficientDataError
from csrlm_analysis import open_result, plot
from csrlm_analysis.data.selection import Selection

from support.commands import run_job
from support.jobs import make_job_toml


def get_histogram(result, q):
    figure = plot("HIST", result, q=q, axes=Figure().add_subplot())
    return [line.get_ydata().tolist() for line in figure.axes[0].lines]


@pytest.mark.parametrize("q", [0, 0.1])
def test_a_series_keeps_its_snapshot_while_a_run_adds_data(q):
    path = run_job(make_job_toml([0.8, 1.2], q, [16, 32], 2048))
    with h5py.File(path, "r+") as file:
        for group in (group for ensemble in file.values() for group in ensemble.values()):
            for name in ("done", "counts"):
                group[name][:, group[name].shape[1] // 2 :] = 0
    with open_result(path) as old, open_result(shutil.copy(path, "copy.h5")) as expected:
        series, inode = old.series(q), path.stat().st_ino
        command = [sys.executable, "-m", "csrlm.mpi_run", "run.toml", "--output", path]
        subprocess.run(command, check=True, capture_output=True)
        assert path.stat().st_ino == inode  # the old handle refers to the file that the run completed

        with open_result(path) as new:
            assert (new.series(q).replicas == 2048).all() and new.caveats() == []
        assert (series.replicas == 1024).all() and len(old.samples(q, 0.8).replica) == 1024
        np.testing.assert_array_equal(series["chi"], expected.series(q)["chi"])
        resamples = series.resamples.values["chi"]
        assert np.isfinite(resamples).all()
        np.testing.assert_array_equal(resamples, expected.series(q).resamples.values["chi"])
        assert get_histogram(old, q) == get_histogram(expected, q)


def test_a_fit_is_computed_once_and_released_with_its_series():
    calls = []

    def fit_grid(grid, name):
        calls.append(name)
        if name == "failing":
            raise InsufficientDataError("no fit")
        return grid

    with open_result(run_job(make_job_toml([0.8, 1.2], 0.1, 16, 64))) as result:
        for _ in range(2):
            reference = weakref.ref(result.series().get_fit(fit_grid, Selection(T=(0.8,)), "valid"))
            with pytest.raises(InsufficientDataError, match="no fit"):
                result.series().get_fit(fit_grid, Selection(), "failing")
    assert calls == ["valid", "failing"] and reference().T.tolist() == [0.8]
    del result
    gc.collect()
    assert reference() is None
