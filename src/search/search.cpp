#include "search/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "oracle/cost_ratio.h"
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

constexpr const char* kFault = "a fault of the machine";

/// What a sound machine gives only now and then, and a broken one for every case.
bool is_surprise(const Judgement& seen) {
  if (seen.verdict != Verdict::kDifferent) return seen.verdict == Verdict::kUnknown;
  return !seen.failure || seen.failure->kind == Failure::Kind::kCheck || !seen.failure->phase.empty();
}

}  // namespace

void Search::begin_anew() {
  failure_rate_ = 1;
  aim({});
  passes_to_reject_ = 1;
  failures_to_accept_ = 1;
  other_kinds_.clear();
}

void Search::aim(Question target, double failure_rate) {
  target_ = std::move(target);
  if (failure_rate < 1) expect_failure_rate(failure_rate);
  was_steady_ = failure_rate_ == 1;
  roll_back(0);
}

bool Search::start_over(const Question& open) {
  for (uint64_t repeat = 0; repeat < passes_to_reject_; ++repeat) {
    const Judgement first = ask(open, repeat);
    if (!first.is_same()) continue;
    aim(locked_on(open, first));
    adopt(open.subject, {});
    return true;
  }
  return false;
}

std::unique_ptr<Search::Attempt> Search::attempt_for(Case subject, uint64_t times) {
  Question question = target_.about(std::move(subject));
  const uint64_t identity = identity_of(question);
  return std::make_unique<Attempt>(executor(), identity, std::move(question), times, passes_to_reject_);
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
    } catch (const MachineFault& fault) {  // This very case may be too much for the machine.
      attempt.add({.verdict = Verdict::kUnknown, .signature = kFault, .remark = fault.what()});
    }
  }
}

/// A new kind of ending counts, and is journalled, only if the best case still ends otherwise, and if it then comes
/// back.
void Search::control_surprise(Attempt& attempt) {
  const Judgement surprise = attempt.judgements.back();
  if (!is_surprise(surprise) || real_surprises_.contains(surprise.signature)) return;
  count_check();
  const Question control = has_best() ? target_.about(best()) : target_;
  const auto ends_alike = [&](uint64_t repeat) {
    const Judgement seen = ask(control, combine(attempt.identity, repeat));
    return is_surprise(seen) && seen.signature == surprise.signature;
  };
  // A race may end in either way, so it takes several tries, and fewer where each takes a whole timeout.
  const uint64_t tries = surprise.verdict == Verdict::kUnknown ? 2 : 5;
  if (std::ranges::all_of(std::views::iota(uint64_t{0}, tries), ends_alike)) {
    lose_failure(surprise.failure ? "it " + describe(*surprise.failure) : surprise.remark);
  }
  keep_to_budget();
  attempt.retract();
  run(attempt, {});
  const Judgement& again = attempt.judgements.back();
  if (again.signature == kFault) {
    fault_ = again.remark;
  } else if (again.signature == surprise.signature) {
    real_surprises_.insert(again.signature);
  }
}

void Search::lose_failure(const std::string& instead) {
  take_back_since(Verdict::kSame);
  throw MachineFault(fmt::format(
      "a model that failed a moment ago no longer does so: now {}. So something else has changed, such as a device, a "
      "licence or a server. The checks since then are taken back. Mend that, and go on with --resume.",
      instead));
}

bool Search::commit(Attempt& attempt) {
  control_surprise(attempt);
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
    if (measure_failure_rate(target_.about(subject), 1) == 0) continue;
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

Judgement Search::settle(const Question& question, uint64_t first_repeat) {
  Judgement seen;
  for (uint64_t repeat = 0; repeat < passes_to_reject_ && seen.verdict == Verdict::kPass; ++repeat) {
    seen = ask(question, first_repeat + repeat);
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
    try {
      if (recorded.stale) refresh(recorded, recorder());
    } catch (const MachineFault& fault) {
      // A recording takes far more room than a run. If runs fail too, the next control says so.
      fault_ = fault.what();
      refresh(recorded = best(), {});
    }
    base_.emplace(std::move(recorded));
  }
  return *base_;
}

const Case& Search::base() { return current_base().recorded; }

const Dataflow& Search::flow() {
  Base& base = current_base();
  return base.flow ? *base.flow : base.flow.emplace(base.recorded.graph);
}

void Search::expect_failure_rate(double rate) {
  constexpr double kMostPasses = 30;
  if (seeks_cost(target_)) return;  // A cost that shows only now and then is noise.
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
  // A cost is measured many times in each check, so its case has been accepted at the edge.
  const bool is_measured = seeks_cost(target_);
  const double rate = is_measured ? 0 : measure_failure_rate(target_.about(best()));
  if (rate == 0 && !is_measured && measure_failure_rate(target_) == 0) {
    if (was_steady_) lose_failure("it passes, or the reference rejects it");
    take_back_since(Verdict::kSame);
  }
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
