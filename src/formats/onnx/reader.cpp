#include "formats/onnx/reader.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "formats/onnx/tensors.h"
#include "formats/onnx/types.h"

namespace biopsy::onnx_io {
namespace {

using onnx::AttributeProto;

std::vector<Import> read_imports(const Repeated<onnx::OperatorSetIdProto>& protos) {
  std::vector<Import> imports;
  for (const auto& proto : protos) imports.push_back({proto.domain(), proto.version()});
  return imports;
}

/// The oldest files do not state an attribute's type.
AttributeProto::AttributeType type_of(const AttributeProto& proto) {
  if (proto.type() != AttributeProto::UNDEFINED) return proto.type();
  if (proto.has_f()) return AttributeProto::FLOAT;
  if (proto.has_i()) return AttributeProto::INT;
  if (proto.has_s()) return AttributeProto::STRING;
  if (proto.has_t()) return AttributeProto::TENSOR;
  if (proto.has_g()) return AttributeProto::GRAPH;
  if (!proto.floats().empty()) return AttributeProto::FLOATS;
  if (!proto.ints().empty()) return AttributeProto::INTS;
  if (!proto.strings().empty()) return AttributeProto::STRINGS;
  if (!proto.tensors().empty()) return AttributeProto::TENSORS;
  return proto.graphs().empty() ? AttributeProto::UNDEFINED : AttributeProto::GRAPHS;
}

class Reader {
 public:
  Reader(const std::shared_ptr<Source>& source, const Path& path) : source_(*source), tensors_(source->payloads, path) {
    graph_.origin = std::shared_ptr<const Source>(source);
  }

  Graph run() && {
    const onnx::ModelProto& model = *source_.model;
    graph_.imports = read_imports(model.opset_import());
    graph_.nodes.reserve(model.graph().node_size());
    graph_.values.reserve(model.graph().node_size() + model.graph().initializer_size() + model.graph().input_size());
    graph_.regions.resize(1 + model.functions_size());
    for (RegionId id = 1; const auto& function : model.functions()) {
      functions_[{function.domain(), function.name(), function.overload()}] = id++;
    }
    read_graph(model.graph(), kMainRegion);
    for (RegionId id = 1; const auto& function : model.functions()) read_function(function, id++);
    graph_.data_files = tensors_.data_files();
    return std::move(graph_);
  }

 private:
  using Scope = std::unordered_map<std::string_view, ValueId>;

  /// A name that is defined twice means its last definition, as it does to onnxruntime.
  ValueId define(const std::string& name) {
    return name.empty() ? kNone : scopes_.back()[name] = graph_.add(Value{.name = name});
  }

  ValueId find(const std::string& name) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    return kNone;
  }

  /// A name that nothing defines still gets a value, which no region owns.
  ValueId use(const std::string& name) {
    const ValueId found = find(name);
    return found != kNone ? found : scopes_.front()[name] = graph_.add(Value{.name = name});
  }

  ValueId define_port(const std::string& name) { return name.empty() ? graph_.add(Value{}) : define(name); }

  void declare(ValueId id, const onnx::ValueInfoProto& proto, const onnx::ValueInfoProto* ValueOrigin::* as) {
    Value& value = graph_.values[id];
    if (!value.origin.has_value()) value.origin = ValueOrigin{};
    std::any_cast<ValueOrigin&>(value.origin).*as = &proto;
    if (value.data || value.type.dims) return;
    if (Type type = decode_type(proto.type()); type.kind != Type::Kind::kUnknown) value.type = std::move(type);
  }

  void add_initializer(Region& region, const std::string& name, Tensor data) {
    const auto input = scopes_.back().find(name);
    const bool is_default = input != scopes_.back().end() && !graph_.values[input->second].data;
    const ValueId id = is_default ? input->second : define_port(name);
    Value& value = graph_.values[id];
    if (!value.type.dims) value.type = data.type();
    value.data = std::move(data);
    region.locals.push_back(id);
  }

