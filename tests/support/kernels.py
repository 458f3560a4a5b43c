"""Calls a kernel."""

from csrlm.kernels.base import create_growth_state


def grow_sentences(kernel, states, initial_letters, T, q, lengths):
    state = create_growth_state(kernel.model, states, initial_letters, lengths)
    kernel.grow(state, T, q)
    return state
