#include "search/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "search/attempt.h"

namespace biopsy {

namespace {

class UntilAccepted final : public ProposalCursor {
 public:
  UntilAccepted(size_t count, const Search::Proposal& proposal) : count_(count), proposal_(proposal) {}

  bool is_over() const override { return is_accepted_ || next_ == count_; }
  std::optional<Case> propose() const override { return proposal_(next_); }
  void advance(bool is_accepted) override {
    is_accepted_ = is_accepted;
    if (!is_accepted) ++next_;
  }
  std::unique_ptr<ProposalCursor> copy() const override { return std::make_unique<UntilAccepted>(*this); }
  std::optional<size_t> accepted() const { return is_accepted_ ? std::optional(next_) : std::nullopt; }

 private:
  size_t count_;
  const Search::Proposal& proposal_;
  size_t next_ = 0;
  bool is_accepted_ = false;
};

}  // namespace

void Search::begin_anew() {
  aim({});
  failure_rate_ = 1;
  passes_to_reject_ = 1;
  failures_to_accept_ = 1;
  other_kinds_.clear();
}

void Search::aim(Criterion target) {
  target_ = std::move(target);
  roll_back(0);
}

bool Search::start_over(Case subject, const Criterion& open) {
  for (uint64_t repeat = 0; repeat < passes_to_reject_; ++repeat) {
    const Judgement first = check(subject, open, repeat);
    if (!first.is_same()) continue;
    aim(locked_on(open, first));
    adopt(std::move(subject), {});
    return true;
  }
  return false;
}

std::unique_ptr<Search::Attempt> Search::attempt_for(Case subject, uint64_t times) const {
  return std::make_unique<Attempt>(executor(), std::move(subject), target_, times, passes_to_reject_);
}

/// As far as the journal goes.
void Search::replay(Attempt& attempt) const {
  while (!attempt.is_decided) {
    std::optional<Judgement> seen = journal().find(combine(attempt.identity, attempt.judgements.size()));
    if (!seen) return;
    attempt.add(std::move(*seen));
  }
}

void Search::run(Attempt& attempt, const std::stop_token& stop) const {
  for (replay(attempt); !attempt.is_decided; replay(attempt)) {
    try {
      attempt.add(attempt.trial.run(stop));
    } catch (const ConnectionLost&) {
      attempt.add({.verdict = Verdict::kUnresolved});  // This very case may take the other machine down.
    }
  }
}

bool Search::commit(Attempt& attempt) {
  for (size_t i = 0; i < attempt.judgements.size(); ++i) count(combine(attempt.identity, i), attempt.judgements[i]);
  const Judgement& last = attempt.judgements.back();
  if (last.verdict == Verdict::kDifferent && last.failure) save_other_failure(attempt.trial.subject(), last);
  return attempt.is_accepted;
}

std::optional<size_t> Search::first_accepted(size_t count, const Proposal& propose) {
  UntilAccepted cursor(count, propose);
  follow(cursor);
  return cursor.accepted();
}

bool Search::accepts(std::optional<Case> subject) {
  return first_accepted(1, [&](size_t /*index*/) { return std::move(subject); }).has_value();
}

bool Search::accepts_in_the_end(Case subject) {
  constexpr int kMostRuns = 5 * kRunsForRate;
  for (int runs = 1; runs <= kMostRuns; ++runs) {
    if (count_failures(subject, 1) == 0) continue;
    expect_failure_rate(std::min(failure_rate_, 1.0 / (runs + 1)));
    adopt(std::move(subject), {});
    return true;
  }
  return false;
}

bool Search::shows_failure(const Case& subject, uint64_t times) {
  keep_to_budget();
  const std::unique_ptr<Attempt> attempt = attempt_for(subject, times);
  run(*attempt, {});
  for (size_t i = 0; i < attempt->judgements.size(); ++i) count(combine(attempt->identity, i), attempt->judgements[i]);
  return attempt->is_accepted;
}

Judgement Search::settle(const Case& subject, const Criterion& criterion, uint64_t conditions) {
  Judgement seen;
  for (uint64_t repeat = 0; repeat < passes_to_reject_ && seen.verdict == Verdict::kPass; ++repeat) {
    seen = check(subject, criterion, conditions + repeat);
  }
  return seen;
}

void Search::adopt(Case subject, const Path& files) {
  base_.reset();
  if (has_best()) {
    // A recording can take gigabytes, and going back is rare enough to make it again.
    accepted_.back().forget_results();
  }
  accepted_.push_back(std::move(subject));
  // While a journal is replayed there are no files, and the folder already holds a later best.
  if (!files.empty() && settings().store) settings().store(files, "best");
}

void Search::roll_back(size_t depth) {
  base_.reset();
  accepted_.resize(std::min(depth, accepted_.size()));
}

Search::Base& Search::current_base() {
  if (assumed_ != nullptr) return *assumed_;
  if (!base_) {
    Case recorded = best();
    if (recorded.stale) refresh(recorded, recorder());
    base_.emplace(std::move(recorded));
  }
  return *base_;
}

const Case& Search::base() { return current_base().recorded; }

const Dataflow& Search::flow() {
  Base& base = current_base();
  return base.flow ? *base.flow : base.flow.emplace(base.recorded.graph);
}

int Search::count_failures(const Case& subject, int runs) {
  int failures = 0;
  for (int run = 0; run < runs; ++run) {
    if (check(subject, target_, hash_text("again", ++rechecks_)).is_same()) ++failures;
  }
  return failures;
}

void Search::expect_failure_rate(double rate) {
  constexpr double kMostPasses = 30;
  failure_rate_ = rate;
  // The estimate rests on few runs, so it is taken with a margin.
  const double passes = std::ceil(std::log(0.05) / std::log1p(-0.8 * rate));
  passes_to_reject_ = static_cast<uint64_t>(std::min(passes, kMostPasses));
}

void Search::recover() {
  // A case that fails so much more rarely than the first did is taken to have been accepted by mistake.
  constexpr double kCollapsed = 0.25;
  constexpr uint64_t kConfirmations = 3;
  set_stage("checking the best model again");
  const double rate = static_cast<double>(count_failures(best(), kRunsForRate)) / kRunsForRate;
  const bool has_collapsed = rate < kCollapsed * failure_rate_;
  if (rate < 1 && !has_collapsed) return expect_failure_rate(rate);
  failures_to_accept_ = kConfirmations;
  if (!has_collapsed) return;
  do {
    roll_back(std::max<size_t>(depth() - 1, 1));
  } while (depth() > 1 && !shows_failure(best(), kConfirmations));
}

void Search::save_other_failure(const Case& subject, const Judgement& seen) {
  constexpr size_t kMostSaved = 10;
  other_kinds_.insert(seen.failure->kind);
  if (!settings().store || other_failures_.size() >= kMostSaved) return;
  if (!other_signatures_.insert(seen.signature).second) return;
  const Path name = Path("other") / std::to_string(other_failures_.size() + 1);
  const ScratchFolder folder(executor().scratch());
  write_case(subject, folder.path());
  write_file(folder.path() / "failure.txt",
             Bytes(fmt::format("It {}.\n{}\n", describe(*seen.failure), seen.failure->message)));
  settings().store(folder.path(), name);
  other_failures_.push_back(fmt::format("{} {}", name.string(), describe(*seen.failure)));
}

std::string Search::state() const {
  if (!has_best()) return "";
  const Graph& graph = best().graph;
  return fmt::format("{}, {}, ", count_of(graph.node_count(), "node"), format_bytes(graph.constant_bytes()));
}

}  // namespace biopsy