  void read_value_infos(const Repeated<onnx::ValueInfoProto>& protos, RegionOrigin& origin) {
    for (const auto& proto : protos) {
      const ValueId id = origin.described.emplace_back(find(proto.name()));
      if (scopes_.back().contains(proto.name())) {
        declare(id, proto, &ValueOrigin::info);
      } else if (id != kNone) {
        origin.captures.insert(graph_.values[id].key);
      }
    }
  }

  void read_graph(const onnx::GraphProto& proto, RegionId id) {
    RegionOrigin& origin = source_.regions.emplace_back(RegionOrigin{.graph = &proto});
    Region region = {.name = proto.name(), .origin = &std::as_const(origin)};
    scopes_.emplace_back().reserve(proto.node_size() + proto.initializer_size());
    for (const auto& input : proto.input()) {
      region.inputs.push_back(define_port(input.name()));
      declare(region.inputs.back(), input, &ValueOrigin::input);
    }
    for (const auto& tensor : proto.initializer()) add_initializer(region, tensor.name(), tensors_.read(tensor));
    for (const auto& sparse : proto.sparse_initializer()) {
      add_initializer(region, sparse.values().name(), tensors_.read(sparse));
    }
    region.nodes = read_nodes(proto.node());
    for (const auto& output : proto.output()) {
      region.outputs.push_back(use(output.name()));
      declare(region.outputs.back(), output, &ValueOrigin::output);
    }
    read_value_infos(proto.value_info(), origin);
    scopes_.pop_back();
    graph_.regions[id] = std::move(region);
  }

  void read_function(const onnx::FunctionProto& proto, RegionId id) {
    RegionOrigin& origin = source_.regions.emplace_back(RegionOrigin{.function = &proto});
    Region region = {.name = proto.name(),
                     .is_function = true,
                     .domain = proto.domain(),
                     .overload = proto.overload(),
                     .imports = read_imports(proto.opset_import()),
                     .origin = &std::as_const(origin)};
    scopes_.emplace_back();
    for (const std::string& name : proto.input()) region.inputs.push_back(define_port(name));
    for (const std::string& name : proto.attribute()) region.parameters.push_back({.name = name});
    region.nodes = read_nodes(proto.node());
    for (const auto& attribute : proto.attribute_proto()) region.parameters.push_back(read_attribute(attribute));
    for (const std::string& name : proto.output()) region.outputs.push_back(use(name));
    read_value_infos(proto.value_info(), origin);
    scopes_.pop_back();
    graph_.regions[id] = std::move(region);
  }

  std::vector<NodeId> read_nodes(const Repeated<onnx::NodeProto>& protos) {
    // Outputs come first, since a file that runs may still be unsorted.
    std::vector<NodeId> ids;
    for (const auto& proto : protos) {
      Node node = {.name = proto.name(), .index = static_cast<int32_t>(ids.size()), .origin = &proto};
      for (const std::string& name : proto.output()) node.outputs.push_back(define(name));
      ids.push_back(graph_.add(std::move(node)));
    }
    for (int i = 0; i < protos.size(); ++i) {
      Node node = std::move(graph_.nodes[ids[i]]);  // Reading its bodies makes the table grow.
      read_node(protos[i], node);
      graph_.nodes[ids[i]] = std::move(node);
    }
    return ids;
  }

  void read_node(const onnx::NodeProto& proto, Node& node) {
    if (const auto found = functions_.find({proto.domain(), proto.op_type(), proto.overload()});
        found != functions_.end()) {
      node.callee = found->second;
    } else {
      node.op = proto.op_type();
      node.domain = proto.domain();
    }
    for (const std::string& name : proto.input()) node.inputs.push_back(name.empty() ? kNone : use(name));
    for (const auto& attribute : proto.attribute()) node.attributes.push_back(read_attribute(attribute));
    if (node.op == "Constant" && is_default_domain(node.domain)) move_constant_to_value(node);
    if (node.op == "Gradient" && node.domain == "ai.onnx.preview.training") link_gradient_names(node);
    if (node.op == "EPContext" && node.get<int64_t>("embed_mode", 1) == 0) open_compiled_context(node);
  }

