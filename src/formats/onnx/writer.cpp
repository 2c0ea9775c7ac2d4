#include "formats/onnx/writer.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/error.h"
#include "base/file.h"
#include "formats/onnx/attribute_writer.h"
#include "formats/onnx/types.h"
#include "formats/protobuf/reflection.h"

namespace biopsy::onnx_io {
namespace {

using onnx::FunctionProto;
using onnx::GraphProto;
using onnx::ModelProto;
using onnx::NodeProto;
using onnx::ValueInfoProto;
using protobuf::copy_residue;

constexpr int64_t kFirstIrWithPlainInitializers = 4;

ValueOrigin origin_of(const Value& value) {
  const auto* origin = std::any_cast<ValueOrigin>(&value.origin);
  return origin != nullptr ? *origin : ValueOrigin{};
}

/// Anonymous output holds only what this class sets from the `Graph`. Everything else comes through `copy_residue`
/// or a message copy, each behind a test of `faithful_`.
class Writer {
 public:
  /// With `sorted`, the model is one for type inference.
  Writer(const Graph& graph, TensorWriter& tensors, const Dataflow* sorted)
      : graph_(graph),
        source_(source_of(graph)),
        sorted_(sorted),
        faithful_(!graph.anonymous && sorted == nullptr),
        ir_version_(source_.model->ir_version()),
        attributes_{faithful_, tensors, [this](ValueId id) { return name_of(id); },
                    [this](RegionId id, GraphProto& proto) { write_graph(id, proto); }} {
    for (const Node& node : graph.nodes) {
      domains_.insert(node.callee == kNone ? node.domain : graph.regions[node.callee].domain);
    }
  }

  void write(ModelProto& model) {
    if (faithful_) {
      copy_residue(*source_.model, model,
                   {ModelProto::kGraphFieldNumber, ModelProto::kFunctionsFieldNumber,
                    ModelProto::kOpsetImportFieldNumber, ModelProto::kTrainingInfoFieldNumber});
      if (!graph_.edited) copy_training_info(model);
    }
    if (ir_version_ != 0) model.set_ir_version(ir_version_);
    write_imports(graph_.imports, &source_.model->opset_import(), *model.mutable_opset_import());
    write_graph(kMainRegion, *model.mutable_graph());
    for (RegionId id = 0; id < std::ssize(graph_.regions); ++id) {
      if (graph_.regions[id].is_function) write_function(id, *model.add_functions());
    }
  }

 private:
  std::string name_of(ValueId id) const {
    if (id == kNone) return "";
    return sorted_ != nullptr ? std::to_string(id) : graph_.values[id].name;
  }

  /// Training graphs are not part of the `Graph`, so their tensors have to be brought in here.
  void copy_training_info(ModelProto& model) const {
    for (const auto& info : source_.model->training_info()) {
      const std::string whole = source_.payloads.serialize(info).to_string();
      if (!model.add_training_info()->ParsePartialFromString(whole)) fail("the model's training_info is damaged.");
    }
  }

  void write_imports(const std::vector<Import>& imports, const Repeated<onnx::OperatorSetIdProto>* origin,
                     Repeated<onnx::OperatorSetIdProto>& out) const {
    for (int i = 0; i < std::ssize(imports); ++i) {
      const Import& import = imports[i];
      if (graph_.anonymous && !is_default_domain(import.domain) && !domains_.contains(import.domain)) continue;
      auto& proto = *out.Add();
      const bool was_absent = origin != nullptr && i < origin->size() && !(*origin)[i].has_domain();
      if (!import.domain.empty() || !was_absent) proto.set_domain(import.domain);
      proto.set_version(import.version);
    }
  }

