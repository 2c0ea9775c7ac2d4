#include "formats/onnx/onnx.h"

#include <google/protobuf/descriptor.h>

#include "base/error.h"
#include "base/text.h"
#include "formats/onnx/forest_pruning.h"
#include "formats/onnx/inference.h"
#include "formats/onnx/lapses.h"
#include "formats/onnx/linked_attributes.h"
#include "formats/onnx/operand_roles.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/policies.h"
#include "formats/onnx/reader.h"
#include "formats/onnx/samples.h"
#include "formats/onnx/witnesses.h"
#include "formats/onnx/writer.h"
#include "formats/protobuf/wire.h"
#include "graph/validity.h"

namespace biopsy {
namespace {

using onnx::ModelProto;
using protobuf::WireType;

/// There is no magic number, so the first fields have to look like those of a model.
bool starts_like_a_model(const Bytes& file) {
  constexpr uint64_t kPlausibleIrVersions = 100;
  constexpr uint64_t kLongestHeader = 16;
  ByteReader reader(file);
  bool has_version = false;
  uint64_t offset = 0;
  for (int fields = 0; fields < 64 && offset + (has_version ? kLongestHeader : 1) < file.size(); ++fields) {
    const protobuf::WireField field = protobuf::read_field(reader, offset);
    const bool is_number =
        field.number == ModelProto::kIrVersionFieldNumber || field.number == ModelProto::kModelVersionFieldNumber;
    const bool known = ModelProto::descriptor()->FindFieldByNumber(field.number) != nullptr;
    if (known ? field.type != (is_number ? WireType::kVarint : WireType::kDelimited) : fields == 0) return false;
    if (field.number == ModelProto::kIrVersionFieldNumber)
      has_version = field.value > 0 && field.value < kPlausibleIrVersions;
    if (field.number == ModelProto::kGraphFieldNumber) return has_version || field.end <= file.size();
    offset = field.end;
  }
  return has_version;
}

class Onnx final : public Format, public LinkedByName {
 public:
  std::string_view name() const override { return "onnx"; }
  std::string_view extension() const override { return ".onnx"; }
  std::vector<BuiltinRunner> runners() const override {
    return {{.name = "onnxruntime",
             .driver = "onnxruntime_driver.py",
             .package = "onnxruntime",
             .for_many_nodes = {"mem_reuse", "0"},  // Planning it takes time that grows with the square of the nodes.
             .for_large_weights = {"config.session.disable_prepacking", "1"}},
            {"onnx-reference", "onnx_reference_driver.py", "onnx"},
            {.name = "onnx-spec", .driver = "onnx_spec_driver.py", .package = "onnx", .is_specification = true},
            {"openvino", "openvino_driver.py", "openvino"},
            {"opencv", "opencv_driver.py", "opencv-python-headless"}};
  }
  std::string_view default_reference() const override { return "onnxruntime:opt=none"; }
  std::vector<StandingWitness> witnesses() const override { return onnx_io::witnesses(); }
  Trust trust_in(std::string_view witness, const Node& node) const override { return onnx_io::trust_in(witness, node); }
  Names kernels_behind(std::string_view runner, const Node& node) const override {
    return onnx_io::kernels_behind(runner, node);
  }

  bool recognises(const Bytes& file) const override {
    try {
      return starts_like_a_model(file);
    } catch (const Error&) {
      return false;
    }
  }

  Graph read(const Path& path, const Bytes& file) const override {
    const auto source = std::make_shared<onnx_io::Source>();
    source->payloads.parse(file, *source->model, onnx_io::payload_fields());
    const ModelProto& model = *source->model;
    // A file that is cut between two fields still parses. Imports come last, and are required from IR 3 on.
    if (!model.has_graph() || (model.opset_import().empty() && model.ir_version() >= 3)) {
      fail("it is truncated: it has no {}. Copy or download it again", model.has_graph() ? "opset imports" : "graph");
    }
    return onnx_io::read_model(source, path);
  }

