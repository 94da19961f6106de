// Finds the pairs of rows that may lie within reach of each other, and never misses one.
//
// Most pairs are discarded unseen: projected on any unit vector, two rows are no farther apart than
// they really are. The vector joins the centres of two blocks, and then of two leaves.
// Distances use |a|^2 + |b|^2 - 2 a.b, with a.b in float32 or from int16, which cancels badly for
// close rows. The norms and errors in LeafView carry slack for that; callers recheck each hit by
// direct subtraction.
#pragma once

constexpr int LEAF_VECTORS = LEAF / LANES<float>;

struct Leaf {
    const float *coords, *norms, *reach, *radius;
    float error;
    int first_slot;
    const int32_t* shorts;
    const float* steps;
};

MTML_INLINE Leaf leaf_at(const LeafView& v, int64_t first, int64_t leaf) {
    return {v.coords + leaf * v.width * LEAF, v.norms + leaf * LEAF,
            v.reach + leaf * LEAF, v.radius + leaf * LEAF, v.errors[leaf],
            int(leaf - first) * LEAF,
            v.shorts ? v.shorts + leaf * ((v.width + 1) / 2) * LEAF : nullptr,
            v.shorts ? v.steps + leaf * LEAF : nullptr};
}

// VNNI multiplies and adds twice as many int16 as FMA does float32. Other CPUs gain nothing.
#if MTML_VECTOR_BYTES == 64 && defined(__AVX512F__)
constexpr bool HAS_SHORTS = true;
bool gains_from_shorts() { return __builtin_cpu_supports("avx512vnni"); }

// The dot products of ROWS rows of shorts, found at `offsets`, with a leaf's, in the first's steps.
template <int ROWS>
MTML_INLINE void short_dots(Floats (&dots)[ROWS][LEAF_VECTORS], int64_t width, const int32_t* a,
                            const int64_t (&offsets)[ROWS], int64_t a_col, const Leaf& leaf) {
    constexpr int W = LANES<float>;
    Words sums[ROWS][LEAF_VECTORS] = {};
    const int32_t *b = leaf.shorts, *end = b + (width + 1) / 2 * LEAF;
    do {
        Words columns[LEAF_VECTORS];
        MTML_UNROLL for (int j = 0; j < LEAF_VECTORS; ++j) columns[j] = load<Words>(b + j * W);
        MTML_UNROLL for (int i = 0; i < ROWS; ++i) {
            const Words entry = splat<Words>(load<int32_t>(a + offsets[i]));
            // As assembly it needs no flag, which would let VNNI into the rest of this level.
            MTML_UNROLL for (int j = 0; j < LEAF_VECTORS; ++j) {
                Words sum = sums[i][j];
                asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(entry), "v"(columns[j]));
                sums[i][j] = sum;
            }
        }
        a += a_col, b += LEAF;
    } while (b != end);
    MTML_UNROLL for (int i = 0; i < ROWS; ++i)
        MTML_UNROLL for (int j = 0; j < LEAF_VECTORS; ++j)
            dots[i][j] = __builtin_convertvector(sums[i][j], Floats) * load<Floats>(leaf.steps + j * W);
}
#else
constexpr bool HAS_SHORTS = false;
bool gains_from_shorts() { return false; }
#endif

// A unit vector from the centre of leaves [a0, a1) to that of [b0, b1); zero if they coincide.
template <bool SHORTS>
struct Direction {
    static constexpr float LENGTH = SHORTS ? 32000 : 1;
    float unit[GAP_WIDTH];
    int32_t shorts[GAP_WIDTH / 2];  // rounded towards zero, so that it grows no longer