  void write_declaration(ValueId id, const ValueInfoProto* origin, ValueInfoProto& proto) const {
    const Type& type = graph_.values[id].type;
    const bool copies = faithful_ && origin != nullptr;
    if (copies) proto = *origin;
    proto.set_name(name_of(id));
    if (copies && ((!graph_.edited && !graph_.renamed) || decode_type(origin->type()) == type)) return;
    proto.clear_type();
    if (type.kind != Type::Kind::kUnknown) encode_type(type, *proto.mutable_type());
  }

  /// A body that leaves a shape open may be run on several, whatever inference has found for the first.
  void keep_open(const ValueInfoProto& origin, ValueInfoProto& proto) const {
    const Type declared = decode_type(origin.type());
    if (sorted_ != nullptr || declared.dims || !declared.elements.empty()) return;
    if (faithful_ && origin.has_type()) return proto.mutable_type()->CopyFrom(origin.type());
    proto.clear_type();
    if (declared.kind != Type::Kind::kUnknown) encode_type(declared, *proto.mutable_type());
  }

  void write_ports(RegionId region, const std::vector<ValueId>& ports, const ValueInfoProto* ValueOrigin::* as,
                   Repeated<ValueInfoProto>& out) const {
    for (const ValueId id : ports) {
      const ValueOrigin origin = origin_of(graph_.values[id]);
      ValueInfoProto& proto = *out.Add();
      write_declaration(id, origin.*as != nullptr ? origin.*as : origin.info, proto);
      if (region != kMainRegion && origin.*as != nullptr) keep_open(*(origin.*as), proto);
    }
  }

  /// A vendor operator's body gets the types of what it captures from these entries alone.
  void write_infos_of_captures(const Region& region, const RegionOrigin& origin, Repeated<ValueInfoProto>& out) const {
    if (&region == &graph_.main() || origin.captures.empty()) return;
    std::unordered_set<Key> wanted = origin.captures;
    for (const NodeId node : region.nodes) {
      for_each_operand(graph_.nodes[node], [&](ValueId id) {
        const Value& value = graph_.values[id];
        if (wanted.erase(value.key) > 0 && value.type.is_data()) write_declaration(id, nullptr, *out.Add());
      });
    }
  }

  void write_value_infos(const Region& region, Repeated<ValueInfoProto>& out) const {
    const auto* origin = origin_as<RegionOrigin>(region.origin);
    if (faithful_ && !graph_.edited && !graph_.renamed && origin != nullptr) {
      out = origin->graph != nullptr ? origin->graph->value_info() : origin->function->value_info();
      for (int i = 0; i < out.size(); ++i) {
        if (origin->described[i] != kNone) out[i].set_name(name_of(origin->described[i]));
      }
      return;
    }
    if (origin != nullptr) write_infos_of_captures(region, *origin, out);
    const std::unordered_set<ValueId> outputs(region.outputs.begin(), region.outputs.end());
    for (const NodeId node : region.nodes) {
      for (const ValueId id : graph_.nodes[node].outputs) {
        if (id == kNone || (outputs.contains(id) && !region.is_function)) continue;
        const Value& value = graph_.values[id];
        const ValueOrigin declared = origin_of(value);
        // Inference builds on what a recording has found out, too.
        const bool wanted =
            declared.info != nullptr || declared.output != nullptr || (sorted_ != nullptr && !value.data);
        if (!wanted || !value.type.is_data()) continue;
        write_declaration(id, declared.info, *out.Add());
        if (&region != &graph_.main() && declared.info != nullptr) keep_open(*declared.info, *out.rbegin());
      }
    }
  }

  void write_constant_node(ValueId id, const NodeProto* origin, NodeProto& proto) const {
    proto.set_op_type("Constant");
    if (const auto& data = graph_.values[id].data)
      attributes_.write(constant_attribute(*data, origin), *proto.add_attribute());
  }

