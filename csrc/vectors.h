// The vector vocabulary of the tiles, in GCC and Clang's portable vector types.
#pragma once

#define MTML_INLINE inline __attribute__((always_inline))
// Accumulators stay in registers only if every loop over them is unrolled.
#define MTML_UNROLL _Pragma("GCC unroll 16")

constexpr int VECTOR_BYTES = MTML_VECTOR_BYTES;
// A register tile of TILE_ROWS x TILE_VECTORS accumulators leaves just enough for its operands.
constexpr int TILE_ROWS = 6;
constexpr int TILE_VECTORS = MTML_TILE_VECTORS;

template <class T, int BYTES>
struct VectorOf {
    typedef T type __attribute__((vector_size(BYTES)));
};
template <class T, int BYTES = VECTOR_BYTES>
using Vector = typename VectorOf<T, BYTES>::type;
using Floats = Vector<float>;
using Doubles = Vector<double>;
using Words = Vector<int32_t>;

template <class T>
constexpr int LANES = VECTOR_BYTES / sizeof(T);
constexpr int PANEL = TILE_VECTORS * LANES<float>;  // columns of a float32 tile

template <class V, class T>
MTML_INLINE V load(const T* source) {
    V v;
    __builtin_memcpy(&v, source, sizeof v);
    return v;
}

template <class V, class T>
MTML_INLINE void store(T* target, V v) {
    __builtin_memcpy(target, &v, sizeof v);
}

// Subtracting zero is exact and is optimised away; adding it is not, because of -0.
template <class V, class T>
MTML_INLINE V splat(T value) {
    return value - V{};
}

template <class V>
MTML_INLINE V larger(V a, V b) {
    return a > b ? a : b;
}

template <class V>
MTML_INLINE V smaller(V a, V b) {
    return a < b ? a : b;
}

// Combines the lanes pairwise, half against half, until LEFT bytes remain.
template <class T, int LEFT, int BYTES = VECTOR_BYTES, class Op>
MTML_INLINE Vector<T, LEFT> fold_to(Vector<T, BYTES> v, Op op) {
    if constexpr (BYTES == LEFT) {
        return v;
    } else {
        Vector<T, BYTES / 2> halves[2];
        __builtin_memcpy(halves, &v, sizeof v);
        return fold_to<T, LEFT, BYTES / 2>(op(halves[0], halves[1]), op);
    }
}

template <class T, class Op>
MTML_INLINE T fold(Vector<T> v, Op op) {
    const auto pair = fold_to<T, 2 * sizeof(T)>(v, op);
    return op(pair[0], pair[1]);
}

template <class T>
MTML_INLINE T lane_sum(Vector<T> v) {
    return fold<T>(v, [](auto a, auto b) { return a + b; });
}

template <int FIRST, class V, int... LANE>
MTML_INLINE V alternate_lanes(V a, V b, std::integer_sequence<int, LANE...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, (FIRST + 2 * LANE)...);
#else
    return __builtin_shuffle(a, b, decltype(a < b){(FIRST + 2 * LANE)...});
#endif
}

// Every other lane of a and then of b, from lane FIRST on.
template <int FIRST, class V>
MTML_INLINE V alternate_lanes(V a, V b) {
    return alternate_lanes<FIRST>(a, b, std::make_integer_sequence<int, sizeof a / sizeof a[0]>());
}

// COUNT vectors side by side in one, each summed down to its share of the lanes.
template <int COUNT, class V>
MTML_INLINE V side_by_side(const V* v) {
    if constexpr (COUNT == 1) {
        return v[0];
    } else {
        const V a = side_by_side<COUNT / 2>(v), b = side_by_side<COUNT / 2>(v + COUNT / 2);
        return alternate_lanes<0>(a, b) + alternate_lanes<1>(a, b);
    }
}

// The four columns of a table that has a row for each lane.
template <class T>
MTML_INLINE void load_columns(const T* table, Vector<T> (&columns)[4]) {
    Vector<T> v[4];
    MTML_UNROLL for (int i = 0; i < 4; ++i) v[i] = load<Vector<T>>(table + i * LANES<T>);
    const Vector<T> halves[2][2] = {{alternate_lanes<0>(v[0], v[1]), alternate_lanes<0>(v[2], v[3])},
                                    {alternate_lanes<1>(v[0], v[1]), alternate_lanes<1>(v[2], v[3])}};
    MTML_UNROLL for (int i = 0; i < 2; ++i) {
        columns[i] = alternate_lanes<0>(halves[i][0], halves[i][1]);
        columns[i + 2] = alternate_lanes<1>(halves[i][0], halves[i][1]);
    }
}

template <class T>
MTML_INLINE T lane_max(Vector<T> v) {
    return fold<T>(v, [](auto a, auto b) { return larger(a, b); });
}

// One bit for each lane whose sign is clear. Vector types have no portable way to say this.
MTML_INLINE uint64_t non_negative_lanes(Floats v) {
#if MTML_VECTOR_BYTES == 64 && defined(__AVX512DQ__)
    return _mm512_movepi32_mask((__m512i)v) ^ 0xffffu;
#elif MTML_VECTOR_BYTES == 32 && defined(__AVX2__)
    return _mm256_movemask_ps(v) ^ 0xffu;
#elif MTML_VECTOR_BYTES == 16 && defined(__SSE2__)
    return _mm_movemask_ps(v) ^ 0xfu;
#else
    Vector<int32_t> bits;
    MTML_UNROLL for (int lane = 0; lane < LANES<float>; ++lane) bits[lane] = 1 << lane;
    return lane_sum<int32_t>(bits & ((Vector<int32_t>)v >= 0));
#endif
}

MTML_INLINE uint64_t non_negative_lanes(Doubles v) {
    uint64_t bits = 0;
    MTML_UNROLL for (int lane = 0; lane < LANES<double>; ++lane)
        bits |= uint64_t(!__builtin_signbit(v[lane])) << lane;
    return bits;
}

// Runs `step` on whole vectors of columns, then on the single columns that remain.
template <class T = double, class Step>
MTML_INLINE void each_column(int64_t n, Step step) {
    int64_t j = 0;
    for (; j + LANES<T> <= n; j += LANES<T>) step(j, Vector<T>{});
    for (; j < n; ++j) step(j, T{});
}

// A sum that takes both whole vectors and single columns.
template <class T>
struct TotalOf {
    Vector<T> lanes = {};
    T rest = 0;
    MTML_INLINE void add(Vector<T> v) { lanes += v; }
    MTML_INLINE void add(T v) { rest += v; }
    MTML_INLINE T value() const { return lane_sum<T>(lanes) + rest; }
};
using Total = TotalOf<double>;
