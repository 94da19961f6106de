// Checks every tile against plain loops, without Python, so that it can run on an emulated CPU.
// With -DLEVEL=name it checks that table; otherwise, each level that the dispatcher offers.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <set>
#include <vector>

#include "tiles.h"

using namespace mtml;

static std::mt19937 generator(0);

template <class T>
static std::vector<T> noise(size_t n) {
    std::vector<T> values(n);
    for (T& value : values) value = std::normal_distribution<T>()(generator);
    return values;
}

static void expect(double found, double wanted, double tolerance, const char* what) {
    if (std::abs(found - wanted) <= tolerance) return;
    std::printf("%s: found %.17g, wanted %.17g\n", what, found, wanted);
    std::exit(1);
}

template <class T>
static void check_products(const TypedTiles<T>& tiles, double tolerance) {
    for (int m : {1, 8, 29}) for (int n : {1, 7, 64, 127}) for (int k : {3, 300}) {
        auto a = noise<T>(m * k), b = noise<T>(k * n), c = noise<T>(m * n);
        const auto before = c;
        tiles.multiply(m, n, k, a.data(), 1, m, b.data(), n, c.data(), n, true);
        for (int i = 0; i < m; ++i) for (int j = 0; j < n; ++j) {
            double sum = before[i * n + j];
            for (int p = 0; p < k; ++p) sum += double(a[p * m + i]) * b[p * n + j];
            expect(c[i * n + j], sum, tolerance, "multiply");
        }
        std::vector<double> delta(k);
        std::vector<float> rounded(k);
        tiles.subtract_to_f64(delta.data(), a.data(), b.data(), k);
        tiles.subtract_to_f32(rounded.data(), a.data(), b.data(), k);
        double sum = 0;
        for (int p = 0; p < k; ++p) {
            sum += delta[p] * delta[p];
            expect(rounded[p], double(a[p]) - b[p], 1e-6, "subtract");
        }
        expect(tiles.squared_distance(a.data(), b.data(), k), sum, tolerance, "squared_distance");
    }
}

// Row 0 against all the others. Whole numbers make every sum exact.
template <class T>
static void check_margins(const TypedTiles<T>& tiles, bool weighted) {
    constexpr int N = 150, RANK = 95, K = 5, STRIDE = 8;
    std::vector<T> Z(N * RANK), margins(N * STRIDE), reach(N), gradient(RANK);
    for (T& value : Z) value = generator() % 3;
    for (int i = 0; i < N; ++i) for (int j = 0; j < K; ++j)
        reach[i] = std::max(reach[i], margins[i * STRIDE + j] = 100 + generator() % 30);
    std::vector<int32_t> others(N - 1 + LOOK_AHEAD);
    std::vector<double> counts(K), wanted_counts(K), wanted_gradient(RANK);
    std::vector<double> masses(N);
    for (double& mass : masses) mass = 1 + weighted * (generator() % 3);
    double hinge = 0, wanted_hinge = 0, n_within = 0;
    for (int l = 1; l < N; ++l) {
        others[l - 1] = l;
        double distance = 0, n_active = 0;
        for (int k = 0; k < RANK; ++k) distance += std::pow(Z[k] - Z[l * RANK + k], 2);
        for (int j = 0; j < K; ++j) {
            wanted_counts[j] += masses[l] * (distance < margins[j]);
            wanted_hinge += masses[l] * std::max(margins[j] - distance, 0.0);
            n_active += (distance < margins[j]) + (distance < margins[l * STRIDE + j]);
        }
        n_within += n_active > 0;
        for (int k = 0; k < RANK; ++k) wanted_gradient[k] += 2 * masses[l] * n_active * (Z[k] - Z[l * RANK + k]);
    }
    const MarginView view = {Z.data(), margins.data(), reach.data(), gradient.data(),
                             &hinge, counts.data(), weighted ? masses.data() : nullptr,
                             RANK, K, STRIDE};
    expect(tiles.push_row(&view, 0, others.data(), N - 1, 2), n_within, 0, "push_row");
    expect(hinge, wanted_hinge, 0, "push_row hinge");
    expect(hinge > 0 && n_within < N - 1 && counts == wanted_counts, 1, 0, "push_row counts");
    for (int k = 0; k < RANK; ++k) expect(gradient[k], wanted_gradient[k], 0, "push_row gradient");
}

