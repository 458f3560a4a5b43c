"""python benchmarks/speed.py [direct | own | keys | untuned | ranks]: the run command's cost per step."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import h5py
import numpy as np
from timing import ROOT, TEMPORARY_DIRECTORY, Usage, build_run_command, measure_commands, print_table

from csrlm.kernels.cpu import SIMD_VARIANTS


@dataclass(frozen=True)
class Case:
    replicas: int = 1536
    N: int = 4096
    q: float = 0.01
    model: dict[str, object] = field(default_factory=dict)
    T: tuple[float, ...] = (0.4, 0.8, 1.2, 1.6, 2.0)
    kernel: str = "tuned"

    def build_command(self, rank_count: int = 1) -> list[object]:
        lengths = [*(2**k for k in range(4, self.N.bit_length())), self.N]  # as direct.c measures
        keys = {
            "replicas": self.replicas,
            "grid.q": self.q,
            "grid.temperatures": self.T,
            "grid.lengths": lengths,
        }
        keys |= {f"model.{key}": value for key, value in self.model.items()}
        return build_run_command(keys, "--kernel", self.kernel, rank_count=rank_count)

    def time_csrlm(self) -> tuple[float, Usage]:
        """Nanoseconds per step, from the expected number of steps for the lengths that were reached."""
        usage = measure_commands(command := self.build_command())
        with h5py.File(command[-1]) as file:
            [group] = file["growth"].values()
            sentence_count = self.replicas * len(self.T)
            letter_count = (
                group["last_length"][:].sum(dtype=int) if "last_length" in group else self.N * sentence_count
            )
        step_count = (letter_count - sentence_count) / (self.q * (1 - self.model.get("t", 0)))
        return 1e9 * usage.seconds / step_count, usage

    def time_direct_sum(self) -> float:
        model = {"K": 2, "rule": "YZ", "s": 0.9, "r_minus": 0.25, "r_plus": 0.25} | self.model
        replicas = max(1, int(6e8 * self.q / self.N / (30 + self.N / 80)))
        K, rule, *context = model.values()
        calls = [
            [TEMPORARY_DIRECTORY / "direct", K, rule, self.q, T, *context, self.N, replicas, 1]
            for T in self.T
        ]
        silenced_calls = [["sh", "-c", 'exec "$@" 2>/dev/null', "sh", *call] for call in calls]
        seconds = sum(measure_commands(call).seconds for call in silenced_calls)
        return 1e9 * seconds * self.q / ((self.N - 1) * replicas * len(self.T))


BASE = Case()
AGAINST_DIRECT = {
    "base": (BASE, 35),
    "K = 10, XX": (Case(1024, model={"K": 10, "rule": "XX"}), 20),
    "K = 100": (Case(768, model={"K": 100}), 15),
    "q = 0.1": (Case(6400, q=0.1), 15),
    "q = 0.316": (Case(12_800, q=0.316), 10),
    "N = 64": (Case(64_000, 64), 8),
    "s = 0.5": (Case(1024, model={"s": 0.5}), 10),
    "s = 0.3": (Case(1024, model={"s": 0.3}), 10),
    "r = 1": (Case(model={"r_minus": 1, "r_plus": 1}), 35),
    "N = 65536": (Case(64, 65536), 160),
}
AGAINST_BASE = {
    "N = 2²⁰, 65 sentences": (Case(13, 2**20), 2),
    "s = 0.3, q = 0.05, N = 2¹⁸": (Case(8, 2**18, 0.05, {"s": 0.3}), 3),
    "q = 0.5, N = 2²⁰": (Case(12, 2**20, 0.5), 7),
    "one sentence of N = 2²⁴, T = 1.2": (Case(1, 2**24, T=(1.2,)), 8),
    "t = 0.3": (Case(model={"t": 0.3}), 4),
    "t = 0.49": (Case(6400, model={"t": 0.49}), 4),
    "4 replicas at each of 400 points": (Case(4, T=tuple(0.4 + k / 250 for k in range(400))), 2.5),
}
RANDOM = np.random.default_rng(0)
K10, LONG = Case(512, model={"K": 10}), Case(4, 2**20)
KEYS = {  # for a number of letters
    "field": lambda K: {"field": np.linspace(0, 0.02, K).tolist()},
    "Glauber": lambda K: {"acceptance": "glauber"},
    "J = −1": lambda K: {"J": -1},
    "300 weights of both signs": lambda K: {
        "distance_weights": [np.cos(d / 3) / d**2 for d in range(1, 301)]
    },
    "growth matrix": lambda K: {
        "growth_matrix": RANDOM.dirichlet(np.ones(K * K), K).reshape(K, K, K).tolist()
    },
    "coupling matrix": lambda K: {"coupling": (np.eye(K) + 0.3 * RANDOM.standard_normal((K, K))).tolist()},
}
UNTUNED = {
    "K = 3, XX, q = 0.05, N = 1000": Case(6400, 1000, 0.05, {"K": 3, "rule": "XX"}),
    "K = 255, N = 300": Case(3200, 300, model={"K": 255}),
    "q = 1, N = 10000": Case(1280, 10_000, 1.0),
    "q = 0.0001, N = 200": Case(64, 200, 1e-4),
    "N = 8, a million sentences": Case(200_000, 8, 0.1),
    "T = 0": Case(3200, T=(0.0,)),
    "T = 0.001, K = 30": Case(640, T=(0.001,), model={"K": 30}),
    "s = 3": Case(640, model={"s": 3}),
    "s = 0.05, T = 2 to 12": Case(128, T=(2, 4, 6, 9, 12), model={"s": 0.05}),
    "r₋ = 0, r₊ = 1": Case(640, model={"r_minus": 0, "r_plus": 1}),
    "context = 8": Case(640, model={"context": 8}),
    "p_copy = 0.5, N = 16000": Case(128, 16_000, model={"p_copy": 0.5}),
    "t = 0.2, N = 2¹⁷": Case(6, 2**17, model={"t": 0.2}),
    "t = 0.7": Case(200_000, model={"t": 0.7}),
}


def compare_with_direct_sum() -> Iterator[list[object]]:
    flags = "-O3", "-march=native", "-ffast-math"
    subprocess.run(
        ["gcc", *flags, ROOT / "benchmarks/direct.c", "-o", TEMPORARY_DIRECTORY / "direct", "-lm"], check=True
    )
    for name, (case, goal) in AGAINST_DIRECT.items():
        direct_time, (step_time, _) = case.time_direct_sum(), case.time_csrlm()
        yield [name, direct_time, step_time, direct_time / step_time, goal]


def compare_with_base_case() -> Iterator[list[object]]:
    base, _ = BASE.time_csrlm()
    yield ["base", base, 1, "", ""]
    for name, (case, goal) in AGAINST_BASE.items():
        step_time, usage = case.time_csrlm()
        yield [name, step_time, step_time / base, goal, round(usage.megabytes)]
    if SIMD_VARIANTS[0] != "portable":
        avx2, portable = (replace(BASE, kernel=kernel).time_csrlm()[0] for kernel in ("avx2", "portable"))
        yield ["the AVX2 variant", avx2, avx2 / base, "", ""]
        yield ["the portable variant, against the AVX2 variant", portable, portable / avx2, 4, ""]


def compare_keys_with_paper() -> Iterator[list[object]]:
    cases = replace(BASE, replicas=768), K10, LONG, replace(LONG, replicas=2, model={"K": 10})
    base_times = [case.time_csrlm()[0] for case in cases]
    yield ["the paper's model, ns", *base_times]
    for name, get_keys in KEYS.items():
        changed = (replace(x, model=x.model | get_keys(x.model.get("K", 2))) for x in cases)
        yield [name, *(case.time_csrlm()[0] / time for case, time in zip(changed, base_times, strict=True))]


def compare_ranks_with_processes() -> Iterator[list[object]]:
    process_time = measure_commands(BASE.build_command(), BASE.build_command()).seconds
    rank_time = measure_commands(
        replace(BASE, replicas=2 * BASE.replicas).build_command(rank_count=2)
    ).seconds
    yield [process_time, rank_time, process_time / rank_time]


if __name__ == "__main__":
    parts = sys.argv[1:] or ["direct", "own", "ranks"]
    print(f"The {SIMD_VARIANTS[0]} variant.\n")
    if "direct" in parts:
        print_table(
            ["Case", "direct.c, ns", "csrlm, ns", "Ratio", "Goal: at least"], compare_with_direct_sum()
        )
    if "own" in parts:
        print_table(["Case", "csrlm, ns", "Ratio", "Goal: at most", "MB"], compare_with_base_case())
    if "keys" in parts:
        header = ["Key", "K = 2, N = 4096", "K = 10, N = 4096", "K = 2, N = 2²⁰", "K = 10, N = 2²⁰"]
        print_table(header, compare_keys_with_paper())
    if "untuned" in parts:
        print_table(["Case", "csrlm, ns"], ([name, case.time_csrlm()[0]] for name, case in UNTUNED.items()))
    if "ranks" in parts:
        print_table(
            ["Two processes, s", "Two ranks, s", "Throughput of the ranks"], compare_ranks_with_processes()
        )
