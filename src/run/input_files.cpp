#include "run/input_files.h"

#include "base/error.h"
#include "base/file.h"
#include "formats/format.h"
#include "run/npy.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

/// The files are matched by position, as the format's own test runner does.
Arrays read_data_set(const Path& folder, const Graph& graph) {
  const std::vector<ValueId> inputs = graph.required_inputs();
  Arrays arrays;
  const auto next_file = [&] { return folder / fmt::format("input_{}.pb", arrays.size()); };
  for (Path path = next_file(); fs::exists(path); path = next_file()) {
    const Type type = arrays.size() < inputs.size() ? graph.values[inputs[arrays.size()]].type : Type{};
    arrays.push_back(
        {"", naming_file(path.filename(), [&] { return graph.format->read_sample(open_file(path), type).second; })});
  }
  return arrays;
}

std::vector<Arrays> read_folder(const Path& folder, const Graph& graph) {
  if (Arrays one = read_data_set(folder, graph); !one.empty() || graph.required_inputs().empty()) return {one};
  std::vector<Arrays> samples;
  const auto next_folder = [&] { return folder / fmt::format("test_data_set_{}", samples.size()); };
  while (fs::is_directory(next_folder())) samples.push_back(read_data_set(next_folder(), graph));
  if (samples.empty()) fail("this folder has neither input_0.pb nor test_data_set_0");
  return samples;
}

}  // namespace

std::vector<Arrays> read_input_file(const Path& path, const Graph& graph) {
  if (fs::is_directory(path)) return read_folder(path, graph);
  const Bytes file = open_file(path);
  const std::string head = file.head(2);
  if (head == "PK") return {read_npz(file)};
  if (head == "\x93N") return {{{"", {.tensor = read_npy(file)}}}};
  Arrays own;
  for (auto& [name, tensor] : graph.format->read_inputs(graph, file)) own.push_back({name, {.tensor = tensor}});
  if (!own.empty()) return {own};
  fail("it is {}. Give an .npz or .npy file, or a test_data_set folder",
       file.empty() ? "empty" : "in no form that inputs take");
}

}  // namespace biopsy
