"""The entry point of csrlm-analyze."""

import os
from collections.abc import Sequence

from csrlm.cli.common import ArgumentParser, disable_hdf5_locking, run_command


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command with `argv`, by default the process's arguments, and returns its exit status."""
    disable_hdf5_locking()
    # The matrices are small, so more threads only spin, which is very slow on a shared node.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Freeing a large block raises glibc's mmap threshold, so NumPy's temporaries cause no new page faults.
    bytes(2**23)
    from csrlm_analysis.cli.commands import collapse, figures, fits, plan, tables  # loads HDF5 and BLAS

    parser = ArgumentParser(
        prog="csrlm-analyze", description="Analyses result files. docs/analysis.md is the guide."
    )
    subparsers = parser.add_subparsers(required=True)
    for add_parser in (
        tables.add_status_parser,
        tables.add_table_parser,
        figures.add_plot_parser,
        fits.add_critical_parser,
        collapse.add_collapse_parser,
        fits.add_diagnose_parser,
        plan.add_plan_parser,
        figures.add_report_parser,
        figures.add_paper_parser,
    ):
        add_parser(subparsers)
    return run_command(parser, argv)
