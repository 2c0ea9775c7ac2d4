#include "data/polygraphy_files.h"

#include "base/error.h"
#include "base/text.h"
#include "formats/numpy/npy.h"

namespace biopsy {
namespace {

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

}  // namespace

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

}  // namespace biopsy
