"""q = 0: one parallel-tempering run of the equilibrium chain, with its own burn-in and sample spacing."""

import numpy as np
from numpy.typing import NDArray

from csrlm.config.symmetry import allows_cluster_moves
from csrlm.kernels.energy import compute_energies
from csrlm.kernels.random_streams import draw_letters
from csrlm.observables import compute_squared_magnetization, estimate_autocorrelation_time
from csrlm.sampling.measurements import MeasurementBuffer
from csrlm.sampling.replica_exchange import ReplicaExchange
from csrlm.sampling.task import ProcessGroup
from csrlm.storage.layout import Arrays

# The burn-in ends at the first of these round counts that spans enough autocorrelation times.
BURN_IN_ROUND_COUNTS = (64, 96, 128, 192, 256, 384, 512, 768, 1024)
MIN_BURN_IN_AUTOCORRELATION_TIMES = 12
# Within these limits, the spacing makes a run's samples span 16 autocorrelation times.
MIN_SPACING, MAX_SPACING = 3, 16


class ParallelTemperingRun:
    """A round ends in one reduction, so all members of the process group are always in the same round."""

    def __init__(self, buffer: MeasurementBuffer, processes: ProcessGroup) -> None:
        group, ranges = buffer.group, buffer.task.ranges
        self.tempering, self.buffer, self.kernel, self.N = (
            group.tempering,
            buffer,
            buffer.kernel,
            group.max_length,
        )
        self.ladder = ReplicaExchange(buffer, processes, ranges, N=self.N)
        # Even runs start ordered and odd runs random, so that the analysis can compare the two.
        letters = draw_letters(self.ladder.states, group.model.K, self.N if ranges.start % 2 else 1)
        self.letters = np.broadcast_to(letters, (len(letters), self.N)).copy()
        self._sweep_counts, self._step_counts = np.zeros((2, len(letters)), np.int64)  # within the round
        self._sweep_limit = group.tempering.cluster_sweeps * allows_cluster_moves(group.model)
        self._round_count = self._burn_in = self._spacing = 0  # the last two are 0 during the burn-in
        self._series: list[NDArray[np.float64]] = []  # E and M² at each temperature, during the burn-in
        self._start_round()

    def collect_samples(self) -> None:
        """Runs the burn-in, and then records one sample for each replica of the task."""
        arrays, ladder, sample_count = self.buffer.arrays, self.ladder, len(self.buffer.replicas)
        while not self._burn_in:
            self._series.append(ladder.sort_by_temperature(self._run_round())[0])
            self._test_burn_in()
        while self._round_count < self._burn_in + self._spacing * sample_count:
            energies = self._run_round()[0, ladder.walker_index, 0]
            row, remainder = divmod(self._round_count - self._burn_in, self._spacing)
            if not remainder:
                self.buffer.record_sentences(
                    ladder.temperature_index, np.full(len(energies), row - 1), self.letters
                )
                arrays["energy"][ladder.temperature_index, row - 1, 0] = energies
                arrays["walker"][ladder.temperature_index, row - 1] = ladder.walker_index
                if row == sample_count:
                    ladder.record_exchange_counts(np.array([0]))
        arrays["rounds"][:] = self._burn_in, self._spacing

    def export_state(self) -> Arrays:
        counters = np.array([self._round_count, self._burn_in, self._spacing, self._step_limit])
        return self.ladder.export_state(self._get_walker_arrays()) | {
            "counters": counters,
            "series": np.array(self._series),
        }

    def import_state(self, state: Arrays) -> None:
        self._round_count, self._burn_in, self._spacing, self._step_limit = state["counters"].tolist()
        self._series = list(state["series"])
        self.letters, self._sweep_counts, self._step_counts = self.ladder.import_state(
            state, self._get_walker_arrays()
        ).values()

    def _get_walker_arrays(self) -> Arrays:
        return {"letters": self.letters, "sweep_counts": self._sweep_counts, "step_counts": self._step_counts}

    def _test_burn_in(self) -> None:
        """Ends the burn-in if it is long enough for the longest autocorrelation time at any temperature."""
        count, allowed_counts = (
            self._round_count,
            (self.tempering.burn_in,) if self.tempering.burn_in else BURN_IN_ROUND_COUNTS,
        )
        if count not in allowed_counts:
            return
        without_transient = np.stack(self._series[count // 4 :], axis=-1)[:, :, None]
        tau = float(estimate_autocorrelation_time(without_transient).max())
        if count >= MIN_BURN_IN_AUTOCORRELATION_TIMES * tau or count == allowed_counts[-1]:
            self._burn_in, self._series = count, []
            self._spacing = self.tempering.spacing or min(max(round(tau / 4), MIN_SPACING), MAX_SPACING)

    def _start_round(self) -> None:
        self._sweep_counts[:] = self._step_counts[:] = self._step_limit = 0
        if self.tempering.metropolis_sweeps:
            # Where nearly every flip is accepted, a fixed number of steps would conserve the parity of M.
            extra_step = int(draw_letters(self.ladder.shared_states, 2, 1)[0, 0])
            self._step_limit = self.tempering.metropolis_sweeps * self.N + extra_step

    def _run_round(self) -> NDArray[np.float64]:
        """Sweeps, and then attempts exchanges. Returns [1, walker, 2]: E, and during the burn-in M²."""
        ladder, kernel, letters = self.ladder, self.kernel, self.letters
        kernel.poll()
        kernel.run_cluster_sweeps(ladder.states, letters, ladder.T, self._sweep_counts, self._sweep_limit)
        kernel.run_metropolis_steps(ladder.states, letters, ladder.T, self._step_counts, self._step_limit)
        values = np.zeros((len(letters), 2))
        values[:, 0] = compute_energies(kernel, letters)
        if not self._burn_in:
            values[:, 1] = compute_squared_magnetization(kernel.count_letters(letters).counts, self.N)
        values = ladder.gather_by_walker(values)
        if self.tempering.exchanges and len(ladder.temperatures) > 1:
            ladder.attempt_exchanges(values[..., 0])
        self._round_count += 1
        self._start_round()
        return values
