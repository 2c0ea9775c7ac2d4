#include "explain/guilt.h"

#include <algorithm>

#include "base/error.h"
#include "exec/converters.h"

namespace biopsy {
namespace {

/// A converter may write what is right, and meet a bug of the runtime with it.
bool is_right_by_specification(Search& search, const Question& target, const Side& converted) {
  const std::vector<BuiltinRunner> runners = converted.converters.back().writes->runners();
  const auto specification = std::ranges::find(runners, true, &BuiltinRunner::is_specification);
  if (specification == runners.end() || !target.seeks(Failure::Kind::kMismatch)) return false;
  Side witness = Side::parse(std::string(specification->name), *converted.converters.back().writes);
  try {
    witness = start_beside(search.executor(), converted.python, witness);
  } catch (const Error&) {
    return false;
  }
  witness.converters = converted.converters;
  witness.precision = converted.precision;
  const Judgement seen = search.settle(for_cure(target.on(witness)));
  return seen.verdict == Verdict::kPass && seen.unjudged.empty();
}

/// The first after which the model fails in the default reference.
std::optional<size_t> guilty_converter(Search& search, const Question& target, const Failure& failure) {
  const Side& side = target.subject.runner;
  const size_t count = side.converters.size();
  const bool converter_has_ended = failure.phase == "convert";
  if (converter_has_ended && count == 1) return 0;
  // A model that fails without converters too is none of their doing.
  if (!converter_has_ended && (target.other_side() == nullptr || target.seeks(Failure::Kind::kNonFinite))) return {};
  for (size_t step = 0; step < count; ++step) {
    search.set_stage("trying the converters one by one");
    Side prefix = up_to_converter(search.executor(), side, step + 1);
    prefix.precision = side.precision;
    const Judgement seen = search.settle(target.on(prefix));
    if (seen.is_same()) return is_right_by_specification(search, target, prefix) ? std::nullopt : std::optional(step);
    // An invalid model may make the next converter fail, or the runner in other words.
    if (seen.failure && seen.failure->phase == "load" && !failure.phase.empty()) return step;
  }
  return std::nullopt;
}

}  // namespace

Variations variations_of_guilty_part(Search& search, const Question& target, const Failure& failure) {
  const Side& side = target.subject.runner;
  const std::optional<size_t> step = guilty_converter(search, target, failure);
  Variations variations = search.executor().variations(side.part(step));
  variations.step = step;
  return variations;
}

}  // namespace biopsy
