"""The parameter space of the property-based kernel tests."""

import numpy as np
from hypothesis import strategies as st
from msgspec.structs import replace

from csrlm.config.schema import Model

fractions = st.sampled_from([0.0, 0.25, 0.29, 1.0]) | st.floats(0, 1)
temperature_lists = st.lists(st.sampled_from([0.0, 0.001, 1e12]) | st.floats(0.05, 3), min_size=1, max_size=4)
growth_probabilities = st.sampled_from([1.0, 0.05]) | st.floats(0.05, 1)
length_lists = st.lists(st.integers(2, 700), min_size=1, max_size=3, unique=True).map(sorted)
models = st.builds(
    Model,
    K=st.sampled_from([2, 2, 3, 10, 128, 255]) | st.integers(2, 255),
    rule=st.sampled_from(["YZ", "XX"]),
    J=st.sampled_from([1.0, 0.0, 1e-9, 50.0]) | st.floats(0.1, 3),
    s=st.sampled_from([0.9, 1.0, 1e-3, 60.0]) | st.floats(0.05, 4),
    r_minus=fractions,
    r_plus=fractions,
    t=st.just(0.0) | st.floats(0, 0.9),
    p_copy=fractions,
    context=st.none() | st.integers(0, 400),
)


def to_tuples(array):
    return tuple(map(to_tuples, array)) if np.ndim(array) else float(array)


@st.composite
def general_models(draw):
    """Any combination of all keys. Small integers give exact ties."""
    model, rng = draw(models), np.random.default_rng(draw(st.integers(0, 999)))
    K, keys = draw(st.sampled_from([2, 2, 3, 10, 15, 16, 40, model.K])), {}

    def draw_array(*shape):
        scale = draw(st.sampled_from([1, 1, 0.1, 1e-20, 1e9]))
        return scale * (rng.integers(-1, 3, shape) if draw(st.booleans()) else rng.standard_normal(shape))

    if draw(st.booleans()):
        keys["J"] = -model.J
    if draw(st.booleans()):
        keys["acceptance"] = "glauber"
    if draw(st.booleans()):
        keys["field"] = to_tuples(draw_array(K))
    if draw(st.booleans()):
        keys["coupling"] = to_tuples(draw_array(K, K))
    if draw(st.booleans()):
        count = draw(st.sampled_from([1, 2, 9, 30, 60, 400, 700]))
        weights = draw_array(count) * np.arange(1.0, count + 1) ** draw(st.sampled_from([-2, -1, 0, 3]))
        keys["distance_weights"] = to_tuples(np.abs(weights) if draw(st.booleans()) else weights)
    if K <= 16 and draw(st.booleans()):
        matrix = rng.integers(0, 3, (K, K, K)) + np.eye(K)
        keys["growth_matrix"] = to_tuples(matrix / matrix.sum(axis=(1, 2), keepdims=True))
    return replace(model, K=K, **keys)
