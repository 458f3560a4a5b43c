"""A resolved job: every key with its type, its bounds and its default.

Field names are job keys and stored JSON keys. The names and defaults of `Model` also enter the random seed.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, to_builtins
from msgspec.structs import asdict

MAX_LENGTH = 2**25  # a step's 64-bit random word then has at least 31 bits left for its rule variate

Probability = Annotated[float, Meta(ge=0, le=1, description="a number from 0 to 1")]
Temperature = Annotated[float, Meta(ge=0, le=1e12, description="a number from 0 to 1e12")]
Length = Annotated[int, Meta(ge=2, le=MAX_LENGTH, description=f"a whole number from 2 to {MAX_LENGTH}")]
Flag = Annotated[bool, Meta(description="true or false")]
SweepCount = Annotated[int, Meta(ge=0, le=1000, description="a whole number from 0 to 1000")]
RoundCount = Annotated[int, Meta(ge=1, le=10**9, description="a whole number of rounds from 1 to 1e9")]
ReplicaCount = Annotated[int, Meta(ge=1, le=10**9, description="a whole number from 1 to 1e9")]
SiteCount = Annotated[int, Meta(ge=0, le=MAX_LENGTH, description=f"a whole number from 0 to {MAX_LENGTH}")]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A stored key that this version does not know would change the model, so decoding refuses it."""


class UniformSentence(Section, frozen=True):
    letter: int
    length: int


class Model(Section, frozen=True):
    """The model's keys, as docs/model.md defines them. The defaults are the paper's."""

    K: Annotated[int, Meta(ge=2, le=255, description="a whole number from 2 to 255")] = 2
    rule: Annotated[Literal["YZ", "XX"], Meta(description='"YZ" or "XX"')] = "YZ"
    J: Annotated[float, Meta(ge=-1e12, le=1e12, description="a number from -1e12 to 1e12")] = 1.0
    s: Annotated[float, Meta(gt=0, le=1000, description="a number above 0, up to 1000")] = 0.9
    r_minus: Probability = 0.25
    r_plus: Probability = 0.25
    t: Annotated[float, Meta(ge=0, lt=1, description="a number from 0 to below 1")] = 0.0
    p_copy: Probability = 0.0
    context: SiteCount | None = None
    acceptance: Annotated[Literal["metropolis", "glauber"], Meta(description='"metropolis" or "glauber"')] = (
        "metropolis"
    )
    coupling: tuple[tuple[float, ...], ...] | None = None
    field: tuple[float, ...] | None = None
    distance_weights: tuple[float, ...] | None = None
    growth_matrix: tuple[tuple[tuple[float, ...], ...], ...] | None = None
    initial_sentence: tuple[int, ...] | UniformSentence | None = None

    @property
    def fixed_range(self) -> int | None:
        """The sites of the context on each side, unless they are a fraction of the length."""
        return len(self.distance_weights) if self.distance_weights else self.context

    @property
    def initial_length(self) -> int:
        sentence = self.initial_sentence or (0,)
        return sentence.length if isinstance(sentence, UniformSentence) else len(sentence)

    def get_non_default_values(self) -> dict[str, Any]:
        defaults = asdict(Model())
        return {key: to_builtins(value) for key, value in asdict(self).items() if value != defaults[key]}


class Grid(Section, frozen=True):
    """Each axis is ascending, without duplicates."""

    temperatures: tuple[Temperature, ...]
    q: tuple[Probability, ...]
    lengths: tuple[Length, ...]


class Block(Grid, frozen=True):
    """Every combination of the values on its axes."""

    replicas: ReplicaCount


class Tempering(Section, frozen=True):
    during_growth: Flag = False
    exchanges: Flag = True
    metropolis_sweeps: SweepCount = 2
    cluster_sweeps: SweepCount = 2
    burn_in: RoundCount | None = None
    spacing: RoundCount | None = None


class Job(Section, frozen=True, kw_only=True):
    """All that determines the results. The output path is not part of it.

    With several blocks, `grid` has the values of all of them, and `replicas` is their largest number.
    """

    seed: Annotated[int, Meta(ge=0, description="a whole number, 0 or more")] = 1
    replicas: ReplicaCount
    model: Model = Model()
    grid: Grid
    tempering: Tempering = Tempering()
    blocks: tuple[Block, ...] = ()  # empty if there is only one

    def get_blocks(self) -> tuple[Block, ...]:
        return self.blocks or (Block(self.grid.temperatures, self.grid.q, self.grid.lengths, self.replicas),)

    @property
    def has_replica_exchange(self) -> bool:
        return self.tempering.during_growth or 0 in self.grid.q


def join_blocks(blocks: Sequence[Block], seed: int, model: Model, tempering: Tempering) -> Job:
    """Returns the job that is the union of `blocks`."""
    grid = Grid(
        tuple(sorted({T for block in blocks for T in block.temperatures})),
        tuple(sorted({q for block in blocks for q in block.q})),
        tuple(sorted({N for block in blocks for N in block.lengths})),
    )
    replicas, stored = max(block.replicas for block in blocks), tuple(blocks) if len(blocks) > 1 else ()
    return Job(seed=seed, replicas=replicas, model=model, grid=grid, tempering=tempering, blocks=stored)
