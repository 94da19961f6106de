// The large-margin loss, from one row's side: it reads the row's targets and candidates, and writes
// only the row's own sums. Terms are added in the order of the list, so no bit depends on how a
// list is cut.
#pragma once

constexpr int STRETCH = 64;  // candidates measured before any is used: their rows stay in L1

// Partners lie anywhere in Z, so these loops wait on memory unless rows are asked for early.
template <class T>
MTML_INLINE void ask_for(const T* row) {
    MTML_UNROLL for (int k = 0; k < 32; k += 64 / sizeof(T)) __builtin_prefetch(row + k);
}

// The squared distances to the candidates. Up to a whole vector, the rest are infinite.
template <class T>
MTML_INLINE void measure(const MarginView& m, int64_t row, const int32_t* others, int count,
                         T* distances) {
    using V = Vector<T>;
    // A group of candidates shares the loads of the row. Entries past the list's end are rows too.
    constexpr int W = LANES<T>, GROUP = W < 4 ? W : 4;
    const T *Z = (const T*)m.Z, *own = Z + row * m.rank;
    const int64_t whole = m.rank / W * W;
    V groups[(STRETCH + W) / GROUP], *next = groups, lanes;
    for (int p = 0; p < count; p += GROUP) {
        const T* group[GROUP];
        MTML_UNROLL for (int g = 0; g < GROUP; ++g) {
            group[g] = Z + others[p + g] * m.rank;
            const int64_t later = others[p + g + LOOK_AHEAD - GROUP];
            ask_for(Z + later * m.rank);
            __builtin_prefetch((const T*)m.margins + later * m.stride);
        }
        V sums[GROUP] = {};
        for (int64_t k = 0; k < whole; k += W) {
            MTML_UNROLL for (int g = 0; g < GROUP; ++g) {
                const V delta = load<V>(own + k) - load<V>(group[g] + k);
                sums[g] += delta * delta;
            }
        }
        *next++ = side_by_side<GROUP>(sums);
    }
    MTML_UNROLL for (int g = 0; g < W / GROUP; ++g) next[g] = V{};
    MTML_UNROLL for (int lane = 0; lane < W; ++lane) lanes[lane] = lane;
    for (int p = 0; p < count; p += W)
        store(distances + p, lanes < T(count - p) ? side_by_side<W / GROUP>(groups + p / GROUP)
                                                  : splat<V>(T(__builtin_inff())));
    if (whole == m.rank) return;
    for (int p = 0; p < count; p += GROUP) {
        auto sums = load<Vector<T, GROUP * sizeof(T)>>(distances + p), columns = sums;
        for (int64_t k = whole; k < m.rank; ++k) {
            MTML_UNROLL for (int g = 0; g < GROUP; ++g) columns[g] = Z[others[p + g] * m.rank + k];
            sums += (own[k] - columns) * (own[k] - columns);
        }
        store(distances + p, sums);
    }
}

// For each candidate, how many of its own margins exceed its distance.
template <class T>
MTML_INLINE void count_at_others(const MarginView& m, const int32_t* others, int count,
                                 const T* distances, T* counts) {
    using V = Vector<T>;
    constexpr int W = LANES<T>;
    for (int64_t j = 0; j < m.n_targets; j += 4) {
        T margins[STRETCH][4];
        const T* first = (const T*)m.margins + j;
        for (int p = 0; p < count; p += W)
            MTML_UNROLL for (int lane = 0; lane < W; ++lane)
                __builtin_memcpy(margins[p + lane], first + others[p + lane] * m.stride, 4 * sizeof(T));
        for (int p = 0; p < count; p += W) {
            V columns[4], n_active = j ? load<V>(counts + p) : V{};
            load_columns(margins[p], columns);
            MTML_UNROLL for (const V margin : columns)
                n_active = margin > load<V>(distances + p) ? n_active + 1 : n_active;
            store(counts + p, n_active);
        }
    }
}

template <bool WEIGHTED, class T>
MTML_INLINE int push_stretch(const MarginView& m, int64_t row, const int32_t* others, int count,
                             T weight) {
    using V = Vector<T>;
    constexpr int W = LANES<T>;
    const T *Z = (const T*)m.Z, *margins = (const T*)m.margins + row * m.stride;
    T distances[STRETCH], counts[STRETCH], hinges[STRETCH];
    T masses[STRETCH];  // the impostors' own weights
    ask_for((T*)m.gradient + (row + 2) * m.rank);
    measure(m, row, others, count, distances);
    // Triplets anchored at the other end count towards the gradient, but not this row's loss.
    count_at_others(m, others, count, distances, counts);
    if constexpr (WEIGHTED)
        for (int p = 0; p < (count + W - 1) / W * W; ++p) masses[p] = m.weights[others[p]];
    for (int64_t j = 0; j < m.n_targets; ++j) {
        V n_active = {};
        for (int p = 0; p < count; p += W) {
            const V excess = margins[j] - load<V>(distances + p);
            const V is_active = excess > 0 ? splat<V>(T(1)) : V{};
            store(hinges + p, (j ? load<V>(hinges + p) : V{}) + larger(excess, V{}));
            store(counts + p, load<V>(counts + p) + is_active);
            n_active += WEIGHTED ? is_active * load<V>(masses + p) : is_active;
        }
        m.counts[row * m.n_targets + j] += lane_sum<T>(n_active);
    }
    uint64_t found = 0;
    for (int p = 0; p < count; p += W) found |= non_negative_lanes(load<V>(counts + p) - 1) << p;
    const T* rows[STRETCH];
    T weights[STRETCH];
    int n_found = 0;
    double hinge = m.hinges[row];
    for (; found; found &= found - 1) {
        const int p = __builtin_ctzll(found);
        const T mass = WEIGHTED ? masses[p] : T(1);
        hinge += mass * hinges[p];
        weights[n_found] = counts[p] * (mass * weight);
        rows[n_found++] = Z + others[p] * m.rank;
    }
    m.hinges[row] = hinge;
    if (n_found)
        add_columns<4, V>((T*)m.gradient + row * m.rank, Z + row * m.rank, rows, weights, n_found, 0, m.rank);
    return n_found;
}

