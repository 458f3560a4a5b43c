"""A progress bar on a terminal, and log lines at growing intervals elsewhere."""

import logging
import sys
import time

from tqdm import tqdm

logger = logging.getLogger(__name__)

MIN_LOG_INTERVAL, MAX_LOG_INTERVAL = 5.0, 900.0  # seconds
BAR_FORMAT = "{percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} remaining"


class ProgressReporter:
    """Reports nothing above the log level INFO."""

    def __init__(self, total_work: float) -> None:
        self._total_work, self._done_work = total_work, 0.0
        self._start_time, self._next_log_time = time.monotonic(), MIN_LOG_INTERVAL
        self._bar = None
        if total_work and logger.isEnabledFor(logging.INFO) and sys.stderr.isatty():
            self._bar = tqdm(
                total=total_work, bar_format=BAR_FORMAT, ncols=72, smoothing=0, miniters=0, leave=False
            )

    def add_work(self, work: float) -> None:
        work = min(work, self._total_work - self._done_work)
        self._done_work += work
        elapsed = time.monotonic() - self._start_time
        if self._bar is not None:
            self._bar.update(work)
        elif self._done_work and elapsed >= self._next_log_time:
            self._next_log_time = elapsed + min(max(elapsed / 4, MIN_LOG_INTERVAL), MAX_LOG_INTERVAL)
            fraction = self._done_work / self._total_work
            times = map(tqdm.format_interval, (elapsed, elapsed / fraction - elapsed))
            logger.info("%.0f%% of this run's work in %s, about %s remaining", 100 * fraction, *times)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
