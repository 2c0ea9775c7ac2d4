// The zip around a program.
#pragma once

#include <map>
#include <string>

#include "base/zip.h"

namespace biopsy::pt2 {

constexpr std::string_view kProgramEntry = "models/model.json";
constexpr std::string_view kExamplesEntry = "data/sample_inputs/model.pt";
constexpr std::string_view kExtrasFolder = "extra/";
constexpr std::string_view kTopFolder = "archive";

/// One of the two places for tensors: the module's state, and its other constants.
struct Store {
  std::string_view folder;
  std::string_view config;
  std::string_view payload_prefix;
};
constexpr Store kStateStore = {"data/weights/", "data/weights/model_weights_config.json", "weight_"};
constexpr Store kConstantStore = {"data/constants/", "data/constants/model_constants_config.json", "tensor_"};

struct Archive {
  std::string top_folder;
  std::map<std::string, Bytes, std::less<>> entries;  ///< By their names inside that folder.

  /// Throws `Error` if there is none.
  const Bytes& entry(std::string_view name) const;
};

/// Also for one that is truncated, or too old to be read.
bool is_archive(const Bytes& file);

Archive read_archive(const Bytes& file);

/// Adds the entries that say what the file is, and empty example inputs.
void write_archive(const Path& path, std::vector<NamedBytes> entries);

}  // namespace biopsy::pt2
