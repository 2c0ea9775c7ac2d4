#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/process.h"
#include "exec/build_allowance.h"
#include "exec/case.h"
#include "exec/kept_models.h"
#include "exec/outcome.h"
#include "exec/turns.h"

namespace biopsy {

class WorkerPool;
struct Variations;

/// Thrown out of whatever is under way when the time, or the number of checks, is spent.
struct OutOfBudget : std::exception {};

/// The machine has kept a run from saying anything of the model, on a second try too. The message has the cause.
struct MachineFault : Error {
  using Error::Error;
};

/// Turns a case into an outcome. Nothing else starts a runtime, a check command or a repro's script, so its deadline
/// bounds them all. Threads may share one. No outcome is the machine's doing: such a run throws `MachineFault`.
class Executor {
 public:
  explicit Executor(const Path& scratch_parent = std::filesystem::temp_directory_path());
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor();

  /// For the files of a run; removed with the executor.
  const Path& scratch() const { return scratch_.path(); }

  /// A run that would end later than `seconds` after `start` is stopped, and throws `OutOfBudget`.
  void set_deadline(Clock::time_point start, std::optional<double> seconds);
  void lift_deadline() { most_seconds_.reset(); }

  /// Unless the user has given a timeout, an engine's build has a limit of its own. Unless the user has asked for
  /// several jobs, they take turns on a device.
  void follow_user(std::optional<double> timeout_seconds, size_t jobs = 0);
  const BuildAllowance& builds() const { return builds_; }

  /// Starts the runtime, or the converter, if it is not running. Throws an `Error` with the `pip install` line if it is
  /// missing.
  virtual RuntimeVersions start(const Side& runner);

  /// A user's own runner need not say what it uses.
  bool may_use_device(const Side& runner) {
    return !runner.is_command() && runner.writes == nullptr && (!runner.builtin || start(runner).uses_device);
  }

  /// Asks the runner's driver. Throws an `Error` if it cannot answer.
  virtual Variations variations(const Side& runner);

  /// A built-in runner on this machine's CPU, which runs beside others without a turn.
  bool is_plain(const Side& runner) {
    return runner.builtin && runner.converters.empty() && runner.via.empty() && !may_use_device(runner);
  }

  /// For going through samples: while it lives, a plain runner keeps each model loaded, and runs it again on other
  /// inputs. A failure of such a run is tried again in a fresh load; wrong outputs are for the caller to confirm. It
  /// does nothing for a model that keeps state, draws random numbers or is compiled for its inputs.
  class KeepLoaded {
   public:
    KeepLoaded(Executor& executor, const Graph& model);
    KeepLoaded(const KeepLoaded&) = delete;
    KeepLoaded& operator=(const KeepLoaded&) = delete;
    ~KeepLoaded();

   private:
    Executor& executor_;
    bool had_kept_;
  };
  bool keeps_loaded() const { return kept_.has_value(); }

  /// The files that `run` needs. They last as long as `folder`.
  CaseFiles write(const Case& subject, const Path& folder, Layout layout = Layout::kUsual);

  Outcome run(const Case& subject, const RunLimits& limits);
  /// For a run that only supplies numbers, so that the model may be written and loaded in the quickest way.
  Outcome run_for_values(const Case& subject, RunLimits limits);
  /// For a case that has been written already, perhaps on another runner than its own.
  Outcome run(const Case& subject, const CaseFiles& files, const Side& runner, RunLimits limits);

  /// Runs a script that lies in a repro's folder beside `model`, where the runner is.
  virtual Outcome run_script(const Side& runner, const Path& model, const std::vector<std::string>& name_and_arguments,
                             double timeout_seconds);
  Outcome run_program(std::vector<std::string> arguments, const RunLimits& limits) const;

  /// Whether copies of the model's weights take longer than starting processes, so that they are worth avoiding.
  virtual bool is_large(const Graph& graph) const { return graph.constant_bytes() > 256 << 20; }

 protected:
  /// Tests put a fake runtime here.
  virtual Outcome execute(const Case& subject, const CaseFiles& files, const Side& runner, const RunLimits& limits);

 private:
  double seconds_left() const;
  Outcome run_in_time(const Case& subject, const CaseFiles& files, const Side& runner, RunLimits limits);
  Outcome run_on_device(const Case& subject, const CaseFiles& files, const Side& runner, RunLimits limits);
  Outcome run_converted(const Case& subject, const CaseFiles& files, const Side& side, RunLimits limits);
  WorkerPool& pool_for(const Side& runner);

  ScratchFolder scratch_;
  Clock::time_point start_;
  std::optional<double> most_seconds_;
  BuildAllowance builds_;
  Turns turns_;
  bool shares_device_ = false;
  std::optional<KeptModels> kept_;
  std::mutex mutex_;
  std::map<std::array<std::string, 3>, std::unique_ptr<WorkerPool>> pools_;  // By driver, interpreter and `via`.
};

/// How a command gets its executor, so that a test can give it a fake runtime.
using MakeExecutor = std::function<std::unique_ptr<Executor>(const Path& scratch_parent)>;
inline std::unique_ptr<Executor> real_executor(const Path& parent) { return std::make_unique<Executor>(parent); }

/// Like `parallel_for`, for runs that nobody has asked to have at once. Together they may be too much for the machine,
/// so a call that throws `MachineFault` is made again alone.
void run_at_once(size_t count, size_t jobs, const std::function<void(size_t)>& body);

/// A sentence if a load has been slow enough to be taken for a hang.
std::optional<std::string> remark_on_slow_loading(const Executor& executor);

std::string beyond_driver_message(const Side& runner, const Failure& failure);

/// For a run that the user asked for: a limit of our own driver is an `Error`, and not a finding.
Outcome within_driver(Outcome outcome, const Side& runner);

}  // namespace biopsy