  void write(const Graph& graph, const Path& path) const override { onnx_io::write_model(graph, path); }
  void write_mappable(const Graph& graph, const Path& path) const override {
    onnx_io::write_with_data_file(graph, path);
  }
  void infer_types(Graph& graph) const override { onnx_io::infer_types(graph); }
  Facts facts(const Graph& graph, const Node& node) const override { return onnx_io::facts(graph, node); }

  AttributeRole attribute_role(const Graph& graph, const Node& node, const Attribute& attribute) const override {
    return onnx_io::attribute_role(graph, node, attribute);
  }

  void redraw_linked(const Graph& graph, Node& node, const Redrawing& how) const override {
    onnx_io::redraw_linked(graph, node, how);
  }
  std::vector<Key> linked_parts(const Node& node) const override { return onnx_io::parts_of_forest(node); }
  bool keep_linked_parts(Node& node, std::span<const Key> kept) const override {
    return onnx_io::prune_forest(node, kept);
  }

  std::vector<Window> windows(const Graph& graph, const Node& node) const override {
    return onnx_io::windows(graph, node);
  }

  bool is_public_domain(std::string_view domain) const override {
    return onnx_io::is_default_domain(domain) || domain == "ai.onnx.ml" || onnx_io::is_runtime_domain(domain);
  }

  bool is_public_function(const Region& function) const override {
    return function.domain == "com.microsoft" || onnx_io::is_standard({.op = function.name, .domain = function.domain});
  }

  std::string lapse_in(const Graph& graph) const override { return onnx_io::find_lapse(graph); }

  Properties properties(const Graph& graph) const override {
    const ModelProto& model = *onnx_io::source_of(graph).model;
    std::vector<std::string> opsets;
    opsets.reserve(graph.imports.size());
    for (const Import& import : graph.imports) {
      opsets.push_back(fmt::format("{} {}", import.domain.empty() ? "ai.onnx" : import.domain, import.version));
    }
    Properties result = {{"ir_version", std::to_string(model.ir_version())}, {"opsets", list_of(opsets, 32)}};
    const std::string producer(trim(model.producer_name() + " " + model.producer_version()));
    if (!producer.empty()) result.emplace_back("producer", producer);
    if (model.ir_version() > onnx::IR_VERSION) {
      result.emplace_back("note", fmt::format("newer than IR {}, the last that biopsy knows", int{onnx::IR_VERSION}));
    }
    return result;
  }

  Properties derived_attributes(const Graph& graph, const Node& node) const override {
    return onnx_io::resolved_padding(graph, node);
  }

  void for_each_text(const Graph& graph, const std::function<void(const Text&)>& visit) const override {
    protobuf::for_each_text(*onnx_io::source_of(graph).model, onnx_io::text_policies(), visit);
  }

  std::vector<std::pair<std::string, std::optional<FieldPolicy>>> field_policies() const override {
    return protobuf::list_text_fields(*ModelProto::descriptor(), onnx_io::text_policies());
  }

  std::vector<std::string> fixed_text() const override {
    std::vector<std::string> words = split(
        "location offset length Constant value sparse_value value_int value_ints value_float value_floats value_string "
        "value_strings",
        " ");
    words.emplace_back(onnx_io::kDefaultGraphName);
    return words;
  }

  std::pair<std::string, Datum> read_sample(const Bytes& file, const Type& type) const override {
    return onnx_io::read_sample(file, type);
  }

  std::optional<Bytes> write_sample(const std::string& name, const Tensor& data) const override {
    return onnx_io::write_sample(name, data);
  }

  Bytes rename_sample(const Bytes& file, const std::function<std::string(const std::string&)>& rename) const override {
    return onnx_io::rename_sample(file, rename);
  }
};

}  // namespace

const Format& onnx_format() {
  static const Onnx format;
  return format;
}

}  // namespace biopsy
