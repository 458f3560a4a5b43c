"""One self-contained HTML page."""

import base64
import gc
import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from itertools import batched

import jinja2
import msgspec

from csrlm.config.model_keys import describe_model
from csrlm.errors import InputError, InsufficientDataError
from csrlm_analysis.data.ladder_statistics import compute_block_statistics
from csrlm_analysis.data.result import Result, load_series
from csrlm_analysis.data.selection import Selection
from csrlm_analysis.data.series import Series
from csrlm_analysis.data.termination import compute_length_bins
from csrlm_analysis.figures import rendering
from csrlm_analysis.figures.composition import build_panels, create_figure_prefetchers
from csrlm_analysis.figures.kinds.parameter_scans import build_boundary_panels, validate_scan
from csrlm_analysis.figures.kinds.scaling import get_located_collapse
from csrlm_analysis.figures.option_parsing import SCAN_KEYS, TEXT_KEYS
from csrlm_analysis.figures.options import Options
from csrlm_analysis.figures.panel import Panel
from csrlm_analysis.figures.registry import KINDS
from csrlm_analysis.formatting import Row, format_cells
from csrlm_analysis.reports.collapse import summarize_series_collapse
from csrlm_analysis.reports.critical import summarize_transitions
from csrlm_analysis.reports.diagnosis import create_diagnosis_prefetchers, summarize_diagnosis
from csrlm_analysis.reports.findings import create_transition_rows, list_findings
from csrlm_analysis.reports.outline import MAX_DETAILED_FILES, SECTIONS, is_in_report
from csrlm_analysis.reports.status import format_status
from csrlm_analysis.reports.summary import Summary
from csrlm_analysis.reports.tables import iterate_estimate_rows, iterate_finished_rows

MAX_PANELS_PER_IMAGE = 12
IMAGE_DPI = 96


def render_report(results: Sequence[Result]) -> str:
    """Returns the page, with the findings first. It reads each block once."""
    selection, kind_names = (
        Selection(),
        [x for kinds in SECTIONS.values() for x in kinds if is_in_report(x, results)],
    )
    prefetchers = [
        compute_block_statistics,
        compute_length_bins,
        *create_diagnosis_prefetchers(selection),
        *create_figure_prefetchers(kind_names, Options()),
    ]
    all_series = load_series(results, selection, prefetchers)
    diagnoses = [summarize_diagnosis(x, selection) for x in all_series]
    figure_sections: dict[str, list[Row]] = {}
    for title, hints in SECTIONS.items():
        for kind_name in (x for x in hints if x in kind_names):
            with suppress(InsufficientDataError):
                figure = _render_figure(kind_name, results) | {"hint": hints[kind_name]}
                figure_sections.setdefault(title, []).append(figure)
    tables = [(x.title, list(iterate_estimate_rows(x, selection))) for x in all_series]
    tables += [
        (f"{x.title}: finished sentences", list(iterate_finished_rows(x, selection))) for x in all_series
    ]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    return template.render(
        format_cells=format_cells,
        names=", ".join(dict.fromkeys(x.name for x in results)),
        models=[
            {"name": x.name, "file": x.file.path, "replicas": x.job.replicas} | describe_model(x.job.model)
            for x in results
        ],
        findings=list_findings(all_series, diagnoses),
        transitions=create_transition_rows(all_series),
        phase_images=_render_phase_diagram(results, all_series),
        figure_sections=figure_sections,
        is_abridged=len(results) > MAX_DETAILED_FILES,
        sections={
            "Every estimator of Tc": [summarize_transitions(x, selection) for x in all_series],
            "Finite-size scaling collapses": [_summarize_located_collapse(x) for x in all_series],
            "Phases and mechanism": diagnoses,
        },
        tables=[(title, rows) for title, rows in tables if rows],
        runs=[_describe_run(result) for result in results],
        caveats=[note for result in results for note in result.caveats()],
    )


def _render_phase_diagram(results: Sequence[Result], all_series: Sequence[Series]) -> list[str]:
    """Draws Tc against the keys that vary. With one case it draws that case's estimator against T."""
    axes = {key: {x.get_parameters().get(key) for x in all_series} for key in [*SCAN_KEYS, *TEXT_KEYS]}
    keys = sorted(
        (key for key in axes if len(axes[key]) > 1), key=lambda key: (key in TEXT_KEYS, -len(axes[key]))
    )
    with suppress(InputError):
        if keys:
            against, *other_keys = keys if keys[0] in SCAN_KEYS else ["q", *keys]
            group_by = next(iter(other_keys), None)
            options = Options(against=against, group_by=group_by)
            validate_scan(options, results)
            return _render_panels(build_boundary_panels([(x, x.name) for x in all_series], options, []))
        kind_name = "B-T" if all_series[0].ensemble == "growth" else "U-T"
        labels = (
            ("χ̃ diverges where b < ½", "disordered where b > ½")
            if kind_name == "B-T"
            else ("disordered: U → 0", "ordered: U → 1")
        )
        return _render_panels(
            [replace(x, region_labels=labels) for x in build_panels(kind_name, results, Options())[0]]
        )
    return []


def _render_panels(panels: Sequence[Panel]) -> list[str]:
    images = []
    for batch in batched(panels, MAX_PANELS_PER_IMAGE, strict=False):
        rendering.save_figure(batch, image := io.BytesIO(), "png", IMAGE_DPI)
        images.append(base64.b64encode(image.getvalue()).decode())
        gc.collect()  # a figure is a reference cycle that holds its pixel buffer
    return images


def _render_figure(kind_name: str, results: Sequence[Result]) -> Row:
    """Renders each file in full, and for several files also their comparison."""
    kind, result_groups = KINDS[kind_name], [[result] for result in results]
    if len(results) > 1 and (kind.quantities or kind.build_combined) and len(results) <= MAX_DETAILED_FILES:
        result_groups = [list(results)] + result_groups * bool(kind.quantities)
    all_panels, all_omissions, errors = [], [], []
    for group in result_groups:
        try:
            panels, omissions = build_panels(kind_name, group, Options())
        except InsufficientDataError as error:
            errors.append(str(error))
            continue
        all_omissions += omissions
        if len(results) > 1 and len(group) == 1:
            name = group[0].file.path.stem
            panels = [replace(x, title=x.title.replace(group[0].name, name, 1)) for x in panels]
        all_panels += panels
    if not (images := _render_panels(all_panels)):
        raise InsufficientDataError(errors[0])
    omissions = list(dict.fromkeys(all_omissions + errors))
    return {"kind": kind_name, "caption": kind.caption, "images": images, "omissions": omissions}


def _summarize_located_collapse(series: Series) -> Summary:
    try:
        return summarize_series_collapse(get_located_collapse(series, Options()), series, Selection())
    except InsufficientDataError as error:
        return Summary(series.title, [f"No fit: {error}"])


def _describe_run(result: Result) -> Row:
    all_keys = {key: None for record in result.file.provenance for key in record}
    return {
        "path": result.file.path,
        "provenance": [all_keys | record for record in result.file.provenance],
        "job": msgspec.json.format(msgspec.json.encode(result.job).decode(), indent=0),
        "status": format_status(result),
    }
