// Finds the pairs of rows that may lie within reach of each other, and never misses one.
//
// Most pairs are discarded unseen: projected on any unit vector, two rows are no farther apart than
// they really are. The vector joins the centres of two blocks, and then of two leaves.
// Distances use |a|^2 + |b|^2 - 2 a.b in float32, which cancels badly for close rows. The norms
// and errors in LeafView carry slack for that; callers recheck each hit by direct subtraction.
#pragma once

constexpr int PANEL = TILE_VECTORS * LANES<float>;
constexpr int LEAF_VECTORS = LEAF / LANES<float>;

struct Leaf {
    const float *coords, *norms, *reach, *radius;
    float error;
    int first_slot;
};

MTML_INLINE Leaf leaf_at(const LeafView& v, int64_t first, int64_t leaf) {
    return {v.coords + leaf * v.width * LEAF, v.norms + leaf * LEAF,
            v.reach + leaf * LEAF, v.radius + leaf * LEAF, v.errors[leaf],
            int(leaf - first) * LEAF};
}

// A unit vector from the centre of leaves [a0, a1) to that of [b0, b1); zero if they coincide.
struct Direction {
    float unit[GAP_WIDTH];

    MTML_INLINE Direction(const LeafView& a, int64_t a0, int64_t a1, const LeafView& b, int64_t b0,
                          int64_t b1) {
        using Quad = Vector<float, 16>;
        constexpr int QUADS = GAP_WIDTH / 4;
        Quad sums[QUADS] = {}, squares = {};
        for (int64_t leaf = a0; leaf < a1; ++leaf)
            MTML_UNROLL for (int q = 0; q < QUADS; ++q)
                sums[q] -= float(b1 - b0) * load<Quad>(a.centres + leaf * GAP_WIDTH + 4 * q);
        for (int64_t leaf = b0; leaf < b1; ++leaf)
            MTML_UNROLL for (int q = 0; q < QUADS; ++q)
                sums[q] += float(a1 - a0) * load<Quad>(b.centres + leaf * GAP_WIDTH + 4 * q);
        MTML_UNROLL for (int q = 0; q < QUADS; ++q) squares += sums[q] * sums[q];
        const float norm = (squares[0] + squares[1]) + (squares[2] + squares[3]);
        const float scale = norm > 1e-30f ? 1 / __builtin_sqrtf(norm) : 0;
        MTML_UNROLL for (int q = 0; q < QUADS; ++q) store(unit + 4 * q, sums[q] * scale);
    }
};

// How far a leaf's rows, and their radii, extend towards the other side along a direction.
struct Extent {
    float rows, radii;
};

struct Shadow {
    Floats along[LEAF_VECTORS];
    Extent extent;

    MTML_INLINE Shadow(const Leaf& leaf, const Direction& direction, float sign, int64_t width) {
        constexpr int COUNT = LEAF_VECTORS < 8 ? LEAF_VECTORS : 8;
        Floats rows = splat<Floats>(-__builtin_inff()), radii = rows;
        MTML_UNROLL for (int first = 0; first < LEAF_VECTORS; first += COUNT) {
            Floats acc[1][COUNT] = {};
            const int column = first * LANES<float>;
            accumulate(acc, smaller<int64_t>(width, GAP_WIDTH), direction.unit, {0}, 1,
                       leaf.coords + column, LEAF);
            MTML_UNROLL for (int j = 0; j < COUNT; ++j) {
                const Floats p = along[first + j] = sign * acc[0][j] + leaf.error;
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
template <int ROWS>
MTML_INLINE Hit* screen_tile(int64_t width, const Leaf& a, const int64_t (&rows)[ROWS], const Leaf& b,
                             int column, Hit* hits) {
    constexpr int W = LANES<float>;
    // Starting from the norms leaves minus half the squared distance in each accumulator.
    Floats acc[ROWS][TILE_VECTORS];
    MTML_UNROLL for (int i = 0; i < ROWS; ++i)
        MTML_UNROLL for (int j = 0; j < TILE_VECTORS; ++j)
            acc[i][j] = load<Floats>(b.norms + column + j * W) + a.norms[rows[i]];
    accumulate(acc, width, a.coords, rows, LEAF, b.coords + column, LEAF);
    Vector<int32_t> signs = ~Vector<int32_t>{};
    MTML_UNROLL for (int i = 0; i < ROWS; ++i) {
        MTML_UNROLL for (int j = 0; j < TILE_VECTORS; ++j) {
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
template <int ROWS>
__attribute__((noinline)) Hit* screen_strip(int64_t width, const Leaf& a, uint64_t& a_rows, const Leaf& b,
                  uint64_t b_rows, Hit* hits) {
    int64_t rows[ROWS];
    MTML_UNROLL for (int i = 0; i < ROWS; ++i, a_rows &= a_rows - 1)
        rows[i] = __builtin_ctzll(a_rows);
    for (int column = 0; column < LEAF; column += PANEL)
        if (b_rows >> column << (LEAF - PANEL)) hits = screen_tile(width, a, rows, b, column, hits);
    return hits;
}

MTML_INLINE Hit* screen_leaves(int64_t width, const Leaf& a, uint64_t a_rows, const Leaf& b,
                               uint64_t b_rows, Hit* hits) {
    // One more row costs less than a strip of its own, and there is always one to add.
    int count = __builtin_popcountll(a_rows);
    if (count % 2) a_rows |= a_rows + 1, ++count;
    for (; count >= TILE_ROWS && count != 8; count -= TILE_ROWS)
        hits = screen_strip<TILE_ROWS>(width, a, a_rows, b, b_rows, hits);
    for (; count >= 4; count -= 4) hits = screen_strip<4>(width, a, a_rows, b, b_rows, hits);
    return count ? screen_strip<2>(width, a, a_rows, b, b_rows, hits) : hits;
}

int64_t screen(const LeafView* a, int64_t a0, int64_t a1, const LeafView* b, int64_t b0, int64_t b1,
               bool triangle, bool prune, Hit* hits) {
    const int64_t width = a->width;
    Extent a_extents[BLOCK_LEAVES] = {}, b_extents[BLOCK_LEAVES] = {};
    if (prune && !triangle) {
        const Direction direction(*a, a0, a1, *b, b0, b1);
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
                const Direction direction(*a, i, i + 1, *b, j, j + 1);
                const Shadow near(left, direction, 1, width), far(right, direction, -1, width);
                if (apart(near.extent, far.extent)) continue;
                left_rows = near.rows_near(left, far.extent);
                right_rows = far.rows_near(right, near.extent);
            }
            end = screen_leaves(width, left, left_rows, right, right_rows, end);
        }
    }
    return end - hits;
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
