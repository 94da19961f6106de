// A matrix product for blocks that fit in cache. Each entry is summed in the order of k, so
// its bits do not depend on which other rows are in the call.
#pragma once

// acc += A B for ROWS rows of A, found at `offsets`, and COUNT vectors of B. This is the one inner
// loop behind every product and every tile of distances.
template <int ROWS, int COUNT, class V, class T>
MTML_INLINE void accumulate(V (&acc)[ROWS][COUNT], int64_t k, const T* a,
                            const int64_t (&offsets)[ROWS], int64_t a_col, const T* b,
                            int64_t ldb) {
    constexpr int W = sizeof(V) / sizeof(T);
    _Pragma("GCC unroll 4") for (int64_t p = 0; p < k; ++p, a += a_col, b += ldb) {
        V columns[COUNT];
        MTML_UNROLL for (int j = 0; j < COUNT; ++j) columns[j] = load<V>(b + j * W);
        MTML_UNROLL for (int i = 0; i < ROWS; ++i) {
            const V entry = splat<V>(a[offsets[i]]);
            MTML_UNROLL for (int j = 0; j < COUNT; ++j) acc[i][j] += entry * columns[j];
        }
    }
}

// Memory that is asked for a little at each step of a product. In a burst, it would stall the CPU.
struct Stream {
    uintptr_t next;
    int64_t stride;
};

template <class T>
struct Product {
    int64_t m, k;
    const T* a;
    int64_t a_row, a_col;
    const T* b;
    int64_t ldb;
    T* c;
    int64_t ldc;
    bool add;
    Stream* stream;  // may be null
};

template <int ROWS, int COUNT, class V, class T>
MTML_INLINE void multiply_tile(const Product<T>& p, int64_t row) {
    constexpr int W = sizeof(V) / sizeof(T);
    T* c = p.c + row * p.ldc;
    V acc[ROWS][COUNT];
    int64_t offsets[ROWS];
    MTML_UNROLL for (int i = 0; i < ROWS; ++i) {
        offsets[i] = i * p.a_row;
        MTML_UNROLL for (int j = 0; j < COUNT; ++j)
            acc[i][j] = p.add ? load<V>(c + i * p.ldc + j * W) : V{};
    }
    const T *a = p.a + row * p.a_row, *b = p.b;
    if (sizeof(T) == 4 && ROWS > 1 && p.stream) {
        uintptr_t next = p.stream->next;
        _Pragma("GCC unroll 4") for (int64_t q = 0; q < p.k; ++q, a += p.a_col, b += p.ldb) {
            __builtin_prefetch((const void*)next, 0, 2);
            next += p.stream->stride;
            accumulate(acc, 1, a, offsets, p.a_col, b, p.ldb);
        }
        p.stream->next = next;
    } else {
        accumulate(acc, p.k, a, offsets, p.a_col, b, p.ldb);
    }
    MTML_UNROLL for (int i = 0; i < ROWS; ++i)
        MTML_UNROLL for (int j = 0; j < COUNT; ++j) store(c + i * p.ldc + j * W, acc[i][j]);
}

// Steps of k in one panel of B: 16 KiB, half of a small L1 cache.
constexpr int64_t PANEL_DEPTH = 16384 / (TILE_VECTORS * VECTOR_BYTES);

template <int COUNT, class V, class T>
void multiply_panel(Product<T> p) {
    constexpr int W = sizeof(V) / sizeof(T);
    // Rows of B at a wide stride collide in cache; a copy pays once it serves a few tiles.
    alignas(64) T panel[PANEL_DEPTH * COUNT * W];
    if (p.m >= 4 * TILE_ROWS && p.k * p.ldb * sizeof(T) > 16384) {
        for (int64_t q = 0; q < p.k; ++q)
            __builtin_memcpy(panel + q * COUNT * W, p.b + q * p.ldb, COUNT * sizeof(V));
        p.b = panel;
        p.ldb = COUNT * W;
    }
    // Two rows cannot hide the latency of a multiply-add, so eight are split four and four.
    int64_t row = 0;
    for (; p.m - row >= TILE_ROWS && p.m - row != 8; row += TILE_ROWS)
        multiply_tile<TILE_ROWS, COUNT, V>(p, row);
    for (; p.m - row >= 4; row += 4) multiply_tile<4, COUNT, V>(p, row);
    for (; row < p.m; ++row) multiply_tile<1, COUNT, V>(p, row);
}

// Covers n columns with the widest panels that fit, then narrower ones, down to single columns.
template <int COUNT, int BYTES, class T>
void multiply_columns(Product<T> p, int64_t n) {
    constexpr int COLUMNS = COUNT * BYTES / sizeof(T);
    for (; n >= COLUMNS; n -= COLUMNS, p.b += COLUMNS, p.c += COLUMNS) {
        if constexpr (BYTES == sizeof(T))
            multiply_panel<COUNT, T>(p);
        else
            multiply_panel<COUNT, Vector<T, BYTES>>(p);
    }
    if constexpr (COUNT > 1)
        multiply_columns<COUNT / 2, BYTES>(p, n);
    else if constexpr (BYTES > sizeof(T))
        multiply_columns<1, BYTES / 2>(p, n);
}

template <class T>
void multiply_panels(const Product<T>& whole, int64_t n) {
    for (int64_t q = 0; q < whole.k; q += PANEL_DEPTH) {
        Product<T> p = whole;
        p.k = smaller(whole.k - q, PANEL_DEPTH);
        p.a += q * p.a_col, p.b += q * p.ldb, p.add |= q > 0;
        multiply_columns<TILE_VECTORS, VECTOR_BYTES>(p, n);
    }
}

template <class T>
void multiply(int64_t m, int64_t n, int64_t k, const T* a, int64_t a_row, int64_t a_col,
              const T* b, int64_t ldb, T* c, int64_t ldc, bool add) {
    multiply_panels<T>({m, k, a, a_row, a_col, b, ldb, c, ldc, add, nullptr}, n);
}

void multiply_ahead(int64_t m, int64_t n, int64_t k, const float* a, int64_t a_row, int64_t a_col,
                    const float* b, int64_t ldb, float* c, int64_t ldc, bool add, const float* next,
                    int64_t n_next) {
    const int64_t n_steps = (m + TILE_ROWS - 1) / TILE_ROWS * ((n + PANEL - 1) / PANEL) * k;
    Stream stream = {uintptr_t(next), (4 * n_next + n_steps) / (n_steps + 1)};
    multiply_panels<float>({m, k, a, a_row, a_col, b, ldb, c, ldc, add, &stream}, n);
}
