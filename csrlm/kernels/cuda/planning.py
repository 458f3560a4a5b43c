"""How a growth is divided into stages, where their sentences lie, and what they cost. It needs no GPU."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from csrlm.config.schema import Model
from csrlm.kernels.base import DeviceProfile


class Tuning(NamedTuple):
    """None of these changes a result."""

    max_shared_bytes: int = 2200  # for one sentence; with more, too few threads would be resident
    block_scale: float = 32  # a block holds about sqrt(block_scale × length) letters
    min_block_fill: int = 1024
    stage_ratio: float = 2
    round_scale: float = 4  # twice the cost of a growth, in iterations
    launch_duration: float = 0.25  # seconds
    # Each logarithm is within one unit in the last place, 2^-52, and two products follow.
    log_tolerance: float = 2.0**-48


class StageLayout(NamedTuple):
    """The sizes in `arguments.Stage`."""

    stop_length: int
    block_words: int
    block_fill: int = 0
    max_block_count: int = 0  # 0 in shared memory

    def count_words(self, plane_count: int) -> int:
        """Returns the words of global memory for one sentence."""
        return self.max_block_count * self.block_words * plane_count


def count_planes(model: Model) -> int:
    return (model.K - 1).bit_length()


def count_padded_words(length: int) -> int:
    return -(-length // 32) + 2


def plan_stages(model: Model, lengths: Sequence[int], tuning: Tuning) -> list[StageLayout]:
    """Short stages need less shared memory and have tighter error bounds, but each ends in a wait."""
    stop_lengths: list[int] = []
    for length in reversed(lengths):
        while stop_lengths and stop_lengths[-1] > max(1.2 * tuning.stage_ratio * length, 64):
            stop_lengths.append(math.ceil(stop_lengths[-1] / tuning.stage_ratio))
        stop_lengths.append(length)
    while stop_lengths[-1] > 64:
        stop_lengths.append(math.ceil(stop_lengths[-1] / tuning.stage_ratio))
    return [_plan_stage(length, count_planes(model), tuning) for length in reversed(stop_lengths)]


def _plan_stage(length: int, plane_count: int, tuning: Tuning) -> StageLayout:
    if 4 * plane_count * count_padded_words(length) <= tuning.max_shared_bytes:
        return StageLayout(length, count_padded_words(length))
    # A growth shifts part of one block and updates the starts of the later ones.
    fill = max(tuning.min_block_fill, 32 * round(math.sqrt(tuning.block_scale * length / plane_count) / 32))
    return StageLayout(length, count_padded_words(fill + fill // 4), fill, -(-length // fill))


def estimate_profile(
    model: Model,
    max_length: int,
    name: str = "H100",
    multiprocessor_count: int = 132,
    free_bytes: float = 80e9,
    tuning: Tuning = Tuning(),  # noqa: B008
) -> DeviceProfile:
    """The times were measured on the default GPU, and are scaled by the number of multiprocessors."""
    plane_count = count_planes(model)
    stage = _plan_stage(max_length, plane_count, tuning)
    word_count = stage.count_words(plane_count) + plane_count * count_padded_words(max_length)
    sentence_bytes = 4 * (word_count + stage.max_block_count + model.K) + 512  # with states and measurements
    rewrite_time, growth_time, min_latency = (
        (0.04, 0.5, 1500) if stage.max_block_count else (0.012, 0.12, 400)
    )
    plane_factor = (1 + plane_count) / 2
    scale = plane_factor * 132 / multiprocessor_count
    return DeviceProfile(
        name,
        lane_count=1024 * multiprocessor_count,
        capacity=int(0.8 * free_bytes / sentence_bytes),
        rewrite_time=rewrite_time * scale,
        growth_time=growth_time * scale,
        min_latency=min_latency * plane_factor,
    )
