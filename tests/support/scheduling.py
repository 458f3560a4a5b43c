"""Layouts and schedulers, for tests that compute nothing."""

import numpy as np

from csrlm.config.schema import Grid, Job, Tempering
from csrlm.parallel.scheduler import Scheduler
from csrlm.storage.grouping import build_groups
from csrlm.storage.layout import FileLayout


def create_layout(q, replicas=6400, N=4096, temperature_count=8, during_growth=False, shard=None):
    grid = Grid(tuple(1 + k / 10 for k in range(temperature_count)), tuple(sorted(q)), (N,))
    job = Job(replicas=replicas, grid=grid, tempering=Tempering(during_growth))
    return FileLayout(build_groups(job, shard), shard)


def create_scheduler(layout, **options):
    return Scheduler(
        layout.groups, [np.ones(x.status_shape, bool) for x in layout.groups], "tuned", **options
    )
