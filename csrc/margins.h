// The push term of the large-margin loss, from one row's side: it reads the row's candidates and
// writes only the row's own sums. Terms are added in the order of the list, so no bit depends on
// how a list is cut.
#pragma once

constexpr int GROUP = 4;     // candidates measured at once, which share the loads of the row
constexpr int STRETCH = 64;  // candidates measured before any is used: their rows stay in L1

template <class T>
MTML_INLINE void group_distances(const T* row, const T* (&others)[GROUP], int64_t rank,
                                 T* distances) {
    Vector<T> sums[GROUP] = {};
    int64_t k = 0;
    for (; k + LANES<T> <= rank; k += LANES<T>) {
        const Vector<T> own = load<Vector<T>>(row + k);
        MTML_UNROLL for (int g = 0; g < GROUP; ++g) {
            const Vector<T> delta = own - load<Vector<T>>(others[g] + k);
            sums[g] += delta * delta;
        }
    }
    lane_sums(sums, distances);
    for (; k < rank; ++k)
        MTML_UNROLL for (int g = 0; g < GROUP; ++g)
            distances[g] += (row[k] - others[g][k]) * (row[k] - others[g][k]);
}

// Measures the candidates, and returns one bit for each that lies within either row's reach.
template <class T>
MTML_INLINE uint64_t recheck(const MarginView& m, int64_t row, const int32_t* others, int count,
                             T* distances) {
    const T *Z = (const T*)m.Z, *reach = (const T*)m.reach;
    float gaps[STRETCH];  // rounding keeps their signs
    for (int p = 0; p < count; p += GROUP) {
        // Entries past the list's end are rows too, and are masked off below.
        const T* group[GROUP];
        T reaches[GROUP];
        MTML_UNROLL for (int g = 0; g < GROUP; ++g) {
            group[g] = Z + others[p + g] * m.rank;
            reaches[g] = larger(reach[row], reach[others[p + g]]);
            MTML_UNROLL for (int k = 0; k < 32; k += 64 / sizeof(T))
                __builtin_prefetch(Z + others[p + g + LOOK_AHEAD - GROUP] * m.rank + k);
        }
        group_distances(Z + row * m.rank, group, m.rank, distances + p);
        MTML_UNROLL for (int g = 0; g < GROUP; ++g) gaps[p + g] = distances[p + g] - reaches[g];
    }
    uint64_t outside = 0;
    for (int p = 0; p < count; p += LANES<float>)
        outside |= non_negative_lanes(load<Floats>(gaps + p)) << p;
    return ~outside & ~uint64_t(0) >> (STRETCH - count);
}

// How many of a row's margins exceed a distance.
template <class T>
MTML_INLINE int count_active(const MarginView& m, int64_t row, T distance) {
    using Part = Vector<T, 16>;
    const T* margins = (const T*)m.margins + row * m.stride;
    auto masks = distance < load<Part>(margins);
    for (int64_t j = 16 / sizeof(T); j < m.n_targets; j += 16 / sizeof(T))
        masks += distance < load<Part>(margins + j);
    if constexpr (sizeof(T) == 8)
        return -(masks[0] + masks[1]);
    else
        return -((masks[0] + masks[2]) + (masks[1] + masks[3]));
}

template <bool WEIGHTED, class T>
MTML_INLINE int push_stretch(const MarginView& m, int64_t row, const int32_t* others, int count,
                             T weight) {
    using V = Vector<T>;
    T measured[STRETCH], distances[STRETCH + LANES<T>], weights[STRETCH + LANES<T>], hinges[STRETCH];
    T masses[STRETCH + LANES<T>];  // the impostors' own weights
    const T *rows[STRETCH], *margins = (const T*)m.margins + row * m.stride;
    int n_found = 0;
    for (uint64_t left = recheck(m, row, others, count, measured); left; left &= left - 1) {
        const int p = __builtin_ctzll(left);
        // Triplets anchored at the other end count towards the gradient, but not this row's loss.
        weights[n_found] = count_active(m, others[p], measured[p]);
        if constexpr (WEIGHTED) masses[n_found] = m.weights[others[p]];
        distances[n_found] = measured[p], rows[n_found++] = (const T*)m.Z + others[p] * m.rank;
    }
    if (n_found == 0) return 0;
    store(distances + n_found, splat<V>(T(__builtin_inff())));
    store(weights + n_found, V{});
    if constexpr (WEIGHTED) store(masses + n_found, V{});
    for (int64_t j = 0; j < m.n_targets; ++j) {
        V n_active = {};
        for (int p = 0; p < n_found; p += LANES<T>) {
            const V excess = margins[j] - load<V>(distances + p);
            const V is_active = excess > 0 ? splat<V>(T(1)) : V{};
            store(hinges + p, (j ? load<V>(hinges + p) : V{}) + larger(excess, V{}));
            store(weights + p, load<V>(weights + p) + is_active);
            n_active += WEIGHTED ? is_active * load<V>(masses + p) : is_active;
        }
        m.counts[row * m.n_targets + j] += lane_sum<T>(n_active);
    }
    double hinge = m.hinges[row];
    for (int p = 0; p < n_found; ++p) {
        const T mass = WEIGHTED ? masses[p] : T(1);
        hinge += mass * hinges[p], weights[p] *= mass * weight;
    }
    m.hinges[row] = hinge;
    add_differences((T*)m.gradient + row * m.rank, (const T*)m.Z + row * m.rank, rows, weights,
                    n_found, m.rank);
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
