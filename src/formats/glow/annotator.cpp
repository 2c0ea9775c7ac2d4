#include "formats/glow/annotator.h"

#include <algorithm>
#include <unordered_map>

#include "formats/glow/reader.h"

namespace biopsy::glow {
namespace {

using onnx::AttributeProto;
using Field = TypeAttribute::Field;

constexpr std::string_view kAnyLayout = "*";

bool is_deferred(const Value& value) {
  const auto& stored = notes_of(value).stored;
  return stored && stored->place == Stored::Place::kDeferred;
}

template <typename Proto>
std::string doc_of(const Proto* proto) {
  return proto != nullptr ? proto->doc_string() : std::string();
}

}  // namespace

Annotator::Annotator(const Graph& graph, bool same_types)
    : graph_(graph), source_(source_of(graph)), same_types_(same_types) {}

void Annotator::annotate(RegionId id, onnx::GraphProto& proto) const {
  const Region& region = graph_.regions[id];
  annotate_ports(id, proto);
  for (int i = 0; const ValueId local : region.locals) {
    const Value& value = graph_.values[local];
    if (value.data && !value.data->sparsity) annotate_tensor(value, *proto.mutable_initializer(i++));
  }
  for (int i = 0; const NodeId node : region.nodes) annotate_node(graph_.nodes[node], *proto.mutable_node(i++));
  if (id == kMainRegion) add_dummy_nodes(proto);
}

Declaration Annotator::declare(const Value& value, Place place, const std::string& stated_doc) const {
  const Notes& notes = notes_of(value);
  Declaration result = Declaration::parse(stated_doc);
  if (same_types_) return result;
  // A deferred weight has the type that it is loaded with, which Glow may convert to that of its input.
  const bool has_own_type = place == Place::kTensor && is_deferred(value);
  const bool quantized = has_own_type ? result.scale.has_value() : value.quantization != nullptr;
  const bool states_type = source_.is_custom() || (place == Place::kTensor && quantized);
  if (states_type && quantized) std::tie(result.scale.emplace(), result.offset) = scale_and_offset(value);
  if (has_own_type) return result;
  if (states_type) result.kind = kind_for(value.type.dtype, quantized, notes.kind);
  // Without its data, a deferred weight is an input like any other.
  const bool is_static = is_static_input(value) && (value.data || !is_deferred(value));
  if (place == Place::kInput && (source_.is_custom() || result.offline)) result.offline = is_static;
  if (!source_.is_custom()) return result;
  result.strides = notes.strides;
  if (result.layout.empty()) result.layout = notes.layout.empty() ? kAnyLayout : notes.layout;
  if (place != Place::kTensor) result.trainable = result.trainable.value_or(false);
  return result;
}

template <typename Proto>
void Annotator::set_doc(const Declaration& declaration, const std::string& stated_doc, Proto& proto) const {
  Declaration allowed = graph_.anonymous ? declaration.anonymous() : declaration;
  allowed.save_name = declaration.save_name;
  allowed.loader_name = declaration.loader_name;
  const bool unchanged = !graph_.anonymous && allowed == Declaration::parse(stated_doc);
  const std::string doc = unchanged ? stated_doc : allowed.text(source_.is_custom() || stated_doc.contains('$'));
  if (!doc.empty() || proto.has_doc_string()) proto.set_doc_string(doc);
}

void Annotator::annotate_ports(RegionId id, onnx::GraphProto& proto) const {
  const Region& region = graph_.regions[id];
  std::unordered_map<ValueId, std::string> save_names;
  for (const NodeId node_id : region.nodes) {
    if (const Node& node = graph_.nodes[node_id]; node.op == "Identity") save_names[node.output(0)] = node.name;
  }
  const Signature signature = id == kMainRegion && !graph_.signatures.empty() ? graph_.signatures[0] : Signature{};
  const bool new_names = graph_.anonymous || graph_.renamed;

  const auto annotate_all = [&](Place place, const std::vector<ValueId>& ports,
                                const std::vector<Signature::Alias>& aliases, auto& protos) {
    std::unordered_map<ValueId, std::string> loader_names;
    for (const Signature::Alias& alias : aliases) loader_names.emplace(alias.value, alias.name);
    for (int i = 0; const ValueId port : ports) {
      const onnx_io::ValueOrigin& origin = notes_of(graph_.values[port]).onnx;
      const std::string doc = doc_of(place == Place::kInput ? origin.input : origin.output);
      Declaration declaration = declare(graph_.values[port], place, doc);
      if (id == kMainRegion || new_names) declaration.loader_name = loader_names[port];
      if (new_names && !declaration.save_name.empty()) declaration.save_name = save_names[port];
      set_doc(declaration, doc, protos[i++]);
    }
  };
  annotate_all(Place::kInput, region.inputs, signature.inputs, *proto.mutable_input());
  annotate_all(Place::kOutput, region.outputs, signature.outputs, *proto.mutable_output());
  // Before IR 4, constants are listed as inputs too, and Glow asks each input whether it is static.
  for (auto i = static_cast<int>(region.inputs.size()); i < proto.input_size() && source_.is_custom(); ++i) {
    proto.mutable_input(i)->set_doc_string(Declaration{.offline = false}.text(true));
  }
}

void Annotator::annotate_tensor(const Value& value, onnx::TensorProto& proto) const {
  const auto& stored = notes_of(value).stored;
  const auto* origin = value.data ? origin_as<onnx::TensorProto>(value.data->origin) : nullptr;
  const std::string doc = doc_of(stored ? stored->proto : origin);
  Declaration declaration = declare(value, Place::kTensor, doc);
  if (graph_.anonymous) declaration = declaration.anonymous();
  set_doc(declaration, doc, proto);
  // A constant may be left without data on purpose.
  const bool had_field = !graph_.anonymous && origin != nullptr && origin->has_raw_data();
  if (proto.raw_data().empty() && !had_field) proto.clear_raw_data();
}

void Annotator::annotate_node(const Node& node, onnx::NodeProto& proto) const {
  for (int i = 0; const Attribute& attribute : node.attributes) {
    AttributeProto& written = *proto.mutable_attribute(i++);
    if (const auto* refs = std::get_if<RegionRefs>(&attribute.value)) annotate(refs->ids.at(0), *written.mutable_g());
  }
  const auto* origin = origin_as<onnx::NodeProto>(node.origin);
  if (origin == nullptr) return;
  // The type attributes go back between the others, in the file's order.
  auto& attributes = *proto.mutable_attribute();
  size_t next = 0;
  int position = 0;
  for (const AttributeProto& stated : origin->attribute()) {
    if (next < node.attributes.size() && origin_as<AttributeProto>(node.attributes[next].origin) == &stated) {
      ++next;
      ++position;
    } else if (const auto typed = TypeAttribute::parse(stated.name()); typed && typed->operand(node) != kNone) {
      write_type(stated, typed->field, same_types_ ? nullptr : &graph_.values[typed->operand(node)], *attributes.Add());
      std::rotate(attributes.pointer_begin() + position++, attributes.pointer_end() - 1, attributes.pointer_end());
    }
  }
}

/// Without a `value`, repeats the stated type.
void Annotator::write_type(const AttributeProto& stated, Field field, const Value* value, AttributeProto& proto) const {
  if (!graph_.anonymous && value == nullptr) return proto.CopyFrom(stated);
  proto.set_name(stated.name());
  if (field == Field::kKind) {
    const std::string kind =
        value != nullptr ? kind_for(value->type.dtype, value->quantization != nullptr, stated.s()) : stated.s();
    proto.set_type(AttributeProto::STRING);
    proto.set_s(graph_.anonymous ? Declaration{kind}.anonymous().kind : kind);
  } else if (field == Field::kScale) {
    proto.set_type(AttributeProto::FLOAT);
    proto.set_f(value != nullptr ? scale_and_offset(*value).first : stated.f());
  } else if (field == Field::kOffset) {
    proto.set_type(AttributeProto::INT);
    proto.set_i(value != nullptr ? scale_and_offset(*value).second : stated.i());
  } else {
    const auto shape = field == Field::kShape && value != nullptr ? value->type.static_shape() : std::nullopt;
    const Shape numbers = shape.value_or(Shape(stated.ints().begin(), stated.ints().end()));
    proto.set_type(AttributeProto::INTS);
    proto.mutable_ints()->Assign(numbers.begin(), numbers.end());
  }
}

void Annotator::add_dummy_nodes(onnx::GraphProto& proto) const {
  std::vector<std::pair<DummyNode, const Value*>> dummies;
  for (const ValueId id : graph_.main().inputs) {
    const Value& input = graph_.values[id];
    const auto& dummy = notes_of(input).dummy;
    if (dummy && (input.data || !is_deferred(input))) dummies.emplace_back(*dummy, &input);
  }
  std::ranges::sort(dummies, {}, [](const auto& entry) { return entry.first.position; });
  auto& nodes = *proto.mutable_node();
  for (const auto& [dummy, input] : dummies) {
    onnx::NodeProto& node = *nodes.Add();
    if (!graph_.anonymous) node = *dummy.proto;
    node.set_op_type(kDummyOperator);
    node.set_name(input->name);
    node.clear_attribute();
    for (const AttributeProto& stated : dummy.proto->attribute()) {
      const auto typed = TypeAttribute::parse(stated.name());
      if (typed && typed->member.empty()) {
        const bool follows = !same_types_ && (typed->field == Field::kScale || typed->field == Field::kOffset);
        write_type(stated, typed->field, follows ? input : nullptr, *node.add_attribute());
      } else if (!graph_.anonymous) {
        *node.add_attribute() = stated;
      }
    }
    const int position = std::min(dummy.position, nodes.size() - 1);
    std::rotate(nodes.pointer_begin() + position, nodes.pointer_end() - 1, nodes.pointer_end());
  }
}

}  // namespace biopsy::glow
