// Generated inputs take 1 for a free size, at which a mean, a mask or a mixed-up axis does nothing.
#pragma once

#include "data/input_constraints.h"
#include "graph/dataflow.h"

namespace biopsy {

/// The first of several axes counts as the batch.
enum class GrowingAxes : uint8_t { kAll, kLengths, kBatch };

/// Asks for more along each free axis that has 1 in the inputs' `shapes`, unless its size was asked for. The axes of a
/// decoder's cache and mask, and those that are named by a formula, go on following from the others.
InputConstraints with_larger_sizes(const Dataflow& flow, InputConstraints constraints,
                                   const std::map<ValueId, Shape>& shapes, GrowingAxes growing);

/// Whether the input says which positions of a sequence are padding. `generated` is what it got without any.
bool is_padding_mask(const Dataflow& flow, ValueId input, const Tensor& generated);

/// Ones, but zeros at the end of the last sequence. Nothing if that is too short to spare a position.
std::optional<Tensor> padded_mask(DType dtype, const Shape& shape);

}  // namespace biopsy
