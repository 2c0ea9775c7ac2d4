// Content that could be read off the architecture, and that optimisers look for.
#pragma once

#include <optional>
#include <set>

#include "graph/graph.h"

namespace biopsy {

/// A number that says nothing even as a threshold or an id: 0, 1, 2, a half, an epsilon, a limit of the type or a
/// standard sample rate. Among integers also -100 and 255, the customary labels that a loss ignores.
bool is_trivial(double number, DType dtype);

/// A constant of a standard formula. Besides the trivial ones, a power of two or one less. Among floats also a root or
/// reciprocal of a small integer, one decimal digit, or a constant such as GELU's. Training hits these about once in
/// ten thousand times.
bool is_well_known(double number, DType dtype);

/// The sizes of a model's inputs and constants. That of a result may be the very number that is in question.
using ShownSizes = std::set<int64_t>;
ShownSizes sizes_of(const Graph& graph);

/// One of those sizes, or among floats also its root or reciprocal. Small ones do not count: some axis has each of
/// them.
bool follows_from(const ShownSizes& sizes, double number, DType dtype);

/// Whether a short rule describes it: one well-known number throughout, or the same triangle or band in each of its
/// matrices, made of two of 0, 1 and a large negative number. Any other pattern could be a binary weight, and a band in
/// a vector a one-hot id.
bool is_regular_mask(const Tensor& tensor);

/// Whether it counts up or stands still, from the start or the end, as position and segment ids do.
bool counts(const Tensor& tensor);

/// Whether it goes in equal steps from or to about 0, for long enough that no choice of numbers would.
bool steps_evenly(const Tensor& tensor);

}  // namespace biopsy
