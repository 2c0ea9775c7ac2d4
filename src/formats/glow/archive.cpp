#include "formats/glow/archive.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace biopsy::glow {
namespace {

/// Glow matches names ignoring case.
std::string lowered(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

bool is_record(const std::string& entry_name) {
  const size_t slash = entry_name.find('/');
  if (slash == std::string::npos) return false;
  const std::string name = lowered(entry_name.substr(slash + 1));
  const auto is_numbered = [&](std::string_view stem) {
    return name.starts_with(stem) && parse_number<size_t>(name.substr(stem.size()));
  };
  return name == "weights" || name == "model" || is_numbered("weight_") || is_numbered("data_");
}

/// From the local header, which a truncated file still has.
std::string first_entry_name(const Bytes& file) {
  constexpr uint64_t kNameLengthAt = 26;
  constexpr uint64_t kNameAt = 30;
  ByteReader reader(file);
  return reader.text(kNameAt, reader.number<uint16_t>(kNameLengthAt));
}

}  // namespace

bool is_archive(const Bytes& file) {
  if (file.head(4) != "PK\x03\x04") return false;
  try {
    return is_record(first_entry_name(file)) || std::ranges::any_of(read_zip(file), is_record, &NamedBytes::name);
  } catch (const Error&) {
    return false;
  }
}

Archive read_archive(const Bytes& file) {
  if (!is_archive(file)) fail("it is not a Glow archive: a zip with the record 'weights' inside one folder");
  const std::vector<NamedBytes> entries = read_zip(file);
  if (entries.empty()) fail("it is a damaged zip archive: its directory is empty");
  Archive archive = {.prefix = entries[0].name.substr(0, entries[0].name.find('/'))};
  std::map<std::string, size_t> unread;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (!unread.emplace(lowered(entries[i].name), i).second) fail("it has the entry {} twice", quote(entries[i].name));
  }
  const auto take = [&](const std::string& record) -> std::optional<Bytes> {
    const auto found = unread.extract(lowered(archive.prefix) + "/" + record);
    return found ? std::optional(entries[found.mapped()].content) : std::nullopt;
  };
  const auto need = [&](const std::string& record) {
    const std::optional<Bytes> content = take(record);
    if (!content) fail("it is incomplete: it has no record {}", quote(archive.prefix + "/" + record));
    return *content;
  };

  archive.model = take("model").transform(unpacked);
  const std::string count_text = need("weights").head(32);
  const auto count = parse_number<size_t>(count_text);
  if (!count) fail("it is damaged: its record 'weights' holds {}, not a count", quote(count_text));
  for (size_t i = 0; i < *count; ++i) {
    archive.weights.push_back({.proto = need(fmt::format("weight_{}", i))});
    if (!archive.model) archive.weights.back().data = take(fmt::format("data_{}", i));
  }
  for (const auto& [name, index] : unread) archive.others.push_back(entries[index]);
  return archive;
}

Archive read_deferred_archive(const Bytes& file) {
  Archive archive = read_archive(file);
  if (archive.model) fail("it holds a model, where deferred weights were expected");
  return archive;
}

void write_archive(const Path& path, const Archive& archive) {
  std::vector<NamedBytes> entries;
  const auto add = [&](const std::string& record, const Bytes& content) {
    entries.push_back({archive.prefix + "/" + record, content});
  };
  for (size_t i = 0; i < archive.weights.size(); ++i) {
    if (const auto& data = archive.weights[i].data) add(fmt::format("data_{}", i), *data);
  }
  add("weights", Bytes(fmt::format("{}\n", archive.weights.size())));
  for (size_t i = 0; i < archive.weights.size(); ++i) add(fmt::format("weight_{}", i), archive.weights[i].proto);
  if (archive.model) add("model", *archive.model);
  entries.append_range(archive.others);
  write_zip(path, entries);
}

Path deferred_path(Path model) { return model.replace_extension(".deferred.zip"); }

}  // namespace biopsy::glow
