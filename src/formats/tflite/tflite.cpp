#include "formats/tflite/tflite.h"
#include "base/text.h"
#include "formats/tflite/source.h"

#include "base/file.h"
#include "base/text.h"
#include "formats/tflite/metadata.h"
#include "formats/tflite/operators.h"
#include "formats/tflite/reader.h"
#include "formats/tflite/settings.h"
#include "formats/tflite/texts.h"
#include "formats/tflite/witnesses.h"
#include "formats/tflite/writer.h"

namespace biopsy {
namespace {

constexpr std::string_view kIdentifier = "TFL3";

class Tflite final : public Format {
 public:
  std::string_view name() const override { return "tflite"; }
  std::string_view extension() const override { return ".tflite"; }
  std::vector<BuiltinRunner> runners() const override {
    return {{"litert", "litert_driver.py", "ai-edge-litert"},
            {"openvino", "openvino_driver.py", "openvino"},
            {.name = "tflite-spec",
             .driver = "tflite_spec_driver.py",
             .package = "ai-edge-litert",
             .is_specification = true}};
  }
  bool resizes_inputs() const override { return true; }
  bool keeps_channels_last() const override { return true; }
  std::string_view default_reference() const override { return "litert:kernels=builtin"; }
  std::vector<StandingWitness> witnesses() const override { return tflite::witnesses(); }
  Trust trust_in(std::string_view witness, const Node& node) const override { return tflite::trust_in(witness, node); }
  Names kernels_behind(std::string_view runner, const Node& node) const override {
    return tflite::kernels_behind(runner, node);
  }

  bool recognises(const Bytes& file) const override { return file.size() >= 8 && file.head(8).ends_with(kIdentifier); }
  Graph read(const Path& path, const Bytes& file) const override { return tflite::read_model(path, file); }
  void write(const Graph& graph, const Path& path) const override { write_file(path, tflite::serialize_model(graph)); }
  Facts facts(const Graph& graph, const Node& node) const override { return tflite::facts(graph, node); }

  AttributeRole attribute_role(const Graph& /*graph*/, const Node& node, const Attribute& attribute) const override {
    return tflite::attribute_role(node, attribute);
  }

  void redraw_linked(const Graph& /*graph*/, Node& node, const Redrawing& how) const override {
    tflite::redraw_settings(node, how);
  }

  std::vector<Window> windows(const Graph& graph, const Node& node) const override {
    return tflite::windows(graph, node);
  }

  Properties properties(const Graph& graph) const override {
    const tflite::Table& model = tflite::source_of(graph).model;
    Properties result = {{"schema_version", std::to_string(model.integer("version"))}};
    if (!model.text("description").empty()) result.emplace_back("description", model.text("description"));
    std::vector<std::string> names;
    for (const tflite::Table& entry : model.tables("metadata")) names.push_back(entry.text("name"));
    if (!names.empty()) result.emplace_back("metadata", list_of(names));
    return result;
  }

  Properties derived_attributes(const Graph& graph, const Node& node) const override {
    return tflite::resolved_padding(graph, node);
  }

  void for_each_text(const Graph& graph, const std::function<void(const Text&)>& visit) const override {
    tflite::for_each_text(tflite::source_of(graph), visit);
  }

  std::vector<std::pair<std::string, std::optional<FieldPolicy>>> field_policies() const override {
    return tflite::field_policies();
  }

  std::vector<std::string> fixed_text() const override {
    return {std::string(kIdentifier), std::string(tflite::kOutsideBuffersMark), std::string(tflite::kPrecisionHint),
            std::string(tflite::kValidationPrefix)};
  }
};

}  // namespace

const Format& tflite_format() {
  static const Tflite format;
  return format;
}

}  // namespace biopsy
