#include "formats/pt2/archive.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace biopsy::pt2 {
namespace {

constexpr std::string_view kSaveAgain =
    "With torch 2.9 or later, export the model again, or convert the file with "
    "torch.export.save(torch.export.load(OLD), NEW)";

bool is_from_before_folders(const std::string& entry_name) {
  return is_one_of(entry_name, "serialized_exported_program.json serialized_state_dict.pt serialized_constants.pt");
}

bool is_telltale(const std::string& entry_name) {
  static const RE2 telltale(
      R"([^/]*/(archive_format|models/.*\.json|data/(weights|constants|sample_inputs|aotinductor)/.*))", RE2::Latin1);
  return RE2::FullMatch(entry_name, telltale) || is_from_before_folders(entry_name);
}

/// From the local header, which a truncated file still has.
std::string name_of_first_entry(const Bytes& file) {
  constexpr uint64_t kNameLengthAt = 26;
  constexpr uint64_t kNameAt = 30;
  ByteReader reader(file);
  return reader.text(kNameAt, reader.number<uint16_t>(kNameLengthAt));
}

void check_contents(const Archive& archive) {
  if (archive.entries.contains("data/weights/model.pt") || archive.entries.contains("data/constants/model.pt")) {
    fail("its weights are pickled, as torch 2.8 wrote them, and biopsy runs no pickle. {}", kSaveAgain);
  }
  if (archive.entries.contains(kProgramEntry)) return;
  const auto is_compiled = [](const auto& entry) { return entry.first.starts_with("data/aotinductor/"); };
  if (std::ranges::any_of(archive.entries, is_compiled)) {
    fail("it holds only code that AOTInductor has compiled. Save the program itself with torch.export.save");
  }
  fail("it holds no program called 'model'. Save the one that fails by itself, with torch.export.save");
}

}  // namespace

const Bytes& Archive::entry(std::string_view name) const {
  const auto found = entries.find(name);
  if (found == entries.end()) fail("it is incomplete: it has no entry {}. Save or copy it again", quote(name));
  return found->second;
}

bool is_archive(const Bytes& file) {
  if (file.head(4) != "PK\x03\x04") return false;
  try {
    return is_telltale(name_of_first_entry(file)) ||
           std::ranges::any_of(read_zip(file), is_telltale, &NamedBytes::name);
  } catch (const Error&) {
    return false;
  }
}

Archive read_archive(const Bytes& file) {
  const std::vector<NamedBytes> entries = read_zip(file);
  if (entries.empty()) fail("it is a damaged zip archive: its directory is empty");
  if (std::ranges::any_of(entries, is_from_before_folders, &NamedBytes::name)) {
    fail("it was saved by torch 2.7 or older, whose weights are pickled. {}", kSaveAgain);
  }
  Archive archive = {.top_folder = entries[0].name.substr(0, entries[0].name.find('/'))};
  for (const auto& [name, content] : entries) {
    if (!name.starts_with(archive.top_folder + "/")) {
      fail("it is damaged: the entry {} lies outside its top folder. Save or copy it again", quote(name));
    }
    if (!archive.entries.emplace(name.substr(archive.top_folder.size() + 1), content).second) {
      fail("it is damaged: it has the entry {} twice. Save or copy it again", quote(name));
    }
  }
  check_contents(archive);
  return archive;
}

void write_archive(const Path& path, std::vector<NamedBytes> entries) {
  entries.insert(entries.begin(), {{"archive_format", Bytes("pt2")},
                                   {"archive_version", Bytes("0")},
                                   {".data/version", Bytes("6\n")},
                                   {"byteorder", Bytes("little")},
                                   {std::string(kExamplesEntry), Bytes()}});
  for (NamedBytes& entry : entries) entry.name = fmt::format("{}/{}", kTopFolder, entry.name);
  write_zip(path, entries);
}

}  // namespace biopsy::pt2