    MTML_INLINE Direction(const LeafView& a, int64_t a0, int64_t a1, const LeafView& b, int64_t b0,
                          int64_t b1) {
        constexpr int W = LANES<float>, COUNT = GAP_WIDTH / W;
        Floats sums[COUNT] = {}, squares = {};
        for (int64_t leaf = a0; leaf < a1; ++leaf)
            MTML_UNROLL for (int q = 0; q < COUNT; ++q)
                sums[q] -= float(b1 - b0) * load<Floats>(a.centres + leaf * GAP_WIDTH + W * q);
        for (int64_t leaf = b0; leaf < b1; ++leaf)
            MTML_UNROLL for (int q = 0; q < COUNT; ++q)
                sums[q] += float(a1 - a0) * load<Floats>(b.centres + leaf * GAP_WIDTH + W * q);
        MTML_UNROLL for (int q = 0; q < COUNT; ++q) squares += sums[q] * sums[q];
        const float norm = lane_sum<float>(squares);
        const float scale = norm > 1e-30f ? LENGTH / __builtin_sqrtf(norm) : 0;
        MTML_UNROLL for (int q = 0; q < COUNT; ++q) {
            if constexpr (SHORTS) {
                const Words whole = __builtin_convertvector(sums[q] * scale, Words);
                store(shorts + W / 2 * q, __builtin_convertvector(whole, Vector<int16_t, 2 * W>));
            } else {
                store(unit + W * q, sums[q] * scale);
            }
        }
    }
};

// How far a leaf's rows, and their radii, extend towards the other side along a direction.
struct Extent {
    float rows, radii;
};

struct Shadow {
    Floats along[LEAF_VECTORS];
    Extent extent;

    template <bool SHORTS>
    MTML_INLINE Shadow(const Leaf& leaf, const Direction<SHORTS>& direction, float sign, int64_t width) {
        width = smaller<int64_t>(width, GAP_WIDTH);
        constexpr int COUNT = LEAF_VECTORS < 8 ? LEAF_VECTORS : 8;
        const int64_t offsets[1] = {};
        Floats rows = splat<Floats>(-__builtin_inff()), radii = rows;
        MTML_UNROLL for (int first = 0; first < LEAF_VECTORS; first += COUNT) {
            Floats acc[1][COUNT] = {};
            const int column = first * LANES<float>;
            if constexpr (SHORTS)
                short_dots(acc, width, direction.shorts, offsets, 1, leaf);
            else
                accumulate(acc, width, direction.unit, offsets, 1, leaf.coords + column, LEAF);
            MTML_UNROLL for (int j = 0; j < COUNT; ++j) {
                const Floats p = along[first + j] = sign / direction.LENGTH * acc[0][j] + leaf.error;
                rows = larger(rows, p);
                radii = larger(radii, p + load<Floats>(leaf.radius + column + j * LANES<float>));
            }
        }
        extent = {lane_max<float>(rows), lane_max<float>(radii)};
    }

    // One bit for each row that reaches the other side, or is reached by it.
    MTML_INLINE uint64_t rows_near(const Leaf& leaf, Extent other) const {
        uint64_t near = 0;
        MTML_UNROLL for (int j = 0; j < LEAF_VECTORS; ++j) {
            const Floats own = load<Floats>(leaf.radius + j * LANES<float>) + other.rows;
            const Floats overlap = along[j] + larger(own, splat<Floats>(other.radii));
            near |= non_negative_lanes(overlap) << (j * LANES<float>);
        }
        return near;
    }
};

MTML_INLINE bool apart(Extent a, Extent b) { return a.radii + b.rows < 0 && a.rows + b.radii < 0; }

