"""What a run would compute and cost."""

from collections.abc import Sequence

from msgspec.structs import asdict

from csrlm.cli.run_options import RunOptions
from csrlm.config.model_keys import describe_model
from csrlm.kernels.registry import ACCELERATORS, create_kernel
from csrlm.parallel.cost_model import estimate_rank_memory
from csrlm.parallel.cost_probe import measure_total_duration
from csrlm.parallel.device_scheduler import DeviceScheduler
from csrlm.parallel.scheduler import Scheduler, cover_ranges
from csrlm.sampling.ensembles import can_run_on_device
from csrlm.storage.filesystem import is_nonempty_file
from csrlm.storage.layout import count_samples
from csrlm.storage.resume import FilePlan, plan_result_file

MAX_LISTED_ADDITIONS = 6


def describe_run(options: RunOptions) -> str:
    """Returns the text of --dry-run."""
    plans = {path: plan_result_file(path, layout) for path, layout in options.layouts.items()}
    groups = [group for plan in plans.values() for group in plan.layout.groups]
    pending = [mask for plan in plans.values() for mask in plan.pending]
    jobs, shard = [layout.job for layout in options.layouts.values()], next(iter(plans.values())).layout.shard
    cpu_time, device_line = measure_total_duration(groups, pending, options.kernel_name), {}
    if accelerator := ACCELERATORS.get(options.kernel_name):
        scheduler = Scheduler(groups, pending, options.kernel_name)
        device_time = DeviceScheduler(scheduler, 1, 1).estimate_total_time(accelerator.estimate_profile)
        on_cpu = [mask & (not can_run_on_device(x)) for x, mask in zip(groups, pending, strict=True)]
        total_time, cpu_time = cpu_time, measure_total_duration(groups, on_cpu, options.kernel_name)
        device_line["GPU-hours"] = (
            f"about {_format_hours(device_time)} "
            f"on one {accelerator.estimate_profile(jobs[0].model, 2).name}, "
            f"in place of {_format_hours(max(total_time - cpu_time, 0))} further core-hours"
        )
    rank_bytes = max(estimate_rank_memory(x, create_kernel(options.kernel_name, x.model)) for x in groups)
    scan = {key: list(dict.fromkeys(getattr(job.model, key) for job in jobs)) for key in options.scan_keys}
    counts = sorted(
        {group.job_replicas.stop for layout in options.layouts.values() for group in layout.groups}
    )
    total_count = sum(layout.sample_count for layout in options.layouts.values())
    lines = {
        "output": f"{options.output} ({'exists' if any(map(is_nonempty_file, plans)) else 'new'})",
        "model": ", ".join(
            f"{k}={x}" for k, x in describe_model(jobs[0].model).items() if x is not None and k not in scan
        ),
        **{f"scan {key}": _format_axis(values) for key, values in scan.items()},
        "ensembles": ", ".join(dict.fromkeys(x.ensemble for y in options.layouts.values() for x in y.groups)),
        **{
            x: _format_axis(sorted({y for job in jobs for y in getattr(job.grid, x)}))
            for x in asdict(jobs[0].grid)
        },
        "replicas": f"{_format_span(counts)}, seed {jobs[0].seed}, shard {shard}",
        "samples": f"{count_samples(groups, pending)} of {total_count} to compute",
        "core-hours": f"about {_format_hours(cpu_time)}, with the {options.cpu_kernel_name} kernel",
        **device_line,
        "memory": f"about {rank_bytes / 1e6:.0f} MB a rank",
        "file size": f"{sum(plan.layout.estimate_file_size() for plan in plans.values()) / 1e6:.1f} MB",
    }
    return "\n".join(f"{name:12} {text}" for name, text in lines.items())


def describe_additions(plan: FilePlan, kernel_name: str) -> str:
    """Returns the samples that a run adds to a file, and their cost."""
    groups, lines = plan.layout.groups, []
    for group, mask in zip(groups, plan.pending, strict=True):
        for _, rows, ranges in cover_ranges(0, group, mask):
            temperatures, replicas = group.temperatures[rows.start : rows.stop], group.get_row_indices(ranges)
            lines.append(
                f"q = {group.q:g}, T = {_format_span(temperatures)}, N = {_format_span(group.lengths)}: "
                f"replicas {replicas[0]} to {replicas[-1]}"
            )
    if (excess := len(lines) - MAX_LISTED_ADDITIONS) > 0:
        lines[MAX_LISTED_ADDITIONS:] = [f"and {excess} more"]
    duration = Scheduler(groups, plan.pending, kernel_name).total_duration
    return "\n  ".join(
        [
            f"{count_samples(groups, plan.pending)} samples, for about {_format_hours(duration)} core-hours:",
            *lines,
        ]
    )


def _format_span(values: Sequence[float]) -> str:
    if len(values) > 4:
        return f"{values[0]} to {values[-1]} ({len(values)} values)"
    return " ".join(map(str, values))


def _format_axis(values: Sequence[object]) -> str:
    words = [str(x) for x in values]
    return f"({len(values)}) " + " ".join(words if len(words) <= 80 else [*words[:40], "...", *words[-10:]])


def _format_hours(seconds: float) -> str:
    """Two digits, as 1200 rather than 1.2e+03."""
    return f"{float(f'{seconds / 3600:.2g}'):g}"
