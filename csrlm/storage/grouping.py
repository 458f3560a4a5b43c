"""Divides a job into the groups of its file, so that no sentence is grown twice."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from csrlm.config.schema import Job
from csrlm.storage.layout import Ensemble, GroupLayout, ObservableSpec, Shard

Ladder = tuple[float, ...]


def build_groups(
    job: Job, shard: Shard | None = None, observables: tuple[ObservableSpec, ...] = ()
) -> list[GroupLayout]:
    """Returns the groups of a file that holds this job alone."""
    # Blocks with the same q and lengths are common, and are joined before they are split by length.
    by_lengths: dict[tuple[float, tuple[int, ...]], dict[float, int]] = defaultdict(dict)
    for block in sorted(job.get_blocks(), key=lambda block: block.replicas):
        for q in block.q:
            by_lengths[q, block.lengths] |= dict.fromkeys(block.temperatures, block.replicas)
    counts: dict[float, dict[tuple[int, ...], dict[float, int]]] = defaultdict(dict)  # [q][lengths][T]
    for (q, lengths), by_T in by_lengths.items():
        counts[q][lengths] = by_T

    groups = []
    for q, at_q in counts.items():
        ensemble: Ensemble = "tempered-growth" if job.tempering.during_growth else "growth"
        ensemble = ensemble if q else "equilibrium"
        shapes = _list_growth_shapes(at_q) if ensemble == "growth" else _list_ladder_shapes(at_q, not q)
        for (lengths, replicas), temperatures in shapes:
            group = GroupLayout(
                job.seed, job.model, job.tempering, ensemble, q, lengths, tuple(sorted(temperatures)),
                replicas, replicas, observables,
            )  # fmt: skip
            groups.append(_select_shard(group, shard or Shard()))
    return name_parts(groups)


Shapes = Iterable[tuple[tuple[tuple[int, ...], range], Iterable[float]]]  # lengths, replicas, temperatures


def _list_growth_shapes(counts: Mapping[tuple[int, ...], Mapping[float, int]]) -> Shapes:
    """Each replica is measured at all the lengths that ask for it."""
    requests: dict[float, list[tuple[int, tuple[int, ...]]]] = defaultdict(list)
    for lengths, by_T in counts.items():
        for T, count in by_T.items():
            requests[T].append((count, lengths))
    temperatures_by_request = defaultdict(list)
    for T, request in requests.items():
        temperatures_by_request[tuple(sorted(request, reverse=True))].append(T)
    shapes: dict[tuple[tuple[int, ...], range], list[float]] = defaultdict(list)
    for descending, temperatures in temperatures_by_request.items():
        stops: dict[int, set[int]] = {}  # the lengths of the replicas just below each count
        measured: set[int] = set()
        for count, lengths in descending:
            if not measured.issuperset(lengths):
                stops[count] = measured = measured.union(lengths)
        for (stop, measured), start in zip(stops.items(), [*stops, 0][1:], strict=True):
            shapes[tuple(sorted(measured)), range(start, stop)] += temperatures
    return shapes.items()


def _list_ladder_shapes(
    counts: Mapping[tuple[int, ...], Mapping[float, int]], is_fixed_length: bool
) -> Shapes:
    """All temperatures at one length form one ladder, with the largest number of replicas."""
    ladders: dict[int, set[float]] = defaultdict(set)
    stops: dict[int, int] = defaultdict(int)
    for lengths, by_T in counts.items():
        for N in lengths:
            ladders[N].update(by_T)
            stops[N] = max(stops[N], *by_T.values())
    shapes = defaultdict(list)
    for N in sorted(ladders):
        shapes[frozenset(ladders[N]), stops[N], N if is_fixed_length else 0].append(N)
    return [((tuple(lengths), range(stop)), ladder) for (ladder, stop, _), lengths in shapes.items()]


def _select_shard(group: GroupLayout, shard: Shard) -> GroupLayout:
    """Also moves the first replica down to the start of its range."""
    ranges = range(group.replicas.start // group.range_size, -(-group.replicas.stop // group.range_size))
    selected = ranges[
        -(-len(ranges) * (shard.number - 1) // shard.total) : -(-len(ranges) * shard.number // shard.total)
    ]
    return replace(
        group, replicas=group.get_row_indices(selected), job_replicas=group.get_row_indices(ranges)
    )


def name_parts(groups: Iterable[GroupLayout]) -> list[GroupLayout]:
    """Sorts the groups, and numbers those that would share a name. The one with most letters is part 1."""

    def get_order(x: GroupLayout) -> tuple[object, ...]:
        letter_count = len(x.temperatures) * len(x.job_replicas) * x.max_length
        return x.q, 0 if x.q else x.max_length, -letter_count, x.lengths, x.temperatures, x.replicas.start

    part_counts: dict[str, int] = defaultdict(int)
    named = []
    for group in sorted(groups, key=get_order):
        part_counts[group.base_name] += 1
        named.append(replace(group, part=part_counts[group.base_name]))
    return named
