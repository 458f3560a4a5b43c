"""python benchmarks/ladders.py: the equilibrium chain at N = 4096. Needs the `benchmark` extra."""

import cProfile
import pstats
import time
from collections.abc import Iterator

import dimod
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler
from timing import ROOT, build_run_command, measure_commands, print_table

from csrlm.config.job_file import read_job_file
from csrlm.config.schema import Model
from csrlm.kernels.cpu import TunedKernel
from csrlm.kernels.random_streams import create_rng_states
from csrlm.sampling.ensembles import TaskRun
from csrlm.sampling.task import ProcessGroup, Task
from csrlm.storage.grouping import build_groups

N, WALKER_COUNT, SWEEP_COUNT = 4096, 56, 200


def compare_with_annealer() -> Iterator[list[object]]:
    """Both start from equilibrated sentences. The annealer's set-up is timed separately and subtracted."""
    i, j = (index[np.diff(np.triu_indices(N, 1), axis=0)[0] <= N // 4] for index in np.triu_indices(N, 1))
    chain = dimod.BQM.from_numpy_vectors(np.zeros(N), (i, j, -0.5 * (j - i) ** -1.9), 0, "SPIN")
    kernel, states = TunedKernel(Model()), create_rng_states(1, Model(), range(WALKER_COUNT))
    for T in (0.5, 1.0, 2.0):
        letters = np.zeros((WALKER_COUNT, N), np.uint8)
        kernel.run_cluster_sweeps(states, letters, T, np.zeros(WALKER_COUNT, np.int64), 30)
        start_time = time.perf_counter()
        for _ in range(SWEEP_COUNT // 2):  # in calls of two sweeps, as a ladder makes them
            kernel.run_metropolis_steps(states, letters, T, np.zeros(WALKER_COUNT, np.int64), 2 * N)
        csrlm_time = 1e9 * (time.perf_counter() - start_time) / (SWEEP_COUNT * WALKER_COUNT * N)
        durations = []
        for sweeps in (1, 1 + 10 * SWEEP_COUNT):
            schedule = {"beta_schedule_type": "custom", "beta_schedule": [1 / T] * sweeps}
            start = (2 * letters[:1].astype(np.int8) - 1, range(N))
            timing = (
                SimulatedAnnealingSampler()
                .sample(chain, initial_states=start, seed=1, **schedule)
                .info["timing"]
            )
            durations.append(timing["sampling_ns"])
        annealer_time = (durations[1] - durations[0]) / (10 * SWEEP_COUNT * N)
        yield [T, annealer_time, csrlm_time, annealer_time / csrlm_time]


def profile_tempering_run() -> Iterator[list[object]]:
    [job] = read_job_file(ROOT / "jobs/k2_yz.toml").jobs
    [group] = (group for group in build_groups(job) if group.lengths == (N,))
    run = TaskRun(
        group, Task(0, range(len(group.temperatures)), range(1)), TunedKernel(job.model), ProcessGroup()
    )
    with cProfile.Profile() as profile:
        run.compute_arrays()
    times = pstats.Stats(profile).get_stats_profile().func_profiles
    parts = {
        "clusters": "run_cluster_sweeps",
        "Metropolis": "run_metropolis_steps",
        "energies": "compute_energies",
        "exchanges": "attempt_exchanges",
    }
    for name, function in parts.items():
        yield [name, times[function].cumtime / times["compute_arrays"].cumtime]


def compare_equilibrium_with_growth() -> Iterator[list[object]]:
    chain, growth = (
        measure_commands(build_run_command({"replicas": 256, "grid.q": q}, job="k2_yz")).seconds
        for q in (0, 0.01)
    )
    yield [chain, growth, chain / growth]


if __name__ == "__main__":
    print_table(["T", "dwave-samplers, ns an attempt", "csrlm, ns", "Ratio"], compare_with_annealer())
    print_table(["Part of a parallel-tempering run", "Fraction of its time"], profile_tempering_run())
    print_table(["q = 0, s", "q = 0.01, s", "Ratio"], compare_equilibrium_with_growth())
