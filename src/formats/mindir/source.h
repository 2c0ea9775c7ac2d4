// What the reader leaves for the writer in the graph's `origin` fields.
//
// Graph: shared_ptr<const Source>. Value: ValueOrigin. Region, Node: a pointer to their origin below. Attribute,
// Tensor: a pointer to their message, which for an attribute is always in the current encoding.
#pragma once

#include <google/protobuf/arena.h>
#include <mindir.pb.h>

#include <any>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "biopsy/common.h"
#include "formats/origin.h"
#include "formats/protobuf/skeleton.h"
#include "graph/graph.h"

namespace biopsy::mindir_io {

using mind_ir::AttributeProto;
using mind_ir::GraphProto;
using mind_ir::ModelProto;
using mind_ir::NodeProto;
using mind_ir::PrimitiveProto;
using mind_ir::TensorProto;
using mind_ir::ValueInfoProto;

constexpr std::string_view kReference = "REF::";
/// Starts the names that the writer makes up, which are no one's secret.
constexpr char kMadeUp = '#';
/// The operator of a node that calls its first operand.
constexpr std::string_view kCall = "Call";
/// The operator of a node that makes an instance of the Python class in its attribute `class`.
constexpr std::string_view kClassType = "ClassType";
/// The operator of a node that hands on its only operand, so that a tuple or a literal can be one value.
constexpr std::string_view kPack = "Pack";

/// How an operand or a result is put together. MindIR spends a node on building each tuple and closure and on taking
/// each element; the `Graph` has only the values at the leaves.
struct Layout {
  enum class Kind : uint8_t {
    kValue,    ///< `slot` is a position among the node's inputs or outputs.
    kLiteral,  ///< A function, or a constant that is no array. It is in the attribute `literal_name(slot)`.
    kBuilt,    ///< `op` applied to `items`.
  };
  Kind kind = Kind::kValue;
  int32_t slot = 0;
  std::string op;
  std::vector<Layout> items;

  bool is_sequence() const { return op == "MakeTuple" || op == "MakeList"; }
};

/// Calls `visit` on each value and literal, from left to right.
template <typename L, typename Visit>
void for_each_leaf(L& layout, const Visit& visit) {
  if (layout.kind != Layout::Kind::kBuilt) visit(layout);
  for (auto& item : layout.items) for_each_leaf(item, visit);
}

inline std::string literal_name(int32_t position) { return "operand_" + std::to_string(position); }
inline bool is_literal(const Attribute& attribute) { return attribute.name.starts_with("operand_"); }

/// What a value is to MindSpore, where the `Graph` sees an array or a token.
enum class Form : uint8_t { kTensor, kParameter, kScalar, kTuple, kList, kUMonad, kIoMonad };

struct ValueOrigin {
  Form form = Form::kTensor;
  const AttributeProto* declared = nullptr;  ///< A type that `Type` cannot spell out.
  const mind_ir::MapTensorProto* map = nullptr;
};

struct NodeOrigin {
  const NodeProto* node = nullptr;
  const PrimitiveProto* primitive = nullptr;
  std::vector<Layout> operands;
  Layout result;
  std::vector<Value> declared;  ///< One per output, since the node omits those that nothing reads.
};

struct RegionOrigin {
  const GraphProto* graph = nullptr;
  Layout result;
};

/// Owns everything that origins point to.
struct Source {
  google::protobuf::Arena arena;
  ModelProto* model = google::protobuf::Arena::Create<ModelProto>(&arena);
  protobuf::Payloads payloads;
  std::deque<NodeOrigin> nodes;
  std::deque<RegionOrigin> regions;
};

inline ValueOrigin origin_of(const Value& value) {
  const auto* origin = std::any_cast<ValueOrigin>(&value.origin);
  return origin != nullptr ? *origin : ValueOrigin{};
}

/// No tool makes up a node or a graph, so these always exist.
inline const NodeOrigin& origin_of(const Node& node) { return *std::any_cast<const NodeOrigin*>(node.origin); }
inline const Source& source_of(const Graph& graph) {
  return *std::any_cast<const std::shared_ptr<const Source>&>(graph.origin);
}

/// A custom primitive may have the same name.
inline bool is_computed_call(const Node& node) {
  const NodeOrigin& origin = origin_of(node);
  return node.op == kCall && origin.primitive == nullptr && origin.node->op_type().starts_with(kReference);
}

}  // namespace biopsy::mindir_io
