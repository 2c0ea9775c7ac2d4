#include "base/ownership.h"

#include <sys/xattr.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/parallel.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

constexpr size_t kChecksumDigits = 16;

std::string as_checksum(uint64_t hash) { return fmt::format("{:0{}x}", hash, kChecksumDigits); }

std::vector<std::string> checksums_of(const std::vector<Path>& files) {
  std::vector<std::string> checksums(files.size());
  parallel_for(files.size(), 0, [&](size_t i) { checksums[i] = checksum_of(files[i]); });
  return checksums;
}

void remove_all_but_regular_files(const Path& folder) {
  for (const fs::directory_entry& entry : std::vector(fs::directory_iterator(folder), {})) {
    const fs::file_status status = entry.symlink_status();
    if (fs::is_directory(status)) remove_all_but_regular_files(entry.path());
    std::error_code not_empty;
    if (!fs::is_regular_file(status)) fs::remove(entry.path(), not_empty);
  }
}

const char* attribute_of(Mark mark) {
  return mark == Mark::kCompanion ? "user.biopsy.companion" : "user.biopsy.among_inputs";
}

/// A companion may hold gigabytes of weights, so all cores read it. With the name in it, a copy that the user has made
/// under another name is theirs.
std::string value_of_mark(const Path& file, const Path& name) {
  constexpr uint64_t kShare = 16 << 20;
  const Bytes content = open_file(file);
  std::vector<uint64_t> hashes((content.size() + kShare - 1) / kShare);
  parallel_for(hashes.size(), 0, [&](size_t i) {
    hashes[i] = content.slice(i * kShare, std::min(kShare, content.size() - i * kShare)).content_hash();
  });
  return as_checksum(std::ranges::fold_left(hashes, hash_text(name.string()), combine));
}

}  // namespace

std::string checksum_of(const Bytes& content) { return as_checksum(content.content_hash()); }

std::string checksum_of(const Path& file) { return checksum_of(open_file(file)); }

std::vector<Path> regular_files(const Path& path) {
  const fs::file_status status = fs::symlink_status(path);
  if (fs::is_regular_file(status)) return {path};
  if (!fs::is_directory(status)) return {};
  std::vector<Path> files;
  for (const auto& entry : fs::recursive_directory_iterator(path, fs::directory_options::skip_permission_denied)) {
    if (!entry.is_symlink() && entry.is_regular_file()) files.push_back(entry.path());
  }
  return files;
}

void seal_at(Json& document, const std::string& pointer) {
  const Json::json_pointer place(pointer);
  document[place] = "";
  const std::string checksum = as_checksum(hash_text(dump(document)));
  document[place] = checksum;
}

SealedFile read_sealed(const Path& file, const std::string& pointer) {
  SealedFile result = {.document = Json::object()};
  try {
    const std::string text = read_file(file);
    Json document = parse_json(text, file);
    if (!document.is_object()) return result;
    result.document = document;
    if (!document.contains(Json::json_pointer(pointer))) return result;
    seal_at(document, pointer);
    if (dump(document) == text) result.checksum = checksum_of(Bytes(text));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // It answers for nothing, then.
  }
  return result;
}

Checksums checksums_in(const Path& folder) {
  const std::vector<Path> files = regular_files(folder);
  const std::vector<std::string> checksums = checksums_of(files);
  Checksums result;
  for (size_t i = 0; i < files.size(); ++i) result[files[i].lexically_relative(folder)] = checksums[i];
  return result;
}

std::vector<Path> unchanged_files(const Path& folder, const Checksums& listed) {
  // What is there is looked up in the list, and not the other way round, since a list could name any path.
  std::vector<Path> files = regular_files(folder);
  std::erase_if(files, [&](const Path& file) { return !listed.contains(file.lexically_relative(folder)); });
  const std::vector<std::string> checksums = checksums_of(files);
  std::vector<Path> unchanged;
  for (size_t i = 0; i < files.size(); ++i) {
    if (checksums[i] == listed.at(files[i].lexically_relative(folder))) unchanged.push_back(files[i]);
  }
  return unchanged;
}

void write_listing(const Path& file, Json document) {
  remove_all_but_regular_files(file.parent_path());
  Json lines = Json::array();
  for (const auto& [name, checksum] : checksums_in(file.parent_path())) lines.push_back(checksum + " " + name.string());
  document["checksums"] = std::move(lines);
  seal_at(document);
  write_file(file, Bytes(dump(document)));
}

std::vector<Path> listed_files(const Path& file) {
  const auto [document, own_checksum] = read_sealed(file);
  Checksums listed;
  for (const Json& entry : document.value("checksums", Json::array())) {
    const std::string line = entry.is_string() ? entry.get<std::string>() : "";
    if (line.size() > kChecksumDigits) listed[line.substr(kChecksumDigits + 1)] = line.substr(0, kChecksumDigits);
  }
  if (own_checksum) listed[file.filename()] = *own_checksum;
  return unchanged_files(file.parent_path(), listed);
}

void set_mark(const Path& file, Mark mark) {
  const std::string value = value_of_mark(file, file.filename());
  // Without its mark the file counts as the user's, which loses nothing.
  std::ignore = setxattr(file.c_str(), attribute_of(mark), value.data(), value.size(), 0);
}

bool has_mark(const Path& file, const Path& name, Mark mark) {
  std::string value(kChecksumDigits, '\0');
  if (lgetxattr(file.c_str(), attribute_of(mark), value.data(), value.size()) < 0) return false;
  return value == value_of_mark(file, name);
}

}  // namespace biopsy
