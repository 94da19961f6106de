// Compiles every tile for the level that the including isa_*.cpp names, and fills its table.
// The tiles have internal linkage, so the linker can never swap one level's code for another's.
#pragma once

#include <utility>

#include "tiles.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace mtml::MTML_LEVEL {
namespace {
#include "vectors.h"

#include "multiply.h"
#include "rows.h"

#include "hinge.h"
#include "margins.h"
#include "screen.h"
#include "softmax.h"

template <class T>
constexpr TypedTiles<T> typed_tiles = {
    multiply<T>, squared_distance<T>, subtract<float, T>, subtract<double, T>,
    add_differences<T>, push_row<T>, softmax_sums<T>, softmax_weights<T>,
};
}  // namespace

extern const Tiles tiles;
const Tiles tiles = {
    MTML_NAME, typed_tiles<float>, typed_tiles<double>, squared_distance<double, float>, screen,
    screen_row, hinge_row, largest_differences, gains_from_shorts, multiply_ahead, begin_rows,
    finish_rows,
};
}  // namespace mtml::MTML_LEVEL
