#include "formats/glow/reader.h"

#include <fmt/ranges.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/glow/name_matcher.h"
#include "formats/glow/samples.h"
#include "formats/onnx/reader.h"
#include "formats/onnx/tensors.h"

namespace biopsy::glow {
namespace {

using google::protobuf::Arena;
using Scope = std::unordered_map<std::string, ValueId>;

bool parse_text(const Bytes& record, onnx::ModelProto& model) {
  struct Silence : google::protobuf::io::ErrorCollector {
    void RecordError(int /*line*/, int /*column*/, absl::string_view /*message*/) override {}
  } silence;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&silence);
  parser.SetRecursionLimit(limits::kMessageNesting);
  // A binary model's first field is its IR version, whose tag is no printable character.
  return record.head(1) != "\x08" && parser.ParseFromString(record.to_string(), &model);
}

void parse_model(const Bytes& record, Source& source) {
  try {
    if (!parse_text(record, *source.model)) source.payloads.parse(record, *source.model, onnx_io::payload_fields());
  } catch (const Error& error) {
    fail("its record 'model' is neither a binary nor a text ONNX model: {}", error.what());
  }
  if (!source.model->has_graph()) fail("it is damaged: its record 'model' has no graph");
}

void take_dummy_nodes(Source& source) {
  onnx::GraphProto& graph = *source.model->mutable_graph();
  std::unordered_set<std::string> inputs;
  for (const auto& input : graph.input()) inputs.insert(input.name());
  int kept = 0;
  for (int i = 0; i < graph.node_size(); ++i) {
    if (graph.node(i).op_type() == kDummyOperator && inputs.erase(graph.node(i).name()) > 0) {
      source.dummies.push_back({i, Arena::Create<onnx::NodeProto>(&source.arena, graph.node(i))});
    } else {
      graph.mutable_node()->SwapElements(kept++, i);
    }
  }
  graph.mutable_node()->DeleteSubrange(kept, graph.node_size() - kept);
}

Notes& notes(Value& value) { return std::any_cast<Notes&>(value.origin); }

void set_quantization(Value& value, std::optional<double> scale, std::optional<int64_t> offset) {
  Quantization changed = value.quantization ? *value.quantization : Quantization{{1}, {0}};
  changed.scales[0] = scale.value_or(changed.scales[0]);
  changed.zero_points[0] = offset.value_or(changed.zero_points[0]);
  value.quantization = std::make_shared<const Quantization>(std::move(changed));
}

void apply(const Declaration& declaration, Value& value) {
  if (!declaration.kind.empty()) notes(value).kind = declaration.kind;
  if (!declaration.strides.empty()) notes(value).strides = declaration.strides;
  if (!declaration.layout.empty()) notes(value).layout = declaration.layout;
  if (declaration.scale) set_quantization(value, declaration.scale, declaration.offset);
}

/// False if the attribute does not hold what its name promises.
bool apply(TypeAttribute::Field field, const AttributeValue& content, Value& value) {
  using enum TypeAttribute::Field;
  const auto* text = std::get_if<std::string>(&content);
  const auto* list = std::get_if<Shape>(&content);
  if (const ElementKind* kind = field == kKind && text != nullptr ? find_kind(*text) : nullptr) {
    if (value.type.dtype == DType::kUnknown) value.type = {Type::Kind::kTensor, kind->dtype, value.type.dims};
    if (notes(value).kind.empty()) notes(value).kind = *text;
  } else if (field == kShape && list != nullptr) {
    element_count(*list);
    if (!value.type.dims) value.type.dims = Type::tensor(value.type.dtype, *list).dims;
  } else if (field == kStrides && list != nullptr) {
    notes(value).strides = fmt::format("{}", fmt::join(*list, ","));
  } else if (field == kScale && std::holds_alternative<double>(content)) {
    set_quantization(value, std::get<double>(content), std::nullopt);
  } else if (field == kOffset && std::holds_alternative<int64_t>(content)) {
    set_quantization(value, std::nullopt, std::get<int64_t>(content));
  } else {
    return false;
  }
  return true;
}

void store(Value& value, Stored stored) {
  Tensor& data = stored.data;
  const uint64_t element_size = storage_size(data.dtype, 1);
  stored.flattened = !Declaration::parse(stored.proto->doc_string()).strides.empty() && element_size > 0 &&
                     data.bytes.size() > element_size * data.count();
  value.data = data;
  if (stored.flattened) value.data->shape = {static_cast<int64_t>(data.bytes.size() / element_size)};
  notes(value).stored = std::move(stored);
}

/// Turns what Glow hides in strings into the types and edges of the `Graph`.
class Translator {
 public:
  Translator(Graph& graph, const Source& source) : graph_(graph), source_(source) {}

