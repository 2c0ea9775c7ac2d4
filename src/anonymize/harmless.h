// Content that says nothing about training, and that optimisers look for.
#pragma once

#include <optional>

#include "graph/tensor.h"

namespace biopsy {

/// A number that a person or a formula chose: a small integer, a root or reciprocal of one, a power of 2 or 10, one
/// decimal digit, a constant of GELU, or a limit of the type. Training hits these about once in ten thousand times.
bool is_well_known(double number, DType dtype);

/// Well known, or of two significant decimal digits, as people write an operator's settings.
bool is_hand_written(double number);

/// Whether a short rule describes it: one well-known number throughout, or the same triangle or band in each of its
/// matrices, made of two of 0, 1 and a large negative number. Any other pattern could be a binary weight.
bool is_regular_mask(const Tensor& tensor);

struct Progression {
  double start = 0;
  double step = 0;
};
/// The rule of a tensor that goes up or down in equal steps, throughout or afresh in each row.
std::optional<Progression> progression_of(const Tensor& tensor);

}  // namespace biopsy
