"""Trials of the estimators on the runs that users make, against the same estimator on a reference run."""

from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache

import numpy as np

from csrlm.errors import InsufficientDataError
from csrlm_analysis.fitting.collapse import fit_collapse, fit_windowed_collapse
from csrlm_analysis.fitting.collapse_model import FixedParameters
from csrlm_analysis.fitting.scaling_laws import compare_scaling_laws
from csrlm_analysis.fitting.transitions import find_transitions
from csrlm_analysis.stats.estimate import NAN_ESTIMATE

from support.synthetic_data import COLLAPSE_CASES, TRANSITION_CASES, make_collapse_data, make_transition_grid

NO_BRACKET = np.nan, np.nan
COLLAPSES = {"chi_tilde": FixedParameters(), "binder": FixedParameters(exponent=0)}
MAX_Z_SCORE = 3.5


def draw_temperatures(rng, available, center):
    """Returns 2 to 40 of `available`, evenly or not, in a window that may miss `center`."""
    half_width = center * rng.choice([0.1, 0.25, 0.5, 1.0])
    low, high = {
        "centered": (center - half_width, center + half_width),
        "shifted": np.array([-1, 1]) * half_width + center + rng.uniform(-0.95, 0.95) * half_width,
        "wide": (0, 2.2),
        "below": (0, center * rng.uniform(0.5, 0.9)),
        "above": (center * rng.uniform(1.1, 1.6), 2.2),
    }[rng.choice(["centered", "shifted", "wide", "below", "above"], p=[0.3, 0.25, 0.15, 0.12, 0.18])]
    distances = np.maximum(np.maximum(low - available, available - high), 0)
    inside = available[distances <= np.sort(distances)[1]]
    count = min(len(inside), round(2 * 20 ** rng.random()))
    if rng.random() < 0.5:
        T = rng.choice(inside, count, replace=False)
    else:
        T = inside[np.abs(inside - np.linspace(inside[0], inside[-1], count)[:, None]).argmin(axis=1)]
    return np.unique(T)


