#include "biopsy/check.h"

#include <algorithm>
#include <atomic>
#include <deque>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "check/folder.h"
#include "commands/check_cell.h"
#include "formats/load.h"
#include "report/check.h"
#include "report/render.h"

namespace biopsy {
namespace {

using SecondsLeft = std::function<std::optional<double>()>;

/// A mistyped name, or a runtime that is not installed, is wrong usage and no result. True if one may use a device.
bool start_columns(Executor& executor, const CheckOptions& options) {
  const std::vector<CheckColumn> columns = columns_of(options);
  std::atomic<bool> may_use_device = !options.via.empty();
  parallel_for(columns.size(), columns.size(), [&](size_t i) {
    const auto& [runner, converter] = columns[i];
    if (runner.empty() && converter.empty()) return;
    const auto& formats = all_formats();
    const auto taken = std::ranges::find_if(formats, [&](const Format* format) { return columns[i].takes(*format); });
    const auto usual = std::ranges::find(formats, ".onnx", &Format::extension);
    const Format& format = **(taken != formats.end() ? taken : usual);
    const Side side =
        runner.empty() ? Side::parse_converter(converter, format) : Side::parse(runner, format, options.via);
    executor.start(side);
    if (executor.may_use_device(side)) may_use_device = true;
  });
  return may_use_device;
}

std::vector<CheckCell> check_models(const std::vector<CheckedModel>& models, const CheckOptions& options,
                                    const CheckFolder& folder, const SecondsLeft& seconds_left) {
  // A job keeps its workers from model to model. It has its own, since each cell sets the deadline.
  std::deque<SharingExecutor> executors(1);
  const bool may_use_device = start_columns(executors[0], options);
  executors.resize(options.jobs == 0 && may_use_device ? 1 : thread_count(options.jobs));
  CellCache cache(folder.cache_file());
  std::vector<std::vector<CheckCell>> rows(models.size());
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  size_t done = 0;
  parallel_for(executors.size(), executors.size(), [&](size_t job) {
    for (size_t i = next++; i < models.size(); i = next++) {
      rows[i] = check_model(executors[job], cache, models[i], options, seconds_left);
      const std::scoped_lock lock(mutex);
      if (options.progress) options.progress({"checking", models[i].path.string(), ++done, models.size()});
    }
  });
  return rows | std::views::join | std::ranges::to<std::vector>();
}

/// From the smallest model that shows it. A folder from an earlier run stands.
void write_repro(const CheckReport& report, CheckReport::Bug& bug, const CheckOptions& options, const Path& folder,
                 std::optional<double> seconds_left) {
  if (!std::filesystem::exists(folder / "report.json")) {
    const CheckCell& cell =
        report.cells[std::ranges::min(bug.cells, {}, [&](size_t i) { return report.cells[i].nodes; })];
    const CheckColumn column = {cell.converter.empty() ? cell.runner : "", cell.converter};
    CellOptions question(find_models({cell.model}, {}).at(0), column, options);
    question.asked.output = folder;
    question.asked.force = true;
    question.asked.max_seconds = seconds_left.transform([](double seconds) { return std::max(seconds, 0.0); });
    question.asked.progress = options.progress;
    const ReduceReport result = repro(question.asked);
    if (result.outcome != ReduceReport::Outcome::kWritten) bug.why_no_repro = result.statement;
  }
  if (bug.why_no_repro.empty()) bug.repro = folder;
}

void check_usage(const CheckOptions& options) {
  if (!(options.timeout_seconds.value_or(1) > 0)) fail("--timeout has to be above 0.");
  if (!(options.max_seconds.value_or(0) >= 0)) fail("--max-time cannot be negative.");
  if (options.merge && !(options.runners.empty() && options.converters.empty() && options.shard.empty()))
    fail("--merge joins results and runs nothing, so --runner, --convert and --shard do not go with it.");
}

}  // namespace

CheckReport check(const CheckOptions& options) {
  check_usage(options);
  const SecondsLeft seconds_left = [&, start = Clock::now()] {
    return options.max_seconds.transform([&](double most) { return most - seconds_since(start); });
  };
  const Shard shard = Shard::parse(options.shard);
  CheckReport report = {.has_baseline = !options.baseline.empty(), .shard = options.shard, .output = options.output};
  const CheckReport baseline = report.has_baseline ? read_results(options.baseline) : CheckReport{};
  std::vector<CheckedModel> models;
  if (options.merge) {
    report.cells = merge_shards(options.paths);
  } else {
    for (auto [position, model] : std::views::enumerate(find_models(options.paths, options.output))) {
      if (position % shard.count + 1 == shard.number) models.push_back(model);
    }
  }
  const CheckFolder folder(options, models);
  if (!options.merge) report.cells = check_models(models, options, folder, seconds_left);
  report.failures = group_by_bug(report.cells);
  hold_to_baseline(baseline.cells, report);
  for (CheckReport::Bug& bug : options.repro ? std::span(report.failures) : std::span<CheckReport::Bug>()) {
    try {
      write_repro(report, bug, options, folder.repro_folder(bug.id), seconds_left());
    } catch (const Error& error) {
      bug.why_no_repro = error.what();
    }
  }
  report.warnings = folder.write(json_of(report), to_html(page_of(report)), to_junit(report));
  return report;
}

}  // namespace biopsy
