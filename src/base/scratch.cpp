#include "base/scratch.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScratchPrefix = ".biopsy-";

}  // namespace

ScratchFolder::ScratchFolder(const Path& parent) {
  std::string pattern = fs::absolute(parent) / fmt::format("{}XXXXXX", kScratchPrefix);
  if (mkdtemp(pattern.data()) == nullptr) fail_errno(parent, "write in this folder");
  path_ = pattern;
  // Most lie inside another one, whose janitor serves for both.
  if (!is_in_scratch(parent)) janitor_ = Janitor::removing(path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

bool is_in_scratch(const Path& path) {
  return std::ranges::any_of(path, [](const Path& name) { return name.string().starts_with(kScratchPrefix); });
}

}  // namespace biopsy
