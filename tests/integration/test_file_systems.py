"""Runs on file systems that lack a service, are full, or change under the run."""

import errno
import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import h5py
import pytest

from support import ROOT
from support.commands import call_csrlm, call_run, run_job
from support.jobs import MANY_TASK_JOB, make_job_toml
from support.processes import SCRIPTS, kill_process_tree, start_run, wait_for_exit, wait_until
from support.result_files import read_datasets, read_done_flags

SMALL_JOB = make_job_toml([0.5, 1.0], 0.1, [16, 64], 64)
ENOTSUPP = 524  # internal to Linux, but Cray DVS returns it

needs_parallel_hdf5 = pytest.mark.skipif(not h5py.get_config().mpi, reason="needs a parallel h5py")


@pytest.fixture(scope="session")
def fail_syscall(tmp_path_factory):
    """Returns the command prefix under which a system call fails with an errno."""
    if sys.platform != "linux":
        pytest.skip("needs seccomp")
    executable = tmp_path_factory.mktemp("bin") / "fail_syscall"
    subprocess.run(["cc", ROOT / "tests" / "support" / "fail_syscall.c", "-o", executable], check=True)
    return lambda name, number: [executable, name, str(number)]


def list_files():
    return sorted(path.name for path in Path().iterdir())


def start_long_run(rank_count=None, **options):
    process = start_run(rank_count, MANY_TASK_JOB, "run.h5", **options)
    wait_until(lambda: process.poll() is not None or any(read_done_flags("run.h5")))
    assert process.poll() is None, wait_for_exit(process)
    return process


@pytest.mark.parametrize(
    ("name", "number"),
    [
        ("fallocate", errno.EOPNOTSUPP),
        ("fallocate", errno.EINVAL),
        ("flock", ENOTSUPP),
        ("flock", errno.ENOLCK),
        ("fsync", errno.EINVAL),
        ("statfs", errno.ENOSYS),
    ],
)
def test_commands_need_no_optional_system_call(fail_syscall, monkeypatch, name, number):
    monkeypatch.setenv("HDF5_USE_FILE_LOCKING", "TRUE")
    prefix = fail_syscall(name, number)
    for options in ([], ["--set", "replicas=100"]):
        result = wait_for_exit(start_run(None, SMALL_JOB, "run.h5", *options, prefix=prefix))
        assert result.status == 0, result
    subprocess.run([*prefix, SCRIPTS / "csrlm", "merge", "merged.h5", "run.h5"], check=True)
    subprocess.run([*prefix, SCRIPTS / "csrlm-analyze", "status", "merged.h5"], check=True)
    assert list_files() == ["merged.h5", "run.h5", "run.toml"]
    assert read_datasets("merged.h5") == read_datasets(
        run_job(SMALL_JOB, "expected.h5", "--set", "replicas=100")
    )


def test_a_platform_without_posix_fallocate(monkeypatch):
    monkeypatch.delattr(os, "posix_fallocate", raising=False)
    assert all(read_done_flags(run_job(SMALL_JOB)))


def test_the_heartbeat_excludes_a_second_run_without_flock(fail_syscall):
    prefix = fail_syscall("flock", ENOTSUPP)
    process = start_long_run(prefix=prefix)
    second = wait_for_exit(start_run(None, MANY_TASK_JOB, "run.h5", prefix=prefix))
    kill_process_tree(process)
    assert second.status == 2 and f"another run (process {process.pid}" in second.err
    assert (
        wait_for_exit(start_run(None, MANY_TASK_JOB, "run.h5", "--walltime", "1s", prefix=prefix)).status
        == 75
    )
    assert list_files() == ["run.h5", "run.toml"]


@pytest.mark.parametrize("value", ["BEST_EFFORT", "TRUE"])
def test_a_live_file_is_readable_whatever_the_locking_variable(monkeypatch, value):
    monkeypatch.setenv("HDF5_USE_FILE_LOCKING", value)
    process = start_run(None, MANY_TASK_JOB, "run.h5")
    next(line for line in process.stderr if "samples to compute" in line)
    code = "import csrlm_analysis; print(csrlm_analysis.open_result('run.h5').job.replicas)"
    status, library = (
        subprocess.run(command, capture_output=True, text=True)
        for command in ([SCRIPTS / "csrlm-analyze", "status", "run.h5"], [sys.executable, "-c", code])
    )
    kill_process_tree(process)
    assert "unfinished" in status.stdout, status.stderr
    assert library.stdout == "32000\n", library.stderr


def replace_with_copy():
    os.replace(shutil.copy("run.h5", "copy.h5"), "run.h5")


