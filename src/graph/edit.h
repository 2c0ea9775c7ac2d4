// Small edits in place. Those that leave something unused are followed by `compact`.
#pragma once

#include <functional>
#include <string>
#include <unordered_set>

#include "graph/graph.h"

namespace biopsy {

/// Makes a value of `region` a constant. If it was an input of the main region, it no longer is.
void freeze(Graph& graph, RegionId region, ValueId value, Tensor data);

/// Makes a constant an input of the main region, which it must belong to.
void thaw(Graph& graph, ValueId value);

/// Everything that read `from`, region outputs included, reads `to` instead.
void redirect(Graph& graph, ValueId from, ValueId to);

/// Takes the type of `actual` where the value's own says less. With `pin`, sizes that were free become fixed.
void refine_type(Value& value, const Type& actual, bool pin);

/// Renames the values of the main region that share a name, and names the inputs and outputs that have none.
void make_names_unique(Graph& graph);

/// `wanted`, or `wanted_1` and so on, whichever is not yet in `taken`. Adds it there.
std::string take_unique_name(std::unordered_set<std::string>& taken, const std::string& wanted);

/// Adds `more`, whose versions win.
void merge_imports(std::vector<Import>& imports, const std::vector<Import>& more);

/// Renumbers the constants that hold the value's quantisation parameters.
void remap_quantization(Value& value, const std::function<ValueId(ValueId)>& map);

}  // namespace biopsy
