"""The device functions against the direct kernel."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from csrlm.config.schema import Model
from csrlm.errors import DeviceError
from csrlm.kernels.cpu import DirectKernel, TunedKernel
from csrlm.kernels.cuda import tables
from csrlm.kernels.cuda.device import CudaDevice
from csrlm.kernels.cuda.planning import Tuning
from csrlm.kernels.cuda.self_test import run_self_test
from csrlm.kernels.random_streams import create_rng_states, draw_letters
from csrlm.sampling.measurements import KernelSentenceBatch

from support.kernels import grow_sentences
from support.strategies import growth_probabilities, length_lists, models, temperature_lists

SMALL_BLOCKS = Tuning(max_shared_bytes=0, min_block_fill=64, block_scale=1)


def describe_batch(batch):
    N = batch.length
    pair_counts = batch.count_equal_pairs([1, N // 3], range(N // 4, N - N // 4))
    return [x.tolist() for x in (batch.read_letters(np.arange(N)), *batch.letter_statistics, pair_counts)]


def assert_equals_cpu(
    gpu, model, T, q, lengths, count, tuning=None, seed=0, kernel_type=DirectKernel, initial_length=1
):
    states, T, kernel = create_rng_states(seed, model, range(count)), np.resize(T, count), kernel_type(model)
    initial_letters = draw_letters(states, model.K, initial_length)
    device, device_states = CudaDevice(gpu, model, lengths[-1], lambda: None, tuning), states.copy()
    actual = list(map(describe_batch, device.grow_sentences(device_states, initial_letters, T, q, lengths)))
    snapshots = map(grow_sentences(kernel, states, initial_letters, T, q, lengths).get_snapshot, lengths)
    is_equal = actual == [describe_batch(KernelSentenceBatch(kernel, letters)) for letters in snapshots]
    assert is_equal and (device_states == states).all()
    return device


@settings(max_examples=250)
@given(
    models.map(lambda model: replace(model, t=0.0)),
    temperature_lists,
    growth_probabilities,
    length_lists,
    st.sampled_from([1, 3, 17, 40, 70]),
    st.sampled_from([None, SMALL_BLOCKS]),
    st.integers(0, 99),
)
@example(Model(s=1.0, r_minus=1.0, r_plus=1.0), [0.0], 0.05, [40], 200, None, 0)  # exact ties
@example(Model(), [0.6, 1.0, 2.0], 0.1, [1000, 4096], 18, None, 0)
@example(Model(K=10, s=0.3, r_plus=1.0), [1.0, 3.0], 0.2, [6000], 2, None, 0)
@example(Model(), [1.0], 0.5, [20_000], 1, None, 0)  # the default blocks
def test_the_device_equals_the_direct_kernel(gpu, model, T, q, lengths, count, tuning, seed):
    assert_equals_cpu(gpu, model, T, q, lengths, count, tuning, seed)


@pytest.mark.parametrize("K", [2, 3])
def test_shells_beyond_the_tables(gpu, K):
    model = Model(K=K, s=0.3, r_minus=1.0, r_plus=0.5)
    assert_equals_cpu(
        gpu, model, [0.001, 4.0, 8.0], 0.2, [42_000], 6, kernel_type=TunedKernel, initial_length=40_001
    )


def test_the_host_decides_within_the_tolerance_of_the_logarithm(gpu, monkeypatch):
    monkeypatch.setattr(tables, "SINGLE_PRECISION_ERROR", 0.01)
    device = assert_equals_cpu(gpu, Model(K=3), [0.5, 1.5], 0.1, [200], 8, Tuning(log_tolerance=0.01))
    assert device.host_threshold_count > 20


def test_sentences_with_different_q_grow_together(gpu):
    model, q, fractions = Model(), np.resize([0.02, 1.0, 0.3], 50), []
    states = create_rng_states(1, model, range(50))
    initial_letters, device = draw_letters(states, 2, 1), CudaDevice(gpu, model, 300, lambda: None)
    [batch] = device.grow_sentences(states.copy(), initial_letters, 0.9, q, [300], fractions.append)
    for row, letters in enumerate(batch.read_letters(np.arange(300))):
        expected = grow_sentences(
            DirectKernel(model), states[[row]], initial_letters[[row]], 0.9, q[row], [300]
        )
        assert (letters == expected.snapshots).all()
    assert sum(fractions) == pytest.approx(1)


@pytest.mark.parametrize("max_length", [100, 10**6])
def test_the_self_test_detects_a_wrong_bound(gpu, monkeypatch, max_length):
    run_self_test(gpu, Model(), max_length, lambda: None)
    compute_error_bounds = tables.ShellWeights.compute_error_bounds
    monkeypatch.setattr(tables.ShellWeights, "compute_error_bounds", lambda *x: compute_error_bounds(*x) / 4)
    with pytest.raises(DeviceError, match="sentences differ"):
        run_self_test(gpu, Model(), max_length, lambda: None)
