#include "commands/check_cell.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/ownership.h"
#include "base/text.h"
#include "bundle/lead.h"
#include "commands/preflight.h"
#include "exec/runner_script.h"
#include "formats/load.h"
#include "reduce/moves.h"

namespace biopsy {
namespace {

using Status = CheckCell::Status;

/// The folder may have come from a stranger, so it names no code to run.
std::string captured_runner(const CheckedModel& model, const Format& format) {
  Side side = Side::parse(model.runner, format);
  if (!side.builtin || side.release ||
      std::ranges::any_of(side.keys, [&](const auto& key) { return side.is_local(key); })) {
    fail("only a built-in runner with public settings is taken from runner.txt. Give {} with --runner.",
         quote(model.runner));
  }
  return side.to_string();
}

uint64_t hash_of_files(const std::vector<Path>& paths, uint64_t hash = 0) {
  for (const Path& path : paths) {
    if (path.empty()) continue;
    // A link among the samples is read, so it counts too.
    const auto files = std::filesystem::is_directory(path)
                           ? std::vector<Path>(std::filesystem::recursive_directory_iterator(path), {})
                           : std::vector{path};
    for (const Path& file : std::set(files.begin(), files.end())) {
      if (std::filesystem::is_regular_file(file)) hash = hash_text(file.filename().string() + checksum_of(file), hash);
    }
  }
  return hash;
}

/// Of all but the model's and the inputs' files.
uint64_t hash_of_sides(Executor& executor, const Setup& setup, const ReduceOptions& asked) {
  Names specs = {asked.failure.runner, asked.failure.reference};
  specs.append_range(asked.failure.converters);
  uint64_t hash = hash_text(setup.runner().identity(), conditions_of(executor, setup));
  if (const Side* reference = setup.open.other_side()) hash = hash_text(reference->identity(), hash);
  return hash_of_files(with_runner_files({asked.expected}, specs), combine(hash, asked.seed));
}

/// Empty where the message tells the bug from others, since a search takes many times as long as the cell.
Names culprits_of(Search& search, const Fails& found) {
  constexpr uint64_t kMostChecks = 80;
  constexpr size_t kMostCulprits = 12;
  const Failure& failure = *found.judgement.failure;
  if (failure.kind == Failure::Kind::kError) return {};
  search.limit_checks(search.checks() + kMostChecks);
  try {
    if (!search.has_best() && accept_as_rewritten(search, found)) return {};
    moves::reduce_structure(search, found.judgement.suspects);
  } catch (const OutOfBudget&) {  // NOLINT(bugprone-empty-catch): the failure stands all the same.
  }
  if (!search.has_best() || search.best().graph.node_count() > kMostCulprits) return {};
  Names ops = operators_of(search.best().graph);
  std::ranges::sort(ops);
  return ops;
}

/// With neither a message nor culprits, nothing shows that another model has the same bug.
std::string bug_of(const CheckCell& cell, const Side& tool, const std::string& signature) {
  const bool is_told =
      !cell.ops.empty() || (cell.failure->kind == Failure::Kind::kError && !cell.failure->message.empty());
  const std::string identity =
      fmt::format("{:?} {:?} {:?} {} {:?}", tool.name, tool.command, signature, cell.ops, is_told ? "" : cell.model);
  return fmt::format("{:08x}", hash_text(identity) >> 32);
}

/// False if the answer may be another next time.
bool judge_cell(Executor& executor, Setup& setup, const ReduceOptions& asked, const Graph& graph, CheckCell& cell) {
  const Inputs inputs = make_inputs(graph, asked.inputs, asked.seed);
  Search search(executor, Journal(), {.recorder = setup.recorder});
  ReduceReport seen;
  setup.notices_costs = false;
  const std::optional<Fails> found = find_first_failure(search, setup, asked, graph, inputs, seen);
  if (!found) {
    cell.status = seen.outcome == ReduceReport::Outcome::kUndecided ? Status::kUnknown : Status::kPass;
    if (seen.outcome == ReduceReport::Outcome::kDrift || seen.hint) cell.status = Status::kUnknown;
    cell.statement = seen.statement;
    return !cell.statement.contains("--timeout");
  }
  cell.status = Status::kFail;
  cell.failure = found->judgement.failure;
  cell.statement = fmt::format("{} {}.", setup.runner().to_string(), describe(*cell.failure));
  cell.ops = culprits_of(search, *found);
  const Side& side = setup.runner();
  cell.bug = bug_of(cell, side.converters.empty() ? side : side.converters[0], found->judgement.signature);
  return !was_stopped(*cell.failure) && found->failure_rate == 1;
}

class ModelCheck {
 public:
  ModelCheck(SharingExecutor& executor, CellCache& cache, const CheckedModel& model, const CheckOptions& options)
      : executor_(executor), cache_(cache), model_(model), options_(options) {
    try {
      file_ = model.is_repro ? StoredRepro(model.path).model() : model.path;
      format_ = recognise(open_file(file_));
      graph_ = load_model(file_);
      of_files_ = hash_of_files(input_files(file_, *graph_, {model.is_repro ? model.path : model.inputs}));
    } catch (const Error& error) {
      why_unread_ = error.what();
    }
  }