  void run() {
    for (Value& value : graph_.values) read_docs(value);
    read_storage();
    link_folded_constants();
    const Scope outer = scope_of(graph_.main());
    for (const DummyNode& dummy : source_.dummies) {
      if (outer.contains(dummy.proto->name())) notes(graph_.values[outer.at(dummy.proto->name())]).dummy = dummy;
    }
    for (const Region& region : graph_.regions) {
      const Scope inner = scope_of(region);
      for (const NodeId id : region.nodes) {
        link_named_values(graph_.nodes[id], inner, outer);
        take_types(graph_.nodes[id]);
      }
    }
    read_loader_names();
  }

 private:
  static void read_docs(Value& value) {
    const auto* found = std::any_cast<onnx_io::ValueOrigin>(&value.origin);
    const onnx_io::ValueOrigin origin = found != nullptr ? *found : onnx_io::ValueOrigin{};
    value.origin = Notes{.onnx = origin};
    for (const auto* proto : {origin.info, origin.output, origin.input}) {
      if (proto != nullptr) apply(Declaration::parse(proto->doc_string()), value);
    }
    if (const auto* tensor = value.data ? origin_as<onnx::TensorProto>(value.data->origin) : nullptr) {
      apply(Declaration::parse(tensor->doc_string()), value);
    }
  }

  void read_storage() {
    const auto& protos = source_.model->graph().initializer();
    for (int i = 0; i < protos.size(); ++i) {
      Value& value = graph_.values[graph_.main().locals[i]];
      Stored stored = {&protos[i], value.data.value_or(Tensor{}), Stored::Place::kModel, static_cast<size_t>(i)};
      if (i >= source_.inner_initializers) {
        const std::optional<Bytes>& data = source_.archive.weights[i - source_.inner_initializers].data;
        stored.place = Stored::Place::kRecord;
        stored.has_data_record = data.has_value();
        stored.data.bytes = data.value_or(stored.data.bytes);
      }
      store(value, std::move(stored));
    }
  }

  /// A folded constant becomes a result of the node that Glow replays to get it. Its stored data stays in the table
  /// as a value of no region, so that the audit looks for it.
  void link_folded_constants() {
    std::unordered_map<std::string, NodeId> folds;
    for (const NodeId id : graph_.main().nodes) {
      if (graph_.nodes[id].op == kFoldOperator) folds.emplace(graph_.nodes[id].name, id);
    }
    std::erase_if(graph_.main().locals, [&](ValueId id) {
      const auto& stored = notes(graph_.values[id]).stored;
      if (!stored) return false;
      for (const auto& entry : stored->proto->external_data()) {
        if (entry.key() != kFoldNodeKey || !folds.contains(entry.value())) continue;
        make_result(id, graph_.nodes[folds.at(entry.value())]);
        return true;
      }
      return false;
    });
  }

  void make_result(ValueId constant, Node& fold) {
    Value copy = graph_.values[constant];
    // The node lists only the first of its constants, and that output hides the initializer.
    const auto listed = std::ranges::find_if(
        fold.outputs, [&](ValueId id) { return id != kNone && graph_.values[id].name == copy.name; });
    if (listed != fold.outputs.end()) {
      copy.key = graph_.values[*listed].key;
      notes(copy).onnx = notes(graph_.values[*listed]).onnx;
      copy.data.reset();
      graph_.values[*listed] = std::move(copy);
      return;
    }
    fold.outputs.push_back(constant);
    graph_.values[constant].data.reset();
    copy.key = 0;
    graph_.add(std::move(copy));
  }

  Scope scope_of(const Region& region) const {
    Scope scope;
    const auto add = [&](const std::vector<ValueId>& ids) {
      for (const ValueId id : ids) {
        if (id != kNone) scope[graph_.values[id].name] = id;
      }
    };
    add(region.inputs);
    add(region.locals);
    for (const NodeId id : region.nodes) add(graph_.nodes[id].outputs);
    return scope;
  }

