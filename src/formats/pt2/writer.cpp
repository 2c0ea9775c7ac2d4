#include "formats/pt2/writer.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/file.h"
#include "formats/pt2/graph_writer.h"
#include "graph/edit.h"
#include "graph/fingerprint.h"

namespace biopsy::pt2 {
namespace {

Document tree_of(const Document& type, const Document& context, const Document::array_t& children) {
  return {{"type", type}, {"context", context}, {"children_spec", children}};
}

Document tuple_of_leaves(size_t count) {
  return tree_of("builtins.tuple", "null", Document::array_t(count, tree_of(nullptr, nullptr, {})));
}

/// A nested one could name the user's classes, which PyTorch would have to know to load the file.
Document flat_call_graph(size_t inputs, size_t outputs) {
  const auto spec = [](const Document& tree) { return Document::array({1, tree}).dump(); };
  const Document arguments =
      tree_of("builtins.tuple", "null", {tuple_of_leaves(inputs), tree_of("builtins.dict", "[]", {})});
  const Document signature = {
      {"inputs", Document::array()},
      {"outputs", Document::array()},
      {"in_spec", spec(arguments)},
      {"out_spec", spec(outputs == 1 ? tree_of(nullptr, nullptr, {}) : tuple_of_leaves(outputs))},
      {"forward_arg_names", nullptr}};
  return Document::array({{{"fqn", ""}, {"signature", signature}}});
}

/// Each becomes an attribute of a module, so it may clash neither with a method nor with a part of another name.
std::vector<Program::Input> named_weights(const Graph& graph) {
  std::vector<ValueId> weights = graph.main().locals;
  std::erase_if(weights, [&](ValueId id) {
    return !graph.values[id].data || declaration_of(graph.values[id]).form != Form::kTensor;
  });
  std::ranges::stable_sort(weights, {}, [&](ValueId id) { return declaration_of(graph.values[id]).weight_kind; });
  std::unordered_set<std::string> taken;
  std::vector<Program::Input> inputs;
  for (const ValueId id : weights) {
    const Value& value = graph.values[id];
    const std::string& dotted = declaration_of(value).weight_name;
    std::string name = dotted.empty() ? "constant_" + value.name : dotted;
    if (graph.anonymous || graph.renamed) name = value.name;
    inputs.push_back({id, take_unique_name(taken, name)});
  }
  return inputs;
}

Document input_spec(const Value& value, const std::string& weight_name, const Document& port) {
  if (!value.data) return tagged("user_input", tagged("arg", port));
  const WeightKind kind = declaration_of(value).weight_kind;
  std::string tag = kind == WeightKind::kParameter ? "parameter" : "buffer";
  if (kind == WeightKind::kConstant) tag = "tensor_constant";
  Document spec = {{"arg", port.at("as_tensor")}, {tag + "_name", weight_name}};
  if (tag == "buffer") spec["persistent"] = kind == WeightKind::kBuffer;
  return tagged(tag, std::move(spec));
}

/// A cut returns new states like any other result.
Document update_specs(const Graph& graph, const Program& program, const Document& outputs) {
  Document specs = Document::array();
  if (graph.edited) return specs;
  for (const Update& update : source_of(graph).updates) {
    const auto is_target = [&](const Program::Input& input) { return graph.values[input.value].key == update.target; };
    const auto target = std::ranges::find_if(program.inputs, is_target);
    if (target == program.inputs.end()) fail("it is damaged: it updates a value that is no input");
    const std::string& name = target->weight_name.empty() ? graph.values[target->value].name : target->weight_name;
    specs.push_back(tagged(update.tag, {{"arg", outputs.at(specs.size()).at("as_tensor")},
                                        {replace_all(update.tag, "_mutation", "_name"), name}}));
  }
  return specs;
}

Document module_of(const Graph& graph, Symbols& symbols, Program& program) {
  std::unordered_set<std::string> body_names;
  GraphWriter writer(graph, kMainRegion, symbols, body_names);
  std::vector<ValueId> inputs;
  for (const auto& [id, weight_name] : program.inputs) {
    inputs.push_back(id);
    const Value& value = graph.values[id];
    if (value.data) program.weights.add(weight_name, value, stored_arrangement(value), writer.meta_of(value));
  }
  Document main = writer.write(inputs);

  Document input_specs = Document::array();
  for (const auto& [id, weight_name] : program.inputs) {
    input_specs.push_back(input_spec(graph.values[id], weight_name, main["inputs"][input_specs.size()]));
  }
  const Document& outputs = main["outputs"];
  Document output_specs = update_specs(graph, program, outputs);
  const size_t user_outputs = outputs.size() - output_specs.size();
  for (size_t i = output_specs.size(); i < outputs.size(); ++i) {
    output_specs.push_back(tagged("user_output", tagged("arg", outputs[i])));
  }
  return {{"graph", std::move(main)},
          {"signature", {{"input_specs", std::move(input_specs)}, {"output_specs", std::move(output_specs)}}},
          {"module_call_graph", flat_call_graph(graph.required_inputs().size(), user_outputs)},
          {"metadata", Document::object()},
          {"treespec_namedtuple_fields", Document::object()}};
}

bool is_as_read(const Graph& graph) {
  if (graph.edited || graph.renamed || graph.anonymous) return false;
  return exact_fingerprint(graph) == source_of(graph).fingerprint;
}

}  // namespace

std::string public_torch_version(const Source& source) {
  static const RE2 release(R"((\d{1,3}\.\d{1,3}\.\d{1,3}))");
  std::string_view text = source.torch_version;
  std::string version;
  return RE2::Consume(&text, release, &version) ? version : "";
}

Program build_program(const Graph& graph) {
  const Source& source = source_of(graph);
  Program program = {.inputs = named_weights(graph)};
  for (const ValueId id : graph.required_inputs()) program.inputs.push_back({id});
  Symbols symbols(graph);
  Document module = reading_json([&] { return module_of(graph, symbols, program); });
  program.json = {{"graph_module", std::move(module)},
                  {"opset_version", tagged("aten", source.opset)},
                  {"range_constraints", symbols.range_constraints()},
                  {"schema_version", {{"major", kSchemaMajor}, {"minor", source.schema_minor}}},
                  {"verifiers", Document::array({source.is_functional ? "ATEN" : "TRAINING"})},
                  {"torch_version", graph.anonymous ? public_torch_version(source) : source.torch_version},
                  {"guards_code", Document::array()}};
  return program;
}

void write_program(const Graph& graph, const Path& path) {
  const Source& source = source_of(graph);
  if (is_as_read(graph)) return write_file(path, source.file);
  const Program program = build_program(graph);
  std::vector<NamedBytes> entries = {{std::string(kProgramEntry), bytes_of(program.json)}};
  entries.append_range(program.weights.entries());
  for (const auto& [name, content] : source.archive.entries) {
    if (!graph.anonymous && name.starts_with(kExtrasFolder)) entries.push_back({name, content});
  }
  write_archive(path, std::move(entries));
}

}  // namespace biopsy::pt2
