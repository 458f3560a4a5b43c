"""Finds the size and the columns of each text table, and checks that the tables are one data set."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from csrlm.errors import InputError
from csrlm_analysis.data import text_columns, text_names
from csrlm_analysis.data.text_columns import NO_COLUMN, ColumnOptions, ValueColumns
from csrlm_analysis.data.text_parser import ParsedTable
from csrlm_analysis.stats.estimate import Array


class Sizes(NamedTuple):
    values: Array  # [row]
    source: str


class TableLayout(NamedTuple):
    table: ParsedTable
    sizes: Sizes
    control_column: int
    quantities: dict[str, ValueColumns]

    @property
    def T(self) -> Array:
        T: Array = self.table.columns[self.control_column]
        return T


def _find_stated_sizes(table: ParsedTable, paths: Sequence[Path]) -> Sizes | None:
    """Returns the sizes that comments or the file name give with a label."""
    commented = text_names.select_sizes([row.block_sizes for row in table.rows])
    named = text_names.find_labeled_path_sizes(paths)
    if commented and (not named or len(set(commented)) > 1):
        return Sizes(np.array(commented), "comments")
    if named:
        labeled = text_names.find_labeled_sizes(table.path.name)
        for label, size in table.rows[0].block_sizes.items():
            if len(paths) > 1 and labeled.get(label, size) != size:
                raise InputError(
                    f"{table.path} has the size {size:g} in a comment, and {labeled[label]:g} in its name; "
                    "give --sizes"
                )
        return Sizes(np.full(len(table.rows), named[paths.index(table.path)]), "the file name")
    return None


def find_layout(
    table: ParsedTable,
    paths: Sequence[Path],
    size_by_path: dict[Path, float] | None,
    quantities: Sequence[str],
    columns: ColumnOptions,
) -> TableLayout:
    row_count = len(table.rows)
    if size_by_path:
        sizes: Sizes | None = Sizes(np.full(row_count, size_by_path[table.path], float), "--sizes")
    else:
        sizes = None if table.is_from_csrlm else _find_stated_sizes(table, paths)
    size_column = text_columns.find_size_column(table, columns.size, sizes and sizes.values, len(paths) == 1)
    if size_column is not None:
        sizes = Sizes(table.columns[size_column], table.describe_column(size_column))
        table.validate_column(size_column, "the size", np.isfinite(sizes.values) & (sizes.values > 0))
    elif sizes is None:
        if not (named := text_names.find_unlabeled_path_sizes(paths)):
            raise InputError(
                f"{table.path}: no column, comment such as '# L = 16' or file name such as L16.dat gives the "
                "size of every row; give --size-column or --sizes"
            )
        sizes = Sizes(np.full(row_count, named[paths.index(table.path)]), "the file name")
    control = text_columns.find_control_column(table, columns.control, size_column, sizes.values)
    table.validate_column(control, "the control parameter", np.isfinite(table.columns[control]))
    values = text_columns.find_value_columns(table, quantities, columns.errors, size_column, control)
    layout = TableLayout(table, sizes, control, values)
    _validate_single_scan(layout, size_column)
    return layout


def _get_points(layout: TableLayout) -> list[tuple[float, float]]:
    return list(zip(layout.sizes.values.tolist(), layout.T.tolist(), strict=True))


def _validate_single_scan(layout: TableLayout, size_column: int | None) -> None:
    """Refuses rows at one size and control parameter that differ in another parameter."""
    table, points = layout.table, _get_points(layout)
    used = {size_column, layout.control_column, *(k for x in layout.quantities.values() for k in x)}
    for index, name in enumerate(table.header or ()):
        if index in used or not (
            text_names.is_parameter_name(name) or (table.is_from_csrlm and name == "name")
        ):
            continue
        cells = [row.cells[index] for row in table.rows]
        if len(set(zip(points, cells, strict=True))) > len(set(points)) and 2 * len(set(cells)) <= len(cells):
            raise InputError(
                f"{table.path} holds several scans, which differ in {table.describe_column(index)}; "
                f"keep the rows of one{', or give --q' * (name == 'q')}"
            )


def validate_single_data_set(layouts: Sequence[TableLayout]) -> None:
    """Refuses files that disagree in their columns, or that may hold different quantities."""
    first = layouts[0]
    for layout in layouts:
        if list(layout.quantities) != list(first.quantities):
            raise InputError(
                f"{first.table.path} holds {', '.join(first.quantities)}, and {layout.table.path} holds "
                f"{', '.join(layout.quantities)}; give --quantity"
            )
    sources = {
        x.error is not None: f"{name} in {layout.table.path}"
        for layout in layouts
        for name, x in layout.quantities.items()
    }
    if len(sources) > 1:
        raise InputError(
            f"{sources[True]} has errors, and {sources[False]} has none; give --error-column with the "
            f"columns, or with {NO_COLUMN}"
        )
    point_sets = [(layout.table.path, set(_get_points(layout))) for layout in layouts]
    for (path, points), (other_path, other_points) in combinations(point_sets, 2):
        if 2 * len(points & other_points) > max(len(points), len(other_points)):
            raise InputError(
                f"{path} and {other_path} have the same sizes and control parameters; give one of them, or "
                "concatenate them if they are independent runs of one quantity"
            )
