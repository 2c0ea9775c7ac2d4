#include "bundle/provenance.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/ownership.h"
#include "base/text.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFileName = "provenance.json";

/// Stays when the folder is moved, and cannot be carried over by a copy or an archive.
uint64_t inode_of(const Path& folder) {
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0) fail_errno(folder, "read it");
  return status.st_ino;
}

}  // namespace

std::optional<Provenance> Provenance::read(const Path& private_folder) {
  const Path path = private_folder / kFileName;
  if (!fs::is_regular_file(path)) return std::nullopt;
  const Json json = parse_json(read_file(path), path);
  try {
    if (json.at("version") > kJsonVersion) fail("{}: a newer biopsy wrote it. Update biopsy.", path.string());
    const bool is_our_own = json.at("inode") == inode_of(private_folder);
    return Provenance{.original = json.at("original").get<std::string>(),
                      .runner = is_our_own ? json.at("runner") : "",
                      .reference = is_our_own ? json.at("reference") : "",
                      .cause_text = json.at("cause_text"),
                      .releases_text = json.at("releases_text"),
                      .via = is_our_own ? json.value("via", "") : "",
                      .figures = json.value("figures", std::map<std::string, uint64_t>()),
                      .converters = is_our_own ? json.value("converters", Names{}) : Names{}};
  } catch (const Json::exception& error) {
    fail("{}: it is damaged ({}). Remove it, or run `repro` again.", path.string(), printable(error.what()));
  }
}

Replacement Provenance::draft(const Path& private_folder, const Path& scratch) const {
  Json json = {{"version", kJsonVersion},
               {"inode", inode_of(private_folder)},
               {"original", original},
               {"runner", runner},
               {"reference", reference},
               {"cause_text", cause_text},
               {"releases_text", releases_text},
               {"via", via},
               {"figures", figures},
               {"converters", converters}};
  seal_at(json);
  write_file(scratch / kFileName, Bytes(dump(json)));
  const auto is_sealed = [](const Path& old) { return read_sealed(old).checksum.has_value(); };
  return {scratch / kFileName, private_folder / kFileName, file_if(is_sealed)};
}

std::string absolute_spec(Side runner) {
  if (runner.is_command()) return runner.writes != nullptr ? runner.command : "";
  runner.converters.clear();
  if (!runner.builtin) runner.name = fs::absolute(runner.name);
  if (!runner.via.empty()) {  // The other paths lie on another machine.
    runner.keys.emplace_back("python", runner.python);
    return runner.to_string();
  }
  for (auto& key : runner.keys) {
    std::error_code no_path;
    if (runner.is_local(key) && fs::is_regular_file(key.second, no_path)) key.second = fs::absolute(key.second);
  }
  runner.keys.emplace_back("python",
                           runner.python.contains('/') ? fs::absolute(runner.python).string() : runner.python);
  return runner.to_string();
}

}  // namespace biopsy
