"""The commands with `--kernel cuda`, on real ranks."""

import signal

import pytest

import csrlm
from csrlm.errors import DeviceError
from csrlm.kernels.cuda import driver

from support import ROOT
from support.commands import call_run, run_job
from support.jobs import make_job_toml, write_job
from support.processes import start_run, wait_for_exit
from support.result_files import read_datasets, read_done_flags

IS_EMULATED = not hasattr(driver, "call_driver")
ENTRY = [ROOT / "tests" / "support" / "cuda_emulator.py"] if IS_EMULATED else ["-m", "csrlm.mpi_run"]
JOB = make_job_toml([0.6, 1.0, 1.5], [0, 0.05, 0.5], [16, 100, 300], 150, K=3)


def test_one_rank_gives_the_cpus_file(monkeypatch):
    monkeypatch.setenv("EMULATED_FREE_BYTES", "200000")  # several assignments
    status, _, err = call_run(*write_job(JOB, "cuda.h5"), "--kernel", "cuda")
    assert (
        status == 0 and "growth runs on 1 GPU" in err and "equilibrium ensemble, which runs on the CPU" in err
    )
    assert read_datasets("cuda.h5") == read_datasets(run_job(JOB))


@pytest.mark.parametrize("kernels", [("tuned", "cuda"), ("cuda", "tuned")], ids=" then ".join)
def test_a_file_is_resumed_on_the_other_processor(kernels):
    run_job(JOB, "mixed.h5", "--kernel", kernels[0], "--set", "replicas=70")
    assert read_datasets(run_job(JOB, "mixed.h5", "--kernel", kernels[1])) == read_datasets(run_job(JOB))


def test_a_worker_drives_a_device():
    process = start_run(2, JOB, "cuda.h5", "--kernel", "cuda", entry=ENTRY, EMULATED_GPU_COUNT="2")
    status, _, err = wait_for_exit(process)
    assert status == 0 and ("growth runs on 2 GPUs" in err or not IS_EMULATED), err
    assert read_datasets("cuda.h5") == read_datasets(run_job(JOB))


def test_a_signal_stops_the_device_between_launches():
    job = make_job_toml(1.0, 1e-6, 4096, 32)
    process = start_run(None, job, "run.h5", "--kernel", "cuda", entry=ENTRY)
    assert any("of this run's work" in line for line in process.stderr)
    process.send_signal(signal.SIGUSR1)
    status, out, _ = wait_for_exit(process, 30)
    assert status == 75 and "stopped, 0 new samples" in out


def test_a_device_error_leaves_the_file_intact(monkeypatch):
    before = read_datasets(run_job(JOB, "run.h5", "--set", "grid.q=0.5"))
    run_function = driver.Gpu.run_function

    def fail_after_self_test(gpu, name, plane_count, thread_count, *rest):
        if name.startswith("growth") and thread_count > 100:
            raise DeviceError("cuStreamSynchronize returned CUDA_ERROR_ECC_UNCORRECTABLE")
        return run_function(gpu, name, plane_count, thread_count, *rest)

    monkeypatch.setattr(driver.Gpu, "run_function", fail_after_self_test)
    with pytest.raises(DeviceError):
        call_run(*write_job(JOB, "run.h5"), "--kernel", "cuda")
    assert before.items() <= read_datasets("run.h5").items() and not all(read_done_flags("run.h5"))
    assert read_datasets(run_job(JOB)) == read_datasets(run_job(JOB, "expected.h5"))


@pytest.mark.parametrize("model", [{"K": 5, "p_copy": 0.3}, {"t": 0.2}], ids=str)
def test_sample_gives_the_cpus_sentences(model, monkeypatch):
    monkeypatch.setenv("EMULATED_FREE_BYTES", "30000")
    arguments = {"T": 0.7, "q": 0.1, "count": 90, "first": 5, **model}
    assert (csrlm.sample(200, kernel="cuda", **arguments) == csrlm.sample(200, **arguments)).all()
