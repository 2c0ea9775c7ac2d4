#include "reduce/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/hash.h"
#include "base/parallel.h"
#include "base/text.h"

namespace biopsy {

namespace fs = std::filesystem;

struct Search::Attempt {
  size_t index = 0;
  Candidate candidate;
  uint64_t fingerprint = 0;
  std::unique_ptr<ScratchFolder> folder;  // Null while the journal has had every answer.
  std::vector<Observation> observations;
};

Search::Search(Check& check, Journal journal, SearchSettings settings)
    : check_(check), journal_(std::move(journal)), settings_(std::move(settings)), scratch_(settings_.folder) {
  settings_.jobs = thread_count(settings_.jobs);
}

Observation Search::observe_file(const Candidate& candidate, const Path& model, const Path& inputs,
                                 std::optional<uint64_t> repeat) {
  const auto trial = repeat.transform([](uint64_t number) { return hash_text("original", number); });
  std::optional<Observation> seen = trial ? journal_.find(*trial) : std::nullopt;
  if (!seen) seen = check_.observe({candidate.graph, candidate.values, model, inputs});
  count_check(trial, *seen);
  return *seen;
}

void Search::start(Candidate original, const Observation& first) {
  check_.lock_on(first);
  signature_ = first.signature;
  const bool hangs = first.failure && first.failure->kind == Failure::Kind::kHang;
  if (hangs) settings_.recorder.timeout_seconds = std::max(first.seconds, 1.0);
  flow_.reset();
  best_ = std::move(original);
}

void Search::expect_failure_rate(double rate) {
  constexpr double kMostTries = 30;
  failure_rate_ = rate;
  // The estimate rests on few runs, so it is taken with a margin.
  tries_ = static_cast<uint64_t>(std::min(std::ceil(std::log(0.05) / std::log1p(-0.8 * rate)), kMostTries));
}

int Search::count_failures_of_best(int most) {
  const ScratchFolder folder(scratch_.path());
  const Path model = write_candidate(best_, folder.path());
  int failures = 0;
  for (int i = 0; i < most; ++i) {
    const uint64_t repeat = combine(fingerprint(best_), ++rechecks_);
    failures += is_target(observe_file(best_, model, inputs_file(folder.path()), repeat)) ? 1 : 0;
  }
  return failures;
}

void Search::run(Attempt& attempt, const std::stop_token& stop) const {
  Path model;
  while (attempt.observations.size() < tries_) {
    std::optional<Observation> seen = journal_.find(combine(attempt.fingerprint, attempt.observations.size()));
    if (!seen && !attempt.folder) {
      attempt.folder = std::make_unique<ScratchFolder>(scratch_.path());
      model = write_candidate(attempt.candidate, attempt.folder->path());
    }
    if (!seen)
      seen = check_.observe(
          {attempt.candidate.graph, attempt.candidate.values, model, inputs_file(attempt.folder->path()), stop});
    attempt.observations.push_back(*seen);
    if (seen->failure || !seen->conclusive) return;
  }
}

void Search::run_all(std::vector<Attempt>& attempts) const {
  std::vector<std::stop_source> stops(attempts.size());
  parallel_for(attempts.size(), attempts.size(), [&](size_t i) {
    try {
      run(attempts[i], stops[i].get_token());
      if (!is_target(attempts[i].observations.back())) return;
      for (size_t later = i + 1; later < stops.size(); ++later) stops[later].request_stop();
    } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch)
      // An earlier attempt was accepted, so this one is never looked at.
    }
  });
}

bool Search::has_spent(double share, uint64_t more) const {
  return (settings_.max_checks &&
          static_cast<double>(checks_ + more) >= share * static_cast<double>(*settings_.max_checks)) ||
         (settings_.max_seconds && seconds_since(started_) >= share * *settings_.max_seconds);
}

void Search::count_check(std::optional<uint64_t> trial, const Observation& seen) {
  if (trial && !counted_.insert(*trial).second) return;
  if (trial && !journal_.find(*trial)) journal_.add(*trial, seen);
  ++checks_;
  if (!settings_.progress) return;
  std::string detail = count_of(checks_, "check");
  if (best_.graph.format != nullptr) {
    detail = fmt::format("{}, {}, {}", count_of(best_.graph.node_count(), "node"),
                         format_bytes(best_.graph.constant_bytes()), detail);
  }
  settings_.progress({.stage = stage_, .detail = detail, .done = checks_});
}

