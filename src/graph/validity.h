// What makes a graph invalid, whatever its operators mean. Readers open such a file, and a runtime may refuse it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace biopsy {

/// A `Format` whose files join their nodes by the names of values derives from this too. Only its graphs can have a
/// `Defect`: where a file goes by index, a name is only a label.
class LinkedByName {};

struct Defect {
  enum class Kind : uint8_t { kDefinedTwice, kNeverDefined, kCycle };
  Kind kind = Kind::kDefinedTwice;
  RegionId region = kMainRegion;
  std::vector<ValueId> values;  ///< Those of one name, or the one that nothing defines.
  std::vector<NodeId> nodes;    ///< The name's writers, its first reader, or the cycle, in the file's order.
};

/// Region by region, with at most one cycle in each.
std::vector<Defect> find_defects(const Graph& graph);

/// The defect to which a model's failure is put down. A runtime may put up with one and fail for another reason, so
/// where there is a valid model that computes the same, `fails_too` is asked about that.
std::optional<Defect> defect_behind_failure(const Graph& graph, const std::function<bool(Graph)>& fails_too);

/// `cut` repairs names. This gives a cut of `source` the defects again, as far as it holds what they are made of.
void restore_defects(const Graph& source, Graph& part);

/// "the name 'y' is defined more than once, by Relu 0, Abs 22"
std::string describe(const Graph& graph, const Defect& defect);
/// "a name is defined more than once". It holds nothing of the model.
std::string describe(Defect::Kind kind);

}  // namespace biopsy
