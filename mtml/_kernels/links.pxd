from libc.stdint cimport int32_t, int64_t


cdef class Links:
    cdef int64_t first_row
    cdef int64_t[::1] starts  # bounds in `others` of each row from `first_row` on
    cdef int32_t[::1] others  # then LOOK_AHEAD zeros
    cdef readonly int64_t n_pairs
