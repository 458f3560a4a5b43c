from libc.stdint cimport int64_t

from rules cimport Rules


cdef Rules create_range_rules(model)
cpdef int64_t compute_interaction_range(model, int64_t length)
