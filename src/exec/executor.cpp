#include "exec/executor.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/trace.h"
#include "data/state.h"
#include "exec/converters.h"
#include "exec/engine_name.h"
#include "exec/environments.h"
#include "exec/outside_cause.h"
#include "exec/utf8_folder.h"
#include "exec/variations.h"
#include "exec/worker_pool.h"

namespace biopsy {
namespace {

/// People often quote a placeholder themselves.
std::string expand(std::string command, const std::string& placeholder, const Path& path) {
  for (const char mark : {'"', '\''}) command = replace_all(std::move(command), mark + placeholder + mark, placeholder);
  return replace_all(std::move(command), placeholder, shell_quote(std::filesystem::absolute(path).string()));
}

}  // namespace

Executor::Executor(const Path& scratch_parent) : scratch_(scratch_parent) {}

Executor::~Executor() = default;

void Executor::set_deadline(Clock::time_point start, std::optional<double> seconds) {
  if (!(seconds.value_or(0) >= 0)) fail("--max-time cannot be negative.");
  start_ = start;
  most_seconds_ = seconds;
}

void Executor::follow_user(std::optional<double> timeout_seconds, size_t jobs) {
  if (timeout_seconds) builds_.waive();
  shares_device_ = jobs > 1;
}

double Executor::seconds_left() const { return most_seconds_ ? *most_seconds_ - seconds_since(start_) : HUGE_VAL; }

WorkerPool& Executor::pool_for(const Side& runner) {
  install_release(*this, runner);
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<WorkerPool>& pool = pools_[{runner.name, runner.python, runner.via}];
  if (!pool)
    pool = std::make_unique<WorkerPool>(runner.part(std::nullopt), scratch(), [this] { return seconds_left(); });
  return *pool;
}

RuntimeVersions Executor::start(const Side& runner) {
  return runner.is_command() ? RuntimeVersions{} : pool_for(runner).describe(runner.part(std::nullopt));
}

Variations Executor::variations(const Side& runner) {
  if (runner.is_command()) return {};
  WorkerPool& pool = pool_for(runner);
  start(runner);
  try {
    return Variations::from(pool.ask_for_variations(runner, std::min(seconds_left(), kDefaultTimeoutSeconds)));
  } catch (const Error& error) {
    if (seconds_left() <= 0) throw OutOfBudget();
    fail("runner {} cannot tell its variations(): {}", quote(runner.name), error.what());
  }
}

Executor::KeepLoaded::KeepLoaded(Executor& executor, const Graph& model)
    : executor_(executor), had_kept_(executor.keeps_loaded()) {
  const Dataflow flow(model);
  const auto is_random = [&](NodeId id) { return flow.facts(id).random; };
  if (had_kept_ || model.format->is_compiled_to_run() || declares_state(flow) ||
      std::ranges::any_of(std::views::iota(NodeId{0}, static_cast<NodeId>(model.nodes.size())), is_random))
    return;
  executor_.kept_.emplace(executor_.scratch());
}

Executor::KeepLoaded::~KeepLoaded() {
  if (!had_kept_) executor_.kept_.reset();
}

CaseFiles Executor::write(const Case& subject, const Path& folder, Layout layout) {
  if (subject.runner.has_command()) return write_case(subject, folder);
  if (!kept_) return with_value_files(write_model_of(subject, folder, layout), subject, folder);
  const auto [model, its_folder] = kept_->file_of(subject, layout);
  CaseFiles files = with_value_files(model, subject, folder);
  files.kept = its_folder;
  return files;
}

Outcome Executor::run(const Case& subject, const RunLimits& limits) {
  if (seconds_left() <= 0) throw OutOfBudget();
  const ScratchFolder folder(scratch());
  return run(subject, write(subject, folder.path()), subject.runner, limits);
}

Outcome Executor::run_for_values(const Case& subject, RunLimits limits) {
  limits.haste = Haste::kFull;
  Outcome outcome;
  in_quickest_layout(subject, [&](Layout layout) {
    if (seconds_left() <= 0) throw OutOfBudget();
    const ScratchFolder folder(scratch());
    outcome = run(subject, write(subject, folder.path(), layout), subject.runner, limits);
    return outcome.failure;
  });
  return outcome;
}

Outcome Executor::run_in_time(const Case& subject, const CaseFiles& files, const Side& runner, RunLimits limits) {
  const double left = seconds_left();
  if (left <= 0) throw OutOfBudget();
  const bool is_cut_short = left < limits.timeout_seconds;
  if (is_cut_short) limits.timeout_seconds = left;
  const auto start = Clock::now();
  Outcome outcome = execute(subject, files, runner, limits);
  trace(runner.to_string(), start,
        {{"nodes", subject.graph.node_count()},
         {"weight_bytes", subject.graph.constant_bytes()},
         {"outputs", outcome.outputs.size()},
         {"load_seconds", outcome.load_seconds},
         {"run_seconds", outcome.run_seconds}});
  const bool hangs = outcome.failure && outcome.failure->kind == Failure::Kind::kHang;
  if (hangs && (is_cut_short || seconds_left() <= 0)) throw OutOfBudget();
  return outcome;
}

Outcome Executor::run_on_device(const Case& subject, const CaseFiles& files, const Side& runner, RunLimits limits) {
  const bool is_known_device = start(runner).uses_device;
  limits.load_seconds = builds_.seconds(limits.timeout_seconds);
  // TensorRT and others build for the sizes that a run brings.
  if (is_known_device) limits.timeout_seconds = std::max(limits.timeout_seconds, limits.load_seconds);
  if (is_known_device && limits.cutoff.seconds > 0) limits.cutoff.seconds += builds_.seconds(0);
  const auto work = [&] {
    const EngineName name(files.model, runner);
    Outcome outcome = run_in_time(subject, {name.file(), files.inputs, files.earlier}, runner, limits);
    if (outcome.failure) name.restore(outcome.failure->message);
    return outcome;
  };
  Outcome outcome = turns_.run(work, is_known_device && !shares_device_, limits.stop);
  builds_.note_build(outcome.load_seconds +
                     (is_known_device && !outcome.run_seconds.empty() ? outcome.run_seconds[0] : 0));
  const auto& failure = outcome.failure;
  if (failure && failure->kind == Failure::Kind::kHang && (is_known_device || failure->phase == "load")) {
    builds_.note_hang();
  }
  return outcome;
}

Outcome Executor::run_converted(const Case& subject, const CaseFiles& files, const Side& side, RunLimits limits) {
  const Converted converted = convert(*this, files, side, limits);
  if (converted.ending) return *converted.ending;
  limits.adapts_inputs = true;
  limits.may_move_channels = side.leeway() == Side::Leeway::kLayouts;
  Outcome outcome = run(subject, {converted.model, files.inputs, files.earlier}, side.part(std::nullopt), limits);
  if (auto& failure = outcome.failure)
    failure->message =
        replace_all(failure->message, converted.model.string(), std::filesystem::absolute(files.model).string());
  return outcome;
}

Outcome Executor::run(const Case& subject, const CaseFiles& files, const Side& runner, RunLimits limits) {
  if (seconds_left() <= 0) throw OutOfBudget();
  if (!runner.converters.empty()) return run_converted(subject, files, runner, limits);
  if (!runner.builtin || limits.cutoff.bytes > 0) limits.haste = Haste::kNone;
  limits.may_stay_loaded =
      keeps_loaded() && !limits.must_load && limits.most_runs == 1 && !limits.wants_placement && !limits.wants_kernels;
  const auto try_once = [&] {
    Outcome outcome = may_use_device(runner) ? run_on_device(subject, files, runner, limits)
                                             : run_in_time(subject, files, runner, limits);
    std::optional<std::string> cause = outside_cause(outcome, runner);
    if (!cause) cause = lack_of_room(outcome, subject, limits);
    if (!cause || (limits.is_named_by_user && limits.is_named_by_user(outcome))) return outcome;
    throw MachineFault(*cause);
  };
  try {
    Outcome outcome = try_once();
    const auto& failure = outcome.failure;
    const bool may_be_the_haste =
        failure && (failure->kind == Failure::Kind::kCrash || failure->kind == Failure::Kind::kMemory);
    if (limits.haste == Haste::kNone || !may_be_the_haste) return outcome;
  } catch (const MachineFault&) {  // NOLINT(bugprone-empty-catch): what it lacked may be there again.
  }
  limits.haste = Haste::kNone;
  return try_once();
}

Outcome Executor::execute(const Case& /*subject*/, const CaseFiles& files, const Side& runner,
                          const RunLimits& limits) {
  const Utf8Folder of_model(files.model);
  const Utf8Folder of_inputs(files.inputs);
  CaseFiles renamed = files;
  renamed.model = of_model.file();
  renamed.inputs = of_inputs.file();
  Outcome outcome;
  if (runner.is_command()) {
    std::string command = expand(expand(runner.command, "{model}", renamed.model), "{inputs}", renamed.inputs);
    if (runner.writes != nullptr) command = expand(std::move(command), "{out}", limits.converts_to);
    outcome = run_program({"/bin/sh", "-c", command}, limits);
  } else {
    outcome = pool_for(runner).run(renamed, runner, limits);
  }
  for (const Utf8Folder* folder : {&of_model, &of_inputs}) {
    folder->restore(outcome.log);
    if (outcome.failure) folder->restore(outcome.failure->message);
  }
  return outcome;
}

Outcome Executor::run_script(const Side& runner, const Path& model, const std::vector<std::string>& name_and_arguments,
                             double timeout_seconds) {
  if (!runner.via.empty()) return pool_for(runner).run_script(model, name_and_arguments, timeout_seconds);
  std::vector<std::string> words = {runner.python, "-B", model.parent_path() / name_and_arguments[0]};
  words.append_range(name_and_arguments | std::views::drop(1));
  return run_program(std::move(words), {.timeout_seconds = timeout_seconds});
}

Outcome Executor::run_program(std::vector<std::string> arguments, const RunLimits& limits) const {
  constexpr int kShellSignalBase = 128;
  // Recent releases of onnxruntime report each model that they load, with its name and hashes.
  arguments.insert(arguments.begin(), {"/bin/sh", "-c", R"(export ORT_DISABLE_TELEMETRY=1; exec "$@")", "biopsy"});
  const ScratchFolder folder(scratch());
  const Path log = folder.path() / "log";
  const ExitStatus ending = Process(arguments, log).wait(limits.timeout_seconds, limits.stop);
  if (ending.timed_out) return {.failure = Failure{.kind = Failure::Kind::kHang}};
  return {.status = ending.signal != 0 ? kShellSignalBase + ending.signal : ending.code, .log = read_file(log)};
}

void run_at_once(size_t count, size_t jobs, const std::function<void(size_t)>& body) {
  std::vector<uint8_t> is_done(count);
  try {
    parallel_for(count, jobs, [&](size_t i) {
      body(i);
      is_done[i] = 1;
    });
  } catch (const MachineFault&) {
    if (count == 1 || thread_count(jobs) == 1) throw;
    for (size_t i = 0; i < count; ++i) {
      if (is_done[i] == 0) body(i);
    }
  }
}

std::optional<std::string> remark_on_slow_loading(const Executor& executor) {
  if (!executor.builds().is_slow() || executor.builds().is_waived()) return std::nullopt;
  return fmt::format(
      "Loading was slow, up to {:.0f} s. That was taken for the build of an engine; to count it as a hang, give "
      "--timeout.",
      executor.builds().slowest());
}

std::string beyond_driver_message(const Side& runner, const Failure& failure) {
  if (failure.phase == "convert")
    return fmt::format("a converter does not take this model by design ({})", printable(failure.message));
  return fmt::format(
      "runner {} cannot run this model, which is a limit of biopsy and no fault of the runtime ({}). Cut that input or "
      "output off with `biopsy extract`, or give a runner of your own",
      quote(runner.name), printable(failure.message));
}

Outcome within_driver(Outcome outcome, const Side& runner) {
  if (outcome.beyond_driver) fail("{}.", beyond_driver_message(runner, *outcome.failure));
  return outcome;
}

}  // namespace biopsy
