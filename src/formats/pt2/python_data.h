// Tensors as Python expressions.
#pragma once

#include <string>

#include "graph/tensor.h"

namespace biopsy::pt2 {

/// With all its numbers. Long lists are broken into lines that start with `indent`.
std::string python_tensor(const Tensor& tensor, std::string_view indent);

/// With random numbers in the same range.
std::string python_random_tensor(const Tensor& tensor);

}  // namespace biopsy::pt2
