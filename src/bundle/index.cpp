#include "bundle/index.h"

#include <fmt/format.h>

#include <algorithm>

#include "anonymize/traits.h"
#include "base/file.h"
#include "base/text.h"
#include "bundle/checksums.h"
#include "bundle/lead.h"
#include "explain/wording.h"

namespace biopsy {
namespace {

/// The count of places follows from the original's size.
uint64_t shown_count(const IndexEntry& entry) {
  return entry.shipped.map ? static_cast<uint64_t>(first_digit_of(static_cast<double>(entry.count))) : entry.count;
}

bool is_anonymous(const std::vector<IndexEntry>& entries) {
  return std::ranges::any_of(entries, [](const IndexEntry& entry) { return entry.shipped.map.has_value(); });
}

std::string markdown(const ReduceReport& whole, const std::vector<IndexEntry>& entries) {
  std::string text = fmt::format("# {}\n\n{} Each folder has a report and a script of its own.\n\n",
                                 count_of(entries.size(), "failure"), whole.statement);
  text += "| Folder | Failure | Nodes | Places in the model |\n|---|---|---|---|\n";
  for (const IndexEntry& entry : entries) {
    const ReduceReport& report = entry.shipped.public_report;
    text += fmt::format("| [{0}]({0}/REPORT.md) | {1} | {2} | {3} |\n", entry.name,
                        headline(report.title, report.cause), report.after.nodes, shown_count(entry));
  }
  if (is_anonymous(entries))
    text += "\nOf the original, this page discloses how many failures it has, and their places to one digit.\n";
  const size_t withheld = whole.findings.size() - entries.size();
  return withheld == 0 ? text : text + fmt::format("\n{} could not be shared.\n", count_of(withheld, "other failure"));
}

Json json_index(const ReduceReport& whole, const std::vector<IndexEntry>& entries) {
  Json json = {{"version", kJsonVersion},
               {"outcome", "written"},
               {"statement", whole.statement},
               {"checks", is_anonymous(entries) ? kVerifications * entries.size() : whole.checks},
               {"out_of_budget", whole.out_of_budget}};
  for (const IndexEntry& entry : entries) {
    const ReduceReport& report = entry.shipped.public_report;
    json["findings"].push_back({{"folder", entry.name},
                                {"title", report.title},
                                {"count", shown_count(entry)},
                                {"failure", json_of(report.failure)},
                                {"cause", json_of(report.cause)}});
  }
  return json;
}

}  // namespace

std::optional<NotShipped> write_index(const Path& folder, const ReduceReport& whole,
                                      const std::vector<IndexEntry>& entries, const Graph& original) {
  write_file(folder / "REPORT.md", Bytes(markdown(whole, entries)));
  Json json = json_index(whole, entries);
  json["checksums"]["REPORT.md"] = checksum_of(folder / "REPORT.md");
  seal(json);
  write_file(folder / "report.json", Bytes(dump(json)));
  NameMap all_maps;
  for (const IndexEntry& entry : entries) {
    if (!entry.shipped.map) return std::nullopt;  // The user has allowed original names.
    all_maps.add_exceptions_of(*entry.shipped.map);
  }
  const Secrets secrets(original, all_maps);
  if (auto held = hold_for_secrets(folder / "REPORT.md", secrets)) return held;
  return hold_for_secrets(folder / "report.json", secrets);
}

}  // namespace biopsy