void Search::count_checks(const Attempt& attempt) {
  for (size_t i = 0; i < attempt.observations.size(); ++i) {
    count_check(combine(attempt.fingerprint, i), attempt.observations[i]);
  }
}

bool Search::commit(Attempt& attempt) {
  count_checks(attempt);
  const Observation& last = attempt.observations.back();
  if (last.failure && last.conclusive && !is_target(last)) save_other_failure(attempt.candidate, last);
  return is_target(last);
}

void Search::save_other_failure(const Candidate& candidate, const Observation& seen) {
  constexpr size_t kMostSaved = 10;
  if (!seen.failure || other_failures_.size() >= kMostSaved || !other_signatures_.insert(seen.signature).second) return;
  const Path name = Path("other") / std::to_string(other_failures_.size() + 1);
  fs::create_directories(settings_.folder / name);
  write_candidate(candidate, settings_.folder / name);
  write_file(settings_.folder / name / "failure.txt",
             Bytes(fmt::format("It {}.\n{}\n", describe(*seen.failure), seen.failure->message)));
  other_failures_.push_back(fmt::format("{} {}", name.string(), describe(*seen.failure)));
}

void Search::adopt(Attempt& attempt) {
  flow_.reset();
  best_ = std::move(attempt.candidate);
  ++acceptances_;
  // While a journal is replayed, the folder already holds a later best.
  if (attempt.folder) replace_path(attempt.folder->path(), settings_.folder / "best");
}

void Search::set_best(Candidate candidate) {
  flow_.reset();
  best_ = std::move(candidate);
}

std::optional<size_t> Search::first_accepted(size_t count, const Proposal& propose) {
  for (size_t next = 0; next < count;) {
    std::vector<Attempt> attempts;
    for (; next < count && attempts.size() < settings_.jobs; ++next) {
      check_interrupt();
      std::optional<Candidate> candidate = propose(next);
      if (!candidate) continue;
      const uint64_t hash = fingerprint(*candidate);
      attempts.push_back({next, std::move(*candidate), hash});
    }
    if (!attempts.empty() && out_of_budget()) throw OutOfBudget();
    run_all(attempts);
    for (Attempt& attempt : attempts) {
      if (&attempt != attempts.data() && out_of_budget()) throw OutOfBudget();
      if (!commit(attempt)) continue;
      adopt(attempt);
      return attempt.index;
    }
  }
  return std::nullopt;
}

bool Search::accepts(std::optional<Candidate> candidate) {
  return first_accepted(1, [&](size_t /*index*/) { return std::move(candidate); }).has_value();
}

bool Search::shows_failure(const Candidate& candidate) {
  Attempt attempt = {.candidate = candidate, .fingerprint = fingerprint(candidate)};
  run(attempt, {});
  count_checks(attempt);
  return is_target(attempt.observations.back());
}

const Dataflow& Search::flow() {
  if (best_.stale) {
    flow_.reset();
    refresh(best_, settings_.recorder);
  }
  return flow_ ? *flow_ : flow_.emplace(best_.graph);
}

std::vector<Key> sweep(Search& search, std::vector<Key> items, const Removal& remove) {
  for (size_t chunk = items.size(); chunk > 0 && !items.empty(); chunk = chunk == 1 ? 0 : chunk) {
    chunk = (std::min(chunk, items.size()) + 1) / 2;
    for (size_t end = items.size(); end > 0;) {
      const auto start_of = [&](size_t i) { return static_cast<ptrdiff_t>(end - std::min(end, (i + 1) * chunk)); };
      const auto end_of = [&](size_t i) { return static_cast<ptrdiff_t>(end - i * chunk); };
      const auto without = [&](size_t i) {
        std::vector<Key> remaining = items;
        remaining.erase(remaining.begin() + start_of(i), remaining.begin() + end_of(i));
        return remaining;
      };
      const auto accepted = search.first_accepted((end + chunk - 1) / chunk, [&](size_t i) {
        return remove({items.begin() + start_of(i), items.begin() + end_of(i)}, without(i));
      });
      if (!accepted) break;
      items = without(*accepted);
      end = start_of(*accepted);
    }
  }
  return items;
}

}  // namespace biopsy
