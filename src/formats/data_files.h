#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "biopsy/common.h"

namespace biopsy {

/// The files beside a model that hold its weights. Each is opened once, and none outside the model's folder.
class DataFiles {
 public:
  explicit DataFiles(Path model) : model_(std::move(model)) {}

  const Bytes& open(const std::string& location);
  /// Throws an `Error` that names the tensor if the file is too short.
  Bytes range(const std::string& location, uint64_t offset, uint64_t length, const std::string& tensor_name);
  const std::vector<Path>& paths() const { return paths_; }

 private:
  Path model_;
  std::map<std::string, Bytes> opened_;
  std::vector<Path> paths_;
};

}  // namespace biopsy
