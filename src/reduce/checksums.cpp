#include "reduce/checksums.h"

#include <fmt/format.h>

#include "base/file.h"
#include "base/hash.h"

namespace biopsy {
namespace {

constexpr const char* kReport = "report.json";

std::string checksum_of_report(Json report) {
  report["checksums"][kReport] = "";
  return fmt::format("{:016x}", hash_text(dump(report)));
}

}  // namespace

std::string checksum_of(const Path& file) { return fmt::format("{:016x}", open_file(file).content_hash()); }

void seal(Json& report) {
  const std::string checksum = checksum_of_report(report);
  report["checksums"][kReport] = checksum;
}

bool is_edited(const Json& report) {
  const Json checksums = report.value("checksums", Json::object());
  return checksums.contains(kReport) && checksums[kReport] != checksum_of_report(report);
}

void remove_edited(std::set<Path>& files, const Path& folder, const Json& report) {
  const Json checksums = report.value("checksums", Json::object());
  std::erase_if(files, [&](const Path& file) {
    if (file == kReport) return is_edited(report);
    const bool has_checksum = checksums.contains(file.string()) && std::filesystem::is_regular_file(folder / file);
    return has_checksum && checksums[file.string()] != checksum_of(folder / file);
  });
}

}  // namespace biopsy
