#include "formats/mindir/writer.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "base/error.h"
#include "base/text.h"
#include "formats/mindir/attributes.h"
#include "formats/mindir/types.h"
#include "formats/protobuf/reflection.h"
#include "graph/edit.h"

namespace biopsy::mindir_io {
namespace {

using enum Layout::Kind;
using protobuf::copy_residue;

/// The attributes of a graph that steer the compiler. All are truth values.
constexpr std::string_view kGraphFlags = "training defer_inline no_inline ignore_value undeterminate after_block core";

/// Anonymous output holds only what this class sets from the `Graph`. Everything else comes through `copy_residue`
/// or a message copy, each behind a test of `faithful_`.
class Writer {
 public:
  Writer(const Graph& graph, TensorWriter& tensors, ModelProto& model)
      : graph_(graph), faithful_(!graph.anonymous), tensors_(tensors), model_(model), names_(graph.values.size()) {}

  void run() && {
    write_header(*source_of(graph_).model);
    // The ports come first, so that they keep their names.
    for (const ValueId id : graph_.main().inputs) name_of(id);
    for (const ValueId id : graph_.main().outputs) name_of(id);
    for (const Region& region : graph_.regions) region_names_.push_back(unique(region.name));
    for (const ValueId id : graph_.main().locals) {
      if (origin_of(graph_.values[id]).form == Form::kParameter) refer_to(id);
    }
    for (RegionId id = 0; id < std::ssize(graph_.regions); ++id) write_graph(id);
  }

 private:
  void write_header(const ModelProto& origin) {
    if (faithful_) {
      return copy_residue(
          origin, model_,
          {ModelProto::kGraphFieldNumber, ModelProto::kFunctionsFieldNumber, ModelProto::kPrimitivesFieldNumber});
    }
    model_.set_ir_version("1.1");
    model_.set_producer_name("MindSpore");
    model_.set_model_version("0.0.0");  // The loader wants one, but does not read it.
    model_.set_little_endian(true);
    if (origin.has_mind_ir_version()) model_.set_mind_ir_version(origin.mind_ir_version());
  }

  std::string unique(const std::string& wanted) {
    return take_unique_name(taken_, wanted.empty() ? fmt::format("{}{}", kMadeUp, taken_.size()) : wanted);
  }

  const std::string& name_of(ValueId id) {
    if (names_[id].empty()) names_[id] = unique(graph_.values[id].name);
    return names_[id];
  }

  AttributeProto& add_constant_node(const std::string& name) {
    NodeProto& node = *current_->add_node();
    node.add_output(name);
    node.set_op_type("Constant");
    node.add_attribute()->set_name("value");
    return *node.mutable_attribute(0);
  }

  std::string write_none() {
    std::string name = unique("");
    add_constant_node(name).set_type(AttributeProto::NONE);
    return name;
  }

  void write_parameter(ValueId id) {
    // MindSpore knows a parameter by what follows the first colon, and would take two such for one.
    const auto key = [&] { return name_of(id).substr(name_of(id).find(':') + 1); };
    while (!parameter_keys_.insert(key()).second) names_[id] = unique(names_[id]);
    TensorProto& proto = *model_.mutable_graph()->add_parameter();
    tensors_.write_constant(graph_.values[id], proto);
    proto.set_name(name_of(id));
    proto.set_ref_key(key());
  }

  void write_map_parameter(ValueId id, const mind_ir::MapTensorProto& origin) {
    if (!faithful_) fail("it has a map parameter, whose keys and values cannot be scrambled. Cut that part away first");
    auto& proto = *model_.mutable_graph()->add_map_parameter();
    merge_whole(origin, proto);
    proto.set_name(name_of(id));
  }

  /// The value's name. A constant is written where it is first needed; later graphs may use it too.
  std::string refer_to(ValueId id) {
    if (id == kNone) return write_none();
    const Value& value = graph_.values[id];
    const ValueOrigin origin = origin_of(value);
    if ((!value.data && origin.map == nullptr) || !written_.insert(id).second) return name_of(id);
    if (origin.map != nullptr) {
      write_map_parameter(id, *origin.map);
    } else if (origin.form == Form::kParameter) {
      write_parameter(id);
    } else {
      write_constant(value, tensors_, add_constant_node(name_of(id)));
    }
    return name_of(id);
  }

  /// Equal primitives share an entry of the table.
  std::string refer_to(PrimitiveProto primitive) {
    const auto [entry, is_new] = primitives_.try_emplace(primitive.SerializePartialAsString());
    if (is_new) {
      primitive.set_name(entry->second = unique(""));
      *model_.add_primitives() = std::move(primitive);
    }
    return entry->second;
  }

