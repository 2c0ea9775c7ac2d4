#include "formats/onnx/inference.h"

#include <onnx/shape_inference/implementation.h>

#include <set>

#include "base/text.h"
#include "formats/onnx/types.h"
#include "formats/onnx/writer.h"

namespace biopsy::onnx_io {
namespace {

/// Inference gives up on the whole model at the first node whose domain is not imported under its plain name.
void complete_imports(const Graph& graph, onnx::ModelProto& model) {
  std::set<std::string> imported;
  for (auto& import : *model.mutable_opset_import()) {
    if (is_default_domain(import.domain())) import.set_domain("");
    imported.insert(import.domain());
  }
  for (const Node& node : graph.nodes) {
    if (is_default_domain(node.domain) || !imported.insert(node.domain).second) continue;
    auto& import = *model.add_opset_import();
    import.set_domain(node.domain);
    import.set_version(1);
  }
}

class Collector {
 public:
  explicit Collector(Graph& graph) : graph_(graph) {
    for (const Value& value : graph.values) {
      if (!value.type.dims) continue;
      for (const Dim& dim : *value.type.dims) symbols_.insert(dim.symbol);
    }
  }

  void collect(const onnx::GraphProto& proto) {
    for (const auto* infos : {&proto.input(), &proto.output(), &proto.value_info()}) {
      for (const auto& info : *infos) take(info);
    }
    for (const auto& node : proto.node()) {
      for (const auto& attribute : node.attribute()) {
        if (attribute.has_g()) collect(attribute.g());
      }
    }
  }

 private:
  void take(const onnx::ValueInfoProto& info) {
    const auto id = parse_number<size_t>(info.name());
    if (!id || *id >= graph_.values.size() || graph_.values[*id].type.dims) return;
    Type type = decode_type(info.type());
    forget_invented_symbols(type);
    if (type.is_data()) graph_.values[*id].type = std::move(type);
  }

  void forget_invented_symbols(Type& type) const {
    for (Type& element : type.elements) forget_invented_symbols(element);
    if (!type.dims) return;
    for (Dim& dim : *type.dims) {
      if (!symbols_.contains(dim.symbol)) dim.symbol.clear();
    }
  }

  Graph& graph_;
  std::set<std::string> symbols_;
};

}  // namespace

void infer_types(Graph& graph) {
  google::protobuf::Arena arena;
  onnx::ModelProto& model = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  build_inference_model(Dataflow(graph), model);
  complete_imports(graph, model);
  try {
    const onnx::ShapeInferenceOptions options(/*check_type_val=*/false, /*strict_mode_val=*/0, /*data_prop_val=*/true);
    onnx::shape_inference::InferShapes(model, onnx::OpSchemaRegistry::Instance(), options);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Broken models are normal input. What was inferred up to the fault is in the model and still holds.
  }
  Collector(graph).collect(model.graph());
}

}  // namespace biopsy::onnx_io