  /// A list holds operands only if every item names a value.
  static void link_named_values(Node& node, const Scope& inner, const Scope& outer) {
    for (Attribute& attribute : node.attributes) {
      const auto* list = std::get_if<std::vector<std::string>>(&attribute.value);
      const auto* one = std::get_if<std::string>(&attribute.value);
      const bool is_operands =
          list != nullptr && node.op.starts_with(kOperatorPrefix) && !attribute.name.starts_with(kNodeOptionPrefix);
      if (!is_operands && (one == nullptr || attribute.name != "Predicate")) continue;
      ValueRefs refs;
      for (const std::string& name : is_operands ? *list : std::vector{*one}) {
        const Scope& scope = inner.contains(name) ? inner : outer;
        refs.ids.push_back(scope.contains(name) ? scope.at(name) : kNone);
      }
      if (!std::ranges::contains(refs.ids, kNone)) attribute.value = std::move(refs);
    }
  }

  /// The writer makes these attributes anew from the values.
  void take_types(Node& node) {
    std::vector<Attribute> others;
    for (const Attribute& attribute : node.attributes) {
      const auto typed = TypeAttribute::parse(attribute.name);
      const ValueId id = typed ? typed->operand(node) : kNone;
      if (id == kNone || !apply(typed->field, attribute.value, graph_.values[id])) others.push_back(attribute);
    }
    node.attributes = std::move(others);
  }

  void read_loader_names() {
    const auto aliases = [&](const std::vector<ValueId>& ports, const auto& protos) {
      std::vector<Signature::Alias> found;
      for (int i = 0; i < protos.size(); ++i) {
        std::string name = Declaration::parse(protos[i].doc_string()).loader_name;
        if (!name.empty()) found.push_back({std::move(name), ports[i]});
      }
      return found;
    };
    Signature signature = {.name = "loaderName",
                           .inputs = aliases(graph_.main().inputs, source_.model->graph().input()),
                           .outputs = aliases(graph_.main().outputs, source_.model->graph().output())};
    if (!signature.inputs.empty() || !signature.outputs.empty()) graph_.signatures.push_back(std::move(signature));
  }

  Graph& graph_;
  const Source& source_;
};

}  // namespace

Graph read_graph(const Path& path, const Bytes& file) {
  const auto source = std::make_shared<Source>();
  source->archive = read_archive(file);
  if (source->archive.model) parse_model(*source->archive.model, *source);
  take_dummy_nodes(*source);
  source->inner_initializers = source->model->graph().initializer_size();
  for (size_t i = 0; i < source->archive.weights.size(); ++i) {
    parse_weight(source->archive, i, source->payloads, *source->model->mutable_graph()->add_initializer());
  }
  Graph graph = onnx_io::read_model(source, path);
  Translator(graph, *source).run();
  return graph;
}

void attach_deferred_weights(Graph& graph, const Path& path) {
  auto& source = const_cast<Source&>(source_of(graph));  // Nothing else has seen it yet.
  source.deferred = read_deferred_archive(open_file(path));
  const NameMatcher inputs(graph, graph.main().inputs);
  for (size_t i = 0; i < source.deferred.weights.size(); ++i) {
    auto& proto = *Arena::Create<onnx::TensorProto>(&source.arena);
    parse_weight(source.deferred, i, source.payloads, proto);
    source.deferred_tensors.push_back(&proto);
    const ValueId id = inputs.find(proto.name());
    if (id == kNone || !is_static_input(graph.values[id]) || graph.values[id].data) {
      fail("its weight {} fills no static input of the model. Move it away if it is another model's",
           quote(proto.name()));
    }
    const std::optional<Bytes>& data = source.deferred.weights[i].data;
    Stored stored = {&proto, read_inline(source.payloads, proto), Stored::Place::kDeferred, i, data.has_value()};
    stored.data.bytes = data.value_or(stored.data.bytes);
    store(graph.values[id], std::move(stored));
    graph.main().locals.push_back(id);
  }
  graph.data_files.push_back(path);
}

bool is_static_input(const Value& value) {
  const onnx::ValueInfoProto* input = notes_of(value).onnx.input;
  return input != nullptr && Declaration::parse(input->doc_string()).offline.value_or(false);
}

}  // namespace biopsy::glow
