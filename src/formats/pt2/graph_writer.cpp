#include "formats/pt2/graph_writer.h"

#include <array>

#include "formats/pt2/calls.h"
#include "formats/pt2/literals.h"
#include "formats/pt2/types.h"
#include "graph/edit.h"

namespace biopsy::pt2 {
namespace {

/// "int" in "as_sym_int" and "sym_int_values".
std::string word_for(Form form) {
  constexpr std::array kWords = {"tensor", "int", "float", "bool", "none"};
  return kWords[std::to_underlying(form)];
}

/// A number that a cut has frozen is written where it is read.
Document frozen_number(Form form, const Tensor& data) {
  if (form == Form::kFloat) return tagged("as_float", float_document(data.numbers().at(0)));
  return form == Form::kBool ? tagged("as_bool", data.integers().at(0) != 0) : tagged("as_int", data.integers().at(0));
}

Document grouped(const Document& elements, const std::vector<size_t>& group_sizes) {
  Document groups = Document::array();
  size_t next = 0;
  for (const size_t size : group_sizes) {
    Document& group = groups.emplace_back(Document::array());
    while (group.size() < size) group.push_back(elements.at(next++));
  }
  return groups;
}

}  // namespace

Arrangement stored_arrangement(const Value& value) {
  const Arrangement arrangement = arrangement_to_write(value, type_to_write(value).nominal_shape().size());
  return value.data ? packed(arrangement) : arrangement;
}

GraphWriter::GraphWriter(const Graph& graph, RegionId region, Symbols& symbols,
                         std::unordered_set<std::string>& body_names)
    : graph_(graph),
      region_(graph.regions[region]),
      variables_(graph, region),
      symbols_(symbols),
      body_names_(body_names) {
  for (const char* list : {"inputs", "outputs", "nodes"}) json_[list] = Document::array();
  for (const char* table : {"tensor", "sym_int", "sym_bool", "sym_float", "custom_obj"}) {
    json_[std::string(table) + "_values"] = Document::object();
  }
  const auto* body = origin_as<Body>(region_.origin);
  json_["is_single_tensor_return"] = region != kMainRegion && body != nullptr && body->returns_one_tensor;
}

Document GraphWriter::write(const std::vector<ValueId>& inputs) {
  for (const ValueId id : inputs) {
    declare(id, name_of(id));
    json_["inputs"].push_back(port(id, name_of(id)));
  }
  copy_overwritten(inputs);
  for (const NodeId id : region_.nodes) {
    add_node(graph_.nodes[id]);
    copy_overwritten(graph_.nodes[id].outputs);
  }
  for (const ValueId id : region_.outputs) {
    const std::string& name = variables_.output_name(id);
    if (name != name_of(id) && !json_["tensor_values"].contains(name)) add_output_by("alias", id);
    json_["outputs"].push_back(port(id, name));
  }
  return std::move(json_);
}

Document GraphWriter::meta_of(const Value& value) {
  const Declaration& declaration = declaration_of(value);
  const Type& type = type_to_write(value);
  if (!type.dims) fail("the type of {} is not known, and PyTorch needs it", quote(value.name));
  Device device = declaration.device;
  if (graph_.anonymous && !is_public_device(device)) device.type = "privateuseone";
  auto [sizes, strides] = symbols_.geometry(value, stored_arrangement(value));
  const bool is_parameter = value.data && declaration.weight_kind == WeightKind::kParameter;
  return {{"dtype", dtype_number(type)},
          {"sizes", std::move(sizes)},
          {"requires_grad", is_parameter && declaration.requires_grad && is_float(type.dtype)},
          {"device", device_document(device)},
          {"strides", std::move(strides)},
          {"storage_offset", tagged("as_int", 0)},
          {"layout", value.data ? kStridedLayout : declaration.layout}};
}

void GraphWriter::declare(ValueId id, const std::string& name) {
  const Value& value = graph_.values[id];
  // What a float or a truth value comes to is found again when the program is traced, and may spell out a secret.
  switch (declaration_of(value).form) {
    case Form::kTensor: json_["tensor_values"][name] = meta_of(value); break;
    case Form::kInt: json_["sym_int_values"][name] = symbols_.integer(value); break;
    case Form::kFloat: json_["sym_float_values"][name] = tagged("as_float", 1.0); break;
    case Form::kBool: json_["sym_bool_values"][name] = tagged("as_bool", true); break;
    case Form::kNothing: break;
  }
}

/// As it stands in a list.
Document GraphWriter::element(ValueId id, const std::string& name) const {
  const Value& value = graph_.values[id];
  const Form form = declaration_of(value).form;
  if (form == Form::kTensor) return tagged("name", name);
  if (form == Form::kNothing) return tagged("as_none", true);
  return value.data ? frozen_number(form, *value.data) : tagged("as_name", name);
}

/// As an argument by itself.
Document GraphWriter::port(ValueId id, const std::string& name) const {
  const Form form = declaration_of(graph_.values[id]).form;
  if (form == Form::kTensor) return tagged("as_tensor", element(id, name));
  if (form == Form::kNothing || graph_.values[id].data) return element(id, name);
  return tagged("as_sym_" + word_for(form), element(id, name));
}

Document GraphWriter::edges(const Argument& argument, std::span<const ValueId> values,
                            const AttributeValue* literals) const {
  const std::string& tag = argument.tag;
  const auto as_port = [&](ValueId id) { return id == kNone ? tagged("as_none", true) : port(id, name_of(id)); };
  const std::string literal_tag = replace_all(tag, "_sym", "");
  if (!tag.ends_with('s')) return values.empty() ? literal_document(literal_tag, literals) : as_port(values[0]);

  Document elements = Document::array();
  for (const ValueId id : values) {
    elements.push_back(tag == "as_optional_tensors" || id == kNone ? as_port(id) : element(id, name_of(id)));
  }
  if (tag == "as_nested_tensors") return tagged(tag, grouped(elements, argument.group_sizes));
  if (literals == nullptr) return tagged(tag, std::move(elements));
  Document mixed = literal_document(literal_tag, literals).at(literal_tag);
  size_t next_edge = 0;
  for (size_t i = 0; i < argument.is_edge.size(); ++i) {
    mixed[i] =
        argument.is_edge[i] ? elements[next_edge++] : tagged(literal_tag.substr(0, literal_tag.size() - 1), mixed[i]);
  }
  return tagged(tag, std::move(mixed));
}

Document GraphWriter::argument_of(const Node& node, const Argument& argument) {
  const AttributeValue* literal = literal_of(node, argument);
  if (form_of_tag(argument.tag)) return edges(argument, operands_of(node, argument), literal);
  if (argument.tag != "as_graph") return literal_document(argument.tag, literal);
  const RegionId id = std::get<RegionRefs>(*literal).ids[0];
  const Region& body = graph_.regions[id];
  // Of two bodies with one name, PyTorch silently keeps the later.
  const std::string name = take_unique_name(body_names_, body.name);
  return tagged("as_graph",
                {{"name", name}, {"graph", GraphWriter(graph_, id, symbols_, body_names_).write(body.inputs)}});
}

void GraphWriter::add_node(const Node& node) {
  const Call& call = call_of(node);
  Document arguments = Document::array();
  for (const Argument& argument : call.arguments) {
    arguments.push_back({{"name", argument.name},
                         {"arg", argument_of(node, argument)},
                         {"kind", argument.kind ? Document(*argument.kind) : Document()}});
  }
  Document results = Document::array();
  for (const Argument& result : call.results) {
    const auto values = std::span(node.outputs).subspan(result.first_slot, result.slot_count);
    for (const ValueId id : values) {
      if (id != kNone) declare(id, name_of(id));
    }
    results.push_back(edges(result, values, nullptr));
  }
  const bool has_metadata = !graph_.anonymous && call.metadata != "null";
  json_["nodes"].push_back(
      {{"target", call.target},
       {"inputs", std::move(arguments)},
       {"outputs", std::move(results)},
       {"metadata", has_metadata ? Document::parse(call.metadata) : Document::object()},
       {"is_hop_single_tensor_return", call.returns_one_tensor ? Document(*call.returns_one_tensor) : Document()},
       {"name", node.name.empty() ? Document() : Document(node.name)}});
}

/// Defines the output from its variable, by an operator that takes nothing else.
void GraphWriter::add_output_by(std::string_view op, ValueId id) {
  const std::string& name = variables_.output_name(id);
  declare(id, name);
  const Document operand = {{"name", "self"}, {"arg", port(id, name_of(id))}, {"kind", 1}};
  json_["nodes"].push_back({{"target", fmt::format("torch.ops.aten.{}.default", op)},
                            {"inputs", Document::array({operand})},
                            {"outputs", Document::array({port(id, name)})},
                            {"metadata", Document::object()}});
}

void GraphWriter::copy_overwritten(const std::vector<ValueId>& ids) {
  for (const ValueId id : ids) {
    if (variables_.is_overwritten_output(id)) add_output_by("clone", id);
  }
}

}  // namespace biopsy::pt2
