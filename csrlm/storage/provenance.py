"""The record of a command that created, extended or merged a result file."""

import platform
import shlex
import sys
import time
from pathlib import Path

import h5py
import numpy as np

from csrlm.version import __version__

Provenance = dict[str, str]


def collect_provenance(**details: object) -> Provenance:
    """Returns the date, the command line, `details`, and the versions of csrlm and its libraries."""
    return {
        "date": time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime()),
        "command": shlex.join([Path(sys.argv[0]).stem, *sys.argv[1:]]).encode(errors="replace").decode(),
        **{key: str(value) for key, value in details.items()},
        "machine": platform.machine(),
        "csrlm": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "h5py": h5py.__version__,
        "hdf5": h5py.version.hdf5_version,
    }
