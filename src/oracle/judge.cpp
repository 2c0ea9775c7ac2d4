#include "oracle/judge.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "graph/statistics.h"
#include "oracle/outputs.h"

namespace biopsy {
namespace {

using Kind = Failure::Kind;
/// What is still needed, if anything.
using Pending = std::optional<Need>;

constexpr std::string_view kNanSignature = "NaN";

void read_command(const Outcome& outcome, const Criterion& criterion, Judgement& result) {
  constexpr int kShellSignalBase = 128;
  const int status = outcome.status;
  const int signal = status > kShellSignalBase && status < kShellSignalBase + 32 ? status - kShellSignalBase : 0;
  const auto is_wanted = [&](int code) { return code == status || (signal != 0 && code == -signal); };
  const bool has_wanted_status = std::ranges::any_of(criterion.fail_codes, is_wanted);
  const bool has_patterns = criterion.fail_patterns != nullptr;
  const auto line = has_patterns ? criterion.fail_patterns->matched_line(outcome.log) : std::nullopt;
  if ((status == 126 || status == 127) && !has_wanted_status && criterion.signature.empty()) {
    result.verdict = Verdict::kInvalid;
    result.remark = "the check command cannot be started: " + printable(trim(outcome.log.substr(0, 500)));
    return;
  }
  const bool status_fits = criterion.fail_codes.empty() ? status != 0 || line : has_wanted_status;
  if (!status_fits || (has_patterns && !line)) {
    result.verdict = status != 0 ? Verdict::kDifferent : Verdict::kPass;
    result.remark = fmt::format("the check command exits with status {}{}", status,
                                !has_patterns || line ? "" : ", and its output does not match --fail-regex");
    return;
  }
  result.failure = {.kind = Kind::kCheck, .signal = signal, .exit_status = status, .message = line.value_or("")};
  result.signature = has_wanted_status ? "a wanted status" : fmt::format("status {}", status);
}

void read_runtime_failure(const Case& subject, const Failure& failure, const Criterion& criterion, Judgement& result) {
  result.failure = failure;
  // Of a crash's output only the last line counts; what comes before may be warnings about other nodes.
  std::string_view message = failure.message;
  if (failure.kind == Kind::kCrash) message = message.substr(message.rfind('\n') + 1);
  result.signature = fmt::format("{} {} {} {} {}", to_string(failure.kind), failure.phase, failure.signal,
                                 failure.exit_status, criterion.mask ? criterion.mask->apply(message) : "");
  result.suspects = nodes_named_in(message, subject.graph);
  if (result.reference_ran) {
    result.details.push_back(fmt::format("Expected: it runs, as it does with {}.", criterion.reference->shareable()));
  }
  if (failure.kind == Kind::kCrash && message.empty()) {
    result.details.emplace_back(
        "The crash prints nothing, so another crash with the same signal could not be told from it.");
  }
}

/// The two take turns, and the runner has to be slower in every round, so that a busy moment decides nothing.
Pending read_timings(const Evidence& evidence, const Criterion& criterion, Judgement& result) {
  constexpr size_t kRounds = 3;
  const double ratio = *criterion.slower_than;
  for (const auto& [runner, reference] : evidence.timings) {
    if (runner.failure || reference.failure) {
      result.verdict = Verdict::kUnresolved;
      result.remark = fmt::format("while it was timed, the {} {}", runner.failure ? "runner" : "reference",
                                  describe(runner.failure ? *runner.failure : *reference.failure));
      return std::nullopt;
    }
    const double slow = percentile(runner.run_seconds, 0.5);
    const double fast = percentile(reference.run_seconds, 0.5);
    result.remark = fmt::format("it takes {:.3g} ms, against {:.3g} ms with {}", 1e3 * slow, 1e3 * fast,
                                criterion.reference->shareable());
    if (slow < ratio * fast || slow - fast < kLeastSlowSeconds) return std::nullopt;
  }
  if (evidence.timings.size() < kRounds) return Need::kTimings;
  result.failure = {.kind = Kind::kSlow};
  result.signature = "slow";
  result.details.push_back(fmt::format("Expected at most {:g} times the reference's time; {}.", ratio, result.remark));
  return std::nullopt;
}

Pending read_non_finite(const Evidence& evidence, const Criterion& criterion, Judgement& result) {
  uint64_t nans = 0;
  uint64_t infinities = 0;
  for (const NamedDatum& output : evidence.actual.outputs) {
    for_each_tensor(output.datum, [&](const Tensor& tensor) {
      if (!is_float(tensor.dtype)) return;
      const Statistics figures = statistics(tensor);
      nans += figures.nans;
      infinities += figures.infinities;
    });
  }
  // Where a NaN is sought, an infinity may well be the right result.
  if (nans == 0 && (infinities == 0 || criterion.signature.starts_with(kNanSignature))) return std::nullopt;
  if (!evidence.has_traced) return Need::kNonFiniteSource;
  result.failure = {.kind = Kind::kNonFinite};
  result.signature = nans > 0 ? kNanSignature : "infinity";
  if (const auto& source = evidence.source) {
    result.signature += " from " + source->identity;
    result.suspects = {source->main_node};
    result.details = source->details;
  }
  return std::nullopt;
}

/// How a runtime rejects inputs.
bool is_error_while_running(const Failure& failure) { return failure.kind == Kind::kError && failure.phase == "run"; }

bool seeks_more_than_a_run(const Criterion& criterion) {
  return criterion.seeks(Kind::kMismatch) || criterion.seeks(Kind::kNonFinite) || criterion.seeks(Kind::kSlow);
}

Pending read_run(const Case& subject, const Evidence& evidence, const Criterion& criterion, Judgement& result) {
  const Outcome& actual = evidence.actual;
  if (actual.beyond_driver) {
    result.verdict = Verdict::kInvalid;
    result.remark = beyond_driver_message(subject.runner, *actual.failure);
    return std::nullopt;
  }
  if (actual.failure && actual.failure->phase == "run" && actual.earlier_outputs.size() < subject.earlier.size()) {
    result.verdict = Verdict::kInvalid;  // Nothing vouches for the inputs of that run.
    result.remark = "the runner fails in an earlier run already";
    return std::nullopt;
  }
  if (criterion.is_loading_enough && (!actual.failure || is_error_while_running(*actual.failure))) return std::nullopt;
  if (!actual.failure && !seeks_more_than_a_run(criterion)) return std::nullopt;
  if (!actual.failure && criterion.trusts_recording && agrees_with_recording(subject, actual, criterion, result)) {
    return std::nullopt;
  }
  if (criterion.reference) {
    if (!evidence.expected) return Need::kReference;
    result.reference_failure = evidence.expected->failure;
    result.reference_ran = !result.reference_failure;
    result.expected = evidence.expected->outputs;
  }
  if (const auto& failure = result.reference_failure) {
    result.remark = fmt::format("only the reference {} {} {}", criterion.reference->to_string(), describe(*failure),
                                quote(failure->message));
    if (criterion.needs_reference) {
      result.verdict = failure->kind == Kind::kHang ? Verdict::kUnresolved : Verdict::kInvalid;
      return std::nullopt;
    }
  }
  if (actual.failure) {
    read_runtime_failure(subject, *actual.failure, criterion, result);
    return std::nullopt;
  }
  if (criterion.slower_than) return result.reference_ran ? read_timings(evidence, criterion, result) : std::nullopt;
  if (result.reference_ran) {
    if (const Pending need = compare_outputs(subject, evidence, criterion, result)) return need;
  }
  if (result.failure || !criterion.seeks(Kind::kNonFinite)) return std::nullopt;
  return read_non_finite(evidence, criterion, result);
}

}  // namespace

std::expected<Judgement, Need> judge(const Case& subject, const Evidence& evidence, const Criterion& criterion) {
  Judgement result = {.actual = evidence.actual.outputs};
  if (subject.runner.is_command() && !evidence.actual.failure) {
    read_command(evidence.actual, criterion, result);
  } else if (const Pending need = read_run(subject, evidence, criterion, result)) {
    return std::unexpected(*need);
  }
  if (!result.failure) return result;
  const Kind kind = result.failure->kind;
  if (criterion.seeks(kind) && (criterion.signature.empty() || criterion.signature == result.signature)) {
    result.verdict = Verdict::kSame;
  } else {
    result.verdict = kind == Kind::kHang ? Verdict::kUnresolved : Verdict::kDifferent;
  }
  return result;
}

Criterion locked_on(Criterion open, const Judgement& first) {
  const Kind kind = first.failure->kind;
  open.kinds = {kind};
  open.signature = first.signature;
  open.trusts_recording = false;
  open.needs_reference = first.reference_ran;
  if (!first.reference_ran) open.reference.reset();
  const auto& rejection = first.reference_failure;
  open.has_unfit_inputs = first.failure->phase == "load" && rejection && is_error_while_running(*rejection);
  if (kind == Kind::kMismatch && !open.is_group) {
    constexpr double kShareOfFirst = 0.01;
    constexpr double kLargestMargin = 10;
    open.margin = std::clamp(kShareOfFirst * first.tolerance_used, open.margin, kLargestMargin);
  }
  // Smaller cases take less time, so the factor is generous, and the floor covers a busy machine.
  if (!open.has_fixed_timeout && kind != Kind::kHang) open.timeout_seconds = std::max(10 * first.seconds, 20.0);
  return open;
}

bool is_of_nan(const Judgement& judgement) { return judgement.signature.starts_with(kNanSignature); }

}  // namespace biopsy