  NodeProto& add_node(const std::string& target, const std::vector<std::string>& inputs, const std::string& name) {
    NodeProto& node = *current_->add_node();
    node.set_op_type(std::string(kReference) + target);
    node.mutable_input()->Assign(inputs.begin(), inputs.end());
    node.add_output(name);
    node.set_name(name);
    return node;
  }

  NodeProto& add_glue(const std::string& op, const std::vector<std::string>& inputs, const std::string& name) {
    PrimitiveProto primitive;
    primitive.set_op_type(op);
    if (op == "Partial") {
      AttributeProto& attribute = *primitive.add_attribute();
      attribute.set_name("side_effect_propagate");
      attribute.set_type(AttributeProto::INT64);
      attribute.set_i(1);
    }
    return add_node(refer_to(std::move(primitive)), inputs, name);
  }

  std::string write_literal(const Attribute& literal) {
    if (const auto* refs = std::get_if<RegionRefs>(&literal.value)) return region_names_[refs->ids[0]];
    std::string name = unique("");
    AttributeProto& proto = add_constant_node(name);
    write_attribute(literal, faithful_, tensors_, proto);
    proto.set_name("value");
    return name;
  }

  /// Writes the nodes that put an operand together, and returns its name.
  std::string assemble(const Layout& layout, const std::vector<ValueId>& values,
                       const std::vector<Attribute>& attributes) {
    if (layout.kind == kValue) return refer_to(layout.slot < std::ssize(values) ? values[layout.slot] : kNone);
    if (layout.kind == kLiteral) {
      const auto found = std::ranges::find(attributes, literal_name(layout.slot), &Attribute::name);
      return found != attributes.end() ? write_literal(*found) : write_none();
    }
    std::vector<std::string> items;
    items.reserve(layout.items.size());
    for (const Layout& item : layout.items) items.push_back(assemble(item, values, attributes));
    return add_glue(layout.op, items, unique("")).output(0);
  }

  void declare_result(const Node& node, const Layout& layout, AttributeProto& type) const {
    if (layout.kind == kValue) {
      const ValueId id = node.outputs[layout.slot];
      return declare(id != kNone ? graph_.values[id] : origin_of(node).declared[layout.slot], type);
    }
    type.set_type(layout.op == "MakeList" ? AttributeProto::LIST : AttributeProto::TUPLE);
    for (const Layout& item : layout.items) declare_result(node, item, *type.add_values());
  }

  std::string result_name(const Node& node, const Layout& layout) {
    return layout.kind == kValue ? name_of(node.outputs[layout.slot]) : unique("");
  }

  /// Gives `proto` its type, and writes the nodes that take its result apart.
  void disassemble(const Node& node, const Layout& layout, NodeProto& proto) {
    AttributeProto type;
    declare_result(node, layout, type);
    type.set_name("shape");
    if (type.has_type()) *proto.add_attribute() = std::move(type);
    for (int64_t i = 0; i < std::ssize(layout.items); ++i) {
      const Layout& item = layout.items[i];
      if (item.kind == kValue && node.outputs[item.slot] == kNone) continue;
      const std::string index = unique("");
      AttributeProto& constant = add_constant_node(index);
      constant.set_type(AttributeProto::INT64);
      constant.set_i(i);
      const std::string op = layout.op == "MakeList" ? "ListGetItem" : "TupleGetItem";
      disassemble(node, item, add_glue(op, {proto.output(0), index}, result_name(node, item)));
    }
  }

  std::string write_primitive(const Node& node) {
    const PrimitiveProto* origin = origin_of(node).primitive;
    PrimitiveProto proto;
    if (faithful_ && origin != nullptr) {
      copy_residue(*origin, proto, {PrimitiveProto::kNameFieldNumber, PrimitiveProto::kAttributeFieldNumber});
    }
    proto.set_op_type(node.op);
    if (origin != nullptr && origin->has_prim_type()) proto.set_prim_type(origin->prim_type());
    for (const Attribute& attribute : node.attributes) {
      if (is_literal(attribute)) continue;
      AttributeProto& written = *proto.add_attribute();
      write_attribute(attribute, faithful_, tensors_, written);
      written.set_name(attribute.name);
    }
    return refer_to(std::move(proto));
  }

