"""What all commands share. It imports only the standard library, so it loads before NumPy and HDF5."""

import argparse
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from csrlm.errors import InputError

EXIT_SUCCESS = 0
EXIT_FAILURE = 1
EXIT_INVALID_INPUT = 2
EXIT_INCOMPLETE = 75  # EX_TEMPFAIL: the same command resumes the work

PACKAGE_LOGGERS = logging.getLogger("csrlm"), logging.getLogger("csrlm_analysis")


class ArgumentParser(argparse.ArgumentParser):
    """Raises InputError where argparse would exit."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.suggest_on_error = True

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def disable_hdf5_locking() -> None:
    """Call before h5py is imported: HDF5 reads the variable once, and lets it override `locking=False`."""
    os.environ["HDF5_USE_FILE_LOCKING"] = "FALSE"


def set_log_level(level: int) -> None:
    for logger in PACKAGE_LOGGERS:
        logger.setLevel(level)


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Writes the log records of both packages, from INFO up, as `csrlm: MESSAGE`."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("csrlm: %(message)s"))
    set_log_level(logging.INFO)
    for logger in PACKAGE_LOGGERS:
        logger.addHandler(handler)
    try:
        yield
    finally:
        set_log_level(logging.NOTSET)
        for logger in PACKAGE_LOGGERS:
            logger.removeHandler(handler)


def run_command(parser: ArgumentParser, argv: Sequence[str] | None) -> int:
    """Parses `argv`, calls `options.command(options)`, and returns the exit status."""
    try:
        with log_to_stderr():
            options = parser.parse_args(argv)
            status: int | None = options.command(options)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_FAILURE
    except (InputError, OSError) as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return EXIT_INVALID_INPUT
    return status or EXIT_SUCCESS
