// The one place that replaces or deletes anything outside scratch space.
//
// What is in the way first trades places with the new, and so becomes NAME.saved.N. Only then is it read, when nobody
// can save an edit to it any more, and only the files that are shown to be expendable are deleted from it. An error or
// a kill at any point therefore loses nothing.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "biopsy/common.h"

namespace biopsy {

/// Given the file or folder that was in the way, the files of it that may be deleted: see base/ownership.h.
using FindExpendable = std::function<std::vector<Path>(const Path& old)>;

struct Replacement {
  Path from;  ///< In scratch space, on the file system of `to`.
  Path to;
  /// May be empty. A file with the same content as its successor is deleted in any case.
  FindExpendable find_expendable;
  /// An older NAME.json then becomes NAME.N.json.
  bool is_name_map = false;
};

/// Moves all into place, in order, or none. Returns a warning for each older one of which something was kept.
[[nodiscard]] std::vector<std::string> replace_paths(const std::vector<Replacement>& replacements);

/// The same with nothing in its place.
[[nodiscard]] std::vector<std::string> discard_path(const Path& path, const FindExpendable& find_expendable);

/// For a single file, which is expendable if `is_expendable` says so.
FindExpendable file_if(std::function<bool(const Path& old)> is_expendable);

}  // namespace biopsy
