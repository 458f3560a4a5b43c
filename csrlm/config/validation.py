"""The limits and constraints that involve several keys, and the comparison of jobs."""

import math
from itertools import product

from msgspec.structs import asdict

from csrlm.config.schema import Job, Model
from csrlm.config.symmetry import allows_cluster_moves
from csrlm.config.values import format_value
from csrlm.errors import InputError

MAX_AXIS_SIZES = {"temperatures": 10_000, "q": 1000, "lengths": 1000}
MAX_GRID_POINTS = 100_000
MAX_BLOCK_COUNT = 10_000
MAX_MODEL_COUNT = 400  # a run keeps two descriptors open for each, and systems often allow 1024
MAX_SUM_OF_LENGTHS = 2**28  # a replica's sentences at all lengths are in memory together
MIN_Q = 1e-9
MAX_LADDER_LENGTH = 2**20
MAX_LADDER_TEMPERATURES = 1000  # also numbers the walkers' random streams
MAX_LADDER_LETTERS = 2**28  # temperatures × length
MAX_COUPLED_LETTERS = 2**25  # K × length, for the energy with a coupling matrix


def diff_jobs(first: Job, second: Job) -> dict[str, str]:
    """Returns a description of each key whose values differ, by its dotted name. The grids may differ."""
    first_values, second_values = _flatten_job(first), _flatten_job(second)
    return {
        key: f"{key} is {_format_key(value)} against {_format_key(second_values[key])}"
        for key, value in first_values.items()
        if value != second_values[key]
    }


def _format_key(value: object) -> str:
    return format_value(value) if isinstance(value, tuple) else str(value)


def _flatten_job(job: Job) -> dict[str, object]:
    sections = {"model": job.model, "tempering": job.tempering}
    nested = {f"{name}.{key}": x for name, section in sections.items() for key, x in asdict(section).items()}
    return {"seed": job.seed} | nested


def validate_job(job: Job) -> None:
    """Raises InputError for values that are valid separately, but not together."""
    model, grid = job.model, job.grid
    if model.rule == "XX" and model.p_copy:
        raise InputError(f'model.p_copy = {model.p_copy} needs rule = "YZ": under XX every child is a copy')
    if model.context is not None and (model.r_minus, model.r_plus) != (Model().r_minus, Model().r_plus):
        raise InputError(f"model.context = {model.context} replaces r_minus and r_plus; omit those")
    if 0 < abs(model.J) < 1e-30 and (model.J < 0 or model.field or model.coupling or model.distance_weights):
        raise InputError(f"model.J = {model.J}: with these keys, expected 0 or a magnitude of at least 1e-30")
    shortest = min((block.lengths[0] for block in job.get_blocks() if block.q[-1]), default=math.inf)
    if model.initial_length >= shortest:
        raise InputError(
            f"model.initial_sentence has {model.initial_length} letters; it must be shorter than every one "
            f"of grid.lengths, which begin at {shortest}"
        )
    if invalid_q := [q for q in grid.q if 0 < q < MIN_Q]:
        raise InputError(f"grid.q = {invalid_q[0]}: expected 0, or a number from {MIN_Q} to 1")
    for name, max_count in MAX_AXIS_SIZES.items():
        if len(getattr(grid, name)) > max_count:
            raise InputError(f"grid.{name} has more than {max_count} values, which is the limit")
    if (count := sum(len(block.q) * len(block.temperatures) for block in job.get_blocks())) > MAX_GRID_POINTS:
        raise InputError(f"grid.q × grid.temperatures has {count} points; the limit is {MAX_GRID_POINTS}")
    if sum(grid.lengths) > MAX_SUM_OF_LENGTHS:
        raise InputError(f"grid.lengths add up to {sum(grid.lengths)}; the limit is {MAX_SUM_OF_LENGTHS}")
    ladders: dict[tuple[float, int], set[float]] = {}
    for block in job.get_blocks():
        for q, N in product([q for q in block.q if not q or job.tempering.during_growth], block.lengths):
            ladders.setdefault((q, N), set()).update(block.temperatures)
    for (q, N), ladder in sorted(ladders.items(), reverse=True, key=lambda item: (-item[0][0], item[0][1])):
        _validate_ladder(job, q, N, ladder)


def _validate_ladder(job: Job, q: float, length: int, ladder: set[float]) -> None:
    model, tempering, count = job.model, job.tempering, len(ladder)
    cause = "tempering.during_growth = true" if q else "grid.q = 0"
    asymmetric = [
        (a, b)
        for a, row in enumerate(model.coupling or ())
        for b, x in enumerate(row)
        if model.coupling and x != model.coupling[b][a]
    ]
    a, b = asymmetric[0] if asymmetric else (0, 0)
    violations = {
        f"a symmetric model.coupling, but [{a}][{b}] differs from [{b}][{a}]: it has no energy": bool(
            asymmetric
        ),
        f"K × length up to {MAX_COUPLED_LETTERS} with model.coupling, not {model.K * length}": (
            bool(model.coupling) and model.K * length > MAX_COUPLED_LETTERS
        ),
        "tempering.metropolis_sweeps above 0: cluster moves are not valid for this model": (
            not q and not tempering.metropolis_sweeps and not allows_cluster_moves(model)
        ),
        f"model.r_minus = r_plus, not {model.r_minus} and {model.r_plus}: unequal ranges have no energy "
        "and no Boltzmann weight": model.r_minus != model.r_plus,
        f"model.t = 0, not {model.t}: terminal letters have no Boltzmann weight": model.t > 0,
        "grid.temperatures above 0: T = 0 has no Boltzmann weight (0.001 works)": 0 in ladder,
        f"grid.lengths up to {MAX_LADDER_LENGTH}, not {length}": length > MAX_LADDER_LENGTH,
        f"at most {MAX_LADDER_TEMPERATURES} grid.temperatures, not {count}": count > MAX_LADDER_TEMPERATURES,
        f"temperatures × length up to {MAX_LADDER_LETTERS}, not {count * length}": (
            count * length > MAX_LADDER_LETTERS
        ),
        "tempering.metropolis_sweeps or cluster_sweeps above 0": (
            not q and not (tempering.metropolis_sweeps or tempering.cluster_sweeps)
        ),
        "tempering.exchanges = true when tempering.during_growth = true": (
            tempering.during_growth and not tempering.exchanges
        ),
    }
    for requirement, is_violated in violations.items():
        if is_violated:
            raise InputError(f"{cause} needs {requirement}")
