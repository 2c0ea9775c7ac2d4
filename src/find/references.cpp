#include "find/references.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/text.h"

namespace biopsy {
namespace {

/// How the reference departs from the expected outputs, if it does.
std::optional<std::string> departure(Checker& checker, const std::vector<Case>& samples,
                                     const std::vector<Arrays>& expected, const Criterion& criterion) {
  Criterion partial = criterion.for_mismatch();
  partial.skips_missing = true;
  partial.slower_than.reset();
  for (size_t i = 0; i < samples.size(); ++i) {
    const Judgement seen = checker.weigh(samples[i], partial, {.outputs = expected[i]});
    if (seen.reference_failure) return describe(*seen.reference_failure);
    for (const ComparedOutput& output : seen.outputs) {
      const Difference& found = output.difference;
      if (found.kind == Difference::Kind::kShape) {
        return fmt::format("gives {} for {}, and not {}", to_string(output.expected.type()), quote(output.name),
                           to_string(output.actual.type()));
      }
      if (seen.is_same() && found.wrong > 0) {
        return fmt::format("differs in {} of the {} values of {}", found.wrong, found.count, quote(output.name));
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::expected<RunnerSpec, std::string> start_second_opinion(Executor& executor, const RunnerSpec& runner,
                                                            const Format& format) {
  const std::vector<RunnerSpec> choices = second_opinions_for(runner, format);
  if (choices.empty()) return std::unexpected(fmt::format("there is none for {} models", format.name()));
  for (const RunnerSpec& choice : choices) {
    try {
      executor.start(choice);
      return choice;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The next interpreter may have it.
    }
  }
  return std::unexpected(fmt::format("{0} is not installed; `{1} -m pip install {0}` adds it",
                                     choices[0].builtin->package, choices[0].python));
}

std::expected<Criterion, std::string> reference_that_gives(Checker& checker, const std::vector<Case>& samples,
                                                           const std::vector<Arrays>& expected, Criterion criterion,
                                                           bool is_chosen) {
  checker.set_stage("choosing the reference");
  std::vector<std::string> reasons;
  const auto gives_them = [&] {
    const auto reason = departure(checker, samples, expected, criterion);
    if (reason && !criterion.exposes_values) reasons.push_back(criterion.reference->to_string() + " " + *reason);
    return !reason;
  };
  if (criterion.reference && gives_them()) return criterion;
  if (criterion.reference && !is_chosen) {
    criterion.exposes_values = true;
    if (gives_them()) return criterion;
    criterion.exposes_values = false;
  }
  if (!is_chosen) {
    const auto second = start_second_opinion(checker.executor(), samples[0].runner, *samples[0].graph.format);
    if (second) {
      criterion.reference = *second;
      if (gives_them()) return criterion;
    } else {
      reasons.push_back("as for a second opinion, " + second.error());
    }
  }
  return std::unexpected(fmt::format(
      "No reference gives the expected outputs: {}. So the fault may lie in the export, and not in a runtime. Check "
      "that the outputs belong to these inputs, loosen --rtol and --atol, or name another runner with --reference.",
      fmt::join(reasons, "; ")));
}

RunnerSpec recorder_for(const RunnerSpec& runner, const Criterion& criterion, const Format& format) {
  if (!criterion.reference) return runner;
  if (!is_second_opinion(*criterion.reference, format)) return *criterion.reference;
  const RunnerSpec usual = reference_for(runner, "", format);
  return usual.name == runner.name ? usual : *criterion.reference;
}

}  // namespace biopsy
