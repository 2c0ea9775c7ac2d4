#include "formats/glow/glow.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "formats/glow/operators.h"
#include "formats/glow/reader.h"
#include "formats/glow/samples.h"
#include "formats/glow/texts.h"
#include "formats/glow/writer.h"
#include "formats/onnx/onnx.h"

namespace biopsy {
namespace {

size_t count_static_inputs(const Graph& graph) {
  return std::ranges::count_if(graph.main().inputs,
                               [&](ValueId id) { return glow::is_static_input(graph.values[id]); });
}

class Glow final : public Format {
 public:
  std::string_view name() const override { return "glow"; }
  std::string_view extension() const override { return ".zip"; }
  bool recognises(const Bytes& file) const override { return glow::is_archive(file); }

  Graph read(const Path& path, const Bytes& file) const override {
    Graph graph = glow::read_graph(path, file);
    if (const Path deferred = glow::deferred_path(path); count_static_inputs(graph) > 0 && exists(deferred)) {
      naming_file(deferred, [&] { glow::attach_deferred_weights(graph, deferred); });
    }
    return graph;
  }

  void write(const Graph& graph, const Path& path) const override {
    glow::write_graph(graph, path, /*same_data=*/!graph.edited && !graph.anonymous);
  }

  /// Glow's own operators state all their types.
  void infer_types(Graph& graph) const override {
    if (!glow::source_of(graph).is_custom()) onnx_format().infer_types(graph);
  }

  Facts facts(const Graph& graph, const Node& node) const override { return glow::facts(graph, node); }

  AttributeRole attribute_role(const Graph& graph, const Node& node, const Attribute& attribute) const override {
    return glow::attribute_role(graph, node, attribute);
  }

  void redraw_linked(const Graph& graph, Node& node, const Redrawing& how) const override {
    onnx_format().redraw_linked(graph, node, how);
  }

  std::vector<Window> windows(const Graph& graph, const Node& node) const override {
    return glow::windows(graph, node);
  }

  bool is_public_domain(std::string_view domain) const override { return onnx_format().is_public_domain(domain); }

  Properties properties(const Graph& graph) const override {
    const glow::Source& source = glow::source_of(graph);
    if (!source.archive.model) return {{"content", "deferred weights, without a model"}};
    Properties result = onnx_format().properties(graph);
    result.emplace_back("dialect", source.is_custom() ? "Glow's own operators" : "near-standard ONNX");
    if (const size_t count = count_static_inputs(graph); count > 0) {
      result.emplace_back("static_inputs",
                          fmt::format("{}, with deferred weights for {}", count, source.deferred_tensors.size()));
    }
    return result;
  }

  Properties derived_attributes(const Graph& graph, const Node& node) const override {
    return onnx_format().derived_attributes(graph, node);
  }

  void for_each_text(const Graph& graph, const std::function<void(const Text&)>& visit) const override {
    glow::for_each_text(graph, visit);
  }

  std::vector<std::pair<std::string, std::optional<FieldPolicy>>> field_policies() const override {
    return glow::field_policies();
  }

  std::vector<std::string> fixed_text() const override { return glow::fixed_text(); }

  /// Glow writes only legal names into a model, but the user's own into these files.
  Bytes rename_sample(const Bytes& file, const std::function<std::string(const std::string&)>& rename) const override {
    return glow::rename_sample(file, [&](const std::string& name) { return rename(glow::legalize(name)); });
  }

  NamedTensors read_inputs(const Graph& graph, const Bytes& file) const override {
    return glow::read_inputs(graph, file);
  }

  void write_inputs(const Graph& graph, const NamedTensors& inputs, const Path& folder) const override {
    write_file(folder / "input_0.onnx", glow::inputs_as_sample(graph, inputs));
  }
};

}  // namespace

const Format& glow_format() {
  static const Glow format;
  return format;
}

}  // namespace biopsy
