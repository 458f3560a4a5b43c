"""Writes figures, and their numbers as CSV, to files."""

import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from csrlm.errors import InputError
from csrlm_analysis.data.result import Result
from csrlm_analysis.figures.composition import build_panels
from csrlm_analysis.figures.options import Options
from csrlm_analysis.figures.ownership import validate_derived_paths
from csrlm_analysis.figures.panel import Curve, Panel
from csrlm_analysis.formatting import Row, write_csv
from csrlm_analysis.stats.estimate import Estimate, create_errorless_estimate

logger = logging.getLogger(__name__)

FILE_FORMATS = "pdf", "svg", "png"


def get_file_format(path: Path) -> str:
    return path.suffix[1:].lower()


def iterate_panel_rows(panels: Sequence[Panel]) -> Iterator[Row]:
    """Yields a row for each point. A sentence has a row for each site, with its letter as y."""
    for number, panel in enumerate(panels, 1):
        sentences = [
            Curve(label, np.arange(len(letters)), create_errorless_estimate(letters))
            for label, letters in zip(
                panel.image_labels, () if panel.image is None else panel.image, strict=True
            )
        ]
        for curve in [*panel.curves, *sentences]:
            columns = np.broadcast_arrays(curve.x, *curve.y, curve.is_flagged, curve.is_bracket)
            for x, y, error, is_flagged, is_bracket in zip(
                *(column.tolist() for column in columns), strict=True
            ):
                if np.isfinite(y):
                    yield {
                        "panel": number,
                        "title": panel.title,
                        "curve": curve.label,
                        "x_label": panel.x_label.replace("$", ""),
                        "y_label": panel.y_label.replace("$", ""),
                        "x": x,
                        "y": Estimate(y, error),
                        "note": "not equilibrated" * is_flagged + "bracket" * is_bracket,
                    }


def write_figure(panels: Sequence[Panel], path: Path) -> None:
    """Writes the figure in the format of `path`'s suffix, and replaces any file there."""
    from csrlm_analysis.figures import rendering  # matplotlib is slow to import

    # In memory first, because an interrupted rendering would leave a file without its signature.
    rendering.save_figure(panels, content := io.BytesIO(), get_file_format(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.getvalue())


def write_figures(
    figures: Mapping[Path, Sequence[Panel]], with_csv: bool, named_path: Path | None = None
) -> Iterator[Path]:
    """Writes each figure, and yields each path as it is written.

    Only `named_path`, which the user gave, may replace a file that csrlm did not write. Any other
    conflict raises InputError before the first write.
    """
    csv_paths = {path: path.with_suffix(".csv") for path in figures if with_csv}
    validate_derived_paths(path for path in [*figures, *csv_paths.values()] if path != named_path)
    for path, panels in figures.items():
        write_figure(panels, path)
        yield path
        if with_csv:
            with csv_paths[path].open("w", encoding="utf-8", newline="") as file:
                write_csv(iterate_panel_rows(panels), file)
            yield csv_paths[path]


def write_kinds(
    kind_names: Sequence[str], results: Sequence[Result], options: Options, path: Path, with_csv: bool
) -> Iterator[Path]:
    """Writes each kind that the data and the options allow, and yields each path as it is written.

    A * in the name of `path` stands for the kind. Logs the omitted kinds; raises if all are omitted.
    """
    figures, errors = {}, []
    for name in kind_names:
        try:
            panels, omissions = build_panels(name, results, options)
        except InputError as error:
            errors.append(error)
            continue
        for omission in omissions:
            logger.warning("%s omits %s", name, omission)
        figures[path.with_name(path.name.replace("*", name))] = panels
    if not figures:
        raise errors[0]
    yield from write_figures(figures, with_csv, named_path=path)
    for error_message in errors:
        logger.warning("%s", error_message)
