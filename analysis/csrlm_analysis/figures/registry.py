"""Every kind of figure, by name. A kind builds Panels of numbers; only `rendering` uses matplotlib."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from csrlm.errors import InputError
from csrlm_analysis.data.series import Series
from csrlm_analysis.figures.kinds import (
    correlations,
    diagnostics,
    distributions,
    observables,
    parameter_scans,
    quantities,
    scaling,
    termination,
)
from csrlm_analysis.figures.options import Measurement, Options
from csrlm_analysis.figures.panel import Panel

SeriesBuilder = Callable[[Series, Options], Iterable[Panel]]
# Takes each series with its file's label, and a list to which it appends why any series is omitted.
CombinedBuilder = Callable[[list[tuple[Series, str]], Options, list[str]], list[Panel]]


class Kind(NamedTuple):
    """It has one of the two builders. They raise InsufficientDataError if the data allow no panel."""

    caption: str
    build_per_series: SeriesBuilder | None = None  # for each file and q
    measurement: Measurement[Any] | None = None  # what the builder needs of the samples
    build_combined: CombinedBuilder | None = None  # for all files and q at once
    quantities: tuple[str, ...] = ()  # these can be drawn against a model key


def _create_T_kind(caption: str, *names: str) -> Kind:
    return Kind(caption, partial(quantities.build_temperature_panels, names), quantities=names)


def _create_N_kind(caption: str, *names: str, log_y: bool = True) -> Kind:
    return Kind(caption, partial(quantities.build_length_panels, names, log_y))


KINDS = {
    "M-T": _create_T_kind("Magnetization against temperature", "M"),
    "CHI-T": _create_T_kind("Susceptibility against temperature", "chi"),
    "U-T": _create_T_kind("Binder cumulant against temperature", "binder"),
    "RATIO-T": _create_T_kind("Correlation ratio against temperature", "correlation_ratio"),
    "UNEQUAL-T": _create_T_kind("Domain-wall density against temperature", "unequal"),
    "ENERGY": _create_T_kind("Energy and specific heat of the equilibrium chain", "energy", "specific_heat"),
    "M-N": _create_N_kind("Magnetization against length", "M"),
    "CHI-N": _create_N_kind("Susceptibilities against length", "chi", "chi_tilde"),
    "U-N": _create_N_kind("Binder cumulant against length", "binder", log_y=False),
    "RATIO-N": _create_N_kind("Correlation ratio against length", "correlation_ratio", log_y=False),
    "G-N": _create_N_kind("Correlation of the first letter with the letter at N/4", "G_quarter"),
    "G-D": Kind(
        "Correlation with the middle letter", correlations.build_anchored_panels, correlations.ANCHORED
    ),
    "G-AVG": Kind(
        "Correlation averaged over the middle half", correlations.build_averaged_panels, correlations.AVERAGED
    ),
    "MI": Kind(
        "Mutual information with the middle letter",
        correlations.build_mutual_information_panels,
        correlations.MUTUAL_INFORMATION,
    ),
    "HIST": Kind(
        "Histogram of the magnetization", distributions.build_histogram_panels, distributions.HISTOGRAM
    ),
    "RANK": Kind("Letter frequency against rank", distributions.build_rank_panels, distributions.RANKS),
    "CONF": Kind("Sentences", distributions.SENTENCES.collect_items, distributions.SENTENCES),
    "PHASE": Kind("Transition temperatures", build_combined=parameter_scans.build_phase_diagram_panels),
    "FSS": Kind("Finite-size scaling collapse", scaling.build_collapse_panels),
    "EXP-Q": Kind("Exponents of the collapse", build_combined=parameter_scans.build_exponent_panels),
    "A-T": Kind("Effective exponents against temperature", diagnostics.build_exponent_temperature_panels),
    "A-N": Kind("Effective exponents against length", diagnostics.build_exponent_length_panels),
    "B-T": Kind(
        "Decay exponent against temperature",
        partial(diagnostics.build_decay_panels, "T"),
        quantities=("decay_exponent",),
    ),
    "B-N": Kind("Decay exponent against length", partial(diagnostics.build_decay_panels, "N")),
    "MEMORY": Kind(
        "Overlap with the sentence's own early magnetization",
        diagnostics.build_overlap_panels,
        diagnostics.OVERLAP,
    ),
    "SCALING": Kind("Forms of scaling, fitted to the same points", scaling.build_scaling_law_panels),
    "U-MIN": Kind("The minimum of the Binder cumulant", diagnostics.build_binder_minimum_panels),
    "FREQ-T": Kind("Mean letter frequencies", observables.build_frequency_panels),
    "CONNECTED-T": Kind(
        "Mean magnetization and connected susceptibility",
        partial(observables.build_model_panels, ("M_mean", "chi_connected"), "all letters are equivalent"),
    ),
    "STAGGERED-T": Kind(
        "Staggered magnetization and its Binder cumulant",
        partial(
            observables.build_model_panels, ("M_staggered", "binder_staggered"), "no coupling is negative"
        ),
    ),
    "DOMAINS": Kind("Domain lengths", observables.build_domain_panels),
    "ENTROPY": Kind("Block entropy", observables.build_entropy_panels),
    "ZIPF": Kind("Frequency of n-grams against rank", observables.build_zipf_panels),
    "OBS": Kind("Your observables", observables.build_own_panels),
    "LENGTHS": Kind(
        "Finished sentences: their lengths and magnetization",
        termination.build_length_panels,
        termination.LENGTH_BINS,
    ),
    "REACHED": Kind("The fraction of sentences that finish", termination.build_finished_fraction_panels),
}


def parse_kind_name(raw_name: str) -> str:
    """Returns the key of KINDS. Case is ignored, and _ may stand for -."""
    if (name := raw_name.upper().replace("_", "-")) not in KINDS:
        raise InputError(f"there is no kind of figure {raw_name!r}; choose from {', '.join(KINDS)}")
    return name