// Lists the hits of a tile. Most tiles have none, so this stays out of the hot loop's way.
__attribute__((noinline)) Hit* list_hits(const float (*closeness)[PANEL], int n_rows, const Leaf& a,
                                         const int64_t* rows, const Leaf& b, int column, Hit* hits) {
    constexpr int W = LANES<float>;
    uint64_t lanes[TILE_ROWS];
    unsigned rows_hit = 0;
    for (int i = 0; i < n_rows; ++i) {
        lanes[i] = 0;
        MTML_UNROLL for (int j = 0; j < TILE_VECTORS; ++j) {
            const Floats reach =
                larger(splat<Floats>(a.reach[rows[i]]), load<Floats>(b.reach + column + j * W));
            lanes[i] |= non_negative_lanes(load<Floats>(closeness[i] + j * W) + reach) << (j * W);
        }
        rows_hit |= unsigned(lanes[i] != 0) << i;
    }
    for (; rows_hit; rows_hit &= rows_hit - 1) {
        const int i = __builtin_ctz(rows_hit);
        for (uint64_t left = lanes[i]; left; left &= left - 1) {
            const int lane = __builtin_ctzll(left);
            *hits++ = {uint16_t(a.first_slot + rows[i]), uint16_t(b.first_slot + column + lane),
                       -2 * closeness[i][lane]};
        }
    }
    return hits;
}

// ROWS rows of `a` against the PANEL rows of `b` from `column` on.
template <bool SHORTS, int ROWS>
MTML_INLINE Hit* screen_tile(int64_t width, const Leaf& a, const int64_t (&rows)[ROWS], const Leaf& b,
                             int column, Hit* hits) {
    constexpr int W = LANES<float>;
    Floats acc[ROWS][TILE_VECTORS] = {};
    if constexpr (SHORTS)
        short_dots(acc, width, a.shorts, rows, LEAF, b);
    else
        accumulate(acc, width, a.coords, rows, LEAF, b.coords + column, LEAF);
    Vector<int32_t> signs = ~Vector<int32_t>{};
    MTML_UNROLL for (int i = 0; i < ROWS; ++i) {
        MTML_UNROLL for (int j = 0; j < TILE_VECTORS; ++j) {
            // Adding the norms leaves minus half the squared distance.
            acc[i][j] = acc[i][j] * (SHORTS ? a.steps[rows[i]] : 1) +
                        load<Floats>(b.norms + column + j * W) + a.norms[rows[i]];
            const Floats reach =
                larger(splat<Floats>(a.reach[rows[i]]), load<Floats>(b.reach + column + j * W));
            signs &= (Vector<int32_t>)(acc[i][j] + reach);
        }
    }
    if (__builtin_expect(!non_negative_lanes((Floats)signs), 1)) return hits;
    float closeness[ROWS][PANEL];
    MTML_UNROLL for (int i = 0; i < ROWS; ++i)
        MTML_UNROLL for (int j = 0; j < TILE_VECTORS; ++j) store(closeness[i] + j * W, acc[i][j]);
    return list_hits(closeness, ROWS, a, rows, b, column, hits);
}

// The next ROWS rows of `a_rows` against each panel of `b` that holds one of `b_rows`.
template <bool SHORTS, int ROWS>
__attribute__((noinline)) Hit* screen_strip(int64_t width, const Leaf& a, uint64_t& a_rows, const Leaf& b,
                  uint64_t b_rows, Hit* hits) {
    int64_t rows[ROWS];
    MTML_UNROLL for (int i = 0; i < ROWS; ++i, a_rows &= a_rows - 1)
        rows[i] = __builtin_ctzll(a_rows);
    for (int column = 0; column < LEAF; column += PANEL)
        if (b_rows >> column << (LEAF - PANEL))
            hits = screen_tile<SHORTS>(width, a, rows, b, column, hits);
    return hits;
}

template <bool SHORTS>
MTML_INLINE Hit* screen_leaves(int64_t width, const Leaf& a, uint64_t a_rows, const Leaf& b,
                               uint64_t b_rows, Hit* hits) {
    // One more row costs less than a strip of its own, and there is always one to add.
    int count = __builtin_popcountll(a_rows);
    if (count % 2) a_rows |= a_rows + 1, ++count;
    for (; count >= TILE_ROWS && count != 8; count -= TILE_ROWS)
        hits = screen_strip<SHORTS, TILE_ROWS>(width, a, a_rows, b, b_rows, hits);
    for (; count >= 4; count -= 4)
        hits = screen_strip<SHORTS, 4>(width, a, a_rows, b, b_rows, hits);
    return count ? screen_strip<SHORTS, 2>(width, a, a_rows, b, b_rows, hits) : hits;
}