template <class T>
int64_t push_row(const MarginView* view, int64_t row, const int32_t* others, int64_t count, T weight) {
    const MarginView m = *view;  // a copy, which no store can be feared to change
    int64_t n_found = 0;
    for (int64_t p = 0; p < count; p += STRETCH) {
        const int size = smaller<int64_t>(count - p, STRETCH);
        n_found += m.weights ? push_stretch<true>(m, row, others + p, size, weight)
                             : push_stretch<false>(m, row, others + p, size, weight);
    }
    return n_found;
}

template <class T>
MTML_INLINE void ask_for_targets(const T* Z, const MarginView& m, const TargetView& t, int64_t first,
                                 int64_t stop) {
    for (int64_t slot = first * m.n_targets; slot < stop * m.n_targets; ++slot)
        ask_for(Z + larger<int64_t>(t.targets[slot], 0) * m.rank);
}

template <class T>
void begin_typed(const MarginView m, const TargetView t, int64_t first, int64_t stop) {
    const T* Z = (const T*)m.Z;
    ask_for_targets(Z, m, t, first, stop);
    for (int64_t row = first; row < stop; ++row) {
        T *margins = (T*)m.margins + row * m.stride, reach = 0;
        for (int64_t j = 0, slot = row * m.n_targets; j < m.n_targets; ++j, ++slot) {
            const int64_t target = t.targets[slot];
            TotalOf<T> squares;
            each_column<T>(target < 0 ? 0 : m.rank, [&](int64_t k, auto zero) __attribute__((always_inline)) {
                using V = decltype(zero);
                const V delta = load<V>(Z + row * m.rank + k) - load<V>(Z + target * m.rank + k);
                squares.add(delta * delta);
            });
            const T distance = squares.value();
            t.distances[slot] = distance, m.counts[slot] = 0;
            margins[j] = distance + (target >= 0);
            reach = larger(margins[j], reach);
        }
        ((T*)m.reach)[row] = reach, m.hinges[row] = 0;
    }
    __builtin_memset((T*)m.gradient + first * m.rank, 0, (stop - first) * m.rank * sizeof(T));
}

// Each target pair counts at both of its ends, now that its weight is known.
template <class T>
void finish_typed(const MarginView m, const TargetView t, int64_t first, int64_t stop) {
    const T* Z = (const T*)m.Z;
    const auto mass = [&](int64_t row) { return m.weights ? m.weights[row] : 1; };
    ask_for_targets(Z, m, t, first, stop);
    for (int64_t p = t.pointer_starts[first]; p < t.pointer_starts[stop]; ++p) {
        ask_for(Z + t.pointers[p] / m.n_targets * m.rank);
        __builtin_prefetch(m.counts + t.pointers[p]);
    }
    for (int64_t row = first; row < stop; ++row) {
        const T* others[STRETCH];
        T weights[STRETCH];
        int count = 0;
        const auto flush = [&]() {
            add_differences((T*)m.gradient + row * m.rank, Z + row * m.rank, others, weights, count, m.rank);
            count = 0;
        };
        const auto add = [&](int64_t other, int64_t anchor, int64_t slot) {
            others[count] = Z + other * m.rank;
            weights[count] = 2 * mass(anchor) * (t.pull_weight + t.push_weights[anchor] * m.counts[slot]);
            if (++count == STRETCH) flush();
        };
        double pull = 0;
        for (int64_t slot = row * m.n_targets; slot < (row + 1) * m.n_targets; ++slot) {
            pull += t.distances[slot];
            if (t.targets[slot] >= 0) add(t.targets[slot], row, slot);
        }
        for (int64_t p = t.pointer_starts[row]; p < t.pointer_starts[row + 1]; ++p) {
            const int64_t anchor = t.pointers[p] / m.n_targets;
            add(anchor, anchor, t.pointers[p]);
        }
        flush();
        m.hinges[row] = mass(row) * (t.pull_weight * pull + t.push_weights[row] * m.hinges[row]);
    }
}

void begin_rows(const MarginView* view, const TargetView* pairs, int64_t first, int64_t stop) {
    (pairs->is_single ? begin_typed<float> : begin_typed<double>)(*view, *pairs, first, stop);
}

void finish_rows(const MarginView* view, const TargetView* pairs, int64_t first, int64_t stop) {
    (pairs->is_single ? finish_typed<float> : finish_typed<double>)(*view, *pairs, first, stop);
}
