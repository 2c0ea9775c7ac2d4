#pragma once

#include <vector>

#include "graph/dataflow.h"

namespace biopsy {

/// For each value, the most demanding use that it reaches, followed back through the nodes that only move it,
/// through index and shape arithmetic, and into and out of regions.
std::vector<Use> find_uses(const Dataflow& flow);

/// The same as if no operand were structure: what a value's numbers have to be like wherever they are computed with.
std::vector<Use> find_data_uses(const Dataflow& flow);

/// The use that fewer numbers suit.
Use more_demanding(const Use& first, const Use& second);

/// Whether changing a constant with this use would change what runs, and not only the numbers.
inline bool is_structural(const Use& use) {
  return use.role == Role::kIndex || use.role == Role::kSteering || use.role == Role::kStructure;
}

/// Whether the use says nothing about which numbers suit it.
inline bool is_unexplained(const Use& use) {
  return use.role == Role::kShapeOnly || use.role == Role::kForwarded || use.role == Role::kData;
}

/// Whether a constant with this use is one that training sets.
inline bool is_trained(const Use& use) {
  return use.role == Role::kKernel || use.role == Role::kBias || use.role == Role::kGain;
}

inline bool is_quantization_parameter(const Use& use) {
  return use.role == Role::kScale || use.role == Role::kZeroPoint;
}

/// Whether the operator is undefined for some numbers.
inline bool has_domain(const Use& use) {
  return use.role == Role::kNonZero || use.role == Role::kUnitRange || use.role == Role::kPositive;
}

/// Whether the value holds what a network computes with, as floats and quantised numbers are, and not counts or ids.
bool is_signal(const Value& value);

/// For each value, those that it is a copy of across a region's border.
std::vector<std::vector<ValueId>> find_sources(const Dataflow& flow);

}  // namespace biopsy
