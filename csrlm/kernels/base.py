"""The interface of a compute back end. A kernel works on NumPy arrays, and knows no files and no ranks."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from csrlm.config.schema import Model
from csrlm.observables import LetterStatistics, SentenceBatch

Letters = NDArray[np.uint8]  # [sentence, site], each from 0 to K - 1
RngStates = NDArray[np.uint64]  # [sentence, 4]: SFC64 states, advanced in place
IndexArray = NDArray[np.int64]
Poll = Callable[[], None]


class GrowthState(NamedTuple):
    """Sentences on their way through `snapshot_lengths`. Any kernel continues them from here.

    A snapshot is valid once its length is reached. The current letters lie at the start of the longest one.
    """

    snapshot_lengths: tuple[int, ...]  # ascending
    rng_states: RngStates
    snapshots: Letters  # [sentence, sum of the lengths]
    is_terminal: Letters  # [sentence, site] of an unfinished sentence; it has no sites at t = 0
    lengths: IndexArray  # [sentence]
    nonterminal_counts: IndexArray
    step_counts: IndexArray

    def get_snapshot(self, length: int) -> Letters:
        start = sum(self.snapshot_lengths[: self.snapshot_lengths.index(length)])
        return self.snapshots[:, start : start + length]

    def get_arrays(self) -> dict[str, NDArray[Any]]:
        return {name: x for name, x in self._asdict().items() if name != "snapshot_lengths"}


def create_growth_state(
    model: Model, rng_states: RngStates, initial_letters: Letters, lengths: Sequence[int]
) -> GrowthState:
    """Starts from nonterminals `initial_letters`, which must be no longer than any of `lengths`."""
    count, initial_length = initial_letters.shape
    state = GrowthState(
        tuple(lengths),
        rng_states,
        np.zeros((count, sum(lengths)), np.uint8),
        np.zeros((count, lengths[-1] if model.t else 0), np.uint8),
        np.full(count, initial_length),
        np.full(count, initial_length),
        np.zeros(count, np.int64),
    )
    state.get_snapshot(lengths[-1])[:, :initial_length] = initial_letters
    return state


class Kernel(Protocol):
    """Advances and measures sentences of one model. All kernels give the same results from the same states.

    `T` is one temperature, or one for each sentence. If `poll` raises, the arrays hold the steps that were
    taken, and the same call continues them.
    """

    name: str
    model: Model
    poll: Poll  # to be called about once a millisecond; it raises to cancel the work
    batch_bytes: int  # the preferred total size of one `GrowthState`

    def grow(self, state: GrowthState, T: ArrayLike, q: float) -> None:
        """Advances each sentence until it has the longest length, or has terminated."""

    def run_metropolis_steps(
        self, states: RngStates, letters: Letters, T: ArrayLike, step_counts: IndexArray, step_limit: int
    ) -> None:
        """Updates `letters` at a fixed length, until each of `step_counts` is `step_limit`."""

    def run_cluster_sweeps(
        self, states: RngStates, letters: Letters, T: ArrayLike, sweep_counts: IndexArray, sweep_limit: int
    ) -> None:
        """Updates `letters` by Swendsen-Wang sweeps, until each of `sweep_counts` is `sweep_limit`."""

    def count_letters(self, letters: Letters, lengths: IndexArray | None = None) -> LetterStatistics:
        """Measures each sentence, or its first `lengths[sentence]` letters."""

    def count_equal_pairs(self, letters: Letters, distances: ArrayLike) -> IndexArray:
        """Returns [sentence, distance]: the number of sites i with σ_i = σ_(i+d)."""

    def count_lanes(self, q: float, max_length: int) -> int:
        """Returns the number of such sentences that advance together."""

    def estimate_step_time(self, q: float, max_length: int) -> float:
        """Returns the approximate nanoseconds of a rewrite step on a recent server."""


class DeviceProfile(NamedTuple):
    """What the scheduler knows about a device, for one model and one longest length."""

    name: str
    lane_count: int  # the number of sentences that keep it busy
    capacity: int  # the number of sentences that fit its memory
    rewrite_time: float  # nanoseconds for each step, while it is busy
    growth_time: float
    min_latency: float  # the least nanoseconds for each step of one sentence


ProfileFunction = Callable[[Model, int], DeviceProfile]  # of a model and a longest length


class Device(Protocol):
    """An accelerator that grows and measures many sentences with t = 0 at once, as a `Kernel` does."""

    profile: DeviceProfile
    estimate_profile: ProfileFunction  # for other models and lengths; it can be pickled

    def grow_sentences(
        self,
        states: RngStates,
        initial_letters: Letters,
        T: ArrayLike,
        q: ArrayLike,
        lengths: Sequence[int],
        on_progress: Callable[[float], None] = ...,
    ) -> Iterator[SentenceBatch]:
        """Yields the sentences at each of `lengths`; a batch is valid until the next one is requested.

        `T` and `q` may differ between sentences. `on_progress` receives increments that add up to 1.
        """


class Accelerator(Protocol):
    """A kind of device. Its module loads no driver until one of the first two functions is called."""

    def list_devices(self) -> list[str]:
        """Returns globally unique IDs. Raises InputError, naming what to install, if there is none."""

    def open_device(self, device_id: str, model: Model, max_length: int, poll: Poll) -> Device:
        """Raises DeviceError if the device does not reproduce the direct kernel."""

    def estimate_profile(self, model: Model, max_length: int) -> DeviceProfile:
        """Returns the profile of a typical device."""


def iterate_chunks(row_count: int, row_nanoseconds: float, poll: Poll) -> Iterator[slice]:
    """Splits work that cannot poll into slices of about a millisecond, and polls between them."""
    size = max(1, int(1e6 / row_nanoseconds))
    for start in range(0, row_count, size):
        if start:
            poll()
        yield slice(start, start + size)
