#include "oracle/question.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/hash.h"
#include "exec/precision.h"

namespace biopsy {
namespace {

// Each is taken apart by a structured binding, so a field that is added does not compile until it is in the key.

std::string key_of(const Closeness& closeness) {
  const auto& [rtol, atol, rounding, arithmetic, has_exact_operands] = closeness;
  const auto [floats, quantized_nodes, on_the_fly, of_sides, of_closeness] = arithmetic.value_or(Arithmetic{});
  return fmt::format("{} {} {} {} {} {} {} {}", rtol.value_or(-1), atol.value_or(-1), std::to_underlying(rounding),
                     arithmetic.has_value(), std::to_underlying(floats), quantized_nodes, on_the_fly,
                     has_exact_operands);
}

std::string key_of(const Precision& precision) {
  const auto& [bits, has_float16_range, rounds_sums, quantizes, statement] = precision;
  return fmt::format("{} {} {}{}", bits, has_float16_range, rounds_sums, quantizes ? " quantized" : "");
}

std::string key_of(const NoOracle& /*oracle*/) { return ""; }

std::string key_of(const Reference& oracle) {
  const auto& [side, closeness, exposes_values] = oracle;
  return fmt::format("{} {} {}", side.identity(), key_of(closeness), exposes_values);
}

std::string key_of(const ExpectedOutputs& oracle) {
  const auto& [outputs, closeness] = oracle;
  std::string key = key_of(closeness);
  for (const auto& [name, datum] : outputs) key += fmt::format(" {:?} {}", name, fingerprint(datum));
  return key;
}

std::string key_of(const CheckCommand& oracle) {
  const auto& [codes, patterns] = oracle;
  return fmt::format("{} {}", codes, patterns ? patterns->texts() : std::vector<std::string>{});
}

std::string key_of(const CostRatio& oracle) {
  const auto& [baseline, ratios, least_scale, is_hasty] = oracle;
  std::string key = fmt::format("{} {} {}", baseline.identity(), least_scale, is_hasty);
  for (const auto& [kind, ratio] : ratios) key += fmt::format(" {} {}", to_string(kind), ratio);
  return key;
}

std::string key_of(const EarlyStop& stop) {
  const auto& [least, of_others, scale] = stop;
  return fmt::format(" {} {} {} {} {} {}", least.phase, least.seconds, least.bytes, of_others.seconds, of_others.bytes,
                     scale);
}

/// The mask follows from the original model, to which a whole journal belongs.
std::string key_of(const Sought& sought) {
  const auto& [kinds, signature, inputs, margin, mask] = sought;
  return fmt::format("{} {:?} {} {}", kinds | std::views::transform(std::to_underlying<Failure::Kind>), signature,
                     std::to_underlying(inputs), margin);
}

}  // namespace

Question Question::for_mismatch() const {
  Question result = *this;
  result.sought.kinds = {Failure::Kind::kMismatch};
  result.sought.signature.clear();
  result.sought.inputs = Sought::Inputs::kVouchedFor;
  return result;
}

const Side* Question::other_side() const {
  if (const auto* cost = std::get_if<CostRatio>(&oracle)) return &cost->baseline;
  return reference() != nullptr ? &reference()->side : nullptr;
}

Precision precision_of(const Question& question) {
  Precision precision = question.subject.runner.precision;
  const Side* other = question.other_side();
  if (other == nullptr || !other->precision.is_reduced()) return precision;
  if (other->precision.statement != precision.statement) {
    precision.statement += (precision.statement.empty() ? "" : " ") + ("The reference: " + other->precision.statement);
  }
  return coarser(precision, other->precision);
}

uint64_t fingerprint(const Question& question) {
  const auto& [subject, oracle, sought, timeout] = question;
  // Unless a hang is sought, a run that meets the timeout has no answer.
  const double seconds = question.seeks(Failure::Kind::kHang) ? timeout.seconds : 0;
  const std::string of_oracle = std::visit([](const auto& kind) { return key_of(kind); }, oracle);
  return hash_text(
      fmt::format("{} {} {} {} {} {}{}", subject.runner.identity(), key_of(precision_of(question)), oracle.index(),
                  of_oracle, key_of(sought), seconds, timeout.early_stop ? key_of(*timeout.early_stop) : ""),
      fingerprint(subject));
}

}  // namespace biopsy
