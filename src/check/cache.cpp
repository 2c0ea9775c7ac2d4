#include "check/cache.h"

#include "base/error.h"
#include "base/file.h"
#include "base/lossless_json.h"
#include "base/text.h"

namespace biopsy {
namespace {

constexpr std::string_view kHeading = R"({"cache_of":"biopsy check"})";

}  // namespace

bool CellCache::is_one(const Path& file) {
  std::string line;
  return std::getline(std::ifstream(file), line) && trim(line) == kHeading;
}

CellCache::CellCache(const Path& file) : path_(file) {
  const bool exists = std::filesystem::exists(file) && !std::filesystem::is_empty(file);
  if (exists && !is_one(file))
    fail("{}: it is no cache of `check`. Move it away, or choose another -o.", file.string());
  const std::string text = exists ? read_file(file) : "";
  for (const std::string& line : split(text, "\r\n")) {
    try {
      const Json entry = json_or_null(line);
      cells_.insert_or_assign(entry.at("question"), cell_from(entry.at("cell")));
    } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): the heading, or a line that a kill has cut.
    }
  }
  file_.open(file, std::ios::app);
  if (!text.ends_with('\n')) file_ << (exists ? "" : kHeading) << '\n';
  if (!file_.flush()) fail_errno(path_, "write it");
}

std::optional<CheckCell> CellCache::find(uint64_t question) const {
  const auto found = cells_.find(question);
  return found != cells_.end() ? std::optional(found->second) : std::nullopt;
}

void CellCache::add(uint64_t question, const CheckCell& cell) {
  const std::scoped_lock lock(mutex_);
  file_ << dump_line({{"question", question}, {"cell", json_of(cell)}}) << '\n';
  if (!file_.flush()) fail_errno(path_, "write it");
}

}  // namespace biopsy
