"""Job files."""

import json
from pathlib import Path


def format_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {x}" for key, x in value.items()) + "}"
    return json.dumps(value)


def make_job_toml(T, q, N, replicas, seed=1, tempering=None, **model):
    sections = {
        "model": model,
        "grid": {"temperatures": T, "q": q, "lengths": N},
        "tempering": tempering or {},
    }
    lines = [f"seed = {seed}", f"replicas = {replicas}"]
    for name, keys in sections.items():
        lines += [f"[{name}]", *(f"{key} = {format_value(value)}" for key, value in keys.items())]
    return "\n".join(lines) + "\n"


def write_job(job_toml, output):
    """Writes the job beside `output`, and returns the run command's arguments for both."""
    path = Path(output).with_suffix(".toml")
    path.write_text(job_toml)
    return [str(path), "--output", str(output)]


MIXED_JOB = make_job_toml([0.6, 0.9, 1.0, 1.1, 1.5], [0, 0.05, 0.5], [16, 100], 150)
LONG_TASK_JOB = make_job_toml(1.0, 0.01, 2**22, 8)  # no task finishes within a test
MANY_TASK_JOB = make_job_toml([k / 10 for k in range(5, 21)], 0.01, 2048, 32_000)
