# The tuned kernel, compiled once for each SIMD variant. docs/kernel.md describes the algorithm.
#
# The included files share one namespace, and each uses only those before it. Conventions:
# - A `site` is an index into a sentence, and an `address` locates its `code` (codes.pxi).
# - Energies and temperatures are in the units of csrlm/kernels/interaction.py. A sum over sites, though it is
#   called ΔE here, is its S: it lacks the sign of J and the field.
# - Exact energies are in fixed point (WEIGHT_FRACTION_BITS). Approximate ones are in window units,
#   multiples of QuantizedWeights.shell_units[0].
# - Inline functions take `is_binary` (codes are bits) as a compile-time constant, derived from `Alphabet`.

from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memset
from posix.stdlib cimport posix_memalign

from csrlm.kernels._batch cimport Batch

include "codes.pxi"
include "gap_buffer.pxi"
include "acceptance_approximate.pxi"
include "replica.pxi"
include "acceptance_exact.pxi"
include "acceptance_scalar.pxi"
include "serial.pxi"
include "lockstep.pxi"
include "pairs.pxi"


cdef int run_replicas(LaneGroup *groups, Batch batch, Alphabet *alphabet) except -1 nogil:
    """Run replicas in lockstep if the batch allows it, and the rest serially in the memory of lane 0."""
    cdef ReplicaState *replica = &groups.replicas[0]
    cdef int64_t finished_count = 0, replica_index
    if batch.replica_count >= MIN_ACTIVE_LANES and batch.max_length <= batch.block_capacity:
        finished_count = run_lockstep(groups, batch, alphabet)
    else:
        allocate_buffer(&replica.sentence, &batch.rules, batch.max_length, batch.block_capacity)
    for replica_index in range(finished_count, batch.replica_count):
        initialize_replica(replica, batch, replica_index)
        run_serial(replica, batch, alphabet)
    return 0


def run_batch(Batch batch):
    """Run every replica of a batch to completion, with the same results as the direct kernel.

    Parameters
    ----------
    batch : Batch
        Its state is advanced in place.
    """
    cdef LaneGroup *groups = NULL
    cdef ReplicaState *replica
    if posix_memalign(<void **>&groups, 64, GROUP_COUNT * sizeof(LaneGroup)):
        raise MemoryError()
    memset(groups, 0, GROUP_COUNT * sizeof(LaneGroup))
    try:
        with nogil:
            if batch.rules.is_binary:
                run_replicas(groups, batch, <BinaryAlphabet *>NULL)
            else:
                run_replicas(groups, batch, <GeneralAlphabet *>NULL)
    finally:
        deactivate_lanes(groups)
        for lane in range(GROUP_COUNT * LANES_PER_GROUP):
            replica = &groups[lane // LANES_PER_GROUP].replicas[lane % LANES_PER_GROUP]
            if replica.is_running:
                finalize_replica(replica, batch)
            free_buffer(&replica.sentence)
        free(groups)
