// The softmax of NCA and MLKR over a row of squared distances, in two passes: normalisers, then weights.
#pragma once

// A term this far below the largest is under the rounding error of their sum.
template <class T>
constexpr T NEGLIGIBLE = sizeof(T) == 8 ? -37 : -22;

// exp(x) for x <= 0, to about one unit in the last place.
MTML_INLINE Doubles exponential(Doubles x) {
    constexpr double ROUNDER = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
    // The floor keeps later products clear of subnormal numbers, which are slow.
    x = larger(x, splat<Doubles>(-300.0));
    const Doubles shifted = x * 1.4426950408889634 + ROUNDER, k = shifted - ROUNDER;
    const Doubles r = x - k * 0x1.62e42fee00000p-1 - k * 0x1.a39ef35793c76p-33, square = r * r;
    // Taylor's series to degree 13, in even and odd halves that run side by side.
    Doubles even = splat<Doubles>(1.0 / 479001600), odd = splat<Doubles>(1.0 / 6227020800);
    constexpr double EVEN[] = {1.0 / 3628800, 1.0 / 40320, 1.0 / 720, 1.0 / 24, 1.0 / 2, 1};
    constexpr double ODD[] = {1.0 / 39916800, 1.0 / 362880, 1.0 / 5040, 1.0 / 120, 1.0 / 6, 1};
    MTML_UNROLL for (int i = 0; i < 6; ++i) even = even * square + EVEN[i], odd = odd * square + ODD[i];
    using Bits = Vector<uint64_t>;
    return (Doubles)((Bits)(even + r * odd) + ((Bits)shifted << 52));
}

MTML_INLINE double exponential(double x) { return exponential(splat<Doubles>(x))[0]; }

// exp(x) for x <= 0, to about three units in the last place.
MTML_INLINE Floats exponential(Floats x) {
    constexpr float ROUNDER = 0x1.8p23f;
    x = larger(x, splat<Floats>(-40.0f));
    const Floats shifted = x * 1.44269504f + ROUNDER, k = shifted - ROUNDER;
    const Floats r = x - k * 0x1.62e4p-1f - k * 0x1.7f7d1cp-20f, square = r * r;
    const Floats even = ((square * (1.0f / 720) + 1.0f / 24) * square + 0.5f) * square + 1;
    const Floats odd = (square * (1.0f / 120) + 1.0f / 6) * square + 1;
    using Bits = Vector<uint32_t>;
    return (Floats)((Bits)(even + r * odd) + ((Bits)shifted << 23));
}

MTML_INLINE float exponential(float x) { return exponential(splat<Floats>(x))[0]; }

// The largest of `term(j, zero)` over n columns.
template <class T, class Term>
MTML_INLINE T largest(int64_t n, Term term) {
    Vector<T> lanes = splat<Vector<T>>(T(-__builtin_inf()));
    each_column<T>(n, [&](int64_t j, auto zero) __attribute__((always_inline)) {
        lanes = larger(splat<Vector<T>>(term(j, zero)), lanes);
    });
    return lane_max<T>(lanes);
}

template <class T>
void softmax_sums(T* dots, int64_t n, T norm, const T* norms, T label, const T* labels,
                  bool are_numbers, Softmax* sums) {
    const double peak = largest<T>(n, [&](int64_t j, auto zero) __attribute__((always_inline)) {
        using V = decltype(zero);
        const V logit = 2 * load<V>(dots + j) - (norm + load<V>(norms + j));
        store(dots + j, logit);
        return logit;
    });
    if (peak - sums->peak < NEGLIGIBLE<T>) return;
    if (peak > sums->peak) {
        const double rescale = exponential(sums->peak - peak);
        *sums = {peak, sums->all * rescale, sums->same * rescale};
    }
    const T shift = T(sums->peak);
    TotalOf<T> all, same;
    each_column<T>(n, [&](int64_t j, auto zero) __attribute__((always_inline)) {
        using V = decltype(zero);
        const V term = exponential(load<V>(dots + j) - shift);
        all.add(term);
        const V theirs = load<V>(labels + j);
        same.add(are_numbers ? term * theirs : theirs == label ? term : zero);
    });
    sums->all += all.value();
    sums->same += same.value();
}

template <class T>
bool softmax_weights(T* dots, int64_t i, int64_t first, int64_t n, const SoftmaxRows* rows,
                     double* weight_sum) {
    const T *norms = (const T*)rows->norms, *labels = (const T*)rows->labels;
    const T *offsets = (const T*)rows->offsets, *means = (const T*)rows->means;
    const T* slopes = (const T*)rows->slopes;
    const T norm = norms[i], label = labels[i], offset = offsets[i];
    const T mean = means[i], slope = slopes[i];
    const bool are_numbers = rows->are_numbers;
    const T peak = largest<T>(n, [&](int64_t j, auto zero) __attribute__((always_inline)) {
        using V = decltype(zero);
        const V logit = 2 * load<V>(dots + j) - (norm + load<V>(norms + first + j));
        store(dots + j, logit);
        return logit + larger(load<V>(offsets + first + j), splat<V>(offset));
    });
    if (peak < NEGLIGIBLE<T>) {
        each_column<T>(n, [&](int64_t j, auto zero) __attribute__((always_inline)) { store(dots + j, zero); });
        return false;
    }
    TotalOf<T> weights;
    each_column<T>(n, [&](int64_t j, auto zero) __attribute__((always_inline)) {
        using V = decltype(zero);
        const V logit = load<V>(dots + j);
        const V theirs = load<V>(labels + first + j);
        const V same = theirs == label ? splat<V>(T(1)) : zero;
        // The pair counts once for each of its rows as the anchor.
        const V there = exponential(smaller(logit + offset, zero));
        const V back = exponential(smaller(logit + load<V>(offsets + first + j), zero));
        const V own = slope * (mean - (are_numbers ? theirs : same));
        const V worth = are_numbers ? splat<V>(label) : same;
        const V other = load<V>(slopes + first + j) * (load<V>(means + first + j) - worth);
        const V weight = there * own + back * other;
        weights.add(weight);
        store(dots + j, weight);
    });
    *weight_sum += weights.value();
    return true;
}
