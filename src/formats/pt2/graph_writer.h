// A region as the `Graph` of PyTorch's schema, built field by field, so that nothing is copied unseen.
#pragma once

#include <unordered_set>

#include "formats/pt2/symbols.h"
#include "formats/pt2/variables.h"

namespace biopsy::pt2 {

class GraphWriter {
 public:
  /// `body_names` are those in use, throughout the program.
  GraphWriter(const Graph& graph, RegionId region, Symbols& symbols, std::unordered_set<std::string>& body_names);

  /// `inputs` are the region's own, after any weights.
  Document write(const std::vector<ValueId>& inputs);

  const std::string& name_of(ValueId value) const { return variables_.name_of(value); }
  /// The value's `TensorMeta`.
  Document meta_of(const Value& value);

 private:
  void declare(ValueId id, const std::string& name);
  Document element(ValueId id, const std::string& name) const;
  Document port(ValueId id, const std::string& name) const;
  Document edges(const Argument& argument, std::span<const ValueId> values, const AttributeValue* literals) const;
  Document argument_of(const Node& node, const Argument& argument);
  void add_node(const Node& node);
  void add_output_by(std::string_view op, ValueId id);
  void copy_overwritten(const std::vector<ValueId>& ids);

  const Graph& graph_;
  const Region& region_;
  Variables variables_;
  Symbols& symbols_;
  std::unordered_set<std::string>& body_names_;
  Document json_;
};

/// A weight lies packed in its payload.
Arrangement stored_arrangement(const Value& value);

}  // namespace biopsy::pt2
