"""The part of `diagnose` that tests an urn threshold against critical and BKT scaling."""

from contextlib import suppress

import numpy as np

from csrlm.config.symmetry import has_equivalent_letters
from csrlm.errors import InsufficientDataError
from csrlm_analysis.data.memory import compute_memory_moments, read_correlations
from csrlm_analysis.data.selection import Selection, filter_values, is_selected
from csrlm_analysis.data.series import Series
from csrlm_analysis.fitting import urn
from csrlm_analysis.fitting.crossing import MIN_Z_SCORE
from csrlm_analysis.fitting.finite_size import select_size_tuples
from csrlm_analysis.fitting.next_run import CurrentRun, NextRun
from csrlm_analysis.fitting.power_law import fit_power_law
from csrlm_analysis.fitting.transitions import find_transitions
from csrlm_analysis.fitting.urn import Memory, Outcome, UrnTest
from csrlm_analysis.formatting import Row
from csrlm_analysis.reports.summary import Summary
from csrlm_analysis.stats.estimate import NAN_ESTIMATE, Array, Estimate, estimate_from_std
from csrlm_analysis.stats.resampled import Order

CORRELATION_TOLERANCE = 0.2  # of the exponent of G
MAX_DECAY_ERROR = 0.25
# Each test's question, and the meaning of its number.
QUESTIONS = {
    "level": ("Is b level in N near ½?", "d ln b / d ln N"),
    "smooth": ("Does b pass ½ without steepening?", "the power of N in its slope"),
    "noise": ("Is a that of 1 − 2b with a constant noise?", "a less its prediction"),
    "pair": ("Is b the same for a wider pair of lengths?", "the difference"),
    "size": ("Is b the same for a large magnetization?", "the difference"),
    "start": ("Does the mean decay with the same b?", "the difference"),
    "below": ("Is G a power law r^−2b below Tc?", "its exponent less the prediction"),
    "above": ("Is G a power law above Tc too?", "its exponent less the prediction"),
    "zero": ("Does b reach 0 (order) at these T?", "b at the lowest T"),
}
VERDICTS = {
    "urn threshold": "The transition is the threshold of an urn process: b is finite and level in N on both "
    "sides, and χ̃ diverges where b < ½. Neither critical nor BKT scaling gives that.",
    "urn process": "The magnetization relaxes as in an urn process, but b is not seen to pass the "
    "threshold ½ at these temperatures.",
    "undecided": "Whether there is an urn threshold is undecided.",
}


def _select_lengths(series: Series, selection: Selection) -> tuple[int, ...]:
    """Returns the three lengths of the tests; none where they do not apply."""
    N = np.array(series.select_lengths(selection))
    applies = (
        series.ensemble == "growth"
        and series.order != Order.STAGGERED
        and has_equivalent_letters(series.job.model)
    )
    return tuple(N[tuples[-1]].tolist()) if applies and (tuples := select_size_tuples(N, 3)) else ()


def prefetch_mechanism(selection: Selection, series: Series, T: float) -> None:
    if is_selected(T, selection.T) and (lengths := _select_lengths(series, selection)):
        compute_memory_moments(series, T, lengths)
        read_correlations(series, T, lengths[-1])


