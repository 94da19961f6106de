// The softmax of NCA and MLKR over a row of squared distances, in two passes: normalisers, then weights.
#pragma once

// A term this far below the largest is under the rounding error of their sum.
constexpr double NEGLIGIBLE = -37;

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

// The largest of `term(j, zero)` over n columns.
template <class Term>
MTML_INLINE double largest(int64_t n, Term term) {
    Doubles lanes = splat<Doubles>(-__builtin_inf());
    each_column(n, [&](int64_t j, auto zero) __attribute__((always_inline)) {
        lanes = larger(splat<Doubles>(term(j, zero)), lanes);
    });
    return lane_max<double>(lanes);
}

void softmax_sums(double* dots, int64_t n, double norm, const double* norms, double label,
                  const double* labels, bool are_numbers, Softmax* sums) {
    const double peak = largest(n, [&](int64_t j, auto zero) __attribute__((always_inline)) {
        using V = decltype(zero);
        const V logit = 2 * load<V>(dots + j) - (norm + load<V>(norms + j));
        store(dots + j, logit);
        return logit;
    });
    if (peak - sums->peak < NEGLIGIBLE) return;
    if (peak > sums->peak) {
        const double rescale = exponential(sums->peak - peak);
        *sums = {peak, sums->all * rescale, sums->same * rescale};
    }
    const double shift = sums->peak;
    Total all, same;
    each_column(n, [&](int64_t j, auto zero) __attribute__((always_inline)) {
        using V = decltype(zero);
        const V term = exponential(load<V>(dots + j) - shift);
        all.add(term);
        const V theirs = load<V>(labels + j);
        same.add(are_numbers ? term * theirs : theirs == label ? term : zero);
    });
    sums->all += all.value();
    sums->same += same.value();
}

bool softmax_weights(double* dots, int64_t i, int64_t first, int64_t n, const SoftmaxRows* rows,
                     double* weight_sum) {
    const double *norms = rows->norms, *labels = rows->labels, *offsets = rows->offsets;
    const double *means = rows->means, *slopes = rows->slopes;
    const double norm = norms[i], label = labels[i], offset = offsets[i];
    const double mean = means[i], slope = slopes[i];
    const bool are_numbers = rows->are_numbers;
    const double peak = largest(n, [&](int64_t j, auto zero) __attribute__((always_inline)) {
        using V = decltype(zero);
        const V logit = 2 * load<V>(dots + j) - (norm + load<V>(norms + first + j));
        store(dots + j, logit);
        return logit + larger(load<V>(offsets + first + j), splat<V>(offset));
    });
    if (peak < NEGLIGIBLE) {
        each_column(n, [&](int64_t j, auto zero) __attribute__((always_inline)) { store(dots + j, zero); });
        return false;
    }
    Total weights;
    each_column(n, [&](int64_t j, auto zero) __attribute__((always_inline)) {
        using V = decltype(zero);
        const V logit = load<V>(dots + j);
        const V theirs = load<V>(labels + first + j);
        const V same = theirs == label ? splat<V>(1.0) : zero;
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