@pytest.mark.parametrize(
    ("change", "cause"), [(lambda: os.remove("run.h5"), "removed"), (replace_with_copy, "replaced")]
)
def test_a_lost_output_fails_the_run_and_is_recovered(change, cause):
    process = start_long_run(2, entry=("-m", "csrlm.mpi_run", "--walltime", "20s"))
    done_count = sum(read_done_flags("run.h5"))
    change()
    status, out, err = wait_for_exit(process, 60)
    assert status == 1 and f"run.h5 was {cause}" in err and "finished" not in out
    assert sum(read_done_flags("run.recovered-1.h5")) >= done_count
    assert "damaged" not in call_run("run.toml", "--output", "run.recovered-1.h5", "--dry-run").err


def test_an_output_overwritten_in_place_fails_the_run():
    process = start_long_run()
    earlier, done_count = Path("run.h5").read_bytes(), sum(read_done_flags("run.h5"))
    wait_until(lambda: sum(read_done_flags("run.h5")) > done_count)
    process.send_signal(signal.SIGSTOP)
    Path("run.h5").write_bytes(earlier)
    process.send_signal(signal.SIGUSR1)
    process.send_signal(signal.SIGCONT)
    status, _, err = wait_for_exit(process, 60)
    assert status == 1 and "run.h5 was overwritten" in err


@pytest.mark.parametrize("mode", [0o600, 0o664], ids=oct)
@pytest.mark.parametrize("command", ["extend", "merge"])
def test_a_rewritten_file_keeps_its_mode_and_group(mode, command):
    path = run_job(SMALL_JOB)
    group = 4321 if os.geteuid() == 0 else max(os.getgroups(), default=os.getegid())
    os.chown(path, -1, group)
    path.chmod(mode)
    inode = path.stat().st_ino
    if command == "merge":
        assert call_csrlm("merge", path, run_job(SMALL_JOB, "other.h5")).status == 0
    else:
        run_job(SMALL_JOB, path, "--set", "replicas=100")
    assert path.stat().st_ino != inode
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (mode, group)


@pytest.mark.parametrize("exhausted", ["blocks", "inodes"])
def test_a_run_resumes_on_a_full_disk(exhausted):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    expected = read_datasets(run_job(SMALL_JOB))
    with h5py.File("run.h5", "r+") as file:
        file["growth/q=0.1/done"][:] = 0
    fill = "cat /dev/zero >disk/filler" if exhausted == "blocks" else "touch disk/{1..9}"
    script = f"""
        mkdir disk && mount -t tmpfs -o size=1m,nr_inodes=8 tmpfs disk && cp --sparse=never run.h5 disk
        {fill} && exit 9
        "$0" -m csrlm.mpi_run run.toml --output disk/run.h5 && cp disk/run.h5 resumed.h5"""
    subprocess.run([*unshare, "bash", "-c", script, sys.executable], check=True)
    assert read_datasets("resumed.h5") == expected


@pytest.mark.parametrize(
    "command",
    [
        lambda: call_run("run.toml", "--output", "results/"),
        lambda: call_run("run.toml", "--output", "results/."),
        lambda: call_run("run.toml", "--set", "output=results/"),
        lambda: call_csrlm("merge", "results/", "run.h5"),
        lambda: call_csrlm("sample", "--from", "run.h5", "--T", 1, "--output", "results/"),
    ],
    ids=["option", "dot", "job key", "merge", "sample"],
)
def test_a_directory_as_the_output_is_refused(command):
    run_job(SMALL_JOB)
    status, _, err = command()
    assert status == 2 and "names a directory" in err
    assert not Path("results").exists()


def test_the_rank0_writer_gives_the_same_file():
    status, _, err = wait_for_exit(start_run(2, SMALL_JOB, "run.h5", "--writer", "rank0"))
    assert status == 0 and "writes through rank 0" in err
    assert read_datasets("run.h5") == read_datasets(run_job(SMALL_JOB, "expected.h5"))


@needs_parallel_hdf5
@pytest.mark.parametrize("options", [[], ["--writer", "rank0"]], ids=["auto", "rank0"])
def test_nfs_without_locks_does_not_abort(fail_syscall, options):
    prefix = fail_syscall("lockf", errno.ENOLCK)
    result = wait_for_exit(
        start_run(2, SMALL_JOB, "run.h5", *options, prefix=prefix, ROMIO_FSTYPE_FORCE="nfs:")
    )
    assert result.status == 0 and "writes through rank 0" in result.err, result
    assert read_datasets("run.h5") == read_datasets(run_job(SMALL_JOB, "expected.h5"))


@needs_parallel_hdf5
def test_a_file_system_that_mpi_io_does_not_support():
    result = wait_for_exit(start_run(2, SMALL_JOB, "run.h5", ROMIO_FSTYPE_FORCE="pvfs2:"))
    assert result.status == 0 and "MPI-IO cannot open" in result.err, result
    assert read_datasets("run.h5") == read_datasets(run_job(SMALL_JOB, "expected.h5"))
