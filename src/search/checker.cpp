#include "search/checker.h"

#include "base/hash.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/trace.h"

namespace biopsy {

Checker::Checker(Executor& executor, Journal journal, SearchSettings settings)
    : executor_(executor), journal_(std::move(journal)), settings_(std::move(settings)) {
  settings_.jobs = thread_count(settings_.jobs);
}

uint64_t Checker::identity_of(const Question& question) {
  const uint64_t identity = fingerprint(question);
  const std::scoped_lock lock(mutex_);
  journal_.migrate(question, identity);
  return identity;
}

Judgement Checker::ask(const Question& question, uint64_t repeat, bool runs_twice) {
  keep_to_budget();
  const uint64_t identity = identity_of(question);
  std::optional<Judgement> seen = remembered(combine(identity, repeat));
  if (!seen) {
    const uint64_t on_any_runner = fingerprint(question.on({}));
    std::unique_ptr<Trial> trial = take_last_trial(on_any_runner);
    if (!trial) trial = std::make_unique<Trial>(executor_, question);
    trial->subject().runner = question.subject.runner;
    seen = runs_twice ? trial->run_twice() : trial->run();
    const std::scoped_lock lock(mutex_);
    last_trial_ = std::move(trial);
    last_identity_ = on_any_runner;
  }
  count(combine(identity, repeat), *seen);
  return std::move(*seen);
}

Judgement Checker::ask_with(const Question& question, const Arrays& actual, const Arrays& expected) {
  if (actual.empty() || expected.empty()) return ask(question);  // A journal keeps no outputs.
  keep_to_budget();
  const uint64_t trial = combine(identity_of(question), 0);
  std::optional<Judgement> again = remembered(trial);
  if (!again) again = Trial(executor_, question).judge_again({.outputs = actual}, {.outputs = expected});
  count(trial, *again);
  return std::move(*again);
}

std::optional<Judgement> Checker::remembered(uint64_t trial) const {
  const std::scoped_lock lock(mutex_);
  return journal_.find(trial);
}

/// Null if that was another one, whose files then go.
std::unique_ptr<Trial> Checker::take_last_trial(uint64_t identity) {
  const std::scoped_lock lock(mutex_);
  if (last_identity_ != identity) last_trial_.reset();
  return std::move(last_trial_);
}

Judgement Checker::ask_afresh(const Question& question) {
  keep_to_budget();
  Judgement seen = Trial(executor_, question).run();
  count_check();
  return seen;
}

Judgement Checker::judge_outputs(const Question& question, Outcome actual, std::optional<Outcome> expected,
                                 bool is_whole) {
  keep_to_budget();
  Judgement seen = Trial(executor_, question).judge_outputs(std::move(actual), std::move(expected), is_whole);
  count_check();
  return seen;
}

double Checker::measure_failure_rate(const Question& target, int runs) {
  int failures = 0;
  for (int run = 0; run < runs; ++run) {
    if (ask(target, hash_text("again", ++rechecks_)).is_same()) ++failures;
  }
  return static_cast<double>(failures) / runs;
}

void Checker::take_back_since(Verdict last_sound) {
  std::vector<uint64_t> trials;
  for (; !history_.empty() && history_.back().second != last_sound; history_.pop_back()) {
    trials.push_back(history_.back().first);
  }
  journal_.take_back(trials);
}

void Checker::in_parallel(size_t count, const std::function<void(size_t)>& body) {
  parallel_for(count, most_checks_ ? 1 : settings_.jobs, body);
}

void Checker::side_by_side(size_t count, const Question& sides, const std::function<void(size_t)>& body) {
  constexpr size_t kFewCores = 4;  // Each run has threads of its own, and takes memory.
  const bool is_plain = executor_.is_plain(sides.subject.runner) && executor_.is_plain(*sides.other_side());
  if (!is_plain || keeps_cores_free_ || most_checks_) return in_parallel(count, body);
  run_at_once(count, std::max(settings_.jobs, std::min(kFewCores, thread_count(0))), body);
}

void Checker::set_stage(std::string stage, uint64_t total) {
  trace(stage);
  progress_ = {.stage = std::move(stage), .total = total};
}

void Checker::keep_to_budget() const {
  const std::scoped_lock lock(mutex_);
  if (most_checks_ && checks_ >= *most_checks_) throw OutOfBudget();
}

void Checker::count(std::optional<uint64_t> trial, const Judgement& seen) {
  const std::scoped_lock lock(mutex_);
  if (trial && !counted_.insert(*trial).second) return;
  if (trial && !journal_.find(*trial)) journal_.add(*trial, seen);
  if (trial) history_.emplace_back(*trial, seen.verdict);
  ++checks_;
  if (!settings_.progress) return;
  progress_.detail = state() + count_of(checks_, "check");
  progress_.done = progress_.total > 0 ? std::min(progress_.done + 1, progress_.total) : checks_;
  settings_.progress(progress_);
}

}  // namespace biopsy
