from cython cimport floating
from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t
from libcpp cimport bool as cbool


cdef extern from "tiles.h" namespace "mtml" nogil:
    enum:
        LEAF
        BLOCK_LEAVES
        GAP_WIDTH
        LOOK_AHEAD

    struct LeafView:
        const float* coords
        const float* norms
        const float* centres
        const float* errors
        const float* reach
        const float* radius
        int64_t width
        const int32_t* shorts
        const float* steps

    struct Hit:
        uint16_t a
        uint16_t b
        float bound

    struct MarginView:
        const void* Z
        void* margins
        void* reach
        void* gradient
        double* hinges
        double* counts
        const double* weights
        int64_t rank
        int64_t n_targets
        int64_t stride

    struct TargetView:
        const int64_t* targets
        const int64_t* pointers
        const int64_t* pointer_starts
        double* distances
        const double* push_weights
        double pull_weight
        cbool is_single

    struct Hinge:
        double same_weight
        double other_weight
        double margin
        double width

    struct Softmax:
        double peak
        double all
        double same

    struct SoftmaxRows:
        const void* norms
        const void* labels
        const void* offsets
        const void* means
        const void* slopes
        cbool are_numbers

    cppclass TypedTiles[T]:
        void multiply(int64_t, int64_t, int64_t, const T*, int64_t, int64_t, const T*, int64_t,
                      T*, int64_t, cbool) const
        double squared_distance(const T*, const T*, int64_t) const
        void subtract_to_f32(float*, const T*, const T*, int64_t) const
        void subtract_to_f64(double*, const T*, const T*, int64_t) const
        void add_differences(T*, const T*, const T**, const T*, int64_t, int64_t) const
        int64_t push_row(const MarginView*, int64_t, const int32_t*, int64_t, T) const
        void softmax_sums(T*, int64_t, T, const T*, T, const T*, cbool, Softmax*) const
        cbool softmax_weights(T*, int64_t, int64_t, int64_t, const SoftmaxRows*, double*) const

    cppclass Tiles:
        const char* name
        TypedTiles[float] f32
        TypedTiles[double] f64
        double mixed_distance(const double*, const float*, int64_t) const
        int64_t screen(const LeafView*, int64_t, int64_t, const LeafView*, int64_t, int64_t,
                       cbool, cbool, Hit*) const
        uint64_t screen_row(const LeafView*, int64_t, int64_t, const LeafView*, int64_t, float) const
        double hinge_row(const Hinge*, double*, int64_t, double, const double*, double,
                         const double*, const double*, double*) const
        void largest_differences(const double*, const double*, int64_t, int64_t, int64_t,
                                 double*) const
        cbool gains_from_shorts() const
        void multiply_ahead(int64_t, int64_t, int64_t, const float*, int64_t, int64_t, const float*,
                            int64_t, float*, int64_t, cbool, const float*, int64_t) const
        void begin_rows(const MarginView*, const TargetView*, int64_t, int64_t) const
        void finish_rows(const MarginView*, const TargetView*, int64_t, int64_t) const

    const Tiles* supported_tiles(int)


cdef extern from * nogil:
    void __builtin_prefetch(const void*)
    int __builtin_ctzll(unsigned long long)


cdef const Tiles* active_tiles() noexcept nogil


cdef inline void prefetch(const floating* row, int64_t width) noexcept nogil:
    """Ask for the start of a row ahead of its use; the CPU streams the rest of a long one."""
    cdef int64_t offset
    for offset in range(0, min(width * <int64_t>sizeof(floating), 1024) + 48, 64):
        __builtin_prefetch(<const char*>row + offset)


cdef inline void multiply(
    const Tiles* tiles, int64_t m, int64_t n, int64_t k, const floating* a, int64_t a_row,
    int64_t a_col, const floating* b, int64_t ldb, floating* c, int64_t ldc, bint add,
) noexcept nogil:
    if floating is float:
        tiles.f32.multiply(m, n, k, a, a_row, a_col, b, ldb, c, ldc, add)
    else:
        tiles.f64.multiply(m, n, k, a, a_row, a_col, b, ldb, c, ldc, add)


cdef inline double squared_distance(
    const Tiles* tiles, const floating* a, const floating* b, int64_t width
) noexcept nogil:
    if floating is float:
        return tiles.f32.squared_distance(a, b, width)
    else:
        return tiles.f64.squared_distance(a, b, width)


cdef inline void add_differences(
    const Tiles* tiles, floating* out, const floating* row, const floating** others,
    const floating* weights, int64_t count, int64_t width,
) noexcept nogil:
    if floating is float:
        tiles.f32.add_differences(out, row, others, weights, count, width)
    else:
        tiles.f64.add_differences(out, row, others, weights, count, width)


cdef inline void softmax_sums(
    const Tiles* tiles, floating* dots, int64_t n, floating norm, const floating* norms,
    floating label, const floating* labels, bint are_numbers, Softmax* sums,
) noexcept nogil:
    if floating is float:
        tiles.f32.softmax_sums(dots, n, norm, norms, label, labels, are_numbers, sums)
    else:
        tiles.f64.softmax_sums(dots, n, norm, norms, label, labels, are_numbers, sums)


cdef inline bint softmax_weights(
    const Tiles* tiles, floating* dots, int64_t i, int64_t first, int64_t n, const SoftmaxRows* rows,
    double* weight_sum,
) noexcept nogil:
    if floating is float:
        return tiles.f32.softmax_weights(dots, i, first, n, rows, weight_sum)
    else:
        return tiles.f64.softmax_weights(dots, i, first, n, rows, weight_sum)
