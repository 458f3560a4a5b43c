"""python -m csrlm.mpi_run JOB: the entry point, and the only module that selects the communicator."""

import logging
import os
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from csrlm.cli.common import EXIT_FAILURE, EXIT_INVALID_INPUT, disable_hdf5_locking, log_to_stderr
from csrlm.errors import InputError
from csrlm.parallel.cancellation import CancellationToken
from csrlm.parallel.launcher import detect_mpi_launch, get_launcher_rank

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

logger = logging.getLogger("csrlm.mpi_run")  # __name__ is "__main__"


def initialize_mpi() -> "Intracomm | None":
    """Returns the world communicator, or None without a launcher."""
    if (launch := detect_mpi_launch()) is None:
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"started by an MPI launcher, but mpi4py finds no MPI library ({str(error).splitlines()[0]}). "
            "Load your site's MPI module, or run without a launcher"
        ) from None
    if MPI.COMM_WORLD.size == 1 < launch.min_size:
        raise InputError(
            f"the launcher does not match the MPI library: {launch.variable} is {launch.min_size}, but "
            f"{MPI.get_vendor()[0]} sees one process. Use that library's own mpirun, or give srun the "
            "--mpi option for it (pmi2 for MPICH, pmix for Open MPI)"
        )
    return MPI.COMM_WORLD


@log_to_stderr()
def main(argv: Sequence[str] | None = None) -> int:
    token = CancellationToken()
    token.install_signal_handlers()  # before the slow imports, so that an early signal also stops cleanly
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # otherwise each rank starts a thread for every core
    disable_hdf5_locking()
    try:
        comm = initialize_mpi()
    except InputError as error:
        if get_launcher_rank() == 0:
            logger.error("error: %s", error)
        else:
            time.sleep(2)  # a launcher may kill all ranks once one exits, before rank 0 has logged the error
        return EXIT_INVALID_INPUT
    token.install_signal_handlers()  # some MPI libraries install their own

    try:
        from csrlm.parallel.communicator import Communicator

        if comm is not None and comm.rank:
            from csrlm.parallel.worker import run_worker

            return run_worker(Communicator(comm), token)
        from csrlm.cli.run import run_coordinator

        return run_coordinator(Communicator(comm), token, argv)
    except Exception as error:
        is_bug = not isinstance(error, OSError | MemoryError | InputError)
        rank = comm.rank if comm else 0
        logger.error("rank %d failed: %s: %s", rank, type(error).__name__, error, exc_info=is_bug)
        if comm is not None:
            time.sleep(0.2)  # lets the launcher forward the message
            comm.Abort(EXIT_FAILURE)  # the other ranks would wait for this one forever
        return EXIT_FAILURE


if __name__ == "__main__":
    sys.exit(main())