// Row 0 has the target 1, and row 1 has none.
template <class T>
static void check_targets(const Tiles& tiles) {
    constexpr int RANK = 37;
    std::vector<T> Z(2 * RANK), margins(2 * 4), reach(2), gradient(2 * RANK, 9);
    std::fill_n(Z.begin(), RANK, 2);
    const int64_t targets[] = {1, -1}, pointers[] = {1, 0}, starts[] = {1, 1, 2};
    double hinges[2], counts[2], distances[2], push_weights[] = {3, 3};
    const MarginView view = {Z.data(), margins.data(), reach.data(), gradient.data(), hinges, counts, nullptr, RANK, 1, 4};
    const TargetView pairs = {targets, pointers, starts, distances, push_weights, 0.5, sizeof(T) == 4};
    tiles.begin_rows(&view, &pairs, 0, 2);
    expect(reach[0], 1 + 4 * RANK, 0, "begin_rows");
    expect(reach[1], 0, 0, "begin_rows without a target");
    counts[0] = 1, hinges[0] = 5;
    tiles.finish_rows(&view, &pairs, 0, 2);
    expect(hinges[0], 2 * RANK + 15, 0, "finish_rows");
    for (int k = 0; k < 2 * RANK; ++k) expect(gradient[k], k < RANK ? 14 : -14, 0, "finish_rows gradient");
}

static void check_screen(const Tiles& tiles) {
    constexpr int LEAVES = 8, WIDTH = 3, N = LEAVES * LEAF;
    // Whole-number coordinates and a reach of 4.5 leave no pair near the boundary.
    std::vector<float> coords(N * WIDTH), norms(N), centres(LEAVES * GAP_WIDTH), errors(LEAVES);
    std::vector<float> reach(N, 4.5f / 2), radius(N, std::sqrt(4.5f));
    const auto at = [&](int row, int k) -> float& { return coords[(row / LEAF * WIDTH + k) * LEAF + row % LEAF]; };
    for (int row = 0; row < N; ++row) for (int k = 0; k < WIDTH; ++k) {
        at(row, k) = generator() % 7 + (k == 0) * 5 * (row / LEAF % 4);
        norms[row] -= at(row, k) * at(row, k) / 2;
        centres[row / LEAF * GAP_WIDTH + k] += at(row, k) / LEAF;
    }
    std::set<std::pair<int, int>> wanted;
    for (int i = 0; i < N / 2; ++i) for (int j = 0; j < N / 2; ++j) {
        float sum = 0;
        for (int k = 0; k < WIDTH; ++k) sum += std::pow(at(i, k) - at(N / 2 + j, k), 2);
        if (sum < 4.5f) wanted.insert({i, j});
    }
    const LeafView view = {coords.data(), norms.data(), centres.data(), errors.data(), reach.data(), radius.data(), WIDTH};
    for (bool prune : {false, true}) {
        std::vector<Hit> hits(N * N);
        hits.resize(tiles.screen(&view, 0, 4, &view, 4, 8, false, prune, hits.data()));
        std::set<std::pair<int, int>> found;
        for (Hit hit : hits) found.insert({hit.a, hit.b});
        expect(found == wanted && !found.empty() && found.size() == hits.size(), 1, 0, "screen");
    }
    std::set<std::pair<int, int>> singly;
    for (int i = 0; i < N / 2; ++i) for (int leaf = 4; leaf < 8; ++leaf) {
        const uint64_t near = tiles.screen_row(&view, i / LEAF, i % LEAF, &view, leaf, 4.5f / 2);
        for (int slot = 0; slot < LEAF; ++slot)
            if (near >> slot & 1) singly.insert({i, (leaf - 4) * LEAF + slot});
    }
    expect(singly == wanted, 1, 0, "screen_row");
}