def add_mechanism_sections(
    summary: Summary, series: Series, selection: Selection, current: CurrentRun
) -> NextRun | None:
    """Returns the run that would decide, if the tests apply and are undecided."""
    summary.data["mechanism"] = None
    T = np.array(filter_values(series.T.tolist(), selection.T))
    if not (lengths := _select_lengths(series, selection)) or not len(T):
        return None
    moments = [compute_memory_moments(series, x, lengths) for x in T.tolist()]
    products, weighted, mean_products = (np.stack(arrays, axis=-1) for arrays in zip(*moments, strict=True))
    memory = Memory(T, np.array(lengths), products, weighted)
    with np.errstate(all="ignore"):
        b, tests = memory.compute_exponent(1, 2), urn.run_urn_tests(memory)
        columns = {
            "b_before": memory.compute_exponent(0, 1),
            "b": b,
            "a": memory.compute_effective_exponent(),
            "a_predicted": memory.predict_effective_exponent(),
            "noise_before": memory.compute_noise(0),
            "noise": memory.compute_noise(1),
        }
        if series.job.model.initial_sentence:
            columns["b_of_mean"] = memory._replace(products=mean_products).compute_exponent(1, 2)
            columns["b_of_fluctuations"] = memory._replace(
                products=products - mean_products
            ).compute_exponent(1, 2)
            difference = columns["b_of_mean"] - columns["b_of_fluctuations"]
            tests["start"] = urn.classify_deviation(
                urn.pool_temperatures(difference, urn.select_near_threshold(b)), urn.TOLERANCES["start"]
            )
    verdict = (
        "urn threshold"
        if urn.is_urn_threshold(tests)
        else "urn process"
        if urn.is_urn_process(tests)
        else "undecided"
    )
    estimates = {name: estimate_from_std(x) for name, x in columns.items()}
    b_value, b_error = estimates["b"]
    rows: list[Row] = [
        {"T": float(T[k])}
        | {
            name: Estimate(x.value[k], x.error[k]) if np.isfinite(x.error[k]) else NAN_ESTIMATE
            for name, x in estimates.items()
        }
        | _compare_correlation(series, float(T[k]), lengths[-1], Estimate(b_value[k], b_error[k]))
        for k in np.flatnonzero(b_error < MAX_DECAY_ERROR)
    ]
    tests |= _test_correlations(rows) | {"zero": _test_order(b_value, b_error)}
    test_rows = [
        {
            "test": name,
            "question": QUESTIONS[name][0],
            "outcome": x.outcome.value,
            "value": x.deviation,
            "meaning": QUESTIONS[name][1],
        }
        for name, x in tests.items()
    ]
    summary.add_section(VERDICTS[verdict], mechanism=verdict, mechanism_tests=test_rows)
    summary.resamples |= {f"{name} by T": x for name, x in columns.items()} | {"T": T}
    if rows:
        legend = (
            "b, a and the noise D from N = {1} to {2}, and before from {0} to {1}; G falls as r^−G_exponent:"
        )
        summary.add_section(legend.format(*lengths), decay=rows)
    return None if verdict != "undecided" else _propose_run(series, selection, tests, current)


def _propose_run(
    series: Series, selection: Selection, tests: dict[str, UrnTest], current: CurrentRun
) -> NextRun | None:
    crossing = series.get_fit(find_transitions, selection)["decay_exponent"].crossing
    if not crossing.is_bracketed:
        return None
    if np.isnan(tests["smooth"].deviation.value):
        low, high = crossing.bracket
        return current.refine_temperatures(0.95 * low, 1.05 * high)
    is_drifting = any(
        abs(x.deviation.value) > 0.7 * urn.TOLERANCES.get(name, np.inf)
        for name, x in tests.items()
        if abs(x.deviation.value) > 2 * x.deviation.error
    )
    return current.extend_lengths(2) if is_drifting else current.increase_replicas()


def _compare_correlation(series: Series, T: float, N: int, b: Estimate) -> Row:
    """Fits G from 2√N to N/16: beyond the range that rewrites equilibrate, and inside the sentence."""
    slope, model = NAN_ESTIMATE, series.job.model
    with suppress(InsufficientDataError):
        r, G, propagate = read_correlations(series, T, N)
        slope, fitted, _ = fit_power_law(r, G, (r >= 2 * N**0.5) & (r <= N / 16), propagate)
        slope = slope if fitted[-1] >= 4 * fitted[0] else NAN_ESTIMATE
    tail = np.inf if model.fixed_range is not None or not model.J else 1 + model.s
    return {
        "G_exponent": Estimate(-slope.value, slope.error),
        "G_predicted": Estimate(min(2 * b.value, tail), 2 * b.error),
    }


def _test_correlations(rows: list[Row]) -> dict[str, UrnTest]:
    tests = {}
    for name, (low, high) in {"below": (urn.NEAR_THRESHOLD[0] / 2, 0.5), "above": (0.5, np.inf)}.items():
        pairs = [(x["G_exponent"], x["G_predicted"]) for x in rows if low < x["b"].value <= high]
        differences = np.array([a.value - b.value for a, b in pairs])
        errors = np.array([np.hypot(a.error, b.error) for a, b in pairs])
        pooled = urn.compute_weighted_mean(differences, errors)
        tests[name] = urn.classify_deviation(pooled, CORRELATION_TOLERANCE)
    return tests


def _test_order(b: Array, error: Array) -> UrnTest:
    """No finite sample shows that b is zero, so the outcome is never yes."""
    known = np.flatnonzero(np.isfinite(b + error))
    lowest = Estimate(b[known[0]], error[known[0]]) if len(known) else NAN_ESTIMATE
    return UrnTest(lowest, Outcome.NO if lowest.value > MIN_Z_SCORE * lowest.error else Outcome.UNDECIDED)
