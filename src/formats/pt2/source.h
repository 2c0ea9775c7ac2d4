// What the file says beyond the `Graph`. The origins of values, nodes, attributes and regions point into a `Source`.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "formats/origin.h"
#include "formats/pt2/archive.h"
#include "formats/pt2/document.h"
#include "formats/pt2/expression.h"
#include "formats/pt2/strides.h"
#include "graph/graph.h"

namespace biopsy::pt2 {

/// What a value is in Python. To the tools, an integer is a tensor without axes.
enum class Form : uint8_t { kTensor, kInt, kFloat, kBool, kNothing };

/// In the order in which a signature lists them.
enum class WeightKind : uint8_t { kParameter, kBuffer, kTransientBuffer, kConstant };

struct Device {
  std::string type = "cpu";
  std::optional<int64_t> index;
};

constexpr int64_t kStridedLayout = 7;

/// A value's origin.
struct Declaration {
  Form form = Form::kTensor;
  Type type;
  /// One for each axis of a tensor, or one for an integer. Only those of symbolic sizes count.
  std::vector<Expression> sizes;
  std::optional<int64_t> hint;  ///< What an integer is for the example inputs.
  Arrangement arrangement;
  Device device;
  int64_t layout = kStridedLayout;
  bool requires_grad = false;

  WeightKind weight_kind = WeightKind::kBuffer;
  std::string weight_name;  ///< Dotted; empty for a value that was no weight.
  std::string place;        ///< Of its data; the same for tied weights.
};

/// An argument or a result of a node, and the origin of the attribute that holds its literals.
struct Argument {
  std::string name;
  std::optional<int64_t> kind;  ///< Positional or keyword.
  std::string tag;              ///< "as_tensors"
  size_t first_slot = 0;        ///< Among the node's inputs or outputs.
  size_t slot_count = 0;
  std::vector<bool> is_edge;        ///< For each element of a symbolic argument; the others are literals.
  std::vector<size_t> group_sizes;  ///< Of a list of lists of tensors.
};

/// A node's origin. Past the file's operands and results, the node has one more of each for every value that it
/// changes and that is read later: that value before, and after.
struct Call {
  std::string target;
  std::vector<Argument> arguments;
  std::vector<Argument> results;
  size_t operand_count = 0;
  size_t result_count = 0;
  std::vector<size_t> written_slots;
  std::vector<std::pair<size_t, size_t>> views;  ///< The slots of a result and of the operand that it may be part of.
  std::string metadata;                          ///< As JSON, which takes less memory than a document.
  std::optional<bool> returns_one_tensor;
};

/// A region's origin.
struct Body {
  bool returns_one_tensor = false;
};

/// One of the first outputs of a functional program: the new state of a weight or an input.
struct Update {
  std::string tag;  ///< "buffer_mutation"
  Key target = 0;
};

struct Range {
  std::optional<int64_t> least;
  std::optional<int64_t> most;
};

struct Source {
  Bytes file;
  Archive archive;
  uint64_t fingerprint = 0;  ///< Of the graph as it was read.
  int64_t schema_minor = 0;
  int64_t opset = 0;
  std::string torch_version;
  bool is_functional = false;
  std::map<std::string, Range> ranges;
  std::vector<Update> updates;
  /// By entry, the ranges of bytes that are some value's data as they stand.
  std::map<std::string, std::map<uint64_t, uint64_t>> read_ranges;
  std::deque<Declaration> declarations;
  std::deque<Call> calls;
  std::deque<Body> bodies;
};

constexpr int64_t kSchemaMajor = 8;

inline const Source& source_of(const Graph& graph) {
  return *std::any_cast<const std::shared_ptr<Source>&>(graph.origin);
}

inline const Declaration& declaration_of(const Value& value) {
  static const Declaration made_by_a_tool;
  const auto* declaration = origin_as<Declaration>(value.origin);
  return declaration != nullptr ? *declaration : made_by_a_tool;
}

inline const Call& call_of(const Node& node) { return *origin_as<Call>(node.origin); }

/// The type to write: the graph's, or the file's where an edit has left that open.
inline const Type& type_to_write(const Value& value) {
  return value.type.kind == Type::Kind::kTensor && value.type.dims ? value.type : declaration_of(value).type;
}

inline Arrangement arrangement_to_write(const Value& value, size_t rank) {
  const Arrangement& arrangement = declaration_of(value).arrangement;
  return value.is_strided && arrangement.size() == rank ? arrangement : row_major(rank);
}

}  // namespace biopsy::pt2
