// What has to be known of a whole file before any of its graphs can be read.
#pragma once

#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "formats/mindir/source.h"

namespace biopsy::mindir_io {

class Survey {
 public:
  explicit Survey(Source& source);

  /// Null unless the node applies an entry of the primitive table.
  const PrimitiveProto* primitive_of(const NodeProto& node) const;
  /// The name of the node's primitive, in the table or inline. Empty for any other call.
  std::string_view operator_of(const NodeProto& node) const;

  /// kNone for any other name. Functions are numbered as they are reached from the main graph, so that the first
  /// caller of each lies outside it even in a loop.
  RegionId function_named(std::string_view name) const;

  /// Whether the name is a monad that can be left out, since nothing in the model has a side effect to order.
  bool is_idle_monad(std::string_view name) const { return !needs_monads_ && monads_.contains(name); }

 private:
  void number_functions(const ModelProto& model);
  void find_monads(const GraphProto& graph, google::protobuf::Arena& arena);

  std::unordered_map<std::string_view, const PrimitiveProto*> primitives_;
  std::unordered_map<std::string_view, RegionId> functions_;
  std::unordered_set<std::string_view> monads_;
  bool needs_monads_ = false;
};

/// What follows "REF::"; empty for an inline operator.
std::string_view target_of(const NodeProto& node);

}  // namespace biopsy::mindir_io