template <bool SHORTS>
int64_t screen_blocks(const LeafView* a, int64_t a0, int64_t a1, const LeafView* b, int64_t b0,
                      int64_t b1, bool triangle, bool prune, Hit* hits) {
    const int64_t width = a->width;
    Extent a_extents[BLOCK_LEAVES] = {}, b_extents[BLOCK_LEAVES] = {};
    if (prune && !triangle) {
        const Direction<SHORTS> direction(*a, a0, a1, *b, b0, b1);
        for (int64_t i = a0; i < a1; ++i)
            a_extents[i - a0] = Shadow(leaf_at(*a, a0, i), direction, 1, width).extent;
        for (int64_t j = b0; j < b1; ++j)
            b_extents[j - b0] = Shadow(leaf_at(*b, b0, j), direction, -1, width).extent;
    }
    Hit* end = hits;
    for (int64_t i = a0; i < a1; ++i) {
        const Leaf left = leaf_at(*a, a0, i);
        for (int64_t j = triangle ? i : b0; j < b1; ++j) {
            if (apart(a_extents[i - a0], b_extents[j - b0])) continue;
            const Leaf right = leaf_at(*b, b0, j);
            uint64_t left_rows = ~uint64_t(0), right_rows = left_rows;
            if (prune) {
                const Direction<SHORTS> direction(*a, i, i + 1, *b, j, j + 1);
                const Shadow near(left, direction, 1, width), far(right, direction, -1, width);
                if (apart(near.extent, far.extent)) continue;
                left_rows = near.rows_near(left, far.extent);
                right_rows = far.rows_near(right, near.extent);
            }
            // Strips skip single rows, but panels only whole ones: the side with fewer goes in strips.
            if (__builtin_popcountll(left_rows) <= __builtin_popcountll(right_rows)) {
                end = screen_leaves<SHORTS>(width, left, left_rows, right, right_rows, end);
                continue;
            }
            Hit* hit = end;
            end = screen_leaves<SHORTS>(width, right, right_rows, left, left_rows, end);
            for (; hit < end; ++hit) *hit = {hit->b, hit->a, hit->bound};
        }
    }
    return end - hits;
}

int64_t screen(const LeafView* a, int64_t a0, int64_t a1, const LeafView* b, int64_t b0, int64_t b1,
               bool triangle, bool prune, Hit* hits) {
    const auto run = a->shorts && b->shorts ? screen_blocks<HAS_SHORTS> : screen_blocks<false>;
    return run(a, a0, a1, b, b0, b1, triangle, prune, hits);
}

uint64_t screen_row(const LeafView* a, int64_t a_leaf, int64_t slot, const LeafView* b, int64_t b_leaf,
                    float reach) {
    constexpr int W = LANES<float>, COUNT = LEAF_VECTORS < 8 ? LEAF_VECTORS : 8;
    const Leaf left = leaf_at(*a, a_leaf, a_leaf), right = leaf_at(*b, b_leaf, b_leaf);
    uint64_t near = 0;
    MTML_UNROLL for (int column = 0; column < LEAF; column += COUNT * W) {
        Floats acc[1][COUNT];
        MTML_UNROLL for (int j = 0; j < COUNT; ++j)
            acc[0][j] = load<Floats>(right.norms + column + j * W) + left.norms[slot];
        accumulate(acc, a->width, left.coords, {slot}, LEAF, right.coords + column, LEAF);
        MTML_UNROLL for (int j = 0; j < COUNT; ++j)
            near |= non_negative_lanes(acc[0][j] + reach) << (column + j * W);
    }
    return near;
}
