#include "anonymize/audit.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "anonymize/ledger.h"
#include "base/error.h"
#include "base/file.h"
#include "base/staging.h"
#include "base/text.h"
#include "base/zip.h"
#include "formats/load.h"
#include "formats/numpy/npy.h"
#include "graph/print.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

/// gzip, xz, zstd, bzip2, 7z, rar or tar.
bool is_closed_archive(const Bytes& content) {
  static const RE2 magic(R"((?s)\x1f\x8b\x08|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh[1-9]1AY|7z\xbc\xaf|Rar!\x1a|.{257}ustar)",
                         RE2::Latin1);
  const std::string head = content.head(512);
  return magic.Match(head, 0, head.size(), RE2::ANCHOR_START, nullptr, 0);
}

class Auditor {
 public:
  explicit Auditor(const Secrets& secrets) : secrets_(secrets) {}

  void check_file(const Path& path, const std::string& name) {
    const Bytes content = open_file(path);
    ++report.files;
    report.bytes += content.size();
    naming_file(path, [&] { check_content(path, name, content, 0); });
  }

  void check_name(const std::string& name) {
    for (const auto& finding : secrets_.search(Bytes(name), false)) add(name, "its file name", finding.secret);
  }

  AuditReport report;
  std::set<Path> data_files;  // Of the models that were met.

 private:
  void add(const std::string& file, const std::string& place, const std::string& secret) {
    if (seen_.emplace(file, secret).second) report.hits.push_back({file, place, secret});
  }

  void check_content(const Path& path, const std::string& name, const Bytes& content, int depth) {
    const Format* format = recognise(content);
    if (format != nullptr) check_model(*format, path, name, content);
    for (const auto& [place, secret] : secrets_.search(content, format != nullptr)) add(name, place, secret);
    const std::string head = content.head(6);
    if (head == "\x93NUMPY") check_array(name, content);
    if (is_closed_archive(content))
      fail("{} is an archive that the audit cannot see into. Unpack it, or use zip", quote(name));
    if (head.starts_with("PK\x03\x04") || ends_with_zip(content)) check_archive(path, name, content, depth);
  }

  void check_archive(const Path& path, const std::string& name, const Bytes& content, int depth) {
    constexpr int kDeepest = 8;
    if (depth >= kDeepest) fail("it nests archives more than {} deep", kDeepest);
    for (const NamedBytes& entry : read_zip(content)) {
      const std::string inner = name + "!" + entry.name;
      const Path entry_path = entry.name;
      if (const auto secret = secrets_.match(
              entry_path.extension() == ".npy" ? Path(entry_path).replace_extension().string() : entry.name)) {
        add(inner, "its name", *secret);
      }
      check_content(path, inner, unpacked(entry.content), depth + 1);
    }
  }

  /// NumPy stores text as UTF-32, which a search for bytes would miss.
  void check_array(const std::string& name, const Bytes& content) {
    try {
      if (const Tensor tensor = read_npy(content); tensor.strings) check_decoded(name, "its strings", tensor);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // Its bytes have been searched all the same.
    }
  }

  /// Catches numbers that the file encodes in another way than as plain bytes.
  void check_decoded(const std::string& name, const std::string& place, const AttributeValue& value) {
    const auto* tensor = std::get_if<Tensor>(&value);
    for (const Bytes& part : searchable_content(value)) {
      if (part.empty() || part.source()->is_file()) continue;
      if (tensor != nullptr && tensor->strings) {
        if (const auto secret = secrets_.match(part.to_string())) add(name, place, *secret);
      }
      if (part.size() < ByteSearch::kShortestNeedle) continue;
      for (const auto& finding : secrets_.search(part, true)) add(name, place, finding.secret);
    }
  }

