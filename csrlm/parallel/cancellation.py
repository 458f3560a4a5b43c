"""When a run must stop: on a signal, at its wall time, or before its Slurm allocation ends."""

import math
import signal
import time

from csrlm.errors import RunInterrupted
from csrlm.parallel.slurm import compute_slurm_margin, query_remaining_time

STOP_SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)


class CancellationToken:
    def __init__(self) -> None:
        self._start_time = time.monotonic()
        self._reason = ""
        self._deadline, self._deadline_name = math.inf, ""

    def install_signal_handlers(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, lambda number, _: self.request_stop(signal.Signals(number).name))

    def request_stop(self, reason: str) -> None:
        """Keeps the first `reason` of several."""
        self._reason = self._reason or reason

    def set_deadline(self, walltime: float | None, rank_count: int) -> None:
        """Takes the earlier of Slurm's limit and `walltime`, in seconds from the start of the process."""
        deadlines = [(math.inf, "")]
        if walltime is not None:
            deadlines.append((self._start_time + walltime - min(1.0, walltime / 10), "the wall time"))
        if (remaining_time := query_remaining_time()) is not None:
            margin = compute_slurm_margin(remaining_time, rank_count)
            deadlines.append((time.monotonic() + remaining_time - margin, "the end of the Slurm allocation"))
        self._deadline, self._deadline_name = min(deadlines)

    @property
    def remaining_time(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def reason(self) -> str:
        """The reason to stop, or "" to continue."""
        return self._reason or (self._deadline_name if self.remaining_time <= 0 else "")

    def raise_if_cancelled(self) -> None:
        if self.reason:
            raise RunInterrupted
