// The replacement for Glow's scrambler. It departs from that tool on purpose where that one:
// - renames and counts the empty name of an omitted operand or an unnamed node;
// - crashes on a short name under method 1, and silently keeps a name without capitals under method 2;
// - misses inner initializers, value_info, subgraphs, dummy nodes and folded constants, and aborts on Predicate;
// - leaks saveName, loaderName, doc strings, metadata, partition names and the graph's name;
// - renames any list item that equals a value's name, and tells a/b from its legalized form a_b;
// - loses a text model, and can destroy its input.
#include <algorithm>
#include <list>

#include "anonymize/names.h"
#include "base/error.h"
#include "base/file.h"
#include "base/staging.h"
#include "base/text.h"
#include "biopsy/glow_scramble.h"
#include "formats/glow/glow.h"
#include "formats/glow/name_matcher.h"
#include "formats/glow/reader.h"
#include "formats/glow/samples.h"
#include "formats/glow/writer.h"
#include "formats/load.h"

namespace biopsy {
namespace {

constexpr uint64_t kPadMethod = 1;
constexpr uint64_t kLettersMethod = 2;

/// Glow's three methods. Method 2 is for values only, and one without capitals is numbered rather than kept.
class GlowNames {
 public:
  explicit GlowNames(const GlowScrambleOptions& options)
      : by_letters_(options.method == kLettersMethod),
        numbered_(options.method == kPadMethod ? NamingMethod::kPad : NamingMethod::kTag, 0),
        redrawn_(NamingMethod::kLetters, options.seed) {}

  void reserve(const std::string& name) { redrawn_.reserve(name); }

  std::string rename(NameKind kind, const std::string& name) {
    const bool redraws = by_letters_ && kind == NameKind::kValue &&
                         std::ranges::any_of(name, [](char c) { return c >= 'A' && c <= 'Z'; });
    std::string fresh = (redraws ? redrawn_ : numbered_).rename(kind, name);
    (redraws ? numbered_ : redrawn_).reserve(fresh);
    return fresh;
  }

  NameMap map() const {
    NameMap result = {.names = numbered_.entries()};
    result.names.append_range(redrawn_.entries());
    return result;
  }