  void write_node(const Node& node) {
    const NodeOrigin& origin = origin_of(node);
    std::vector<std::string> operands;
    operands.reserve(origin.operands.size());
    for (const Layout& operand : origin.operands) operands.push_back(assemble(operand, node.inputs, node.attributes));
    if (node.op == kPack && origin.node == nullptr) {
      names_[node.outputs[0]] = operands[0];
      return;
    }
    std::string target;
    if (node.callee != kNone) {
      target = region_names_[node.callee];
    } else if (is_computed_call(node)) {
      target = operands[0];
      operands.erase(operands.begin());
    } else if (const auto* path = node.find<std::string>("class"); path != nullptr && node.op == kClassType) {
      target = "ClassType::" + *path;
    } else {
      target = node.op.starts_with("MetaFuncGraph::") ? node.op : write_primitive(node);
    }
    NodeProto& proto = add_node(target, operands, result_name(node, origin.result));
    if (faithful_ && origin.node != nullptr) copy_annotations(*origin.node, proto);
    if (!node.name.empty()) proto.set_domain(node.name);
    disassemble(node, origin.result, proto);
  }

  void copy_annotations(const NodeProto& origin, NodeProto& proto) const {
    NodeProto rest;
    copy_residue(origin, rest,
                 {NodeProto::kInputFieldNumber, NodeProto::kOutputFieldNumber, NodeProto::kAttributeFieldNumber});
    rest.clear_name();
    rest.clear_op_type();
    merge_whole(rest, proto);
  }

  /// Brings in any tensor of `from` that is still on disk.
  template <typename Message>
  void merge_whole(const Message& from, Message& to) const {
    Message whole;
    if (!whole.ParsePartialFromString(source_of(graph_).payloads.serialize(from).to_string()))
      fail("a part of the model that is no weight is too large to be copied");
    to.MergeFrom(whole);
  }

  void write_graph_attributes(const GraphProto& origin, GraphProto& proto) const {
    if (faithful_) {
      GraphProto rest;
      copy_residue(origin, rest,
                   {GraphProto::kNodeFieldNumber, GraphProto::kParameterFieldNumber, GraphProto::kInputFieldNumber,
                    GraphProto::kOutputFieldNumber, GraphProto::kMapParameterFieldNumber});
      return merge_whole(rest, proto);
    }
    for (const AttributeProto& attribute : origin.attribute()) {
      if (!is_one_of(attribute.name(), kGraphFlags)) continue;
      AttributeProto& flag = *proto.add_attribute();
      flag.set_name(attribute.name());
      flag.set_type(AttributeProto::BOOL);
      flag.set_i(attribute.i() != 0 ? 1 : 0);
    }
  }

  void add_port(ValueId id, const std::string& name, ValueInfoProto& proto) const {
    proto.set_name(name);
    if (id != kNone) declare(graph_.values[id], proto);
  }

  void write_graph(RegionId id) {
    const Region& region = graph_.regions[id];
    const auto* origin = origin_as<RegionOrigin>(region.origin);
    GraphProto& proto = *(current_ = id == kMainRegion ? model_.mutable_graph() : model_.add_functions());
    if (origin != nullptr) write_graph_attributes(*origin->graph, proto);
    proto.set_name(region_names_[id]);
    for (const ValueId input : region.inputs) {
      if (id == kMainRegion && graph_.values[input].data) continue;
      written_.insert(input);
      add_port(input, name_of(input), *proto.add_input());
    }
    for (const NodeId node : region.nodes) write_node(graph_.nodes[node]);
    if (id != kMainRegion) {
      const bool is_one_value = origin->result.kind == kValue && !region.outputs.empty();
      const std::string result = assemble(origin->result, region.outputs, {});
      return add_port(is_one_value ? region.outputs[0] : kNone, result, *proto.add_output());
    }
    // The loader makes a tuple of several outputs, and insists on one.
    for (const ValueId output : region.outputs) add_port(output, refer_to(output), *proto.add_output());
    if (region.outputs.empty()) add_port(kNone, write_none(), *proto.add_output());
  }

  const Graph& graph_;
  bool faithful_;
  TensorWriter& tensors_;
  ModelProto& model_;
  GraphProto* current_ = nullptr;
  std::vector<std::string> names_;  // By value; empty until it is needed.
  std::vector<std::string> region_names_;
  std::unordered_set<std::string> taken_;
  std::unordered_set<std::string> parameter_keys_;
  std::unordered_set<ValueId> written_;
  std::map<std::string, std::string> primitives_;  // From their content to their name.
};

}  // namespace

void build_model(const Graph& graph, TensorWriter& tensors, ModelProto& model) { Writer(graph, tensors, model).run(); }

std::vector<std::string> writer_words() {
  return split(
      fmt::format("{} 1.1 0.0.0 MindSpore Constant value shape value0 tensor0 UMonadType IOMonadType MakeTuple "
                  "MakeList TupleGetItem ListGetItem Partial Switch SwitchLayer side_effect_propagate",
                  kGraphFlags),
      " ");
}

}  // namespace biopsy::mindir_io
