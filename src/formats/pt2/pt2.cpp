#include "formats/pt2/pt2.h"

#include "formats/pt2/operators.h"
#include "formats/pt2/reader.h"
#include "formats/pt2/script.h"
#include "formats/pt2/source_place.h"
#include "formats/pt2/texts.h"
#include "formats/pt2/writer.h"
#include "graph/fingerprint.h"

namespace biopsy {
namespace {

class Pt2 final : public Format {
 public:
  std::string_view name() const override { return "pt2"; }
  std::string_view extension() const override { return ".pt2"; }
  bool recognises(const Bytes& file) const override { return pt2::is_archive(file); }

  std::vector<BuiltinRunner> runners() const override {
    return {{.name = "torch", .driver = "torch_driver.py", .package = "torch", .loading_keys = "import device tf32"}};
  }
  std::string_view default_reference() const override { return "torch:backend=eager"; }
  bool is_compiled_to_run() const override { return true; }
  bool has_constants_in_regions() const override { return false; }

  Graph read(const Path& /*path*/, const Bytes& file) const override {
    Graph graph = pt2::read_program(file);
    graph.format = this;
    std::any_cast<std::shared_ptr<pt2::Source>>(graph.origin)->fingerprint = exact_fingerprint(graph);
    return graph;
  }

  void write(const Graph& graph, const Path& path) const override { pt2::write_program(graph, path); }
  Facts facts(const Graph& graph, const Node& node) const override { return pt2::facts(graph, node); }

  std::vector<Window> windows(const Graph& graph, const Node& node) const override { return pt2::windows(graph, node); }

  AttributeRole attribute_role(const Graph& /*graph*/, const Node& node, const Attribute& attribute) const override {
    return pt2::attribute_role(node, attribute);
  }

  Properties properties(const Graph& graph) const override {
    const pt2::Source& source = pt2::source_of(graph);
    return {{"schema", fmt::format("{}.{}", pt2::kSchemaMajor, source.schema_minor)},
            {"producer", "torch " + source.torch_version}};
  }

  SourcePlace source_of(const Node& node) const override { return pt2::source_place_of(node); }

  void for_each_text(const Graph& graph, const std::function<void(const Text&)>& visit) const override {
    pt2::for_each_text(pt2::source_of(graph), visit);
  }

  std::vector<std::pair<std::string, std::optional<FieldPolicy>>> field_policies() const override {
    return pt2::field_policies();
  }

  std::vector<std::string> fixed_text() const override {
    std::vector<std::string> texts = pt2::writer_words();
    texts.append_range(pt2::script_words());
    return texts;
  }

  std::vector<std::pair<std::string, Bytes>> other_data(const Graph& graph) const override {
    return pt2::other_data(pt2::source_of(graph));
  }

  std::vector<std::string> plain_scripts(const ScriptRequest& request) const override {
    return pt2::plain_scripts(request);
  }
};

}  // namespace

const Format& pt2_format() {
  static const Pt2 format;
  return format;
}

}  // namespace biopsy
