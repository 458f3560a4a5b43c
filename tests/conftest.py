import os

import pytest
from hypothesis import settings

from support.commands import run_job
from support.jobs import make_job_toml

os.environ["OPENBLAS_NUM_THREADS"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def small_file(tmp_path_factory):
    """Growth and equilibrium through the transition, just large enough for every fit."""
    T = [0.3, 0.6, 0.76, 0.82, 0.88, 0.94, 1.0, 1.06, 1.12, 1.18, 1.26, 1.34, 1.45, 2.0]
    return run_job(
        make_job_toml(T, [0, 0.02, 0.7], [16, 32, 64, 128, 256], 1024),
        tmp_path_factory.mktemp("small") / "small.h5",
    )