  void write_node(const Node& node, NodeProto& proto) const {
    const auto* origin = origin_as<NodeProto>(node.origin);
    if (faithful_ && origin != nullptr) {
      copy_residue(*origin, proto,
                   {NodeProto::kInputFieldNumber, NodeProto::kOutputFieldNumber, NodeProto::kAttributeFieldNumber,
                    NodeProto::kNameFieldNumber, NodeProto::kDomainFieldNumber});
    }
    const Region* callee = node.callee != kNone ? &graph_.regions[node.callee] : nullptr;
    const std::string& domain = callee != nullptr ? callee->domain : node.domain;
    proto.set_op_type(graph_.op_of(node));
    if (!domain.empty() && (sorted_ == nullptr || !is_default_domain(domain))) proto.set_domain(domain);
    if (callee != nullptr && !callee->overload.empty()) proto.set_overload(callee->overload);
    if (!node.name.empty()) proto.set_name(node.name);
    for (const ValueId id : node.inputs) proto.add_input(name_of(id));
    for (const ValueId id : node.outputs) proto.add_output(name_of(id));
    if (graph_.is_constant(node)) write_constant_node(node.outputs[0], origin, proto);
    for (const Attribute& attribute : node.attributes) attributes_.write(attribute, *proto.add_attribute());
  }

  void write_nodes(RegionId region, Repeated<NodeProto>& out) const {
    for (const NodeId id : sorted_ != nullptr ? sorted_->topological_order(region) : graph_.regions[region].nodes) {
      write_node(graph_.nodes[id], *out.Add());
    }
  }

  void write_initializer(ValueId id, const Tensor& data, GraphProto& proto) const {
    onnx::TensorProto* named = nullptr;
    if (!data.sparsity) {
      attributes_.tensors.write(data, *(named = proto.add_initializer()));
    } else if (sorted_ != nullptr) {  // Its readers see a dense tensor.
      attributes_.tensors.write({data.dtype, data.sparsity->dense_shape}, *(named = proto.add_initializer()));
    } else {
      auto& sparse = *proto.add_sparse_initializer();
      attributes_.tensors.write(data, sparse);
      named = sparse.mutable_values();
    }
    named->set_name(name_of(id));
  }

  /// Drops the annotations that speak of values which were cut away.
  static void prune_annotations(const GraphProto& origin, GraphProto& proto) {
    if (proto.quantization_annotation().empty()) return;
    std::set<std::string> present;
    for (const auto& input : proto.input()) present.insert(input.name());
    for (const auto& tensor : proto.initializer()) present.insert(tensor.name());
    for (const auto& node : proto.node()) present.insert(node.output().begin(), node.output().end());
    const auto was_cut = [&](const onnx::StringStringEntryProto& entry) {
      return !present.contains(entry.value()) &&
             std::ranges::contains(origin.initializer(), entry.value(), [](const auto& t) { return t.name(); });
    };
    google::protobuf::erase_if(*proto.mutable_quantization_annotation(), [&](const onnx::TensorAnnotation& note) {
      return !present.contains(note.tensor_name()) || std::ranges::any_of(note.quant_parameter_tensor_names(), was_cut);
    });
  }

  void write_graph(RegionId id, GraphProto& proto) const {
    const Region& region = graph_.regions[id];
    const auto* origin = faithful_ ? origin_as<RegionOrigin>(region.origin) : nullptr;
    if (origin != nullptr) {
      copy_residue(*origin->graph, proto,
                   {GraphProto::kNodeFieldNumber, GraphProto::kInitializerFieldNumber, GraphProto::kInputFieldNumber,
                    GraphProto::kSparseInitializerFieldNumber, GraphProto::kOutputFieldNumber,
                    GraphProto::kValueInfoFieldNumber});
    }
    const bool as_read = origin != nullptr && !graph_.edited;
    if (!region.name.empty() || !as_read) proto.set_name(region.name.empty() ? kDefaultGraphName : region.name);

    std::vector<ValueId> inputs = region.inputs;
    const std::unordered_set<ValueId> listed(inputs.begin(), inputs.end());
    for (const ValueId local : region.locals) {
      const auto& data = graph_.values[local].data;
      if (!data) continue;
      write_initializer(local, *data, proto);
      if (ir_version_ < kFirstIrWithPlainInitializers && !as_read && !listed.contains(local)) inputs.push_back(local);
    }
    write_ports(id, inputs, &ValueOrigin::input, *proto.mutable_input());
    write_ports(id, region.outputs, &ValueOrigin::output, *proto.mutable_output());
    write_nodes(id, *proto.mutable_node());
    write_value_infos(region, *proto.mutable_value_info());
    if (origin != nullptr && !as_read) prune_annotations(*origin->graph, proto);
  }

