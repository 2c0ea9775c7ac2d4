#include "targets.h"

#include <onnx/onnx_pb.h>

#include <cstdlib>

#include "anonymize/name_map.h"
#include "anonymize/names.h"
#include "anonymize/secrets.h"
#include "anonymize/weights.h"
#include "base/file.h"
#include "base/scratch.h"
#include "base/zip.h"
#include "biopsy/shader.h"
#include "cut/piece.h"
#include "data/input_files.h"
#include "exec/region_view.h"
#include "formats/glow/glow.h"
#include "formats/mindir/mindir.h"
#include "formats/numpy/npy.h"
#include "formats/numpy/npz.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/tensors.h"
#include "formats/pt2/pt2.h"
#include "formats/safetensors/safetensors.h"
#include "formats/tflite/tflite.h"
#include "formats/torch_save/torch_save.h"
#include "graph/fingerprint.h"
#include "graph/format.h"
#include "graph/print.h"
#include "graph/statistics.h"
#include "search/journal.h"
#include "shader/file.h"
#include "shader/rename.h"
#include "shader/template.h"

namespace biopsy::fuzz {
namespace {

const Path& scratch() {
  static const ScratchFolder folder;
  return folder.path();
}

Path as_file(const std::string& data) {
  write_file(scratch() / "input", Bytes(data));
  return scratch() / "input";
}

/// One refusal must not hide what the other commands would do.
void may_refuse(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

void describe_all(const Graph& graph) {
  to_string(graph);
  graph.format->properties(graph);
  for (const Node& node : graph.nodes) graph.format->derived_attributes(graph, node);
  for (const Value& value : graph.values) {
    if (value.data) sampled_statistics(*value.data);
  }
}

void write_pieces(const Graph& graph) {
  int pieces_left = 12;
  for_each_view({graph}, {}, [&](const RegionView& view, const Dataflow& flow) {
    for (const NodeId id : view.graph.main().nodes) {
      if (view.graph.is_constant(view.graph.nodes[id]) || obstacle_to_piece(flow, id) || pieces_left-- <= 0) continue;
      const Graph piece = cut_piece(flow, id);
      structure_fingerprint(piece);
      save_model(piece, scratch() / "output");
    }
  });
}

void write_scrambled(Graph graph) {
  Renamer renamer(NamingMethod::kTag, 0);
  const DataPolicy policy = {.opaque = OpaquePolicy::kKeep};
  const Ledger ledger = replace_data(graph, policy, renamer);
  rename_all(graph, renamer);
  graph.anonymous = true;
  save_model(graph, scratch() / "output");
  disclose(graph, ledger, policy);
}

void read_model(const Format& format, const std::string& data) {
  const Bytes file(data);
  if (!format.recognises(file)) return;
  Graph graph = format.read(scratch() / "model", file);
  graph.format = &format;
  for (int32_t index = 0; Region& region : graph.regions) region.index = index++;
  may_refuse([&] { describe_all(graph); });
  may_refuse([&] { save_model(graph, scratch() / "output"); });
  may_refuse([&] { Secrets(graph, {}).search(file, true); });
  may_refuse([&] { write_scrambled(graph); });
  // Inferring a region's types takes a process, which is slow under a sanitiser.
  const bool infers = &format == &onnx_format() || &format == &glow_format();
  if (!infers || graph.regions.size() == 1 || hash_text(data) % 8 == 0) may_refuse([&] { write_pieces(graph); });
}

/// The walker has to hand libprotobuf the message that libprotobuf would have read itself.
void walk_protobuf(const std::string& data) {
  protobuf::Payloads payloads;
  onnx::ModelProto skeleton;
  payloads.parse(Bytes(data), skeleton, onnx_io::payload_fields());
  onnx::ModelProto direct;
  onnx::ModelProto spliced;
  const std::string written = payloads.serialize(skeleton).to_string();
  if (!direct.ParsePartialFromString(data)) return;
  if (!spliced.ParsePartialFromString(written) ||
      spliced.SerializePartialAsString() != direct.SerializePartialAsString()) {
    std::abort();
  }
}

void use_arrays(const Arrays& arrays) {
  for (const NamedDatum& array : arrays) {
    to_string(array.datum.type());
    all_finite(array.datum);
  }
  write_npz(scratch() / "output", arrays);
}

void read_test_data(const std::string& data) {
  using enum Type::Kind;
  for (const Type::Kind kind : {kTensor, kSequence, kOptional, kMap}) {
    may_refuse([&] { use_arrays({{"x", onnx_format().read_sample(Bytes(data), {.kind = kind}).second}}); });
  }
  glow_format().rename_sample(Bytes(data), [](const std::string& name) { return name; });
}

void use_samples(const std::vector<Arrays>& samples) {
  for (const Arrays& arrays : samples) use_arrays(arrays);
}

/// For a model with one input, which has a free size.
void read_inputs_called(const std::string& file_name, const std::string& data) {
  Graph graph = {.format = &onnx_format(), .regions = {Region{}}};
  graph.main().inputs = {graph.add(Value{.name = "x", .type = *parse_tensor_type("float32[n,3]")})};
  write_file(scratch() / file_name, Bytes(data));
  for (const GivenSample& sample : read_input_file(scratch() / file_name, graph, Ports::kInputs, {}).samples) {
    use_arrays(sample.arrays);
  }
}

void read_shader(const std::string& data) {
  const Shader shader = shader::File::read(as_file(data)).shader;
  may_refuse([&] { shader::without_comments(shader.source); });
  may_refuse([&] { merge(shader, shader); });
  shader::undeclared_names(shader);
  shader::File{rename(shader, [](const std::string& name) { return name + "_w"; }), true}.text();
}

Mutator fields_of(const std::string& message_name) {
  using google::protobuf::DescriptorPool;
  using google::protobuf::MessageFactory;
  const auto* type = MessageFactory::generated_factory()->GetPrototype(
      DescriptorPool::generated_pool()->FindMessageTypeByName(message_name));
  return [type](std::string data, Random& random) { return mutate_message(std::move(data), *type, random); };
}

Mutator entries_by(const std::function<Mutator(const std::string&)>& mutator_for) {
  return
      [=](std::string data, Random& random) { return mutate_entry(std::move(data), mutator_for, scratch(), random); };
}

Mutator for_glow_record(const std::string& name) {
  if (name.ends_with("/model")) return fields_of("onnx.ModelProto");
  return name.contains("/weight_") ? fields_of("onnx.TensorProto") : mutate_bytes;
}

}  // namespace

const std::vector<Target>& all_targets() {
  const auto models = [](const Format& format) { return std::bind_front(read_model, std::cref(format)); };
  static const std::vector<Target> targets = {
      {"protobuf", walk_protobuf, fields_of("onnx.ModelProto")},
      {"onnx", models(onnx_format()), fields_of("onnx.ModelProto")},
      {"tflite", models(tflite_format())},
      {"mindir", models(mindir_format()), fields_of("mind_ir.ModelProto")},
      {"glow", models(glow_format()), entries_by(for_glow_record)},
      {"pt2", models(pt2_format()), entries_by([](const std::string& /*name*/) { return mutate_json; })},
      {"test_data", read_test_data, fields_of("onnx.TensorProto")},
      {"npy", [](const std::string& data) { use_arrays({{"x", {.tensor = read_npy(Bytes(data))}}}); }},
      {"npz", [](const std::string& data) { use_arrays(read_npz(Bytes(data))); },
       entries_by([](const std::string& /*name*/) { return mutate_bytes; })},
      {"safetensors", [](const std::string& data) { use_arrays(read_safetensors(Bytes(data))); }},
      {"torch_save", [](const std::string& data) { use_samples(read_torch_save(Bytes(data))); },
       entries_by([](const std::string& /*name*/) { return mutate_bytes; })},
      {"input_json", std::bind_front(read_inputs_called, "x.json")},
      {"raw", std::bind_front(read_inputs_called, "x.bin")},
      {"name_map", [](const std::string& data) { Unscrambler(NameMap::read(as_file(data))).text(data); }},
      {"journal", [](const std::string& data) { Journal(as_file(data), 1, 1).find(1); }},
      {"shader", read_shader},
  };
  return targets;
}

}  // namespace biopsy::fuzz
