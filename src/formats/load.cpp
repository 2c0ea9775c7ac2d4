#include "formats/load.h"

#include <re2/re2.h>

#include <array>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/glow/glow.h"
#include "formats/mindir/mindir.h"
#include "formats/onnx/onnx.h"
#include "formats/pt2/pt2.h"
#include "formats/tflite/tflite.h"

namespace biopsy {
namespace {

using namespace std::string_view_literals;

/// Files that people mistake for a model that we read, known by their first bytes.
struct Lookalike {
  size_t offset;
  std::string_view magic;
  std::string_view explanation;
};

constexpr std::array kLookalikes = {
    Lookalike{0, "version https://git-lfs", "it is a Git LFS pointer, not the model. Fetch that with `git lfs pull`"},
    Lookalike{0, "GGUF", "it is a GGUF file. Export the model to ONNX or TFLite first"},
    Lookalike{0, "\x89HDF", "it is an HDF5 (Keras) file. Export the model to ONNX or TFLite first"},
    Lookalike{0, "\x80\x02", "it is a Python pickle, probably from PyTorch. Export the model with torch.onnx.export"},
    Lookalike{0, "\x80\x04", "it is a Python pickle. Export the model to ONNX or TFLite first"},
    Lookalike{0, "PK\x03\x04",
              "it is a zip archive, such as a PyTorch checkpoint or an .npz file. Unpack it if it holds a model, or "
              "export the model with torch.onnx.export or torch.export.save"},
    Lookalike{0, "\x1f\x8b", "it is compressed with gzip. Unpack it first"},
    Lookalike{0, "\x93NUMPY", "it is a NumPy array. Give it with --inputs, and name a model here"},
    Lookalike{0, "<", "it is HTML or XML; a failed download often looks like this. Download the model again"},
    Lookalike{4, "ORTM", "it is in onnxruntime's own .ort format. Use the .onnx file that it was made from"},
    Lookalike{5, "\0\0\0{"sv,
              "it is a safetensors file, which has weights but no graph. Export the model to ONNX first"},
};

[[noreturn]] void explain_foreign(const Bytes& file) {
  if (file.empty()) fail("the file is empty. Copy or download the model again");
  const std::string head = file.head(64);
  // The text syntax, protobuf's text format and JSON.
  if (RE2::PartialMatch(head, R"(^\W*(ir_version|irVersion)\W)")) {
    fail("it is ONNX in a text form. Make a model of it with onnx.save(onnx.load(PATH), 'model.onnx') in Python");
  }
  for (const Lookalike& kind : kLookalikes) {
    if (head.size() > kind.offset && head.substr(kind.offset).starts_with(kind.magic)) fail("{}", kind.explanation);
  }
  std::vector<std::string> names;
  for (const Format* format : all_formats()) names.emplace_back(format->name());
  fail("it is not a model in a format that biopsy reads ({})", list_of(names));
}

}  // namespace

std::pair<std::string, Datum> Format::read_sample(const Bytes& file, const Type& type) const {
  return onnx_format().read_sample(file, type);  // A converted model is often given its original's test data.
}

Bytes Format::rename_sample(const Bytes& /*file*/,
                            const std::function<std::string(const std::string&)>& /*rename*/) const {
  fail("{} models have no test data files of their own. Use an .npz file", name());
}

const std::vector<const Format*>& all_formats() {
  // Formats with a magic number come first.
  static const std::vector<const Format*> formats = {&tflite_format(), &pt2_format(), &glow_format(), &mindir_format(),
                                                     &onnx_format()};
  return formats;
}

const Format* recognise(const Bytes& file) {
  for (const Format* format : all_formats()) {
    if (format->recognises(file)) return format;
  }
  return nullptr;
}

Graph load_model(const Path& path) {
  const Bytes file = open_file(path);
  return naming_file(path, [&] {
    const Format* format = recognise(file);
    if (format == nullptr) explain_foreign(file);
    Graph graph = format->read(path, file);
    graph.format = format;
    for (int32_t index = 0; Region& region : graph.regions) region.index = index++;
    return graph;
  });
}

std::vector<Path> input_files(const Path& model, const Graph& graph, std::vector<Path> others) {
  others.push_back(model);
  others.insert(others.end(), graph.data_files.begin(), graph.data_files.end());
  return others;
}

Graph load_typed_model(const Path& path) {
  Graph graph = load_model(path);
  naming_file(path, [&] { graph.format->infer_types(graph); });
  return graph;
}

}  // namespace biopsy
