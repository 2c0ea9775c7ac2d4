#include "find/costly.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "anonymize/traits.h"
#include "base/text.h"
#include "exec/costs.h"
#include "exec/inputs.h"
#include "find/stock_models.h"
#include "find/witnesses.h"
#include "oracle/cost_ratio.h"

namespace biopsy {
namespace {

/// It has to hold once more, and counts as the smaller of the two measurements.
std::optional<Fails> if_it_recurs(Checker& checker, const Question& question, Judgement first) {
  if (!first.is_same() || !is_cost(*first.failure)) return std::nullopt;
  Judgement second = checker.ask(at_asked_ratio(locked_on(question, first)), /*repeat=*/1);
  if (!second.is_same()) return std::nullopt;
  return Fails{question, std::move(cost_in(first).ratio() < cost_in(second).ratio() ? first : second)};
}

/// To one digit, since it goes into the folder.
double share_of_whole(const ProfiledKernel& kernel, Failure::Kind kind, const Costs& whole) {
  const auto amount = terms_of(kind).amount;
  const double places = kind == Failure::Kind::kMemory ? 1 : static_cast<double>(kernel.costs.count);
  return first_digit_of(std::min(places * (kernel.costs.runner.*amount) / (whole.*amount), 1.0));
}

/// Optimising and compiling take time by design, so only two releases are held to the usual ratio in loading.
double ratio_worth_noticing(Failure::Kind kind, const Side& runner, const Side& reference) {
  return kind == Failure::Kind::kSlowLoad && runner.to_string() != reference.to_string() ? 10 : 3;
}

/// What a model takes that has nothing to compute: a runner of the user's may compile, or start a server.
double seconds_for_nothing(Executor& executor, const Question& question) {
  std::vector<Graph> models = stock_models(executor, "innocent", *question.subject.graph.format);
  if (models.empty()) return 0;
  Case innocent = {std::move(models[0]), {}, question.subject.runner};
  complete_inputs(innocent.graph, innocent.values, 0);
  return costs_of(executor.run(innocent, {.timeout_seconds = question.timeout.seconds})).run_seconds;
}

}  // namespace

Answer find_cost(Checker& checker, const Question& whole, const Judgement& seen, std::vector<ProfiledKernel> kernels) {
  constexpr size_t kMostTried = 3;
  constexpr double kLeastShare = 0.1;  // Of what the whole loses. A kernel that loses less is another matter.
  const size_t measured = kernels.size();
  const bool whole_is_past = seen.is_same() && is_cost(*seen.failure);
  std::erase_if(kernels, [&](const ProfiledKernel& kernel) {
    if (!kernel.past || !whole_is_past) return !kernel.past;
    if (kernel.question.subject.graph.node_count() >= whole.subject.graph.node_count()) return true;
    const CostComparison cost = cost_in(seen);
    return kernel.past != cost.kind || kernel.costs.excess(cost.kind) < kLeastShare * (cost.runner - cost.reference);
  });
  std::ranges::stable_sort(kernels, {}, [](const ProfiledKernel& kernel) {
    return std::pair(*kernel.past, -kernel.costs.excess(*kernel.past));
  });
  checker.set_stage("confirming the failure");
  for (const ProfiledKernel& kernel : kernels | std::views::take(kMostTried)) {
    std::optional<Fails> part = if_it_recurs(checker, kernel.question, checker.ask(kernel.question));
    if (!part) continue;
    part->nodes = kernel.nodes;
    part->share_of_whole = share_of_whole(kernel, part->judgement.failure->kind, seen.costs);
    if (whole_is_past) part->whole = locked_on(whole, seen);
    return std::move(*part);
  }
  if (std::optional<Fails> all = if_it_recurs(checker, whole, seen)) return std::move(*all);
  if (whole_is_past) {
    return Unknown{
        fmt::format("It cannot be told whether the model is past the ratio, since it is so only now and then: it {}. "
                    "Give a smaller "
                    "ratio, or try on an idle machine.",
                    describe(cost_in(seen)))};
  }
  if (seen.verdict != Verdict::kPass || !seen.reference_ran) {
    const std::string reason = seen.failure ? "while it was timed, the runner " + describe(*seen.failure) : seen.remark;
    return Unknown{fmt::format(
        "It cannot be told whether the model is past the ratio: {}. Reduce that failure first, without the ratio.",
        reason)};
  }
  return Passes{.notes = {fmt::format("Measured alone, none of its {} is past the ratio.",
                                      count_of(measured, "distinct kernel"))}};
}

std::string describe_share(double share_of_whole) {
  return fmt::format("In the whole model, that kernel makes up about {:g}% of this cost.", 100 * share_of_whole);
}

std::optional<CostComparison> notice_cost(Checker& checker, const Question& whole, const Judgement& seen) {
  constexpr double kSlack = 0.5;      // A first run says little.
  constexpr double kNoticeable = 10;  // Times the least difference.
  const Side& runner = whole.subject.runner;
  const Side& reference = *whole.other_side();
  const Format& format = *whole.subject.graph.format;
  // Each round would compile again.
  const bool is_dear = format.is_compiled_to_run() || checker.executor().builds().is_slow();
  if (is_dear || seen.reference_costs.run_seconds == 0 || is_interpreter(reference, format)) return std::nullopt;
  CostRatio oracle = {.baseline = reference, .least_scale = kNoticeable, .is_hasty = true};
  for (const Failure::Kind kind : kCostKinds) {
    const CostComparison cost = compare_cost(kind, seen.costs, seen.reference_costs);
    const double ratio = ratio_worth_noticing(kind, runner, reference);
    if (cost.ratio() > kSlack * ratio && cost.runner - cost.reference > oracle.least_scale * terms_of(kind).least)
      oracle.ratios[kind] = ratio;
  }
  if (oracle.ratios.empty()) return std::nullopt;
  checker.set_stage("measuring time and memory");
  try {
    const Judgement measured = Trial(checker.executor(), {whole.subject, oracle, {}, whole.timeout}).run();
    if (measured.is_same() && is_cost(*measured.failure)) return cost_in(measured);
  } catch (const OutOfBudget&) {  // NOLINT(bugprone-empty-catch): what was asked has its answer.
  }
  return std::nullopt;
}

CostHint hint_at(const CostComparison& cost, const Path& model, const FailureOptions& sides,
                 const InputOptions& inputs) {
  Names words = {"biopsy repro", shell_word(model.string()), "-o report"};
  const auto add = [&](std::string_view flag, const Names& values) {
    for (const std::string& value : values) {
      if (!value.empty()) words.push_back(fmt::format("{} {}", flag, shell_word(value)));
    }
  };
  add("--inputs", {inputs.file.string()});
  add("--shape", inputs.shapes);
  add("--dim", inputs.dims);
  add("--range", inputs.ranges);
  add("--convert", sides.converters);
  add("--runner", {sides.runner});
  add("--via", {sides.via});
  add("--reference", {sides.reference});
  // Well clear of both what was seen and of noise.
  const double ratio = std::clamp(std::floor(std::sqrt(cost.ratio())), 2.0, 5.0);
  return {cost, fmt::format("{} {} {:g}", fmt::join(words, " "), terms_of(cost.kind).flag, ratio)};
}

std::optional<EarlyStop> early_stop_for(Executor& executor, const Question& question, const Judgement& seen) {
  constexpr double kLeastBytes = 400e6;
  constexpr double kRoom = 10;
  const Failure& failure = *seen.failure;
  if (!was_stopped(failure) || !is_one_of(failure.phase, "load run")) return std::nullopt;
  EarlyStop stop = {.least = {.bytes = kLeastBytes}};
  if (failure.kind == Failure::Kind::kHang) {
    const bool may_build = failure.phase == "load" && executor.may_use_device(question.subject.runner);
    if (may_build || question.subject.graph.format->is_compiled_to_run()) return std::nullopt;
    // A power of two, so that a resumed search asks the same questions.
    const double seconds =
        std::exp2(std::ceil(std::log2(std::max(kRoom * seconds_for_nothing(executor, question), 1.0))));
    if (kRoom * seconds > question.timeout.seconds) return std::nullopt;
    stop.least = {failure.phase, seconds};
  }
  if (!seen.reference_ran) {
    Question stopped = question;
    stopped.timeout.early_stop = {.least = stop.least, .scale = 2};
    stop.of_others = cutoff_for(stopped, {});
  }
  return stop;
}

}  // namespace biopsy
