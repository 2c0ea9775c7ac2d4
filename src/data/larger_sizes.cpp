#include "data/larger_sizes.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "data/decoder.h"
#include "data/truth_values.h"
#include "graph/roles.h"

namespace biopsy {
namespace {

// Small, and unlike each other, so that an axis that is taken for another shows.
constexpr int64_t kLargerBatch = 2;
constexpr int64_t kLargerLength = 5;

/// The constraints with all that follows from them.
InputConstraints with_consequences(const Dataflow& flow, InputConstraints constraints) {
  const Graph& graph = flow.graph();
  bind_symbols(graph, constraints);
  for (const auto& [formula, size] : Sizes(constraints.symbols)) {
    for (const std::string& name : names_in_formula(formula)) constraints.symbols.emplace(name, size);
  }
  if (const auto decoder = Decoder::find(flow, find_uses(flow), constraints)) decoder->settle_sizes(constraints);
  return constraints;
}

std::set<std::string> symbols_of_inputs(const Graph& graph) {
  std::set<std::string> symbols;
  for (const ValueId id : graph.main().inputs) {
    for (const Dim& dim : graph.values[id].type.dims.value_or(std::vector<Dim>{})) symbols.insert(dim.symbol);
  }
  return symbols;
}

}  // namespace

InputConstraints with_larger_sizes(const Dataflow& flow, InputConstraints constraints,
                                   const std::map<ValueId, Shape>& shapes, GrowingAxes growing) {
  const Graph& graph = flow.graph();
  const InputConstraints settled = with_consequences(flow, constraints);
  const std::set<std::string> declared = symbols_of_inputs(graph);
  const auto is_declared = [&](const std::string& name) { return declared.contains(name); };
  std::set<std::string> met;  // The first axis of a name decides for all.
  for (const auto& [id, shape] : shapes) {
    const auto& dims = graph.values[id].type.dims;
    if (!dims || dims->size() != shape.size() || settled.shapes.contains(id)) continue;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Dim& dim = (*dims)[axis];
      if (dim.known() || shape[axis] != 1 || settled.lengths.contains({id, axis})) continue;
      if (settled.symbols.contains(dim.symbol) || std::ranges::any_of(names_in_formula(dim.symbol), is_declared))
        continue;
      if (!dim.symbol.empty() && !met.insert(dim.symbol).second) continue;
      const bool is_batch = axis == 0 && shape.size() > 1;
      if (growing == (is_batch ? GrowingAxes::kLengths : GrowingAxes::kBatch)) continue;
      const int64_t size = is_batch ? kLargerBatch : kLargerLength;
      if (dim.symbol.empty()) {
        constraints.lengths[{id, axis}] = size;
      } else {
        constraints.symbols[dim.symbol] = size;
      }
    }
  }
  return constraints;
}

bool is_padding_mask(const Dataflow& flow, ValueId input, const Tensor& generated) {
  static const RE2 mask_name("(?i)mask", RE2::Latin1);
  const Value& value = flow.graph().values[input];
  if (generated.shape.empty() || generated.number_count() == 0 || value.quantization) return false;
  // One that the model only computes with has no role that would give it away. With more axes it may be an image's.
  if (generated.shape.size() == 2 && RE2::PartialMatch(value.name, mask_name)) return true;
  constexpr uint64_t kEnoughToTell = 64;
  const auto is_one = [](double number) { return number == 1; };
  return std::ranges::all_of(generated.numbers(0, kEnoughToTell), is_one) && TruthValues(flow).is_mask(input);
}

std::optional<Tensor> padded_mask(DType dtype, const Shape& shape) {
  const int64_t length = shape.back();
  if (length < 2) return std::nullopt;
  std::vector<int64_t> numbers(element_count(shape), 1);
  std::fill(numbers.end() - length / 2, numbers.end(), 0);
  return Tensor::of_integers(dtype, shape, numbers);
}

}  // namespace biopsy
