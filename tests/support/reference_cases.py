"""The reference tables, and the comparison of a run with one of their rows."""

import numpy as np

from support import REFERENCE
from support.commands import parse_csv, read_table, run_job
from support.jobs import make_job_toml

EXACT_CASES = parse_csv((REFERENCE / "exact.csv").read_text())


SAMPLED_CASES = parse_csv((REFERENCE / "sampled.csv").read_text())


MODEL_KEYS = "K", "rule", "t", "J", "s", "r_minus", "r_plus"


COMPARED_COLUMNS = "reached", "M", "M2", "M4", "chi", "chi_tilde", "binder"


def format_case_id(case):
    return "-".join(str(case[key]) for key in ("K", "rule", "q", "T", "N"))


def run_case(case, replicas, ladder=(1,), tempering=None, **changes):
    model = {key: case[key] for key in (*MODEL_KEYS, "p_copy", "context") if key in case} | changes
    T = [case["T"] * factor for factor in ladder]
    return read_table(
        run_job(make_job_toml(T, case["q"], case["N"], replicas, tempering=tempering, **model)),
        "--T",
        case["T"],
    )[0]


def compute_max_z_score(row, case, names=COMPARED_COLUMNS):
    errors = [np.hypot(row[f"{key}_err"], case.get(f"{key}_err", 1e-9)) for key in names]
    return max(abs(row[key] - case[key]) / error for key, error in zip(names, errors, strict=True))
