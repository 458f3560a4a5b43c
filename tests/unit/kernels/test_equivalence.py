"""Every registered kernel must give exactly the direct kernel's sentences."""

import itertools
from contextlib import suppress
from importlib import import_module

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from csrlm.config.schema import Model
from csrlm.errors import RunInterrupted
from csrlm.kernels.base import create_growth_state
from csrlm.kernels.cpu import SIMD_VARIANTS, DirectKernel, TunedKernel
from csrlm.kernels.random_streams import create_rng_states, draw_letters
from csrlm.kernels.registry import KERNELS, create_kernel

from support.strategies import general_models, growth_probabilities, length_lists, models, temperature_lists


def record_history(kernel, T, q, lengths, count, seed=0):
    model, T = kernel.model, np.resize(T, count)
    states = create_rng_states(seed, model, range(count))
    state = create_growth_state(model, states, draw_letters(states, model.K, 1), lengths)
    repeat_until_finished(lambda: kernel.grow(state, T, q))
    sentences = [state.snapshots.tobytes()]
    if not model.t:  # the fixed-length steps of q = 0
        letters, step_counts = state.get_snapshot(lengths[-1]).copy(), np.zeros(count, np.int64)
        repeat_until_finished(lambda: kernel.run_metropolis_steps(states, letters, T, step_counts, 700))
        sentences.append(letters.tobytes())
    return sentences, state.lengths.tolist(), state.step_counts.tolist(), states.tolist()


def repeat_until_finished(function):
    for interruption_count in itertools.count():
        with suppress(RunInterrupted):
            function()
            return interruption_count


@pytest.mark.parametrize("name", KERNELS)
def test_each_registered_kernel_equals_the_direct_kernel(name):
    model, arguments = Model(K=3, p_copy=0.2), ([0.4, 1.0], 0.1, [50, 300], 40)
    expected = record_history(DirectKernel(model), *arguments)
    assert record_history(create_kernel(name, model), *arguments) == expected


@settings(max_examples=250)
@given(
    models,
    temperature_lists,
    growth_probabilities,
    length_lists,
    st.sampled_from([1, 3, 17, 40, 70]),
    st.sampled_from([None, 128, 200]),
    st.integers(0, 99),
)
@example(Model(s=1.0, r_minus=1.0, r_plus=1.0), [0.0], 0.05, [40], 200, None, 0)  # exact ties
@example(Model(), [0.6, 1.0, 2.0], 0.1, [1000, 4096], 18, None, 0)  # several shells
@example(Model(K=10, s=0.3, r_plus=1.0, t=0.1), [1.0, 3.0], 0.2, [6000], 2, 700, 0)
@example(Model(), [1.0], 0.5, [20_000], 1, None, 0)  # the default blocks
@example(Model(s=0.4, r_minus=0.6), [1.0, 3.0], 0.1, [5000], 2, 900, 0)  # shells across blocks of bits
@example(Model(K=3, r_minus=0.001, r_plus=0.001), [1.0], 0.1, [65536], 16, None, 0)  # the longest in lockstep
@example(Model(r_minus=0.001, r_plus=0.001), [1.0], 0.3, [32768], 16, None, 0)
def test_tuned_equals_direct(model, T, q, lengths, count, block_capacity, seed):
    expected = record_history(DirectKernel(model), T, q, lengths, count, seed)
    for variant in SIMD_VARIANTS:
        kernel = TunedKernel(model, simd_variant=variant, block_capacity=block_capacity)
        assert record_history(kernel, T, q, lengths, count, seed) == expected, variant


@settings(max_examples=400)
@given(
    general_models(),
    temperature_lists,
    growth_probabilities,
    length_lists,
    st.sampled_from([1, 17, 40]),
    st.sampled_from([None, 128]),
)
@example(Model(J=-1.0, s=0.3, field=(0.3, 0.0), acceptance="glauber"), [0.3, 2.0], 0.1, [5000], 2, 900)
@example(Model(K=2, s=0.3, r_plus=1.0, coupling=((1.0, 0.3), (-0.2, 0.5))), [0.3, 2.0], 0.1, [5000], 2, 900)
def test_tuned_equals_direct_with_every_key(model, T, q, lengths, count, block_capacity):
    expected = record_history(DirectKernel(model), T, q, lengths, count)
    for variant in SIMD_VARIANTS:
        kernel = TunedKernel(model, simd_variant=variant, block_capacity=block_capacity)
        assert record_history(kernel, T, q, lengths, count) == expected, variant


@pytest.mark.parametrize("model", [Model(), Model(K=5, p_copy=0.3), Model(t=0.2)], ids=["bits", "bytes", "t"])
@pytest.mark.parametrize(("count", "block_capacity"), [(2, None), (2, 128), (80, None)])
def test_any_kernel_continues_an_interrupted_growth(model, count, block_capacity):
    def interrupt():
        raise RunInterrupted

    def create_state():
        states = create_rng_states(1, model, range(count))
        return create_growth_state(model, states, draw_letters(states, model.K, 1), [20, 300, 900])

    TunedKernel(model).grow(expected := create_state(), 1.0, 0.005)
    kernels = [TunedKernel(model, interrupt, x, block_capacity) for x in SIMD_VARIANTS]
    cycle, state = itertools.cycle([*kernels, DirectKernel(model, interrupt)]), create_state()
    assert repeat_until_finished(lambda: next(cycle).grow(state, 1.0, 0.005)) > 10
    for name in ("snapshots", "rng_states", "lengths", "step_counts"):
        assert (getattr(state, name) == getattr(expected, name)).all(), name


def test_variants_agree_on_sentences_too_long_for_the_direct_kernel():
    kernels = [
        TunedKernel(Model(s=0.6), simd_variant=variant, block_capacity=block_capacity)
        for variant in SIMD_VARIANTS
        for block_capacity in (None, 1000)
    ]
    first, *others = (record_history(kernel, [1.4], 0.2, [70_000], 1) for kernel in kernels)
    assert all(other == first for other in others)


@pytest.mark.parametrize("variant", SIMD_VARIANTS)
def test_the_approximate_logarithm_stays_within_its_bound(variant):
    max_error, bound = import_module(f"csrlm.kernels._tuned_{variant}").measure_log2_error()
    assert max_error < bound
