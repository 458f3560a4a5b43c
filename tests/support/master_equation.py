"""Exact law of the model at small lengths, by the master equation. No sampling."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, gmres
from scipy.special import expit


def enumerate_states(base, n):
    return np.indices((base,) * n, dtype=np.int8).reshape(n, -1).T


def compute_weights(n, J, s, r_minus, r_plus, context, distance_weights):
    offset = np.arange(n)[None, :] - np.arange(n)[:, None]
    if distance_weights:
        return J * np.array([0, *distance_weights, *[0] * n])[abs(offset)]
    left, right = np.floor([n * r_minus, n * r_plus]) if context is None else (context, context)
    is_in_range = (offset != 0) & (offset >= -left) & (offset <= right)
    return np.where(is_in_range, J / np.maximum(abs(offset), 1) ** (1 + s), 0.0)


def compute_acceptance(energy_change, T, acceptance):
    if acceptance == "glauber":
        return expit(-energy_change / T) if T else np.heaviside(-energy_change.round(12), 0.5)
    return np.exp(-np.maximum(energy_change, 0) / T) if T else 1.0 * (energy_change < 1e-12)


def advance_law(law, n, K, children, q, T, t, weight, coupling, field, acceptance):
    """Law on first reaching length n+1 from the law on first reaching n (defective if t > 0)."""
    base = 2 * K if t else K  # digits K..2K-1 are terminals
    state = enumerate_states(base, n)
    letter, is_nonterminal = state % K, state < K
    site_probability = is_nonterminal / np.maximum(is_nonterminal.sum(1, keepdims=True), 1)
    index = np.arange(len(state))
    digit_value = base ** np.arange(n - 1, -1, -1)
    rows, columns, values = [], [], []

    def add_transition(target_index, probability):
        (
            rows.append(np.where(probability > 0, target_index, index)),
            columns.append(index),
            values.append(probability),
        )

    for i in range(n):
        old = letter[:, i].astype(int)
        for shift in range(1, K):
            new = (old + shift) % K
            terms = coupling[old[:, None], letter] - coupling[new[:, None], letter]
            accept = compute_acceptance(terms @ weight[i] + field[old] - field[new], T, acceptance)
            proposal_probability = site_probability[:, i] * (1 - q) / (K - 1)
            add_transition(index + (new - old) * digit_value[i], proposal_probability * accept)
            add_transition(index, proposal_probability * (1 - accept))
        add_transition(index + K * digit_value[i], site_probability[:, i] * q * t)
    transition_matrix = sparse.csr_array(
        (np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))), (len(state),) * 2
    )
    visits, status = gmres(
        LinearOperator(transition_matrix.shape, lambda v: v - transition_matrix @ v),
        law,
        rtol=1e-12,
        restart=200,
    )
    assert not status

    grown = np.zeros(base ** (n + 1))
    for i in range(n):
        flow = (visits * site_probability[:, i] * q * (1 - t)).reshape(base**i, base, -1)
        target = grown.reshape(base**i, base, base, -1)
        target[:, :K, :K] += np.einsum("apb,pyz->ayzb", flow[:, :K], children)
    return grown


def solve_exact_law(
    K, rule="YZ", q=0, T=1.0, N=2, t=0.0, J=1.0, s=0.9, r_minus=0.25, r_plus=0.25, p_copy=0.0, context=None,
    coupling=None, field=None, distance_weights=None, acceptance="metropolis", growth_matrix=None,
    initial_sentence=None,
):  # fmt: skip
    """Returns the columns of the table, and as "law" the probability of each sentence."""
    base = 2 * K if t else K
    letter = enumerate_states(base, N) % K
    coupling, field = np.array(coupling or np.eye(K)), np.array(field or np.zeros(K))
    if q:
        copy = 1.0 if rule == "XX" else p_copy
        child = copy * np.eye(K) + (1 - copy) / K  # [parent, child]
        children = np.array(growth_matrix or np.einsum("py,pz->pyz", child, child))
        law = np.where(np.arange(base) < K, 1 / K, 0.0)
        if isinstance(initial_sentence, dict):
            initial_sentence = [initial_sentence["letter"]] * initial_sentence["length"]
        if initial_sentence:
            law = 1.0 * (enumerate_states(base, len(initial_sentence)) == initial_sentence).all(axis=1)
        for n in range(len(initial_sentence or [0]), N):
            weight = compute_weights(n, J, s, r_minus, r_plus, context, distance_weights)
            law = advance_law(law, n, K, children, q, T, t, weight, coupling, field, acceptance)
        reached = law.sum()
    else:
        weight = compute_weights(N, J, s, r_minus, r_plus, context, distance_weights)
        energy = -0.5 * sum(coupling[letter[:, [i]], letter] @ weight[i] for i in range(N)) - field[
            letter
        ].sum(1)
        law, reached = np.exp(-(energy - energy.min()) / T), 1.0
    law = law / law.sum()
    thermal = (
        {}
        if q
        else {"energy": law @ energy / N, "specific_heat": law @ (energy - law @ energy) ** 2 / (N * T * T)}
    )
    mode_power = sum(abs((letter == k) @ np.exp(2j * np.pi * np.arange(N) / N)) ** 2 for k in range(K))
    squares = sum((letter == k).sum(1).astype(float) ** 2 for k in range(K))
    m2 = np.maximum((K * squares / N**2 - 1) / (K - 1), 0)
    M, M2, M4 = law @ np.sqrt(m2), law @ m2, law @ m2**2

    def compute_correlation(i, j):
        return (K * (law @ (letter[:, i] == letter[:, j])) - 1) / (K - 1)

    frequencies = np.array([law @ (letter == k).mean(1) for k in range(K)])
    mean_m2 = max((K * frequencies @ frequencies - 1) / (K - 1), 0)
    staggered = K / (K - 1) * sum(((letter == k) @ (-1.0) ** np.arange(N) / N) ** 2 for k in range(K))
    return dict(
        law=np.bincount(letter @ K ** np.arange(N)[::-1], law),
        **{f"frequency_{k}": x for k, x in enumerate(frequencies)},
        chi_connected=N * (M2 - mean_m2),
        M_staggered=law @ np.sqrt(staggered),
        chi_staggered=N * law @ staggered,
        reached=reached,
        M=M,
        M2=M2,
        M4=M4,
        chi=N * (M2 - M * M),
        chi_tilde=N * M2,
        binder=-(K - 1) / 2 * (M4 / M2**2 - (K + 1) / (K - 1)),
        G_first_pair=compute_correlation(0, 1),
        G_last_pair=compute_correlation(N - 2, N - 1),
        G_ends=compute_correlation(0, N - 1),
        unequal=law @ (letter[:, 1:] != letter[:, :-1]).mean(1),
        G_quarter=compute_correlation(0, max(N // 4 - 1, 0)),
        correlation_ratio=1 - law @ mode_power * K / (K - 1) / (N * N * M2),
        **thermal,
    )