  /// A file that nothing recognises goes by its name.
  bool suits(const CheckColumn& column) const {
    const auto may_be = [&](const Format* format) {
      return format_ != nullptr ? format == format_
                                : !file_.has_extension() || format->extension() == file_.extension().native();
    };
    return std::ranges::any_of(all_formats(),
                               [&](const Format* format) { return may_be(format) && column.takes(*format); });
  }

  CheckCell on(const CheckColumn& column, std::optional<double> seconds_left) {
    const auto start = Clock::now();
    CheckCell cell = {
        .model = model_.path, .runner = column.runner, .converter = column.converter, .statement = why_unread_};
    try {
      if (graph_) answer(column, seconds_left, cell);
    } catch (const OutOfBudget&) {
      cell = {cell.model, cell.runner, cell.converter};
      cell.statement = "The time ran out. Repeat the command, which goes on from here.";
    } catch (const Error& error) {
      cell = {cell.model, cell.runner, cell.converter};
      cell.statement = error.what();
    }
    if (!cell.is_cached) cell.seconds = seconds_since(start);
    return cell;
  }

 private:
  void answer(CheckColumn column, std::optional<double> seconds_left, CheckCell& cell) {
    const auto start = Clock::now();
    if (column.runner.empty() && column.converter.empty() && !model_.runner.empty())
      column.runner = captured_runner(model_, *graph_->format);
    CellOptions options(model_, column, options_);
    ReduceOptions& asked = options.asked;
    executor_.lift_deadline();
    Setup setup(executor_, asked, *graph_);
    const Side& side = setup.runner();
    if (cell.runner.empty()) cell.runner = side.part(std::nullopt).to_string();
    const uint64_t question = combine(hash_text(cell.model, of_files_), hash_of_sides(executor_, setup, asked));
    if (std::optional<CheckCell> known = cache_.find(question)) {
      known->runner = cell.runner;
      known->converter = cell.converter;
      cell = std::move(*known);
      cell.is_cached = true;
      return;
    }
    if (seconds_left.value_or(1) <= 0) throw OutOfBudget();
    executor_.set_deadline(start, seconds_left);
    executor_.set_tested(side);
    const Side tool = side.converters.empty() ? side : side.converters[0];
    if (const std::string runtime = executor_.start(tool).runtime; runtime != kUnnamedRuntime) cell.runtime = runtime;
    cell.nodes = graph_->node_count();
    if (!std::exchange(is_typed_, true)) graph_ = load_typed_model(file_);
    const bool holds = judge_cell(executor_, setup, asked, *graph_, cell);
    cell.seconds = seconds_since(start);
    if (holds) cache_.add(question, cell);
  }

  SharingExecutor& executor_;
  CellCache& cache_;
  const CheckedModel& model_;
  const CheckOptions& options_;
  Path file_;
  const Format* format_ = nullptr;
  std::optional<Graph> graph_;
  bool is_typed_ = false;  // A cached cell has no use for that.
  uint64_t of_files_ = 0;
  std::string why_unread_;
};

}  // namespace

CellOptions::CellOptions(const CheckedModel& model, const CheckColumn& column, const CheckOptions& options)
    : asked{.model = model.path,
            .failure = {.runner = column.runner, .timeout_seconds = options.timeout_seconds, .via = options.via},
            .inputs = {.file = model.inputs},
            .seed = options.seed} {
  if (!column.converter.empty()) asked.failure.converters = {column.converter};
  if (!model.is_repro) return;
  stored.emplace(model.path).fill_in(asked);
  asked.expected = stored->expected_outputs();
  // Those choose the reference. The folder's own may be the very release that is now under test, or be gone.
  if (!asked.expected.empty()) asked.failure.reference.clear();
}

std::vector<CheckCell> check_model(SharingExecutor& executor, CellCache& cache, const CheckedModel& model,
                                   const CheckOptions& options,
                                   const std::function<std::optional<double>()>& seconds_left) {
  ModelCheck subject(executor, cache, model, options);
  std::vector<CheckCell> cells;
  for (const CheckColumn& column : columns_of(options)) {
    if (subject.suits(column)) cells.push_back(subject.on(column, seconds_left()));
  }
  if (cells.empty()) {
    cells.push_back({.model = model.path, .statement = "No runner or converter that was given takes this file."});
  }
  executor.forget();
  return cells;
}

}  // namespace biopsy
