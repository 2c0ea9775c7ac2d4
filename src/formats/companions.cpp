#include "formats/companions.h"

#include <algorithm>

#include "formats/load.h"

namespace biopsy {

namespace fs = std::filesystem;

void add_companions(const Path& folder, const std::set<Path>& models, std::set<Path>& files) {
  // Few folders have any, and reading thousands of models to find that out would take longer than writing them.
  const auto is_unexplained = [&](const fs::directory_entry& entry) {
    return entry.is_regular_file() && !files.contains(entry.path().lexically_relative(folder));
  };
  if (std::ranges::none_of(fs::recursive_directory_iterator(folder), is_unexplained)) return;
  for (const Path& model : models) {
    try {
      for (const Path& file : load_model(folder / model).data_files) files.insert(fs::relative(file, folder));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // Its files then count as the user's, and are kept.
    }
  }
}

}  // namespace biopsy
