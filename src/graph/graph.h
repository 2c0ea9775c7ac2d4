// The one format-neutral model. Tools turn a Graph into another Graph; a format reads and writes it.
#pragma once

#include <any>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/tensor.h"
#include "graph/type.h"

namespace biopsy {

class Format;

// Positions in a Graph's tables. They change with every cut; see `Key` for what does not.
using ValueId = int32_t;
using NodeId = int32_t;
using RegionId = int32_t;
/// An omitted operand, or no such node or region.
constexpr int32_t kNone = -1;
constexpr RegionId kMainRegion = 0;

/// Identifies a value or node through every edit and renaming. Recordings and seeds go by it.
using Key = uint64_t;

// Each `origin` below is the format's own note of where the object came from. It supplies what refers to nothing
// else, such as doc strings, and may point into `Graph::origin`. It is empty for whatever a tool has made.

/// real = scale * (stored - zero point), where a format keeps this on the value and not in operands.
struct Quantization {
  std::vector<double> scales;  ///< One, or one per index of `axis`.
  std::vector<int64_t> zero_points;
  int64_t axis = 0;
  ValueId scale_value = kNone;  ///< Blockwise parameters are constants that no node mentions.
  ValueId zero_point_value = kNone;
  Bytes opaque;  ///< A vendor's own scheme.

  bool operator==(const Quantization&) const = default;
};

struct Value {
  std::string name;
  Type type;
  /// Set for a constant. A constant that is also an input of its region is a default, which a caller may override.
  std::optional<Tensor> data;
  std::shared_ptr<const Quantization> quantization;
  bool is_state = false;  ///< Changed in place by its reader, and kept between runs.
  /// A runtime holds it in another order than row-major, which `origin` describes. `data` is row-major all the same.
  bool is_strided = false;
  Key key = 0;
  std::any origin;
};

struct Attribute;

struct RegionRefs {
  std::vector<RegionId> ids;
};
/// Values that an attribute names. The node depends on them as on its inputs.
struct ValueRefs {
  std::vector<ValueId> ids;
};
/// Inside a function: takes the caller's attribute of this name, else the function's default, else is dropped.
struct ParameterRef {
  std::string name;
};

using AttributeValue = std::variant<std::monostate, int64_t, double, std::string, Bytes, Tensor, Type,
                                    std::vector<int64_t>, std::vector<double>, std::vector<std::string>,
                                    std::vector<Attribute>, RegionRefs, ValueRefs, ParameterRef>;

struct Attribute {
  std::string name;
  AttributeValue value;
  std::any origin;
};

/// An attribute's numbers or words as a tensor, if it has any.
std::optional<Tensor> as_tensor(const AttributeValue& value);
/// The reverse for numbers, keeping the attribute's form.
void assign(AttributeValue& value, const Tensor& tensor);

struct Node {
  std::string op;  ///< For a call, `callee` has the name; see `Graph::op_of`.
  std::string domain;
  int64_t version = 0;  ///< Where the format has one per operator.
  std::string name;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<Attribute> attributes;
  RegionId callee = kNone;
  int32_t index = 0;  ///< Its position in the file's region, by which users know it.
  Key key = 0;
  std::any origin;

  ValueId input(size_t i) const { return i < inputs.size() ? inputs[i] : kNone; }
  ValueId output(size_t i) const { return i < outputs.size() ? outputs[i] : kNone; }

  /// The attribute's value, if there is one of this name and type.
  template <typename T>
  const T* find(std::string_view attribute_name) const {
    for (const Attribute& attribute : attributes) {
      if (attribute.name == attribute_name) return std::get_if<T>(&attribute.value);
    }
    return nullptr;
  }

  template <typename T>
  T get(std::string_view attribute_name, const T& otherwise) const {
    const T* found = find<T>(attribute_name);
    return found != nullptr ? *found : otherwise;
  }
};

/// An operator set and its version.
struct Import {
  std::string domain;
  int64_t version = 0;
};

/// The main graph, a branch, a loop body, a function or another entry point. It may read values of the regions
/// around it; `Dataflow` derives those captures.
struct Region {
  std::string name;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<ValueId> locals;  ///< Values that no node produces: constants, state and scratch.
  std::vector<NodeId> nodes;    ///< In the file's order, which need not be topological.
  int32_t index = 0;            ///< Its place in the table when the file was read, by which users know it.

