"""The observables that are averaged over sentences, and the table columns that follow from their means.

`OBSERVABLES` and `QUANTITIES` have those of every model. `list_observables` and `list_quantities` add those
of one file.
"""

from collections.abc import Callable, Mapping
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from csrlm.config.schema import Model
from csrlm.config.symmetry import has_equivalent_letters, has_staggered_magnetization
from csrlm.observables import compute_correlation
from csrlm.storage.layout import GroupLayout
from csrlm_analysis.stats.estimate import Array


class Observable(NamedTuple):
    """A number for each sentence. Its mean is NaN where the file lacks the `source`."""

    source: str  # a dataset with the axes replica and N, or one that `block` derives
    compute: Callable[[Array], Array] = lambda values: values  # [..., N, replica] to [N, replica]


OBSERVABLES = {
    "M": Observable("M2", np.sqrt),
    "M2": Observable("M2"),
    "M4": Observable("M2", np.square),
    "unequal": Observable("unequal"),  # the number of domain walls
    "structure": Observable("structure"),  # S(2π/N)
    "ends_equal": Observable("end_probes", lambda letters: letters[0] == letters[1]),  # δ(σ_0, σ_(N/4 − 1))
    # m(N′)·m(N) and m(N′)², for one replica's magnetization vectors at N and at the next shorter length N′.
    "overlap": Observable("overlap"),
    "previous_M2": Observable("previous_M2"),
    # Relative to the first sample, because at low T rounding errors would exceed the variance.
    "E_shifted": Observable("E_shifted"),
    "E_shifted2": Observable("E_shifted", np.square),
    "M_staggered": Observable("M2_staggered", np.sqrt),
    "M2_staggered": Observable("M2_staggered"),
    "M4_staggered": Observable("M2_staggered", lambda M2: np.square(M2, dtype=float)),
}


class Moments:
    """Means over the sentences that reached length N, as arrays that broadcast to [N, resample].

    Attributes
    ----------
    K, N, T
        The number of letters, the lengths and the temperature.
    reached
        The fraction of all sentences that reached N.
    M, M2, M4, unequal, structure
        The mean of each entry of `OBSERVABLES`, under its name.
    E, E_variance
        The mean and the variance of the energy; NaN unless q = 0.
    """

    def __init__(
        self, K: int, N: Array, T: float, reached: Array, means: Mapping[str, Array], E_offset: float
    ) -> None:
        self.K, self.N, self.T, self.reached, self._E_offset = K, N, T, reached, E_offset
        vars(self).update(means)

    def __getattr__(self, name: str) -> Array:
        if name not in OBSERVABLES:
            raise AttributeError(f"there is no moment {name!r}; choose from {', '.join(OBSERVABLES)}")
        return np.full(np.shape(self.N), np.nan)  # the file lacks the observable's source

    @property
    def E(self) -> Array:
        E: Array = self.E_shifted + self._E_offset
        return E

    @property
    def E_variance(self) -> Array:
        variance: Array = self.E_shifted2 - self.E_shifted * self.E_shifted
        return variance


Formula = Callable[[Moments], Array]


class Quantity(NamedTuple):
    axis_label: str
    formula: Formula
    compares_lengths: bool = False  # then it depends on the next shorter length that was measured


def _compute_correlation_ratio(m: Moments) -> Array:
    ratio: Array = np.where(m.M2 > 0, 1 - m.structure / (m.N * m.M2), np.nan)
    return ratio


def _compute_quarter_correlation(m: Moments) -> Array:
    return np.where(m.N >= 8, compute_correlation(m.ends_equal, m.K), np.nan)  # below 8 the sites coincide


def compute_log_slope(y: Array, N: Array) -> Array:
    """Returns ln(y(N)/y(N′)) / ln(N/N′) along the first axis, where N′ precedes N; NaN at the first."""
    slope: Array = np.diff(np.log(y), axis=0, prepend=np.nan) / _compute_log_ratios(N)
    return slope


def _compute_log_ratios(N: Array) -> Array:
    return np.diff(np.log(N), axis=0, prepend=np.nan)


def _multiply_means(m: Moments, first: str, second: str) -> Array:
    """⟨m⟩·⟨m′⟩, from two kinds of letter frequency. It is weighted by the fraction of replicas with both."""
    a, b = (np.array([getattr(m, f"{name}_{k}") for k in range(m.K)]) for name in (first, second))
    fraction = a.sum(axis=0)
    product: Array = (m.K * (a * b).sum(axis=0) / fraction - fraction) / (m.K - 1)
    return product


def _compute_decay_factor(m: Moments) -> Array:
    """(N/N′)^−b. Where the rules favour a letter, it is that of the fluctuations of m about its mean."""
    overlap, previous_M2 = m.overlap, m.previous_M2
    if "paired_frequency_0" in vars(m):
        overlap = overlap - _multiply_means(m, "paired_frequency", "previous_frequency")
        previous_M2 = previous_M2 - _multiply_means(m, "previous_frequency", "previous_frequency")
    factor: Array = overlap / previous_M2
    return factor