def draw_design(rng, reference, center):
    """Returns the keywords of `create_series` for a random run. `center` is near the transition."""
    grid, is_growth = reference.job.grid, reference.job.grid.q[0] > 0
    T = draw_temperatures(rng, np.array(grid.temperatures), center).tolist()
    stride = rng.choice([1, 1, 2])
    lengths = grid.lengths[: len(grid.lengths) - rng.integers(2)][::-1][::stride]
    replicas = min(reference.job.replicas // 2, int(rng.choice([64, 128, 256, 256, 512, 1024, 2048, 6400])))
    fractions = rng.choice([0, 0.3, 0.6, 1, 1], len(T)) if is_growth else np.full(len(T), rng.uniform(0.3, 1))
    return {
        "T": T,
        "N": sorted(lengths[: rng.integers(3, 9)]),
        "replicas": replicas,
        "first_replica": 64 * int(rng.integers((reference.job.replicas - replicas) // 64 + 1)),
        "done_fractions": fractions if rng.random() < 0.2 else None,
    }


class Tally:
    """Counts the outcomes for each estimator."""

    def __init__(self):
        self.counts, self.z_scores = defaultdict(Counter), defaultdict(list)

    def add_trial(self, name, estimate, bracket, expected_bracket, T, expected_error=0.0):
        """`expected_bracket` holds the true temperature, and is NaN if there is none. Returns any failure."""
        counts, (low, high) = self.counts[name], expected_bracket
        has_estimate, failure = bool(np.isfinite(estimate.value + estimate.error)), None
        counts["trials"] += 1
        # A transition within 3% of the window is too close to count as absent.
        if not (high > 0.97 * T[0] and low < 1.03 * T[-1]):
            counts["windows without"] += 1
            if has_estimate or np.isfinite(bracket).all():
                counts[failure := "false transitions"] += 1
        if has_estimate and np.isfinite(low):
            z_score = (estimate.value - np.clip(estimate.value, low, high)) / np.hypot(
                estimate.error, expected_error
            )
            self.z_scores[name].append(z_score)
            counts["estimates"] += 1
            if abs(z_score) > MAX_Z_SCORE:
                counts[failure := "wrong estimates"] += 1
        elif np.isfinite(low) and np.isfinite(bracket).any():  # also a bound on one side
            counts["brackets"] += 1
            if bracket[0] > high or bracket[1] < low:
                counts[failure := "wrong brackets"] += 1
        return failure

    def count_total(self, outcome):
        return sum(counts[outcome] for counts in self.counts.values())

    def format_table(self):
        outcomes = (
            "estimates",
            "wrong estimates",
            "brackets",
            "wrong brackets",
            "windows without",
            "false transitions",
        )
        lines = [f"| Estimator | {' | '.join(outcomes)} | within 1 σ |", "|---" * 8 + "|"]
        for name, counts in self.counts.items():
            coverage = np.mean(np.abs(self.z_scores[name] or np.nan) < 1)
            lines.append(f"| {name} | {' | '.join(str(counts[x]) for x in outcomes)} | {coverage:.0%} |")
        return "\n".join(lines)


@cache
def _compute_reference_grid(reference, lengths):
    return reference.create_series(N=lengths).resamples


def get_reference_grid(reference, N):
    """The decay exponent depends on the spacing of the lengths, so that is kept."""
    lengths, stride = reference.job.grid.lengths, round(np.log2(N[-1] / N[-2]))
    return _compute_reference_grid(reference, lengths[lengths.index(N[-1]) % stride :: stride]).select(
        None, N
    )


@cache
def _find_reference_transitions(reference, N, used_sizes=None):
    return find_transitions(get_reference_grid(reference, N).select(None, used_sizes))


def get_expected_bracket(crossing):
    if crossing is None or not crossing.is_bracketed:
        return NO_BRACKET
    return crossing.bracket if crossing.temperatures is None else (crossing.T.value,) * 2


def _try_fit(fit, *arguments):
    with suppress(InsufficientDataError):
        return fit(*arguments)


def run_real_trials(tally, reference, rng, trial_count, with_fits=True):
    """The reference has at least twice the replicas of a trial, and includes them."""
    transitions = _find_reference_transitions(reference, reference.job.grid.lengths).values()
    centers = [np.mean(x.crossing.bracket) for x in transitions if x.is_found] or [0.5]
    for _ in range(trial_count):
        design = draw_design(rng, reference, rng.choice(centers))
        grid, N = reference.create_series(**design).resamples, tuple(design["N"])
        for name, transition in find_transitions(grid).items():
            sizes = transition.largest_sizes
            expected = _find_reference_transitions(reference, N)[name].crossings.get(sizes)
            if expected is None and sizes:  # the trial excluded some sizes
                expected = _find_reference_transitions(reference, N, sizes)[name].crossings.get(sizes)
            error = np.nan_to_num(expected.T.error) if expected else 0
            tally.add_trial(
                name, transition.T, transition.crossing.bracket, get_expected_bracket(expected), grid.T, error
            )
        if with_fits:
            _add_fits(
                tally, grid, get_reference_grid(reference, N), _find_reference_transitions(reference, N)
            )


def _add_fits(tally, grid, fine_grid, transitions):
    """A fit depends on its window, so the truth is the fit to all reference rows within the trial's range."""
    fine_grid = fine_grid.select(fine_grid.T[(fine_grid.T >= grid.T[0]) & (fine_grid.T <= grid.T[-1])], None)
    ends = [T for x in transitions.values() if x.is_found for T in x.crossing.bracket]
    any_transition = (min(ends), max(ends)) if ends else NO_BRACKET

    def add_fit(name, estimate, fit_reference):
        if np.isfinite(estimate.value + estimate.error) and np.isfinite((expected := fit_reference()).value):
            tally.add_trial(name, estimate, NO_BRACKET, (expected.value,) * 2, (0, np.inf), expected.error)
        else:
            tally.add_trial(name, estimate, NO_BRACKET, any_transition, grid.T)

    has_transition = any(x.is_found for x in find_transitions(grid).values())  # otherwise a collapse declines
    for quantity, fixed in COLLAPSES.items():
        arguments = [quantity], fixed, True, True
        fit = _try_fit(fit_windowed_collapse, grid, *arguments, True) if has_transition else None

        def fit_reference(fit=fit, arguments=arguments):
            reference = fine_grid.select(None, np.unique(fit.data.N))
            is_found = any(x.is_found for x in find_transitions(reference).values())
            expected = fit_windowed_collapse(reference, *arguments, is_found)
            return expected["Tc"]._replace(
                error=expected.errors["Tc"].statistical if expected.errors else np.nan
            )

        add_fit(f"collapse of {quantity}", fit["Tc"] if fit else NAN_ESTIMATE, fit_reference)
    comparison = _try_fit(compare_scaling_laws, grid)
    expected = comparison and _try_fit(compare_scaling_laws, fine_grid)
    for name, fit in comparison.fits.items() if expected else ():
        add_fit(f"{name} form", fit.Tc, lambda name=name: expected.fits[name].Tc)


def run_synthetic_trials(tally, rng, trial_count, with_fits=True):
    for _ in range(trial_count):
        T = draw_temperatures(rng, np.arange(0.1, 2.1, 0.01) + rng.uniform(0, 0.01), 1.0)
        noise = 0.4 / np.sqrt(64 * 100 ** rng.random())  # as for 64 to 6400 replicas
        grid, expected = make_transition_grid(rng, rng.choice(list(TRANSITION_CASES)), noise, T)
        for name, x in find_transitions(grid).items():
            tally.add_trial(f"{name}, synthetic", x.T, x.crossing.bracket, (expected[name],) * 2, T)
        if with_fits:
            data, expected = make_collapse_data(rng, rng.choice(list(COLLAPSE_CASES)), noise, T)
            fit, Tc = _try_fit(fit_collapse, {"y": data}), expected["Tc"]
            tally.add_trial(
                "collapse, synthetic", fit["Tc"] if fit else NAN_ESTIMATE, NO_BRACKET, (Tc, Tc), T * Tc
            )
