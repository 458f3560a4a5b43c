"""The generator, and what selects a stream."""

import numpy as np

from csrlm.config.schema import Model
from csrlm.kernels.random_streams import create_rng_states, draw_uniforms


def test_the_generator_is_numpys_sfc64():
    states = create_rng_states(5, Model(), [3])
    reference = np.random.SFC64()
    reference.state = reference.state | {"state": {"state": states[0].copy()}}
    expected = ((reference.random_raw(100) >> np.uint64(12)) + 0.5) * 2.0**-52
    assert (draw_uniforms(states, 100)[0] == expected).all()


def test_a_state_does_not_depend_on_the_other_indices():
    assert (
        create_rng_states(1, Model(), range(9), T=1.0)[7] == create_rng_states(1, Model(), [7], T=1.0)
    ).all()


def test_each_argument_selects_another_stream():
    states = [
        create_rng_states(1, Model(), [0], T=1.0),
        create_rng_states(2, Model(), [0], T=1.0),
        create_rng_states(1, Model(s=0.5), [0], T=1.0),
        create_rng_states(1, Model(), [1], T=1.0),
        create_rng_states(1, Model(), [0], T=2.0),
    ]
    assert len({state.tobytes() for state in states}) == len(states)
