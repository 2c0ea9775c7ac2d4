#include "find/references.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/text.h"
#include "oracle/outputs.h"

namespace biopsy {
namespace {

/// How the reference departs from the expected outputs, if it does.
std::optional<std::string> departure(Checker& checker, const Question& question, const std::vector<Case>& samples,
                                     const std::vector<Arrays>& expected) {
  for (size_t i = 0; i < samples.size(); ++i) {
    // The outputs do not come from the runner, so its precision is no excuse.
    const Judgement seen =
        checker.judge_outputs(question.about(samples[i].on(*question.other_side())), {.outputs = expected[i]});
    if (const auto& failure = seen.reference_failure) return describe(*failure) + " " + quote(failure->message);
    if (seen.outputs.empty() && !seen.unjudged.empty()) return "leaves them open";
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

std::expected<Reference, Unknown> reference_that_gives(Checker& checker, const Question& open,
                                                       const std::vector<Case>& samples,
                                                       const std::vector<Arrays>& expected, Witnesses* witnesses) {
  checker.set_stage("choosing the reference");
  std::vector<std::string> reasons;
  Question question = open.for_mismatch();
  const auto gives_them = [&](const Side& side, bool exposes_values) {
    question.oracle = Reference{side, closeness_of(open), exposes_values};
    const auto reason = departure(checker, question, samples, expected);
    if (reason && !exposes_values) reasons.push_back(side.to_string() + " " + *reason);
    return !reason;
  };
  const Side* usual = open.other_side();
  if (usual != nullptr && (gives_them(*usual, false) || (witnesses != nullptr && gives_them(*usual, true)))) {
    return *question.reference();
  }
  for (Witness& witness : witnesses != nullptr ? std::span(witnesses->all()) : std::span<Witness>()) {
    const bool is_tried = usual != nullptr && witness.side().to_string() == usual->to_string() && !witness.is_named();
    if (is_tried || witness.trust_in(samples[0].graph) == Trust::kNone) continue;
    // The runner's own outputs would clear it of anything.
    if (!witness.start() || witness.side().identity() == samples[0].runner.identity()) continue;
    if (gives_them(witness.side(), false)) return *question.reference();
  }
  return std::unexpected(Unknown{fmt::format(
      "No reference gives the expected outputs: {}. So the fault may lie in the export, and not in a runtime. Check "
      "that the outputs belong to these inputs, loosen --rtol and --atol, or name another runner with --reference.",
      fmt::join(reasons, "; "))});
}

std::optional<std::expected<Reference, Unknown>> stand_in_if_model_is_ignored(Checker& checker, Question open,
                                                                              const std::vector<Case>& samples,
                                                                              Witnesses& witnesses) {
  Executor& executor = checker.executor();
  if (open.reference() == nullptr || open.reference()->side.builtin) return std::nullopt;
  std::vector<Arrays> outputs;
  for (const Case& sample : samples) {
    const ScratchFolder folder(executor.scratch());
    const CaseFiles files = {folder.path() / ("empty" + std::string(sample.graph.format->extension())),
                             folder.path() / "inputs.npz"};
    write_file(files.model, Bytes());
    write_npz(files.inputs, input_arrays(sample.graph, sample.values));
    Outcome outcome = executor.run(sample, files, open.reference()->side, {.timeout_seconds = open.timeout.seconds});
    if (outcome.failure || outcome.outputs.empty()) return std::nullopt;
    outputs.push_back(std::move(outcome.outputs));
  }
  const Format& format = *samples[0].graph.format;
  if (format.default_reference().empty()) return std::nullopt;
  open.reference()->side = reference_for(samples[0].runner, "", format);
  return reference_that_gives(checker, open, samples, outputs, &witnesses);
}

Side recorder_for(const Question& question, const Format& format) {
  const Side& runner = question.subject.runner;
  const Side* reference = question.other_side();
  if (reference == nullptr) return runner;
  if (!is_interpreter(*reference, format)) return *reference;
  const Side usual = reference_for(runner, "", format);
  return usual.name == runner.name ? usual : *reference;
}

std::string name_beside(Executor& executor, const Side& side, const Side* other) {
  if (other == nullptr || other->to_string() != side.to_string()) return side.to_string();
  const std::string runtime = executor.start(side).runtime;
  return fmt::format("{} ({})", side.to_string(), runtime != executor.start(*other).runtime ? runtime : side.python);
}

}  // namespace biopsy
