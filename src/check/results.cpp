#include "check/results.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "bundle/lead.h"
#include "check/subjects.h"
#include "exec/failure.h"

namespace biopsy {
namespace {

using Status = CheckCell::Status;

constexpr std::array<std::string_view, 3> kStatuses = {"pass", "fail", "unknown"};

Failure failure_in(const Json& json) {
  Failure failure = {Failure::Kind::kMemory, json.at("phase"), json.at("signal"), json.at("exit_status"),
                     json.at("message")};
  while (failure.kind != Failure::Kind::kCrash && to_string(failure.kind) != json.at("kind").get<std::string>())
    failure.kind = static_cast<Failure::Kind>(std::to_underlying(failure.kind) - 1);
  return failure;
}

std::string without_release(std::string column) {
  static const RE2 keys("[:,](python|release)=[^,]*", RE2::Latin1);
  RE2::GlobalReplace(&column, keys, "");
  return replace_all(std::move(column), ":", ",");
}

/// Messages change between releases, so those do not count.
bool ends_alike(const CheckCell& now, const CheckCell& before) {
  if (now.status != before.status || !now.failure || !before.failure) return now.status == before.status;
  const bool has_other_culprits = !now.ops.empty() && !before.ops.empty() && now.ops != before.ops;
  return now.failure->kind == before.failure->kind && now.failure->phase == before.failure->phase &&
         !has_other_culprits;
}

}  // namespace

bool CheckReport::failed() const { return std::ranges::any_of(cells, &Cell::is_new); }

Record record_of(const CheckCell& cell) {
  return {"Cell(Row)",
          {{"model", cell.model},
           {"runner", cell.runner},
           {"converter", may_be_none(cell.converter)},
           {"status", kStatuses[std::to_underlying(cell.status)]},
           {"statement", cell.statement},
           {"failure", cell.failure},
           {"ops", cell.ops, "Of the culprits, where those were looked for."},
           {"bug", may_be_none(cell.bug), "The `id` of one of the `failures`."},
           {"runtime", cell.runtime},
           {"nodes", cell.nodes},
           {"seconds", cell.seconds},
           {"cached", cell.is_cached},
           {"new", cell.is_new, "It does not pass, and the baseline does not have it so."}}};
}

CheckCell cell_from(const Json& json) {
  const auto text = [&](const char* key) { return json.at(key).is_null() ? "" : json.at(key).get<std::string>(); };
  const auto status = std::ranges::find(kStatuses, text("status")) - kStatuses.begin();
  CheckCell cell = {.model = text("model"),
                    .runner = text("runner"),
                    .converter = text("converter"),
                    .status = std::min(static_cast<Status>(status), Status::kUnknown),
                    .statement = text("statement"),
                    .ops = json.at("ops"),
                    .bug = text("bug"),
                    .runtime = text("runtime"),
                    .nodes = json.at("nodes"),
                    .seconds = json.at("seconds"),
                    .is_cached = json.at("cached")};
  if (cell.status == Status::kFail) cell.failure = failure_in(json.at("failure"));
  return cell;
}

const std::string& column_of(const CheckCell& cell) { return cell.converter.empty() ? cell.runner : cell.converter; }

CheckReport read_results(const Path& path) {
  const Path file = std::filesystem::is_directory(path) ? path / "results.json" : path;
  const Json json = parse_json(read_file(file), file);
  CheckReport report;
  try {
    if (json.at("version") > kJsonVersion) fail("{}: a newer biopsy wrote it. Update biopsy.", file.string());
    for (const Json& cell : json.at("cells")) report.cells.push_back(cell_from(cell));
    if (!json.at("shard").is_null()) report.shard = json["shard"];
  } catch (const Json::exception& error) {
    fail("{}: it is no result of `check` ({}). Give the results.json that it wrote.", file.string(),
         printable(error.what()));
  }
  return report;
}

std::vector<CheckCell> merge_shards(const std::vector<Path>& folders) {
  std::vector<CheckCell> cells;
  std::set<size_t> numbers;
  size_t count = 0;
  for (const Path& folder : folders) {
    const CheckReport part = read_results(folder);
    const Shard shard = Shard::parse(part.shard);
    if ((count > 0 && shard.count != count) || !numbers.insert(shard.number).second) {
      fail("{}: as shard {}/{}, it does not go with the others. Give each shard of one run once.", folder.string(),
           shard.number, shard.count);
    }
    count = shard.count;
    cells.append_range(part.cells);
  }
  for (size_t number = 1; number <= count; ++number) {
    if (!numbers.contains(number)) fail("shard {}/{} is missing. Run it, and give its folder too.", number, count);
  }
  std::ranges::stable_sort(cells, {}, &CheckCell::model);
  return cells;
}

std::vector<CheckReport::Bug> group_by_bug(const std::vector<CheckCell>& cells) {
  std::vector<CheckReport::Bug> bugs;
  for (size_t position = 0; position < cells.size(); ++position) {
    const CheckCell& cell = cells[position];
    if (!cell.failure) continue;
    auto bug = std::ranges::find(bugs, cell.bug, &CheckReport::Bug::id);
    if (bug == bugs.end()) {
      const std::string& runtime = cell.runtime.empty() ? column_of(cell) : cell.runtime;
      const std::string title = cell.ops.empty() ? fmt::format("{} {}", runtime, describe(*cell.failure))
                                                 : title_of(runtime, *cell.failure, cell.ops);
      bug = bugs.insert(bug, {cell.bug, title});
    }
    bug->cells.push_back(position);
  }
  return bugs;
}

void hold_to_baseline(const std::vector<CheckCell>& baseline, CheckReport& report) {
  std::multimap<std::string, const CheckCell*> by_model;
  for (const CheckCell& cell : baseline) by_model.emplace(cell.model, &cell);
  for (CheckCell& cell : report.cells) {
    const CheckCell* before = nullptr;
    for (auto [entry, end] = by_model.equal_range(cell.model); entry != end; ++entry) {
      const std::string& column = column_of(*entry->second);
      const bool is_like = before == nullptr && without_release(column) == without_release(column_of(cell));
      if (is_like || column == column_of(cell)) before = entry->second;
    }
    cell.is_new = cell.status != Status::kPass && (before == nullptr || !ends_alike(cell, *before));
    if (cell.status == Status::kPass && before != nullptr && before->status != Status::kPass)
      report.fixed.push_back(*before);
  }
}

}  // namespace biopsy