static void check_rows(const Tiles& tiles, bool are_numbers) {
    constexpr int N = 27;
    const auto dots = noise<double>(N), columns = noise<double>(2 * N);
    std::vector<double> norms(N, 0.5), labels(N), offsets(N, -9), shares(N, 0.3), widths(N);
    for (int j = 0; j < N; ++j) labels[j] = j % 2;
    const double row[] = {0.2, -0.4};
    const Hinge hinge = {2, 3, 0.5, 0.7};
    tiles.largest_differences(row, columns.data(), N, 2, N, widths.data());
    auto slopes = dots, logits = dots, weights = dots;
    double unused = 0, loss = 0, all = 0, same = 0;
    const double found = tiles.hinge_row(&hinge, slopes.data(), N, 0.5, norms.data(), 0, labels.data(), widths.data(), &unused);
    Softmax sums = {-1e300, 0, 0};
    tiles.f64.softmax_sums(logits.data(), N, 0.5, norms.data(), 0, labels.data(), are_numbers, &sums);
    const std::vector<double> falls(N, -1);
    const SoftmaxRows rows = {norms.data(), labels.data(), offsets.data(), shares.data(), falls.data(), are_numbers};
    tiles.f64.softmax_weights(weights.data(), 0, 0, N, &rows, &unused);
    for (int j = 0; j < N; ++j) {
        const double width = std::max(std::abs(row[0] - columns[j]), std::abs(row[1] - columns[N + j]));
        const double distance = 1 - 2 * dots[j], sign = j % 2 ? -1 : 1, weight = j % 2 ? 3 : 2;
        const double h = sign * (distance - 1) + 0.5, slope = std::clamp(h / (0.7 * width), 0.0, 1.0);
        loss += weight * slope * (h - 0.7 * width * slope / 2);
        all += std::exp(-distance);
        const double worth = are_numbers ? labels[j] : sign > 0, back = are_numbers ? 0 : sign > 0;
        same += worth * std::exp(-distance);
        expect(widths[j], width, 0, "largest_differences");
        expect(slopes[j], sign * weight * slope, 1e-12, "hinge slope");
        expect(weights[j], std::exp(-distance - 9) * (worth + back - 0.6), 1e-14, "softmax_weights");
    }
    expect(found, loss, 1e-11, "hinge value");
    expect(sums.all * std::exp(sums.peak), all, 1e-11, "softmax sum");
    expect(sums.same / sums.all, same / all, 1e-14, "softmax share");
}

static void check_single_softmax(const Tiles& tiles) {
    constexpr int N = 37;
    std::vector<float> dots(N), norms(N, 0.5f), labels(N);
    double all = 0, same = 0;
    for (int j = 0; j < N; ++j) {
        dots[j] = -0.37f * j;
        labels[j] = j % 2;
        all += std::exp(2.0 * dots[j] - 1);
        same += (j % 2 == 0) * std::exp(2.0 * dots[j] - 1);
    }
    Softmax sums = {-1e36, 0, 0};
    tiles.f32.softmax_sums(dots.data(), N, 0.5f, norms.data(), 0, labels.data(), false, &sums);
    expect(sums.all * std::exp(sums.peak), all, 1e-6, "float32 softmax sum");
    expect(sums.same / sums.all, same / all, 1e-6, "float32 softmax share");
}

static void check(const Tiles& tiles) {
    check_single_softmax(tiles);
    check_products(tiles.f32, 1e-3);
    check_products(tiles.f64, 1e-10);
    for (bool weighted : {false, true}) {
        check_margins(tiles.f32, weighted);
        check_margins(tiles.f64, weighted);
    }
    check_targets<float>(tiles);
    check_targets<double>(tiles);
    check_screen(tiles);
    check_rows(tiles, false);
    check_rows(tiles, true);
    std::printf("%s\n", tiles.name);
}

#ifdef LEVEL
namespace mtml::LEVEL { extern const Tiles tiles; }
int main() { check(LEVEL::tiles); }
#else
int main() {
    for (int index = 0; supported_tiles(index); ++index) check(*supported_tiles(index));
}
#endif
