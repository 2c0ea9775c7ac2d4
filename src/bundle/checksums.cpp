#include "bundle/checksums.h"

#include "base/text.h"

namespace biopsy {
namespace {

constexpr const char* kReport = "report.json";
constexpr const char* kSealOfReport = "/checksums/report.json";

/// Returns the report.
Json add_checksums(const Path& folder, const Path& subfolder, Checksums& listed) {
  const auto [report, own_checksum] = read_sealed_report(folder / subfolder / kReport);
  const Json checksums = report.value("checksums", Json::object());
  for (const auto& [name, checksum] : checksums.items()) {
    if (checksum.is_string()) listed[subfolder / name] = checksum;
  }
  listed[subfolder / kReport] = own_checksum.value_or("");
  return report;
}

}  // namespace

void seal(Json& report) { seal_at(report, kSealOfReport); }

SealedFile read_sealed_report(const Path& file) { return read_sealed(file, kSealOfReport); }

std::vector<Path> unchanged_repro_files(const Path& folder) {
  Checksums listed;
  const Json report = add_checksums(folder, {}, listed);
  for (const Json& finding : report.value("findings", Json::array())) {
    const bool is_named = finding.contains("folder") && finding["folder"].is_string();
    const std::string name = is_named ? finding["folder"] : "";
    if (parse_number<uint64_t>(name)) add_checksums(folder, name, listed);
  }
  return unchanged_files(folder, listed);
}

}  // namespace biopsy
