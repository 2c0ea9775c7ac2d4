#include "run/input_files.h"

#include <map>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/numpy/npy.h"
#include "graph/format.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

std::string_view prefix_of(Ports ports) { return ports == Ports::kInputs ? "input" : "output"; }

std::vector<ValueId> ids_of(const Graph& graph, Ports ports) {
  return ports == Ports::kInputs ? graph.required_inputs() : graph.main().outputs;
}

/// The files are matched by position, as the format's own test runner does.
Arrays read_data_set(const Path& folder, const Graph& graph, Ports ports) {
  const std::vector<ValueId> ids = ids_of(graph, ports);
  Arrays arrays;
  const auto next_file = [&] { return folder / fmt::format("{}_{}.pb", prefix_of(ports), arrays.size()); };
  for (Path path = next_file(); fs::exists(path); path = next_file()) {
    const Type type = arrays.size() < ids.size() ? graph.values[ids[arrays.size()]].type : Type{};
    arrays.push_back(
        {"", naming_file(path.filename(), [&] { return graph.format->read_sample(open_file(path), type).second; })});
  }
  return arrays;
}

std::vector<Arrays> read_folder(const Path& folder, const Graph& graph, Ports ports) {
  if (Arrays one = read_data_set(folder, graph, ports); !one.empty() || ids_of(graph, ports).empty()) return {one};
  constexpr std::string_view kPrefix = "test_data_set_";
  std::multimap<uint64_t, Path> numbered;  // The numbers may have gaps.
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!entry.is_directory() || !name.starts_with(kPrefix)) continue;
    if (const auto number = parse_number<uint64_t>(name.substr(kPrefix.size()))) numbered.emplace(*number, entry);
  }
  if (numbered.empty()) fail("this folder has neither {}_0.pb nor test_data_set_0", prefix_of(ports));
  std::vector<Arrays> samples;
  for (const auto& [number, path] : numbered) {
    if (samples.emplace_back(read_data_set(path, graph, ports)).empty()) {
      fail("{} has no {}_0.pb", quote(path.filename().string()), prefix_of(ports));
    }
  }
  return samples;
}

std::string decode_base64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t pending = 0;
  int bits = 0;
  for (const char character : text.substr(0, text.find_last_not_of('=') + 1)) {
    const size_t digit = kDigits.find(character);
    if (digit == std::string_view::npos) fail("its data is not in base64");
    pending = (pending << 6U) | static_cast<uint32_t>(digit);
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes += static_cast<char>(pending >> bits);
  }
  return bytes;
}

/// Polygraphy stores an array as the base64 text of an .npy file.
Tensor read_json_array(const Json& entry) {
  if (entry.is_object() && entry.value("polygraphy_class", Json()) == "Tensor") {
    fail("it is a pickled torch.Tensor. Convert it with .numpy() before saving");
  }
  if (!entry.is_object() || !entry.contains("array") || !entry["array"].is_string()) {
    fail("it is not an array as `polygraphy run --save-inputs` writes one");
  }
  return read_npy(Bytes(decode_base64(entry["array"].get_ref<const std::string&>())));
}

/// The samples of the first runner in a file that `polygraphy run --save-outputs` has written.
Json first_results(const Json& document) {
  Json samples = Json::array();
  try {
    for (const Json& result : document.at("lst").at(0).at(1)) {
      Json& sample = samples.emplace_back(Json::object());
      for (const auto& [name, entry] : result.at("outputs").items()) sample[name] = entry.at("values");
    }
  } catch (const Json::exception&) {
    fail("it is not laid out as `polygraphy run --save-outputs` writes it. Save the outputs with numpy.savez");
  }
  return samples;
}

/// A list with one object per sample, or one such object.
std::vector<Arrays> read_json_samples(Json document, Ports ports) {
  if (ports == Ports::kOutputs && document.is_object() && document.contains("lst")) document = first_results(document);
  if (document.is_object() && document.contains("polygraphy_class")) {
    fail("it holds no inputs. Give the file that --save-inputs writes, not that of --save-outputs");
  }
  if (!document.is_array()) document = Json::array({std::move(document)});
  if (document.empty()) fail("it holds no samples");
  std::vector<Arrays> samples;
  for (const Json& sample : document) {
    if (!sample.is_object()) fail("sample {} is not an object that maps input names to arrays", samples.size());
    Arrays& arrays = samples.emplace_back();
    for (const auto& [name, entry] : sample.items()) {
      arrays.push_back({name, {.tensor = naming_file("array " + quote(name), [&] { return read_json_array(entry); })}});
    }
  }
  return samples;
}

bool looks_like_json(const Bytes& file) {
  const std::string head = file.head(64);
  const size_t first = head.find_first_not_of(" \t\r\n\xef\xbb\xbf\xff\xfe");  // Blanks, and byte order marks.
  return first != std::string::npos && (head[first] == '[' || head[first] == '{');
}

}  // namespace

std::vector<Arrays> read_input_file(const Path& path, const Graph& graph, Ports ports) {
  if (fs::is_directory(path)) return read_folder(path, graph, ports);
  const Bytes file = open_file(path);
  const std::string head = file.head(2);
  if (head == "PK") return {read_npz(file)};
  if (head == "\x93N") return {{{"", {.tensor = read_npy(file)}}}};
  if (looks_like_json(file)) return read_json_samples(parse_json(file.to_string(), path), ports);
  Arrays own;
  for (auto& [name, tensor] : graph.format->read_inputs(graph, file)) own.push_back({name, {.tensor = tensor}});
  if (!own.empty()) return {own};
  fail("it is {}. Give an .npz or .npy file, Polygraphy's JSON, or a test_data_set folder",
       file.empty() ? "empty" : "in no form that inputs take");
}

}  // namespace biopsy