 private:
  bool by_letters_;
  Renamer numbered_;
  Renamer redrawn_;
};

/// Inputs and outputs alternate, since that is the order in which their names are numbered.
std::vector<Path> sample_files(const GlowScrambleOptions& options) {
  std::vector<std::string> patterns = {options.inputs_pattern, options.outputs_pattern};
  std::erase(patterns, "");
  std::vector<Path> files;
  for (uint64_t i = 0; i < options.seq_len && !patterns.empty(); ++i) {
    for (const std::string& pattern : patterns) {
      if (!pattern.contains("{}")) fail("the pattern {} has no {{}} for the file's number.", quote(pattern));
      open_file(files.emplace_back(replace_all(pattern, "{}", std::to_string(options.seq_start + i))));
    }
  }
  return files;
}

Graph load(const Path& path) {
  const Bytes file = open_file(path);
  return naming_file(path, [&] {
    Graph graph = glow::read_graph(path, file);
    if (!glow::source_of(graph).archive.model) fail("it has no record 'model'. Are these the deferred weights?");
    graph.format = &glow_format();
    return graph;
  });
}

/// Names are numbered as first met, so this meets them in the order of Glow's scrambler. Those that it misses
/// come last, and shift none of its numbers.
void number_like_glow(const glow::Source& source, GlowNames& names) {
  const onnx::GraphProto& graph = source.model->graph();
  std::vector<const onnx::NodeProto*> nodes(graph.node().pointer_begin(), graph.node().pointer_end());
  for (const glow::DummyNode& dummy : source.dummies) nodes.insert(nodes.begin() + dummy.position, dummy.proto);
  for (const onnx::NodeProto* node : nodes) {
    for (const std::string& name : node->input()) names.rename(NameKind::kValue, name);
    for (const std::string& name : node->output()) names.rename(NameKind::kValue, name);
    names.rename(NameKind::kNode, node->name());
  }
  for (const auto& input : graph.input()) names.rename(NameKind::kValue, input.name());
  for (const auto& output : graph.output()) names.rename(NameKind::kValue, output.name());
  for (int i = source.inner_initializers; i < graph.initializer_size(); ++i) {
    names.rename(NameKind::kValue, graph.initializer(i).name());
  }
}

Disclosure disclosure_for(uint64_t method) {
  Disclosure disclosure = {
      .replaced = {"all names; doc strings and metadata are gone, apart from the types and settings that Glow needs"},
      .visible = {"ALL WEIGHTS, quantisation parameters and recorded inputs and outputs",
                  "the topology, the operators with all their attributes, types, shapes, layouts and backend names"},
      .warnings = {"only names were changed. Weights and recorded data are not; `biopsy scramble` replaces weights"}};
  if (method == kPadMethod) disclosure.warnings.emplace_back("method 1 reveals the length of each name");
  if (method == kLettersMethod) {
    disclosure.warnings.emplace_back(
        "method 2 redraws only capital letters. The rest of a name that has any stays readable, as does its length");
  }
  return disclosure;
}

}  // namespace

GlowScrambleReport glow_scramble(const GlowScrambleOptions& options) {
  const bool has_deferred = !options.input_deferred_weights.empty();
  if (has_deferred == options.output_deferred_weights.empty()) {
    fail("give both -input_deferred_weights and -output_deferred_weights, or neither.");
  }
  const std::vector<Path> samples = sample_files(options);
  GlowScrambleReport report = {{options.output_model}, options.map, disclosure_for(options.method)};
  if (report.map.empty()) report.map = Path(options.output_model) += ".private.json";
  if (has_deferred) report.files.push_back(options.output_deferred_weights);
  for (const Path& sample : samples) report.files.push_back(Path(sample) += ".2");
  Graph graph = load(options.input_model);
  std::vector<Path> inputs = input_files(options.input_model, graph, samples);
  inputs.push_back(options.input_deferred_weights);
  std::vector<Path> outputs = report.files;
  outputs.push_back(report.map);
  check_outputs(outputs, options.force, inputs);

  GlowNames names(options);
  for (const Value& value : graph.values) names.reserve(value.name);
  number_like_glow(glow::source_of(graph), names);

  std::vector<ValueId> ports = graph.main().inputs;
  ports.append_range(graph.main().outputs);
  const glow::NameMatcher matcher(graph, ports);
  const glow::Rename rename_tensor = [&](const std::string& name) {
    const ValueId id = matcher.find(name);
    return names.rename(NameKind::kValue, id != kNone ? graph.values[id].name : name);
  };
  using enum StagedOutput::Role;
  std::list<StagedOutput> staged;
  std::vector<StagedOutput*> in_order;
  const auto stage = [&](const Path& path, StagedOutput::Role role) {
    in_order.push_back(&staged.emplace_back(path, options.force, inputs, role));
    return staged.back().path();
  };
  const Path map_path = stage(report.map, kNameMap);  // First, so that nothing ever stands without its map.
  if (has_deferred) {
    const Bytes file = open_file(options.input_deferred_weights);
    const glow::Archive renamed = naming_file(options.input_deferred_weights, [&] {
      return glow::rename_weights(glow::read_deferred_archive(file), rename_tensor);
    });
    glow::write_archive(stage(options.output_deferred_weights, kNamed), renamed);
  }
  for (const Path& sample : samples) {
    const Bytes renamed = naming_file(sample, [&] { return glow::rename_sample(open_file(sample), rename_tensor); });
    write_file(stage(Path(sample) += ".2", kCompanion), renamed);
  }
  for_each_name(graph, [&](NameKind kind, std::string& name) { name = names.rename(kind, name); });
  graph.anonymous = true;
  glow::write_graph(graph, stage(options.output_model, kNamed), /*same_data=*/true);
  names.map().write(map_path);

  report.disclosure.warnings.append_range(StagedOutput::commit_together(in_order));
  return report;
}

}  // namespace biopsy