  void write_function(RegionId id, FunctionProto& proto) const {
    const Region& region = graph_.regions[id];
    const auto* origin = origin_as<RegionOrigin>(region.origin);
    if (faithful_ && origin != nullptr) {
      copy_residue(
          *origin->function, proto,
          {FunctionProto::kInputFieldNumber, FunctionProto::kOutputFieldNumber, FunctionProto::kNodeFieldNumber,
           FunctionProto::kAttributeFieldNumber, FunctionProto::kAttributeProtoFieldNumber,
           FunctionProto::kOpsetImportFieldNumber, FunctionProto::kValueInfoFieldNumber});
    }
    proto.set_name(region.name);
    if (!region.domain.empty()) proto.set_domain(region.domain);
    if (!region.overload.empty()) proto.set_overload(region.overload);
    write_imports(region.imports, origin != nullptr ? &origin->function->opset_import() : nullptr,
                  *proto.mutable_opset_import());
    for (const ValueId input : region.inputs) proto.add_input(name_of(input));
    for (const ValueId output : region.outputs) proto.add_output(name_of(output));
    for (const Attribute& parameter : region.parameters) {
      if (std::holds_alternative<std::monostate>(parameter.value)) {
        proto.add_attribute(parameter.name);
      } else {
        attributes_.write(parameter, *proto.add_attribute_proto());
      }
    }
    for (const ValueId local : region.locals) {  // A function has no initializers.
      NodeProto& node = *proto.add_node();
      node.add_output(name_of(local));
      write_constant_node(local, nullptr, node);
    }
    write_nodes(id, *proto.mutable_node());
    write_value_infos(region, *proto.mutable_value_info());
  }

  const Graph& graph_;
  const Source& source_;
  const Dataflow* sorted_;
  bool faithful_;
  int64_t ir_version_;
  AttributeWriter attributes_;
  std::unordered_set<std::string> domains_;
};

Bytes serialize(const Graph& graph, TensorWriter& tensors) {
  google::protobuf::Arena arena;
  ModelProto& model = *google::protobuf::Arena::Create<ModelProto>(&arena);
  build_model(graph, tensors, model);
  return tensors.serialize(model);
}

void write_files(const Bytes& model, const TensorWriter& tensors, const Path& path) {
  write_file(path, model);
  for (const auto& [name, content] : tensors.files()) write_file(Path(path).replace_filename(name), content);
}

}  // namespace

void build_model(const Graph& graph, TensorWriter& tensors, ModelProto& model) {
  Writer(graph, tensors, nullptr).write(model);
}

void build_inference_model(const Dataflow& flow, ModelProto& model) {
  TensorWriter tensors(TensorWriter::Storage::kOmitted, false);
  Writer(flow.graph(), tensors, &flow).write(model);
}

void write_model(const Graph& graph, const Path& path) {
  TensorWriter tensors(TensorWriter::Storage::kInline, !graph.anonymous, path.filename());
  const Bytes model = serialize(graph, tensors);
  if (model.size() > protobuf::kLargestMessage) return write_with_data_file(graph, path);
  write_files(model, tensors, path);
}

void write_with_data_file(const Graph& graph, const Path& path) {
  TensorWriter tensors(TensorWriter::Storage::kExternal, !graph.anonymous, path.filename());
  write_files(serialize(graph, tensors), tensors, path);
}

}  // namespace biopsy::onnx_io
