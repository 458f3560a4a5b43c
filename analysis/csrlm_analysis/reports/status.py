"""The progress of a run, and the quality of its replica exchange, as text."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from csrlm.storage.layout import GroupLayout
from csrlm_analysis.data.equilibration import EquilibrationStatus
from csrlm_analysis.data.ladder_statistics import (
    BlockStatistics,
    compute_block_statistics,
    compute_round_trips,
)
from csrlm_analysis.data.result import Result
from csrlm_analysis.formatting import Row, format_table

MIN_ACCEPTANCE_RATE = 0.05


def format_status(result: Result) -> str:
    groups = list(_iterate_group_statuses(result))
    done_count, total_count = sum(x.done_count for x in groups), sum(x.total_count for x in groups)
    shard = f", shard {result.file.layout.shard}" * (result.file.layout.shard.total > 1)
    state = "finished" if done_count == total_count else "unfinished"
    parts = [
        f"{result.file.path}: {state}{shard}, {done_count} of {total_count} samples",
        format_table([x.create_progress_row() for x in groups]),
    ]
    if mixing_rows := [x.create_mixing_row() for x in groups if x.tempering]:
        parts += ["", format_table(mixing_rows)]
    for ladder in dict.fromkeys(
        x.group.temperatures for x in groups if np.isfinite(x.acceptance_rates).any()
    ):
        exchanging = [
            x for x in groups if x.group.temperatures == ladder and np.isfinite(x.acceptance_rates).any()
        ]
        rows = [
            {"pair": label} | {x.group.name.split("/")[1]: f"{x.acceptance_rates[k]:.2f}" for x in exchanging}
            for k, label in enumerate(exchanging[0].pair_labels)
        ]
        parts += ["", "The acceptance rate of replica exchange:", format_table(rows)]
    warnings = [text for x in groups for text in x.iterate_warnings()] + result.caveats()
    return "\n".join(parts + [""] * bool(warnings) + warnings)


def _iterate_group_statuses(result: Result) -> Iterator[_GroupStatus]:
    for q in result.job.grid.q:
        series = result.open_series(q)
        series.visit_temperatures([compute_block_statistics])
        for group in series.groups:
            blocks = [compute_block_statistics(series, T)[group.name] for T in group.temperatures]
            yield _GroupStatus(group, blocks)


class _GroupStatus:
    def __init__(self, group: GroupLayout, blocks: Sequence[BlockStatistics]) -> None:
        self.group, self.blocks = group, blocks
        self.done_count = sum(block.sample_count for block in blocks)
        self.total_count = len(group.replicas) * len(blocks)
        self.pair_labels = [f"{a:g}-{b:g}" for a, b in pairwise(group.temperatures)]
        self.acceptance_rates = np.array([block.acceptance_rate for block in blocks])
        self.tempering = {
            T: x.tempering for T, x in zip(group.temperatures, blocks, strict=True) if x.tempering
        }

    def create_progress_row(self) -> Row:
        complete_count = sum(block.sample_count == len(self.group.replicas) for block in self.blocks)
        return {
            "group": self.group.name,
            "samples": self.done_count,
            "of": self.total_count,
            "complete temperatures": f"{complete_count} of {len(self.blocks)}",
            "core-seconds": round(sum(block.core_seconds for block in self.blocks), 1),
        }

    def create_mixing_row(self) -> Row:
        ladder = list(self.tempering.values())
        slowest_T = max(self.tempering, key=lambda T: self.tempering[T].equilibration.tau)
        burn_in, spacing = np.round([ladder[-1].burn_in, ladder[-1].spacing], 1).tolist()
        trips = compute_round_trips(self.group, ladder) if len(ladder) == len(self.blocks) > 1 else None
        return {
            "ladder": self.group.name,
            "burn-in": burn_in,
            "spacing": spacing,
            "longest τ (samples)": round(self.tempering[slowest_T].equilibration.tau, 2),
            "at T": slowest_T,
            "round trips": trips and trips.full_count,
            "trips near the peak of χ": trips
            and "{} across {:g}-{:g}".format(trips.peak_count, *trips.peak_interval),
        }

    def iterate_warnings(self) -> Iterator[str]:
        name = self.group.name
        if pairs := [
            self.pair_labels[k] for k in np.flatnonzero(self.acceptance_rates < MIN_ACCEPTANCE_RATE)
        ]:
            yield f"{name}: too far apart to exchange (under {MIN_ACCEPTANCE_RATE:.0%}): {', '.join(pairs)}"
        checks = {T: x.equilibration for T, x in self.tempering.items()}
        for T, check in checks.items():
            if check.status == EquilibrationStatus.NO:
                yield f"{name}, T={T:g}: not equilibrated: {check.reason}"
        if reasons := [x.reason for x in checks.values() if x.status == EquilibrationStatus.UNTESTED]:
            yield f"{name}: equilibration is untested: {reasons[0]}"
