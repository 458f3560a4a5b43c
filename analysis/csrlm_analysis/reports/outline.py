"""The figures of the report, by section, each with what to look at."""

from collections.abc import Sequence

from csrlm_analysis.data.result import Result

MAX_DETAILED_FILES = 4
SCAN_KINDS = "B-T", "M-T", "U-T", "FREQ-T", "STAGGERED-T", "OBS"  # all that a report on more files draws
# G-D, G-N and MI rest on one pair of sites in each sentence, so they are mostly noise beside G-AVG.
SECTIONS = {
    "Where the transition is": {
        "B-T": "An early magnetization decays as N^−b. The transition is where b passes the dashed line.",
        "A-T": "The susceptibilities grow as N^a. Curves that merge over a range of T show a critical range; "
        "curves that cross at one T show a critical point.",
        "M-T": "Where all lengths merge above zero, the magnetization survives in long sentences.",
        "CHI-T": "Look for the temperatures at which χ keeps growing with N.",
        "U-T": "Curves of different N cross at a critical point. U = 1 is order, and U = 0 is disorder.",
        "RATIO-T": "Like U, it crosses at a critical point, with other corrections to scaling.",
        "FREQ-T": "Equivalent letters would all have the frequency 1/K.",
        "CONNECTED-T": "The mean is imposed by the model. Only a growing connected χ signals a transition.",
        "STAGGERED-T": "These measure alternating order, as M and U measure uniform order.",
        "ENERGY": "A peak of the specific heat that grows with N marks a transition.",
    },
    "What kind of transition it is": {
        "B-N": "Level curves on both sides of ½ indicate an urn threshold. At a critical point they fan out.",
        "A-N": "A level curve is a true power law. Curves that bend to 0 or 1 are crossovers.",
        "CHI-N": "A straight line is a power law, and a plateau is the disordered phase.",
        "MEMORY": "A plateau means that a sentence keeps the direction that it took while short.",
        "FSS": "With one critical point, all lengths fall on one curve. The note says whether they do.",
        "SCALING": "The same points under each form of scaling. Compare the χ² in the notes.",
        "EXP-Q": "Exponents that change with q or with the window are effective ones.",
        "U-MIN": "At a first-order transition the minimum deepens in proportion to N.",
        "HIST": "Two separate peaks that persist at one T would mean coexisting phases.",
    },
    "What the sentences look like": {
        "CONF": "Each row is the start of one sentence, and each colour a letter. Compare the domain sizes.",
        "G-AVG": "A straight line is a power law in the distance.",
        "UNEQUAL-T": "The fraction of neighbours that differ. It is local, so it hardly depends on N.",
        "RANK": "A straight line would be Zipf's law for single letters.",
        "DOMAINS": "A straight stretch means domains of all sizes; a sharp fall gives a typical size.",
        "ENTROPY": "H_n/n falls with n as far as letters are predictable from their neighbours.",
        "ZIPF": "A straight line would be Zipf's law for groups of letters.",
        "LENGTHS": "The lengths of finished sentences must follow the dashed Catalan law at every T.",
        "REACHED": "This fraction is also exactly known, so it checks the run.",
    },
    "Your observables": {"OBS": "A scalar is drawn against T, and a vector against its component."},
}


def is_in_report(kind_name: str, results: Sequence[Result]) -> bool:
    if kind_name == "RANK" and max(result.job.model.K for result in results) == 2:  # it would only repeat M
        return False
    return len(results) <= MAX_DETAILED_FILES or kind_name in SCAN_KINDS
