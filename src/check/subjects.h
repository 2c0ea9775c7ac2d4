// The rows and the columns of a check.
#pragma once

#include <optional>

#include "biopsy/check.h"
#include "graph/format.h"

namespace biopsy {

struct CheckedModel {
  Path path;  ///< A model's file, or a repro folder.
  bool is_repro = false;
  Path inputs;         ///< Empty if they are generated.
  std::string runner;  ///< As `capture` has written it.
};

/// Sorted by path. Hidden and private folders, and the one to `pass_over`, are not searched.
std::vector<CheckedModel> find_models(const std::vector<Path>& paths, const Path& pass_over);

struct Shard {
  /// "I/N", or nothing for the whole.
  static Shard parse(const std::string& text);
  size_t number = 1;
  size_t count = 1;
};

/// With neither, the model's own runner.
struct CheckColumn {
  std::string runner;
  std::string converter;

  /// A built-in tool reads only its own formats.
  bool takes(const Format& format) const;
};

std::vector<CheckColumn> columns_of(const CheckOptions& options);

}  // namespace biopsy
