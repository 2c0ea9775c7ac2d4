#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "exec/recording.h"
#include "search/journal.h"
#include "search/trial.h"

namespace biopsy {

struct SearchSettings {
  /// Takes a scratch folder with a case, to keep it as `best` or as `other/N`. May be empty.
  std::function<void(const Path& files, const Path& name)> store;
  Recorder recorder;
  size_t jobs = 1;
  ProgressListener progress;
};

/// The half of the engine that every question uses: each verdict is reached here, so that it is counted, journaled,
/// shown as progress and kept within the budget. `Search` adds a best case.
class Checker {
 public:
  Checker(Executor& executor, Journal journal, SearchSettings settings);
  Checker(const Checker&) = delete;
  Checker& operator=(const Checker&) = delete;
  virtual ~Checker() = default;

  /// One check, or the journal's memory of it. `repeat` tells repeated checks apart. Several threads may call this, as
  /// they may the next three. With `runs_twice`, it also tells whether the case `repeats_exactly`.
  Judgement ask(const Question& question, uint64_t repeat = 0, bool runs_twice = false);
  /// The same, where both sides have just given these outputs, perhaps among others. It runs only what the judge lacks.
  Judgement ask_with(const Question& question, const Arrays& actual, const Arrays& expected);
  /// One check that the journal does not answer, so it has its outputs.
  Judgement ask_afresh(const Question& question);
  /// The same for outputs that came from elsewhere, and perhaps the reference's too. Unless they are
  /// whole, those that are missing are not judged.
  Judgement judge_outputs(const Question& question, Outcome actual, std::optional<Outcome> expected = {},
                          bool is_whole = false);

  /// Checks so many more times, and gives the share that shows the failure.
  double measure_failure_rate(const Question& target, int runs = kRunsForRate);
  static constexpr int kRunsForRate = 20;

  /// For a control that has gone wrong: strikes from the journal all that was judged after the last such verdict.
  void take_back_since(Verdict last_sound);

  /// Calls `body` for 0 to `count - 1`, on as many threads as there are jobs. Under a limit of checks it takes one,
  /// since several would overrun that.
  void in_parallel(size_t count, const std::function<void(size_t)>& body);

  /// The same for runs on these sides that do not depend on each other. Plain runners need no leave to use a few cores.
  void side_by_side(size_t count, const Question& sides, const std::function<void(size_t)>& body);

  /// For a runner whose results vary from run to run: busy cores would hide a race.
  void keep_cores_free() { keeps_cores_free_ = true; }

  /// Checks throw `OutOfBudget` once this many have been counted.
  void limit_checks(std::optional<uint64_t> most) { most_checks_ = most; }
  /// For a check that someone else has run.
  void count_check() { count(std::nullopt, {}); }
  uint64_t checks() const { return checks_; }
  void set_stage(std::string stage, uint64_t total = 0);

  const Journal& journal() const { return journal_; }
  Executor& executor() const { return executor_; }
  const Recorder& recorder() const { return settings_.recorder; }
  void set_recorder(Recorder recorder) { settings_.recorder = std::move(recorder); }

 protected:
  /// Names a question in the journal, once it is combined with the number of the repeat.
  uint64_t identity_of(const Question& question);
  void count(std::optional<uint64_t> trial, const Judgement& seen);
  void keep_to_budget() const;
  /// For the progress line.
  virtual std::string state() const { return ""; }

  const SearchSettings& settings() const { return settings_; }

 private:
  std::optional<Judgement> remembered(uint64_t trial) const;
  std::unique_ptr<Trial> take_last_trial(uint64_t identity);

  Executor& executor_;
  Journal journal_;
  SearchSettings settings_;
  std::unique_ptr<Trial> last_trial_;  // A repeat, on any runner, needs neither its files nor its reference again.
  uint64_t last_identity_ = 0;

  mutable std::mutex mutex_;
  std::optional<uint64_t> most_checks_;
  bool keeps_cores_free_ = false;
  uint64_t checks_ = 0;
  std::set<uint64_t> counted_;
  std::vector<std::pair<uint64_t, Verdict>> history_;
  uint64_t rechecks_ = 0;
  Progress progress_;
};

}  // namespace biopsy