  /// The attribute then holds the file, which goes wherever the node goes.
  void open_compiled_context(Node& node) {
    const auto found = std::ranges::find(node.attributes, "ep_cache_context", &Attribute::name);
    const auto* location = found != node.attributes.end() ? std::get_if<std::string>(&found->value) : nullptr;
    if (location == nullptr || location->empty()) return;
    try {
      found->value = Bytes(tensors_.read_file(*location));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The graph can be inspected and cut without it, and the attribute keeps its name.
    }
  }

  void move_constant_to_value(Node& node) {
    if (!node.inputs.empty() || node.attributes.size() != 1 || node.outputs.size() != 1 || node.output(0) == kNone)
      return;
    Value& value = graph_.values[node.outputs[0]];
    value.data = as_tensor(node.attributes[0].value);
    if (!value.data) return;
    value.type = value.data->type();
    node.attributes.clear();
  }

  void link_gradient_names(Node& node) {
    for (Attribute& attribute : node.attributes) {
      const auto names = is_one_of(attribute.name, "xs zs y") ? as_tensor(attribute.value) : std::nullopt;
      if (!names || !names->strings) continue;
      ValueRefs refs;
      for (const std::string& name : *names->strings) refs.ids.push_back(find(name));
      attribute.value = std::move(refs);
    }
  }

  RegionId read_body(const onnx::GraphProto& proto) {
    const auto id = static_cast<RegionId>(graph_.regions.size());
    graph_.regions.emplace_back();
    read_graph(proto, id);
    return id;
  }

  template <typename Protos, typename Read>
  static std::vector<Attribute> read_list(const Protos& protos, const Read& read) {
    std::vector<Attribute> items;
    for (const auto& proto : protos) items.push_back({.value = read(proto)});
    return items;
  }

  Attribute read_attribute(const AttributeProto& proto) {
    return {.name = proto.name(), .value = read_attribute_value(proto), .origin = &proto};
  }

  AttributeValue read_attribute_value(const AttributeProto& proto) {
    if (!proto.ref_attr_name().empty()) return ParameterRef{proto.ref_attr_name()};
    const auto read_tensor = [&](const auto& tensor) { return tensors_.read(tensor); };
    switch (type_of(proto)) {
      case AttributeProto::FLOAT: return double{proto.f()};
      case AttributeProto::INT: return proto.i();
      case AttributeProto::STRING: return proto.s();
      case AttributeProto::TENSOR: return read_tensor(proto.t());
      case AttributeProto::SPARSE_TENSOR: return read_tensor(proto.sparse_tensor());
      case AttributeProto::TYPE_PROTO: return decode_type(proto.tp());
      case AttributeProto::GRAPH: return RegionRefs{{read_body(proto.g())}};
      case AttributeProto::FLOATS: return std::vector<double>(proto.floats().begin(), proto.floats().end());
      case AttributeProto::INTS: return std::vector<int64_t>(proto.ints().begin(), proto.ints().end());
      case AttributeProto::STRINGS: return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
      case AttributeProto::TENSORS: return read_list(proto.tensors(), read_tensor);
      case AttributeProto::SPARSE_TENSORS: return read_list(proto.sparse_tensors(), read_tensor);
      case AttributeProto::TYPE_PROTOS: return read_list(proto.type_protos(), decode_type);
      case AttributeProto::GRAPHS:
        return read_list(proto.graphs(), [&](const auto& body) { return RegionRefs{{read_body(body)}}; });
      default: return std::monostate{};
    }
  }

  Source& source_;
  TensorReader tensors_;
  Graph graph_;
  std::vector<Scope> scopes_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, RegionId> functions_;
};

}  // namespace

Graph read_model(const std::shared_ptr<Source>& source, const Path& path) { return Reader(source, path).run(); }

}  // namespace biopsy::onnx_io
