// The register tiles that the Cython kernels call, as one table of functions per SIMD level.
// A tile knows nothing of Python or threads, allocates nothing and cannot fail.
//
// Only plain data belongs in this file. An inline function here would be compiled at every
// level, and the linker could hand the AVX-512 copy to a CPU without it.
#pragma once

#include <stdint.h>

namespace mtml {

enum {
    LEAF = 64,         // rows that are packed, and pruned, together
    BLOCK_LEAVES = 8,  // most leaves on either side of one call to `screen`
    GAP_WIDTH = 32,    // leading coordinates on which leaves are tested for a gap
    LOOK_AHEAD = 48,   // rows that must follow a list of candidates, for `push_row` to read
};

// Rows in float32, LEAF to a leaf. mtml/_kernels/leaves.pyx builds them and bounds their error.
struct LeafView {
    const float* coords;   // [leaf][width][LEAF]
    const float* norms;    // [leaf][LEAF]         -(squared norm, less its slack) / 2
    const float* centres;  // [leaf][GAP_WIDTH]
    const float* errors;   // [leaf]               bound on a row's rounding error, as a length
    const float* reach;    // [leaf][LEAF]         half the squared radius
    const float* radius;   // [leaf][LEAF]
    int64_t width;
    // The rows again, as whole multiples of a step, two int16 columns to a word. They may be null.
    const int32_t* shorts;  // [leaf][(width + 1) / 2][LEAF]
    const float* steps;     // [leaf][LEAF]
};

// Two slots, counted from the first leaf of each side, and a lower bound on their squared distance.
struct Hit {
    uint16_t a, b;
    float bound;
};

// The state of one evaluation of the large-margin loss. mtml/_kernels/margins.pyx owns it.
// The untyped arrays are all float, or all double.
struct MarginView {
    const void* Z;   // [row][rank]
    void* margins;   // [row][stride]  1 + the squared distance to each target; then zeros
    void* reach;     // [row]          the largest of those
    void* gradient;  // [row][rank]
    double* hinges;  // [row]          their sum over targets and impostors
    double* counts;  // [row][target]  of active triplets
    const double* weights;  // [row]    of each row as an impostor; null if all are 1
    int64_t rank, n_targets;
    int64_t stride;  // n_targets, rounded up to a multiple of 4
};

// The target pairs of the same evaluation.
struct TargetView {
    const int64_t* targets;         // [row][target]  padded with -1
    const int64_t* pointers;        // the slots of `targets` that name each row,
    const int64_t* pointer_starts;  // [row + 1]      and the bounds of each row's
    double* distances;              // [row][target]  squared; 0 where there is none
    const double* push_weights;     // [row]
    double pull_weight;
    bool is_single;  // whether the untyped arrays are float
};

struct Hinge {
    double same_weight, other_weight, margin, width;
};

// Running sums of exp(logit - peak), over all columns and weighted by what each is worth to the
// row: 1 or 0 for the same class or another or, where labels are numbers, the column's label.
struct Softmax {
    double peak, all, same;
};

// What the softmax's second pass reads of each row. The arrays are all float, or all double.
struct SoftmaxRows {
    const void* norms;
    const void* labels;
    const void* offsets;  // minus the log of its normaliser
    const void* means;    // of what the columns are worth to it, under its softmax
    const void* slopes;   // of the loss, in that mean
    bool are_numbers;
};

template <class T>
struct TypedTiles {
    // C (m x n) = A B, or += if `add`. A[i][p] is a[i * a_row + p * a_col]; B and C are row-major.
    void (*multiply)(int64_t m, int64_t n, int64_t k, const T* a, int64_t a_row, int64_t a_col,
                     const T* b, int64_t ldb, T* c, int64_t ldc, bool add);
    // By direct subtraction, summed in float64.
    double (*squared_distance)(const T* a, const T* b, int64_t width);
    // out = a - b
    void (*subtract_to_f32)(float* out, const T* a, const T* b, int64_t width);
    void (*subtract_to_f64)(double* out, const T* a, const T* b, int64_t width);
    // out += sum of weights[p] * (row - others[p])
    void (*add_differences)(T* out, const T* row, const T* const* others, const T* weights,
                            int64_t count, int64_t width);
    // Adds a row's candidates to its own sums, each triplet with `weight` in the gradient.
    // Returns how many were within reach.
    int64_t (*push_row)(const MarginView* view, int64_t row, const int32_t* others, int64_t count,
                        T weight);
    // Adds n more columns, given as one row's dot products with them, to that row's sums.
    void (*softmax_sums)(T* dots, int64_t n, T norm, const T* norms, T label, const T* labels,
                         bool are_numbers, Softmax* sums);
    // Turns row i's dot products with the n rows from `first` into the slopes of a loss in their
    // squared distances. False means that all are negligible, and set to zero.
    bool (*softmax_weights)(T* dots, int64_t i, int64_t first, int64_t n, const SoftmaxRows* rows,
                            double* weight_sum);
};

struct Tiles {
    const char* name;
    TypedTiles<float> f32;
    TypedTiles<double> f64;
    double (*mixed_distance)(const double* a, const float* b, int64_t width);
    // Every pair of a row in leaves [a0, a1) and one in [b0, b1) that may lie within the larger
    // of their two radii. Returns their number; `hits` must have room for all pairs.
    // With `triangle` both sides are the same leaves, and leaf pairs below the diagonal are skipped.
    int64_t (*screen)(const LeafView* a, int64_t a0, int64_t a1, const LeafView* b, int64_t b0,
                      int64_t b1, bool triangle, bool prune, Hit* hits);
    // One bit for each slot of a leaf of `b` that may lie within `reach` of one row of `a`.
    uint64_t (*screen_row)(const LeafView* a, int64_t a_leaf, int64_t slot, const LeafView* b,
                           int64_t b_leaf, float reach);
    // Turns one row's dot products with n others into the hinge's slopes in their squared
    // distances, adds those to `weight_sum`, and returns the loss. `widths` may be null.
    double (*hinge_row)(const Hinge* hinge, double* dots, int64_t n, double norm, const double* norms,
                        double label, const double* labels, const double* widths, double* weight_sum);
    // out[j] = max over k of |row[k] - columns[k * stride + j]|
    void (*largest_differences)(const double* row, const double* columns, int64_t stride,
                                int64_t width, int64_t n, double* out);
    // Whether `screen` is quicker on leaves that have shorts.
    bool (*gains_from_shorts)();
    // As f32.multiply, and meanwhile the `n_next` values from `next` on are brought into cache.
    void (*multiply_ahead)(int64_t m, int64_t n, int64_t k, const float* a, int64_t a_row,
                           int64_t a_col, const float* b, int64_t ldb, float* c, int64_t ldc, bool add,
                           const float* next, int64_t n_next);
    // Measures the targets of rows [first, stop), sets their margins and clears their sums.
    void (*begin_rows)(const MarginView* view, const TargetView* pairs, int64_t first, int64_t stop);
    // Adds the target pairs to those rows' gradients, and turns their `hinges` into their losses.
    void (*finish_rows)(const MarginView* view, const TargetView* pairs, int64_t first, int64_t stop);
};

// The levels that this CPU runs, narrowest first; null past the last.
const Tiles* supported_tiles(int index);

}  // namespace mtml
