#include "formats/onnx/inference.h"

#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/isolation.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/onnx/types.h"
#include "formats/onnx/writer.h"
#include "formats/protobuf/wire.h"

namespace biopsy::onnx_io {
namespace {

/// Each costs a run. After this many, inference stops before the first.
constexpr size_t kMostCrashes = 8;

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

bool takes_long_vector(const onnx::DataPropagationContext& context) {
  constexpr int64_t kLongerThanAnyShape = 1024;
  for (size_t i = 0; i < context.getNumInputs(); ++i) {
    const onnx::TypeProto* type = context.getInputType(i);
    if (type == nullptr) continue;
    const onnx::TensorShapeProto& shape = type->tensor_type().shape();
    if (shape.dim_size() == 1 && shape.dim(0).dim_value() > kLongerThanAnyShape) return true;
  }
  return false;
}

/// Data propagation takes every vector for a shape, and makes a message per element: hundreds of megabytes for audio.
onnx::OpSchema sparing_long_vectors(onnx::OpSchema schema) {
  schema.PartialDataPropagationFunction(
      [propagate = schema.GetDataPropagationFunction()](onnx::DataPropagationContext& context) {
        if (!takes_long_vector(context)) propagate(context);
      });
  return schema;
}

/// Counts the nodes that inference asks about, and passes off those that have crashed it as unknown operators.
class WaryRegistry final : public onnx::ISchemaRegistry {
 public:
  WaryRegistry(uint64_t& asked, const std::vector<uint64_t>& fatal) : asked_(asked), fatal_(fatal) {}

  const onnx::OpSchema* GetSchema(const std::string& op, int version, const std::string& domain) const override {
    ++asked_;
    const bool gives_up = fatal_.size() >= kMostCrashes && asked_ >= std::ranges::min(fatal_);
    if (gives_up || std::ranges::contains(fatal_, asked_)) return nullptr;
    const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(op, version, domain);
    if (schema == nullptr || !schema->has_data_propagation_function() || op == "Shape") return schema;
    if (!adapted_.contains(schema)) adapted_.emplace(schema, sparing_long_vectors(*schema));
    return &adapted_.at(schema);
  }

  bool can_pass_over_last() const { return !std::ranges::contains(fatal_, asked_) && fatal_.size() + 1 < kMostCrashes; }

 private:
  uint64_t& asked_;
  const std::vector<uint64_t>& fatal_;
  mutable std::map<const onnx::OpSchema*, onnx::OpSchema> adapted_;
};

/// Past the limits, so that the value is better left without a type.
bool is_too_large(const onnx::TypeProto& type) {
  try {
    decode_type(type);
    return false;
  } catch (const Error&) {
    return true;
  }
}

/// The value that a declaration is about, if its rank is not known yet; else kNone.
ValueId open_value(const Graph& graph, const onnx::ValueInfoProto& info) {
  const auto id = parse_number<size_t>(info.name());
  return id && *id < graph.values.size() && !graph.values[*id].type.dims ? static_cast<ValueId>(*id) : kNone;
}

void gather_news(const Graph& graph, const onnx::GraphProto& proto, std::string& news) {
  for (const auto* infos : {&proto.input(), &proto.output(), &proto.value_info()}) {
    for (const auto& info : *infos) {
      if (open_value(graph, info) == kNone || is_too_large(info.type())) continue;
      news += protobuf::delimited_header(onnx::GraphProto::kValueInfoFieldNumber, info.ByteSizeLong());
      news += info.SerializePartialAsString();
    }
  }
  for (const auto& node : proto.node()) {
    for (const auto& attribute : node.attribute()) {
      if (attribute.has_g()) gather_news(graph, attribute.g(), news);
    }
  }
}

/// An encoded GraphProto with nothing but the declarations that inference has added to.
std::string inferred(const Graph& graph, onnx::ModelProto& model, const WaryRegistry& registry) {
  try {
    const onnx::ShapeInferenceOptions options(/*check_type_val=*/false, /*strict_mode_val=*/0, /*data_prop_val=*/true);
    onnx::shape_inference::InferShapes(model, &registry, options);
  } catch (const std::exception&) {
    // Counting this as a crash lets the nodes behind it get their types. Failing that, those before it keep theirs.
    if (registry.can_pass_over_last()) throw;
  }
  std::string news;
  gather_news(graph, model.graph(), news);
  return news;
}

/// Inference walks a function's body anew for each call. Counting stops just past the limit on nodes.
uint64_t count_visits(const Graph& graph, RegionId region, std::map<RegionId, uint64_t>& known) {
  if (!known.emplace(region, 0).second) return known[region];
  uint64_t visits = graph.regions[region].nodes.size();
  for (const NodeId id : graph.regions[region].nodes) {
    for_each_region(graph.nodes[id], [&](RegionId inner) { visits += count_visits(graph, inner, known); });
  }
  return known[region] = std::min<uint64_t>(visits, limits::kNodes + 1);
}

/// libonnx trusts the model: an operand that is missing can crash it, and a size can become a rank.
std::string infer_safely(const Graph& graph) {
  const Dataflow flow(graph);
  std::map<RegionId, uint64_t> known;
  const uint64_t visits = count_visits(graph, kMainRegion, known);
  if (visits > limits::kNodes) return "";
  google::protobuf::Arena arena;
  onnx::ModelProto& model = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  build_inference_model(flow, model);
  complete_imports(graph, model);
  onnx::OpSchemaRegistry::Schema("Identity");  // Fills the registry here, once.
  // Sound inference takes time and memory in proportion to the model. Small models get a floor.
  const Allowance allowance = {(32 << 20) + 16 * arena.SpaceUsed(), 1 + visits / 10'000};
  for (std::vector<uint64_t> fatal; fatal.size() <= kMostCrashes;) {
    const auto work = [&](uint64_t& asked) { return inferred(graph, model, WaryRegistry(asked, fatal)); };
    IsolatedResult result = run_isolated(work, allowance);
    if (result.answer) return std::move(*result.answer);
    fatal.push_back(result.progress);
  }
  return "";
}

void forget_invented_symbols(Type& type, const std::set<std::string>& symbols) {
  for (Type& element : type.elements) forget_invented_symbols(element, symbols);
  if (!type.dims) return;
  for (Dim& dim : *type.dims) {
    if (!symbols.contains(dim.symbol)) dim.symbol.clear();
  }
}

std::set<std::string> symbols_in(const Graph& graph) {
  std::set<std::string> symbols;
  for (const Value& value : graph.values) {
    if (!value.type.dims) continue;
    for (const Dim& dim : *value.type.dims) symbols.insert(dim.symbol);
  }
  return symbols;
}

}  // namespace

void infer_types(Graph& graph) {
  const std::string encoded = infer_safely(graph);
  google::protobuf::Arena arena;
  onnx::GraphProto& news = *google::protobuf::Arena::Create<onnx::GraphProto>(&arena);
  if (!news.ParsePartialFromString(encoded)) return;
  const std::set<std::string> symbols = symbols_in(graph);
  for (const auto& info : news.value_info()) {
    const ValueId id = open_value(graph, info);
    Type type = decode_type(info.type());
    forget_invented_symbols(type, symbols);
    if (id != kNone && type.is_data()) graph.values[id].type = std::move(type);
  }
}

}  // namespace biopsy::onnx_io
