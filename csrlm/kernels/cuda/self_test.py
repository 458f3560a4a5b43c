"""Compares a GPU with the direct kernel, before it computes anything that is stored."""

import numpy as np
from numpy.typing import ArrayLike

from csrlm.config.schema import Model
from csrlm.errors import DeviceError
from csrlm.kernels.base import Poll, create_growth_state
from csrlm.kernels.cpu import DirectKernel
from csrlm.kernels.cuda.device import CudaDevice
from csrlm.kernels.cuda.driver import Gpu
from csrlm.kernels.cuda.planning import Tuning, count_padded_words, count_planes, plan_stages
from csrlm.kernels.random_streams import create_rng_states, draw_letters

SENTENCE_COUNT, LENGTH, Q = 40, 600, 0.25


def run_self_test(gpu: Gpu, model: Model, max_length: int, poll: Poll) -> None:
    """Runs every device function that sentences of `max_length` need. Raises DeviceError on a difference."""
    tuning = Tuning()
    if plan_stages(model, [max_length], tuning)[-1].max_block_count:
        shared_bytes = 4 * count_planes(model) * count_padded_words(LENGTH // 2)
        tuning = Tuning(max_shared_bytes=shared_bytes, min_block_fill=64)
    states, T = (
        create_rng_states(0, model, range(SENTENCE_COUNT)),
        np.linspace(0, 2 * model.J, SENTENCE_COUNT),
    )
    initial_letters, reference = draw_letters(states, model.K, 1), DirectKernel(model)
    reference.grow(state := create_growth_state(model, states.copy(), initial_letters, [LENGTH]), T, Q)
    expected = state.get_snapshot(LENGTH)
    device, distances = CudaDevice(gpu, model, LENGTH, poll, tuning), [1, 45]
    batch = next(device.grow_sentences(states, initial_letters, T, Q, [LENGTH]))
    comparisons: dict[str, tuple[ArrayLike, ArrayLike]] = {
        "sentences": (batch.read_letters(np.arange(LENGTH)), expected),
        "letter counts": (batch.letter_statistics[0], reference.count_letters(expected)[0]),
        "structure factors": (batch.letter_statistics[1], reference.count_letters(expected)[1]),
        "pair counts": (batch.count_equal_pairs(distances), reference.count_equal_pairs(expected, distances)),
    }
    for name, pair in comparisons.items():
        if not np.array_equal(*pair):
            raise DeviceError(f"{gpu.name} failed its self-test: its {name} differ from the CPU's")
