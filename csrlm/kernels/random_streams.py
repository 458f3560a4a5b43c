"""Random streams. A stream depends on what is sampled, and never on the rank or the kernel."""

import hashlib

import numpy as np
from numpy.typing import ArrayLike, NDArray

from csrlm.config.schema import Model, UniformSentence
from csrlm.kernels import _streams
from csrlm.kernels.base import Letters, RngStates


def create_rng_states(seed: int, model: Model, indices: ArrayLike, **stream_key: object) -> RngStates:
    """Returns one state for each replica or run index, in the stream of `model` and `stream_key`.

    The names and values of `stream_key` are hashed, so renaming one changes every sample.
    Model keys at their default are omitted, so that a new key changes no existing stream.
    """
    key = sorted((model.get_non_default_values() | stream_key).items())
    digest = hashlib.sha256(repr(key).encode()).digest()
    sequence = np.random.SeedSequence(seed, spawn_key=np.frombuffer(digest, "<u4").tolist())
    indices = np.asarray(indices, np.uint64)
    states = np.empty((len(indices), 4), np.uint64)
    _streams.seed_states(sequence.generate_state(3, np.uint64), indices, states)
    return states


def draw_letters(states: RngStates, K: int, count: int) -> Letters:
    """Returns [state, count], uniform from 0 to K - 1."""
    letters = np.empty((len(states), count), np.uint8)
    _streams.fill_letters(states, K, letters)
    return letters


def draw_initial_letters(states: RngStates, model: Model) -> Letters:
    """Returns the sentence from which each replica grows."""
    if (sentence := model.initial_sentence) is None:
        return draw_letters(states, model.K, 1)
    letters = sentence.letter if isinstance(sentence, UniformSentence) else sentence
    return np.broadcast_to(np.array(letters, np.uint8), (len(states), model.initial_length))


def draw_uniforms(states: RngStates, count: int) -> NDArray[np.float64]:
    """Returns [state, count], uniform on the open interval (0, 1)."""
    words = np.empty((len(states), count), np.uint64)
    _streams.fill_words(states, words)
    return ((words >> np.uint64(12)) + 0.5) * 2.0**-52