def _compute_decay_exponent(m: Moments) -> Array:
    factor = _compute_decay_factor(m)
    exponent: Array = -np.log(np.where(factor > 0, factor, np.nan))
    return exponent / _compute_log_ratios(m.N)


def compute_decay_margin(m: Moments) -> Array:
    """(N/N′)^(½ − b) − 1. It has the sign of ½ − b, and unlike b it is finite where the overlap is noise."""
    margin: Array = _compute_decay_factor(m) * np.exp(_compute_log_ratios(m.N) / 2) - 1
    return margin


# Fits take these beside the columns.
AUXILIARY_FORMULAS: dict[str, Formula] = {
    "decay_margin": compute_decay_margin,
    "log_ratio": lambda m: _compute_log_ratios(m.N),
}

# The keys are the table's columns.
QUANTITIES = {
    "reached": Quantity("fraction that reaches $N$", lambda m: m.reached),
    "M": Quantity(r"$\langle M\rangle$", lambda m: m.M),
    "M2": Quantity(r"$\langle M^2\rangle$", lambda m: m.M2),
    "M4": Quantity(r"$\langle M^4\rangle$", lambda m: m.M4),
    "chi": Quantity(r"$\chi$", lambda m: m.N * (m.M2 - m.M * m.M)),
    "chi_tilde": Quantity(r"$\tilde\chi$", lambda m: m.N * m.M2),
    "binder": Quantity("$U$", lambda m: (m.K + 1) / 2 - (m.K - 1) / 2 * m.M4 / (m.M2 * m.M2)),
    "unequal": Quantity("domain-wall density", lambda m: m.unequal / (m.N - 1)),
    "correlation_ratio": Quantity(r"$1 - S(2\pi/N)/S(0)$", _compute_correlation_ratio),
    "G_quarter": Quantity(r"$\tilde G(0, N/4 - 1)$", _compute_quarter_correlation),
    "energy": Quantity(r"$\langle E\rangle/N$", lambda m: m.E / m.N),
    "specific_heat": Quantity("$C$", lambda m: m.E_variance / (m.N * m.T * m.T)),
    "effective_exponent": Quantity(
        "effective exponent $a$", lambda m: compute_log_slope(m.N * m.M2, m.N), True
    ),
    "decay_exponent": Quantity("decay exponent $b$", _compute_decay_exponent, True),
}
ASYMMETRIC_QUANTITIES = {
    "M_mean": Quantity(
        r"$|\langle m\rangle|$", lambda m: np.sqrt(_multiply_means(m, "frequency", "frequency").clip(0))
    ),
    "chi_connected": Quantity(
        r"$\chi_c$", lambda m: m.N * (m.M2 - _multiply_means(m, "frequency", "frequency"))
    ),
}
STAGGERED_QUANTITIES = {
    "M_staggered": Quantity(r"$\langle M_s\rangle$", lambda m: m.M_staggered),
    "chi_staggered": Quantity(r"$\tilde\chi_s$", lambda m: m.N * m.M2_staggered),
    "binder_staggered": Quantity(
        "$U_s$", lambda m: (m.K + 1) / 2 - (m.K - 1) / 2 * m.M4_staggered / m.M2_staggered**2
    ),
}


def is_symmetric(model: Model, q: float) -> bool:
    """Whether the mean of the magnetization vector is zero."""
    return has_equivalent_letters(model) and not (q and model.initial_sentence)


def list_observables(group: GroupLayout) -> dict[str, Observable]:
    observables, model = dict(OBSERVABLES), group.model
    sources = [] if is_symmetric(model, group.q) else ["frequency"]
    sources += [] if has_equivalent_letters(model) else ["paired_frequency", "previous_frequency"]
    for source, letter in ((x, k) for x in sources for k in range(model.K)):
        observables[f"{source}_{letter}"] = Observable(source, itemgetter(letter))
    for spec in (x for x in group.observables if not x.component_count):  # some replicas may lack these
        observables[spec.name], observables[f"{spec.name} count"] = (
            Observable(spec.name),
            Observable(f"{spec.name} count"),
        )
    return observables


def list_quantities(group: GroupLayout) -> dict[str, Quantity]:
    """Returns the columns of the table, in their order."""
    quantities = dict(QUANTITIES)
    if not is_symmetric(group.model, group.q):
        quantities |= ASYMMETRIC_QUANTITIES
        quantities |= {
            f"frequency_{k}": Quantity(f"frequency of {k}", attrgetter(f"frequency_{k}"))
            for k in range(group.model.K)
        }
    if has_staggered_magnetization(group.model):
        quantities |= STAGGERED_QUANTITIES
    return quantities | {
        x.name: Quantity(x.name, attrgetter(x.name)) for x in group.observables if not x.component_count
    }
