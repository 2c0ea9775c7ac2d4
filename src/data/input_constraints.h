// What the user has asked of generated inputs, by `--shape`, `--dim` and `--range`.
#pragma once

#include <map>

#include "biopsy/common.h"
#include "graph/graph.h"
#include "graph/size_formula.h"

namespace biopsy {

struct InputConstraints {
  std::map<ValueId, Shape> shapes;
  std::map<ValueId, Interval> ranges;
  Sizes symbols;
  std::map<std::pair<ValueId, size_t>, int64_t> lengths;  ///< Of single axes, whatever they are called.
};

InputConstraints parse_constraints(const Graph& graph, const InputOptions& options);

/// Gives each named dimension the size that it has in an input whose shape is settled.
void bind_symbols(const Graph& graph, InputConstraints& constraints);

/// By the name that a runner uses, or by a signature's. kNone if there is no such input.
ValueId find_input(const Graph& graph, const std::string& name);
/// The same, but an unknown name is an `Error`.
ValueId input_named(const Graph& graph, const std::string& name);
/// That error, for the one of `names` that looks misspelt, or else the first.
[[noreturn]] void fail_unknown_input(const Graph& graph, const std::vector<std::string>& names);

/// "The model takes 'x' float32[n]."
std::string describe_inputs(const Graph& graph);

/// Whether a runtime takes this shape for the input, if need be by resizing it.
bool can_be_fed(const Graph& graph, const Value& input, const Shape& shape);

}  // namespace biopsy