  /// A function is called by name, with attributes of its own.
  bool is_function = false;
  std::string domain;
  std::string overload;
  std::vector<Attribute> parameters;  ///< With their defaults, if any.
  std::vector<Import> imports;

  std::any origin;
};

/// A named entry point, with its own names for the region's inputs and outputs.
struct Signature {
  struct Alias {
    std::string name;
    ValueId value = kNone;
  };
  std::string name;
  RegionId region = kMainRegion;
  std::vector<Alias> inputs;
  std::vector<Alias> outputs;
};

struct Graph {
  const Format* format = nullptr;
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<Region> regions;  ///< A table and not a tree, since several nodes can share one.
  std::vector<Signature> signatures;
  std::vector<Import> imports;
  std::vector<std::filesystem::path> data_files;  ///< Those that it was read from, beside the model. No cut has any.

  /// No longer has the file's structure, so side tables that index into it, such as a memory plan, are stale.
  bool edited = false;
  /// Has other names than the file, so a writer cannot copy a declaration that holds one.
  bool renamed = false;
  /// Writers then emit only the fields on their allow-list.
  bool anonymous = false;
  std::any origin;
  /// No key that `add` has given, to this graph or to one that it was cut from, is above these.
  Key last_value_key = 0;
  Key last_node_key = 0;

  Region& main() { return regions[kMainRegion]; }
  const Region& main() const { return regions[kMainRegion]; }

  /// These give a key to an object that has none. Recordings outlive cuts, so it is new to all graphs before this one.
  ValueId add(Value value);
  NodeId add(Node node);

  const std::string& op_of(const Node& node) const {
    return node.callee == kNone ? node.op : regions[node.callee].name;
  }
  /// Some formats store a weight as a node. Its output holds the data, and it counts as a weight, not as a node.
  bool is_constant(const Node& node) const {
    const bool is_bare = node.inputs.empty() && node.attributes.empty() && node.callee == kNone;
    return is_bare && node.outputs.size() == 1 && node.outputs[0] != kNone && values[node.outputs[0]].data;
  }

  /// The inputs of the main region that a caller has to supply.
  std::vector<ValueId> required_inputs() const;
  /// Over all regions, without constants.
  size_t node_count() const;
  /// Of all constants, counting shared data once.
  uint64_t constant_bytes() const;
};

/// Calls `visit` on each of the attributes and on those nested in them.
template <typename Attributes, typename Visit>
void for_each_attribute(Attributes& attributes, const Visit& visit) {
  for (auto& attribute : attributes) {
    visit(attribute);
    if (auto* nested = std::get_if<std::vector<Attribute>>(&attribute.value)) for_each_attribute(*nested, visit);
  }
}

/// Calls `visit` on the id of each value that the node reads directly: inputs, and values that attributes name.
template <typename N, typename Visit>
void for_each_operand(N& node, const Visit& visit) {
  const auto visit_present = [&](auto& ids) {
    for (auto& id : ids) {
      if (id != kNone) visit(id);
    }
  };
  visit_present(node.inputs);
  for_each_attribute(node.attributes, [&](auto& attribute) {
    if (auto* refs = std::get_if<ValueRefs>(&attribute.value)) visit_present(refs->ids);
  });
}

/// Calls `visit` on the id of each region that the node runs: its bodies and its callee.
template <typename N, typename Visit>
void for_each_region(N& node, const Visit& visit) {
  for_each_attribute(node.attributes, [&](auto& attribute) {
    if (auto* refs = std::get_if<RegionRefs>(&attribute.value)) {
      for (auto& id : refs->ids) visit(id);
    }
  });
  if (node.callee != kNone) visit(node.callee);
}

/// The names under which a runner knows these inputs or outputs. A missing name becomes `PREFIX_<position>`, and
/// one that another value already has gains `_<position>`. The runner drivers apply the same rule.
std::vector<std::string> port_names(const Graph& graph, const std::vector<ValueId>& ports, std::string_view prefix);

}  // namespace biopsy
