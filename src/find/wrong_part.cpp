#include "find/wrong_part.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/text.h"
#include "find/effect.h"
#include "find/part_kinds.h"

namespace biopsy {
namespace {

using Result = Surveyed::Result;

/// Where results are large, an early node that is wrong should not have to wait for all the others.
ptrdiff_t parts_in_a_round(const Case& whole, std::span<const Part> parts) {
  constexpr uint64_t kMostBytes = 256 << 20;
  size_t count = 0;
  for (uint64_t bytes = 0; count < parts.size() && bytes < kMostBytes; ++count) {
    for (const ValueId id : parts[count].outputs) {
      const auto found = whole.values.find(whole.graph.values[id].key);
      if (found != whole.values.end()) bytes += found->second.tensor.bytes.size();
    }
  }
  return static_cast<ptrdiff_t>(count);
}

/// A part that has gone wrong in a batch, if it does so alone.
std::optional<Fails> fails_alone(Checker& checker, const Question& question, const Dataflow& flow, const Part& part) {
  constexpr uint64_t kTries = 5;  // It has gone wrong once already, so it may be flaky.
  if (part.outputs.empty()) return std::nullopt;
  Fails fails = {question.about(side_by_side(question.subject, flow, {&part}))};
  for (const NodeId id : part.nodes) fails.nodes.push_back(flow.graph().nodes[id].key);
  if (!fails.question.subject.is_fed()) return std::nullopt;
  for (uint64_t repeat = 0; repeat < (part.nodes.size() == 1 ? kTries : 1); ++repeat) {
    fails.judgement = checker.ask(fails.question, repeat);
    if (!fails.judgement.is_same()) continue;
    if (repeat > 0) fails.failure_rate = checker.measure_failure_rate(fails.target());
    return fails;
  }
  return std::nullopt;
}

}  // namespace

JudgedParts judge_parts(Checker& checker, const RecordedModel& model, const RecordedModel::Region& region,
                        const std::vector<Part>& parts, const Reference& oracle,
                        const std::function<bool(Fails&)>& is_upheld) {
  constexpr int kMostOfOneOperator = 2;
  Question question = region.question;
  question.oracle = oracle;
  JudgedParts judged = {.results = std::vector(parts.size(), Result::kLeftOut)};
  size_t surveyed = 0;
  const auto survey_more = [&] {
    const auto first = parts.begin() + static_cast<ptrdiff_t>(surveyed);
    const std::vector<Part> some(first, first + parts_in_a_round(question.subject, {first, parts.end()}));
    for (const Surveyed& seen : survey(checker, question, region.flow, some)) judged.results[surveyed++] = seen.result;
  };

  std::map<std::string, int> tried;
  for (const Result doubt : {Result::kWrong, Result::kSignedZero}) {
    // The readers' operands would not be exact.
    if (doubt == Result::kSignedZero && oracle.closeness.has_exact_operands) break;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (i == surveyed) survey_more();
      const Part& part = parts[i];
      Result& result = judged.results[i];
      if (result != doubt || ++tried[region.flow.graph().nodes[part.nodes[0]].op] > kMostOfOneOperator) continue;
      std::optional<Fails> fails =
          fails_alone(checker, question, region.flow, doubt == Result::kWrong ? part : with_readers(region.flow, part));
      if (!fails) result = Result::kRight;
      if (!fails || (is_upheld && !is_upheld(*fails))) continue;
      if (&region == &model.main()) fails->changes_outputs = changes_outputs(checker, model, *fails);
      const bool may_matter = fails->changes_outputs != false;
      if (may_matter || !judged.fails) judged.fails = std::move(fails);
      if (may_matter) return judged;
    }
  }
  return judged;
}

std::optional<Fails> first_wrong_part(Checker& checker, const RecordedModel& model, const RecordedModel::Region& region,
                                      const std::vector<Part>& parts, const Reference& oracle, Passes& passes) {
  const Graph& graph = region.flow.graph();
  JudgedParts judged = judge_parts(checker, model, region, parts, oracle);
  std::set<std::string> left_out;
  for (const auto& [part, result] : std::views::zip(parts, judged.results)) {
    if (result == Result::kLeftOut) {
      left_out.insert(printable(graph.nodes[part.nodes[0]].op));
      continue;
    }
    for (const NodeId id : part.nodes) passes.nodes.insert(graph.nodes[id].key);
  }
  if (!left_out.empty()) {
    passes.notes.push_back(fmt::format("{} could not be run alone with {}: {}.",
                                       count_of(std::ranges::count(judged.results, Result::kLeftOut), "node"),
                                       oracle.side.to_string(),
                                       list_of(std::vector(left_out.begin(), left_out.end()))));
  }
  return std::move(judged.fails);
}

}  // namespace biopsy
