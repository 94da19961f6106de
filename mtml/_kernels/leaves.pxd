from libc.stdint cimport int32_t, int64_t

from .simd cimport LeafView


cdef class Leaves:
    cdef LeafView view
    cdef const int64_t[:, ::1] slots
    cdef float[:, :, ::1] coords
    cdef float[:, ::1] norms, centres, reach, radius, steps
    cdef int32_t[:, :, ::1] shorts
    cdef float[::1] errors
    cdef double scale
    cdef int64_t n_rows

    cdef clear_radii(self)
    cdef double screened(self, double reach) noexcept nogil
    cdef void set_reach(self, int64_t leaf, int64_t slot, double reach) noexcept nogil
