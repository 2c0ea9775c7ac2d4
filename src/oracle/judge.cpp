#include "oracle/judge.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "exec/costs.h"
#include "graph/statistics.h"
#include "oracle/cost_ratio.h"
#include "oracle/outputs.h"

namespace biopsy {
namespace {

using Kind = Failure::Kind;
/// What is still needed, if anything.
using Pending = std::optional<Need>;

constexpr std::string_view kNanSignature = "NaN";

int signal_in(int status) {
  constexpr int kShellSignalBase = 128;
  return status > kShellSignalBase && status < kShellSignalBase + 32 ? status - kShellSignalBase : 0;
}

bool has_wanted_status(const CheckCommand& check, int status) {
  const auto is_wanted = [&](int code) { return code == status || (code != 0 && code == -signal_in(status)); };
  return std::ranges::any_of(check.fail_codes, is_wanted);
}

std::string_view last_line(std::string_view text) { return text.substr(text.rfind('\n') + 1); }

std::string masked(std::string_view message, const Sought& sought) {
  return sought.mask ? sought.mask->apply(message) : "";
}

void read_command(const Outcome& outcome, const CheckCommand& check, const Sought& sought, Judgement& result) {
  const int status = outcome.status;
  const bool is_wanted = has_wanted_status(check, status);
  const auto line = check.fail_patterns ? check.fail_patterns->matched_line(outcome.log) : std::nullopt;
  if ((status == 126 || status == 127) && !is_wanted && sought.signature.empty()) {
    result.verdict = Verdict::kInvalid;
    result.remark = "the check command cannot be started: " + printable(trim(outcome.log.substr(0, 500)));
    return;
  }
  result.signature = is_wanted ? "a wanted status" : fmt::format("status {}", status);
  const bool is_narrowed = !check.fail_codes.empty() || check.fail_patterns;
  if (is_narrowed ? !is_named_failure(check, outcome) : status == 0) {
    result.verdict = status != 0 ? Verdict::kDifferent : Verdict::kPass;
    result.remark = fmt::format("the check command exits with status {}{}", status,
                                !check.fail_patterns || line ? "" : ", and its output does not match --fail-regex");
    return;
  }
  result.failure = {
      .kind = Kind::kCheck, .signal = signal_in(status), .exit_status = status, .message = line.value_or("")};
  result.remark = masked(line ? *line : last_line(trim(outcome.log)), sought);
}

void read_runtime_failure(const Question& question, const Failure& failure, Judgement& result) {
  result.failure = failure;
  // Of a crash's output only the last line counts; what comes before may be warnings about other nodes.
  const std::string_view message = failure.kind == Kind::kCrash ? last_line(failure.message) : failure.message;
  result.signature = fmt::format("{} {} {} {} {}", to_string(failure.kind), failure.phase, failure.signal,
                                 failure.exit_status, masked(message, question.sought));
  result.suspects = nodes_named_in(message, question.subject.graph);
  if (result.reference_ran) {
    result.details.push_back(fmt::format("Expected: it runs, as it does with {}.", question.other_side()->shareable()));
  }
  if (failure.kind == Kind::kMemory) {
    result.details.push_back(fmt::format("It was stopped at {}.", format_cost(Kind::kMemory, result.costs.peak_bytes)));
  }
  if (failure.kind == Kind::kCrash && message.empty()) {
    result.details.emplace_back(
        "The crash prints nothing, so another crash with the same signal could not be told from it.");
  }
}

Pending read_non_finite(const Evidence& evidence, const Sought& sought, Judgement& result) {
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
  if (nans == 0 && (infinities == 0 || sought.signature.starts_with(kNanSignature))) return std::nullopt;
  if (!evidence.has_traced) return Need::kNonFiniteSource;
  const auto& source = evidence.source;
  if (source && source->is_given) {
    result.remark = "its outputs hold NaN or infinity, but only what it was fed or has as a constant";
    return std::nullopt;
  }
  result.failure = {.kind = Kind::kNonFinite};
  result.signature = (source ? source->is_nan : nans > 0) ? kNanSignature : "infinity";
  if (source) {
    result.signature += " from " + source->identity;
    result.suspects = {source->main_node};
    result.details = source->details;
  }
  return std::nullopt;
}

/// How a runtime rejects inputs.
bool is_error_while_running(const Failure& failure) { return failure.kind == Kind::kError && failure.phase == "run"; }

Pending read_run(const Question& question, const Evidence& evidence, Judgement& result) {
  const auto& [subject, oracle, sought, timeout] = question;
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
  if (sought.inputs == Sought::Inputs::kUnfit && (!actual.failure || is_error_while_running(*actual.failure))) {
    return std::nullopt;
  }
  const bool seeks_results = question.seeks(Kind::kMismatch) || question.seeks(Kind::kNonFinite);
  if (!actual.failure && !seeks_results && !seeks_cost(question)) return std::nullopt;

  const bool is_settled = !actual.failure && !evidence.expected && agrees_with_recording(question, evidence, result);
  if (const Side* other = question.other_side(); other != nullptr && !is_settled) {
    if (!evidence.expected) return Need::kReference;
    result.reference_failure = evidence.expected->failure;
    result.reference_ran = !result.reference_failure;
    result.expected = evidence.expected->outputs;
    result.reference_costs = costs_of(*evidence.expected);
  }
  if (const auto& failure = result.reference_failure) {
    result.remark = fmt::format("only the reference {} {} {}", question.other_side()->to_string(), describe(*failure),
                                quote(failure->message));
    if (sought.inputs == Sought::Inputs::kVouchedFor) {
      result.verdict = was_stopped(*failure) ? Verdict::kUnknown : Verdict::kInvalid;
      return std::nullopt;
    }
  }
  if (actual.failure) {
    read_runtime_failure(question, *actual.failure, result);
    return std::nullopt;
  }
  if (std::holds_alternative<CostRatio>(oracle)) {
    return result.reference_ran && seeks_cost(question) ? read_costs(question, evidence, result) : std::nullopt;
  }
  if (!is_settled && (result.reference_ran || std::holds_alternative<ExpectedOutputs>(oracle))) {
    if (const Pending need = compare_outputs(question, evidence, result)) return need;
  }
  if (result.failure || !question.seeks(Kind::kNonFinite)) return std::nullopt;
  // What a device alone gives past its range has been excused above.
  const auto is_finite = [](const NamedDatum& output) { return all_finite(output.datum); };
  if (precision_of(question).is_reduced() && result.reference_ran && std::ranges::all_of(result.expected, is_finite)) {
    return std::nullopt;
  }
  return read_non_finite(evidence, sought, result);
}

}  // namespace

std::expected<Judgement, Need> judge(const Question& question, const Evidence& evidence) {
  const Sought& sought = question.sought;
  Judgement result = {.costs = costs_of(evidence.actual), .actual = evidence.actual.outputs};
  if (const auto* check = std::get_if<CheckCommand>(&question.oracle); check != nullptr && !evidence.actual.failure) {
    read_command(evidence.actual, *check, sought, result);
  } else if (const Pending need = read_run(question, evidence, result)) {
    return std::unexpected(*need);
  }
  if (!result.failure) return result;
  const Kind kind = result.failure->kind;
  if (question.seeks(kind) && (sought.signature.empty() || sought.signature == result.signature)) {
    result.verdict = Verdict::kSame;
  } else {
    result.verdict = was_stopped(*result.failure) ? Verdict::kUnknown : Verdict::kDifferent;
  }
  return result;
}

Question locked_on(Question open, const Judgement& first) {
  const Kind kind = first.failure->kind;
  Sought& sought = open.sought;
  sought.kinds = {kind};
  sought.signature = first.signature;
  sought.inputs = first.reference_ran ? Sought::Inputs::kVouchedFor : Sought::Inputs::kAny;
  if (const auto& rejection = first.reference_failure) {
    open.oracle = NoOracle{};
    if (first.failure->phase == "load" && is_error_while_running(*rejection)) sought.inputs = Sought::Inputs::kUnfit;
  }
  if (kind == Kind::kMismatch && closeness_of(open).rounding != Closeness::Rounding::kOnceAtTheEnd) {
    constexpr double kShareOfFirst = 0.01;
    constexpr double kLargestMargin = 10;
    sought.margin = std::clamp(kShareOfFirst * first.tolerance_used, sought.margin, kLargestMargin);
  }
  if (is_cost(*first.failure)) keep_cost_plain(open, first);
  // Smaller cases take less time, so the factor is generous, and the floor covers a busy machine.
  if (!open.timeout.is_users && kind != Kind::kHang) open.timeout.seconds = std::max(10 * first.seconds, 20.0);
  return open;
}

bool is_named_failure(const CheckCommand& check, const Outcome& outcome) {
  if (check.fail_patterns && !check.fail_patterns->matched_line(outcome.log)) return false;
  return check.fail_codes.empty() ? check.fail_patterns != nullptr : has_wanted_status(check, outcome.status);
}

bool is_of_nan(const Judgement& judgement) { return judgement.signature.starts_with(kNanSignature); }

}  // namespace biopsy
