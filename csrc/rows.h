// Operations on a few rows.
#pragma once

template <class T>
MTML_INLINE Doubles load_as_doubles(const T* source) {
    return __builtin_convertvector((load<Vector<T, LANES<double> * sizeof(T)>>(source)), Doubles);
}

template <class T, class U = T>
double squared_distance(const T* a, const U* b, int64_t width) {
    constexpr int W = LANES<double>;
    Doubles sums[2] = {};
    int64_t k = 0;
    for (; k + 2 * W <= width; k += 2 * W) {
        MTML_UNROLL for (int j = 0; j < 2; ++j) {
            const Doubles delta = load_as_doubles(a + k + j * W) - load_as_doubles(b + k + j * W);
            sums[j] += delta * delta;
        }
    }
    double sum = lane_sum<double>(sums[0] + sums[1]);
    for (; k < width; ++k) {
        const double delta = double(a[k]) - double(b[k]);
        sum += delta * delta;
    }
    return sum;
}

// The difference is taken in the wider of the two types.
template <class Out, class T>
void subtract(Out* __restrict out, const T* a, const T* b, int64_t width) {
    using Wide = decltype(Out() + T());
    for (int64_t k = 0; k < width; ++k) out[k] = Out(Wide(a[k]) - Wide(b[k]));
}

// Covers the columns from k on: COUNT vectors at a time, then fewer, then single columns.
template <int COUNT, class V, class T>
MTML_INLINE void add_columns(T* out, const T* row, const T* const* others, const T* weights,
                             int64_t count, int64_t k, int64_t width) {
    constexpr int W = sizeof(V) / sizeof(T);
    for (; k + COUNT * W <= width; k += COUNT * W) {
        V sums[COUNT], own[COUNT];
        MTML_UNROLL for (int j = 0; j < COUNT; ++j) {
            sums[j] = load<V>(out + k + j * W);
            own[j] = load<V>(row + k + j * W);
        }
        for (int64_t p = 0; p < count; ++p) {
            // Vectorised along p, the loop would fuse only some multiply-adds, and so the bits
            // would depend on where the list was cut.
            asm volatile("");
            MTML_UNROLL for (int j = 0; j < COUNT; ++j)
                sums[j] += weights[p] * (own[j] - load<V>(others[p] + k + j * W));
        }
        MTML_UNROLL for (int j = 0; j < COUNT; ++j) store(out + k + j * W, sums[j]);
    }
    if constexpr (COUNT > 1)
        add_columns<COUNT / 2, V>(out, row, others, weights, count, k, width);
    else if constexpr (W > 2)
        add_columns<1, Vector<T, sizeof(V) / 2>>(out, row, others, weights, count, k, width);
    else if constexpr (W > 1)
        add_columns<1, T>(out, row, others, weights, count, k, width);
}

template <class T>
void add_differences(T* out, const T* row, const T* const* others, const T* weights, int64_t count,
                     int64_t width) {
    add_columns<4, Vector<T>>(out, row, others, weights, count, 0, width);
}
