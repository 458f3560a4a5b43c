"""Large reference runs, and the smaller runs that a user might have made instead, as subsets of them."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from csrlm.config.schema import Grid
from csrlm.storage.grouping import build_groups
from csrlm.storage.layout import BASE_LAYER, FileLayout
from csrlm.storage.reader import RangeData, ResultFile
from csrlm_analysis.data.series import Series

from support.jobs import make_job_toml


class ReferenceRun(NamedTuple):
    K: int
    rule: str
    q: float
    max_fine_T: float  # the grid has a step of 0.02 up to here, and of 0.1 above
    max_length: int = 1024
    replicas: int = 12_800

    def make_toml(self):
        fine = np.arange(0.1 if self.q else 0.02 * round(20 * self.max_fine_T), self.max_fine_T, 0.02)
        T = sorted({round(float(x), 2) for x in (*fine, *np.arange(0.1, 2.15, 0.1))})
        lengths = [2**k for k in range(3, self.max_length.bit_length())]
        return make_job_toml(T, self.q, lengths, self.replicas, K=self.K, rule=self.rule)


REFERENCE_RUNS = {
    "growth-k2": ReferenceRun(2, "YZ", 0.05, 1.3),
    "growth-k3": ReferenceRun(3, "YZ", 0.03, 1.1),
    "growth-k5": ReferenceRun(5, "XX", 0.05, 1.1),
    "growth-k10": ReferenceRun(10, "XX", 0.05, 1.0),
    "disordered-k2": ReferenceRun(2, "YZ", 0.5, 0.3),
    "equilibrium-k2": ReferenceRun(2, "YZ", 0, 1.3, 512, 6400),
    "equilibrium-k3": ReferenceRun(3, "YZ", 0, 1.1, 512, 6400),
    "equilibrium-k5": ReferenceRun(5, "YZ", 0, 0.9, 512, 6400),
    "equilibrium-k10": ReferenceRun(10, "YZ", 0, 0.8, 512, 6400),
}


class ReferenceData:
    """A finished result file with one q, in memory."""

    def __init__(self, path):
        with ResultFile(path) as file:
            self.path, self.job, self.name, self.groups = path, file.job, file.name, file.layout.groups
            self.blocks = {
                (group.name, T): file.read_ranges(group, index, group.range_indices).arrays
                for group in self.groups
                for index, T in enumerate(group.temperatures)
            }

    def create_series(self, T=None, N=None, replicas=None, first_replica=0, done_fractions=None):
        """`done_fractions[T]` makes the run unfinished."""
        grid = self.job.grid
        grid = Grid(tuple(T or grid.temperatures), grid.q, tuple(N or grid.lengths))
        job = replace(self.job, grid=grid, replicas=replicas or self.job.replicas)
        series = Series(SubsetFile(self, job, first_replica, done_fractions), grid.q[0])
        series.load([Series.prefetch_resamples])
        return series


class SubsetFile:
    """What `Series` needs of a ResultFile, for a job within the reference job."""

    def __init__(self, reference, job, first_replica, done_fractions):
        self.job, self.layout, self.name, self.path = (
            job,
            FileLayout(build_groups(job)),
            reference.name,
            reference.path,
        )
        self._reference, self._first_replica = reference, first_replica
        self._done_fractions = (
            np.ones(len(job.grid.temperatures)) if done_fractions is None else done_fractions
        )

    def read_done_flags(self, group):
        count = len(group.range_indices)
        return {BASE_LAYER: np.arange(count) < count * self._done_fractions[:, None]}

    def read_ranges(self, group, index, ranges, done):
        source = next(x for x in self._reference.groups if x.name == group.name)
        columns, arrays = np.searchsorted(source.lengths, group.lengths), {}
        for name, spec in group.datasets.items():
            array = self._reference.blocks[group.name, group.temperatures[index]][name]
            first = {"replica": self._first_replica, "range": self._first_replica // group.range_size}
            array = array[first.get(spec.row_kind, 0) :][: len(group.get_row_indices(ranges, spec.row_kind))]
            arrays[name] = array[:, columns] if "N" in spec.axes else array
        return RangeData(ranges, arrays, done, {BASE_LAYER: np.zeros(len(ranges), bool)})
