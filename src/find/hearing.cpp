#include "find/hearing.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "anonymize/public_text.h"
#include "base/text.h"
#include "oracle/outputs.h"

namespace biopsy {
namespace {

enum class Agreement : uint8_t { kNotHeard, kAgrees, kDiffers };

/// Of the question's runner with the witness. It takes every output to agree.
Agreement agreement(Checker& checker, const Question& question, const Side& witness) {
  const Judgement seen = checker.ask(put_to(witness, question));
  if (seen.is_same()) return Agreement::kDiffers;
  const bool is_complete = seen.verdict == Verdict::kPass && seen.reference_ran && seen.unjudged.empty();
  return is_complete ? Agreement::kAgrees : Agreement::kNotHeard;
}

std::string introduction(const Side& side, Executor& executor, const Side& runner) {
  if (!side.builtin) return "a witness of the user's own";
  if (side.builtin->is_specification) {
    return side.to_string() + (side.keys.empty() ? " (biopsy's NumPy code, written from the specification)"
                                                 : " (the function body in the standard)");
  }
  const std::string runtime = public_version(executor.start(side).runtime);
  return side.name == runner.name && side.python == runner.python ? side.shareable()
                                                                  : fmt::format("{} ({})", side.shareable(), runtime);
}

}  // namespace

Question put_to(const Side& witness, Question question) {
  Closeness closeness = closeness_of(question);
  closeness.rounding = Closeness::Rounding::kMeasuredOnTop;
  question = question.for_mismatch();
  question.oracle = Reference{witness, closeness};
  question.sought.margin = 1;
  return question;
}

Hearing hear(Checker& checker, Witnesses& witnesses, const Question& accusation, bool in_full) {
  const Graph& graph = accusation.subject.graph;
  const Side& accuser = *accusation.other_side();
  Hearing hearing = {.with_accuser = {accuser}};
  Trust best = witnesses.find(accuser)->trust_in(graph);
  Trust best_dissent = Trust::kNone;
  for (Witness& witness : witnesses.all()) {
    if (&witness == witnesses.find(accuser)) continue;
    if (!in_full && (best == Trust::kSpecified || witness.trust_in(graph) < best)) continue;
    const auto shares_with = [&](const Side& side) { return witnesses.share_kernels(witness.side(), side, graph); };
    // Another release may have another kernel, which shows if it disagrees.
    const bool is_accused = shares_with(accusation.subject.runner);
    if ((is_accused && !witness.is_named()) || !witness.can_judge(graph, Trust::kHint)) continue;
    const Agreement with_accuser = agreement(checker, accusation.on(accuser), witness.side());
    if (with_accuser == Agreement::kAgrees && std::ranges::none_of(hearing.with_accuser, shares_with)) {
      hearing.with_accuser.push_back(witness.side());
      best = std::max(best, witness.trust_in(graph));
    }
    if (with_accuser != Agreement::kDiffers) continue;
    const bool is_with_runner = agreement(checker, accusation, witness.side()) == Agreement::kAgrees;
    if (is_with_runner && is_accused) continue;
    (is_with_runner ? hearing.with_runner : hearing.with_neither).push_back(witness.side());
    best_dissent = std::max(best_dissent, witness.trust_in(graph));
  }
  hearing.is_verdict = (best >= Trust::kVetted || hearing.with_accuser.size() > 1) && best > best_dissent;
  return hearing;
}

Review review_reference(Checker& checker, Witnesses& witnesses, const Question& mismatch) {
  using enum Review::Result;
  const Graph& graph = mismatch.subject.graph;
  const Reference* reference = mismatch.reference();
  // A reference that exposes its values cannot be run as a runner.
  if (reference == nullptr || reference->exposes_values || !mismatch.seeks(Failure::Kind::kMismatch)) return {};
  Question of_reference = mismatch.on(reference->side);
  of_reference.subject.earlier.clear();
  // It may have been fed for the runner's precision, which also says how close is close.
  of_reference.subject.runner.precision = precision_of(mismatch);
  for (Witness& witness : witnesses.all()) {
    if (!witness.can_judge(graph, Trust::kVetted)) continue;
    if (witnesses.share_kernels(witness.side(), reference->side, graph)) continue;
    const Agreement with_reference = agreement(checker, of_reference, witness.side());
    if (with_reference == Agreement::kAgrees) return {kUpheld, witness.side()};
    if (with_reference == Agreement::kNotHeard) continue;
    const Agreement with_runner = agreement(checker, mismatch, witness.side());
    if (with_runner != Agreement::kNotHeard)
      return {with_runner == Agreement::kAgrees ? kRunnerIsRight : kBothAreWrong, witness.side()};
  }
  return {};
}

std::vector<std::string> describe(const Hearing& hearing, Executor& executor, const Side& runner) {
  std::vector<std::string> lines;
  const auto add = [&](std::string_view heading, const std::vector<Side>& sides) {
    std::vector<std::string> names;
    names.reserve(sides.size());
    for (const Side& side : sides) names.push_back(introduction(side, executor, runner));
    if (!names.empty()) lines.push_back(fmt::format("{}: {}.", heading, fmt::join(names, "; ")));
  };
  add(hearing.is_verdict ? "Witnesses for the expected values, with other kernels than the runner's"
                         : "Against the runner",
      hearing.with_accuser);
  add(hearing.is_verdict ? "Of lower rank, and with the runner" : "With the runner", hearing.with_runner);
  add(hearing.is_verdict ? "Of lower rank, and with neither" : "With neither", hearing.with_neither);
  return lines;
}

std::string describe(const Review& review) {
  const std::string witness = review.witness.shareable() + ", an independent witness,";
  switch (review.result) {
    case Review::Result::kUnheard: return "";
    case Review::Result::kUpheld: return witness + " agrees with the reference.";
    case Review::Result::kRunnerIsRight:
      return witness + " agrees with the runner, so it is the reference that is wrong.";
    case Review::Result::kBothAreWrong: return witness + " agrees with neither, so the reference is wrong too.";
  }
  std::unreachable();
}

}  // namespace biopsy
