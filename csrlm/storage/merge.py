"""Joins result files of one model and seed, such as the shards of a job, into one file."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from csrlm.config.schema import Model
from csrlm.config.validation import diff_jobs
from csrlm.errors import InputError
from csrlm.storage.directory import find_result_files, list_directory, read_models
from csrlm.storage.filesystem import find_unused_path, is_nonempty_file
from csrlm.storage.layout import FileLayout, Shard, count_samples
from csrlm.storage.lock import hold_writer_lock
from csrlm.storage.provenance import collect_provenance
from csrlm.storage.reader import ResultFile
from csrlm.storage.resume import Transfer
from csrlm.storage.writer import create_result_file


def merge_files(output: Path, inputs: Sequence[Path]) -> tuple[int, int]:
    """Writes the valid ranges of `inputs` to `output`. Returns its finished and its total samples.

    A range has one position in the file, so none can count twice.
    """
    output = output.resolve()
    with hold_writer_lock(output), ExitStack() as stack:
        # An existing output is one more input, so that merging again loses nothing.
        has_output = is_nonempty_file(output)
        sources = [stack.enter_context(ResultFile(path)) for path in [*inputs, *[output] * has_output]]
        if has_output and sources[-1].layout.shard != Shard():
            raise InputError(f"{output} is a shard; name the merged file first: csrlm merge OUT IN...")
        first = next((x for x in sources if x.job.has_replica_exchange), sources[0])
        for source in sources:
            conflicts = diff_jobs(source.job, first.job).items()
            if texts := [
                x for key, x in conflicts if source.job.has_replica_exchange or "tempering" not in key
            ]:
                raise InputError(f"{source.path} and {first.path} hold different jobs: {', '.join(texts)}")
        groups = [
            replace(group, replicas=group.job_replicas, tempering=first.job.tempering, observables=())
            for source in sources
            for group in source.layout.groups
        ]
        transfer = Transfer(sources, FileLayout(groups))
        layout, pending = transfer.plan.layout, transfer.plan.pending
        with create_result_file(
            output, layout, first.name, [*first.provenance, collect_provenance()]
        ) as writer:
            transfer.copy_ranges(writer)
    return layout.sample_count - count_samples(layout.groups, pending), layout.sample_count


def merge_directories(output: Path, inputs: Sequence[Path]) -> tuple[int, int]:
    """The same for the directories of a scan, model by model."""
    by_model: dict[Model, list[Path]] = {}
    for path, model in read_models(find_result_files(inputs)).items():
        by_model.setdefault(model, []).append(path)
    targets = {model: path for path, model in read_models(list_directory(output)).items()}
    counts = []
    for model, paths in by_model.items():
        new_path = output / paths[0].name
        target = targets.get(model) or (
            find_unused_path(new_path, "model") if new_path.exists() else new_path
        )
        counts.append(merge_files(target, paths))
    return sum(done for done, _ in counts), sum(total for _, total in counts)