  void check_model(const Format& format, const Path& path, const std::string& name, const Bytes& content) {
    Graph graph;
    try {
      graph = format.read(path, content);
    } catch (const Error&) {
      return;  // Its bytes are searched all the same.
    }
    format.for_each_text(graph, [&](const Text& text) {
      // The offsets and lengths of external data are text too.
      if (text.policy == FieldPolicy::kDropped && parse_number<uint64_t>(text.content)) return;
      if (const auto secret = secrets_.match(text.content)) add(name, std::string(text.field), *secret);
    });
    for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
      if (const auto& data = graph.values[id].data)
        check_decoded(name, "the constant " + quote(label(graph, id)), *data);
    }
    for (const Node& node : graph.nodes) {
      for (const Attribute& attribute : node.attributes) check_decoded(name, describe(graph, node), attribute.value);
    }
    data_files.insert(graph.data_files.begin(), graph.data_files.end());
  }

  const Secrets& secrets_;
  std::set<std::pair<std::string, std::string>> seen_;
};

/// A guess. A lone file may have its weights beside it.
uint64_t bytes_to_audit(const Path& path, const Graph& original) {
  if (!fs::is_directory(path)) return original.constant_bytes();
  uint64_t bytes = 0;
  for (const auto& entry : fs::recursive_directory_iterator(path))
    bytes += entry.is_regular_file() ? entry.file_size() : 0;
  return bytes;
}

/// The folder of several failures has a map for each.
std::vector<Path> default_maps(const Path& path) {
  if (Path map = without_trailing_slash(path) += ".private.json"; fs::is_regular_file(map)) return {map};
  const Path folder = private_folder_of(path);
  if (!fs::is_directory(folder)) return {};
  std::vector<Path> maps;
  for (const Path& inner : std::set<Path>(fs::directory_iterator(folder), {})) {
    const bool is_shipped = fs::is_directory(path / inner.filename());
    if (is_shipped && fs::is_regular_file(inner / "names.json")) maps.push_back(inner / "names.json");
  }
  if (maps.empty() && fs::is_regular_file(folder / "names.json")) maps.push_back(folder / "names.json");
  return maps;
}

}  // namespace

AuditReport audit_path(const Path& path, const Secrets& secrets) {
  Auditor auditor(secrets);
  if (fs::is_directory(path)) {
    std::vector<Path> files;
    for (const auto& entry : fs::recursive_directory_iterator(path, fs::directory_options::follow_directory_symlink)) {
      files.push_back(entry.path());
    }
    std::ranges::sort(files);
    for (const Path& file : files) {
      auditor.check_name(file.lexically_relative(path));
      if (!fs::is_directory(file)) auditor.check_file(file, file.lexically_relative(path));
    }
  } else {
    auditor.check_name(path.filename());
    auditor.check_file(path, path.filename());
    for (const Path& file : std::set(auditor.data_files)) auditor.check_file(file, file.filename());
  }
  auditor.report.disclosed = secrets.disclosed();
  return auditor.report;
}

Path private_folder_of(const Path& folder) {
  Path beside = without_trailing_slash(folder) += ".private";
  const Path whole = without_trailing_slash(fs::absolute(folder));
  const bool is_numbered = parse_number<uint64_t>(whole.filename().string()).has_value();
  if (fs::exists(beside)) return beside;
  return is_numbered ? (whole.parent_path() += ".private") / whole.filename() : Path(whole) += ".private";
}

AuditReport audit(const AuditOptions& options) {
  const std::vector<Path> maps = options.map.empty() ? default_maps(options.path) : std::vector{options.map};
  const Graph original = load_model(options.original);
  NameMap names;
  for (const Path& map : maps) names.add_exceptions_of(NameMap::read(map));
  AuditReport report = audit_path(options.path, naming_file(options.original, [&] {
                                    return Secrets(original, names, bytes_to_audit(options.path, original));
                                  }));
  if (!maps.empty()) report.map = maps.size() == 1 ? maps[0] : private_folder_of(options.path);
  return report;
}

}  // namespace biopsy
