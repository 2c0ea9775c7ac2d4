#include "anonymize/weights.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "anonymize/attributes.h"
#include "anonymize/constants.h"
#include "anonymize/quantization.h"
#include "anonymize/sparsity.h"
#include "base/error.h"
#include "graph/generate.h"
#include "graph/plausible.h"
#include "graph/roles.h"
#include "graph/statistics.h"

namespace biopsy {
namespace {

using Reason = Ledger::Reason;

double nearest_power_of_two(double size) { return size > 0 ? std::exp2(std::round(std::log2(size))) : 0; }

/// A model that was scrambled before must get other numbers, or the audit could not tell them from the old ones.
uint64_t seed_for(const Graph& graph, uint64_t seed) {
  for (const Value& value : graph.values) {
    if (is_numbered_name(value.name)) seed = hash_text(value.name, seed);
  }
  return seed;
}

/// Zeros and ones, with both in every row, since a row that is shut throughout gives NaN in a softmax.
Tensor stand_in_mask(const Tensor& mask, uint64_t seed) {
  constexpr uint64_t kMostInMemory = 1 << 22;
  if (mask.count() == 1) return Tensor::filled(mask.dtype, mask.shape, 1);
  if (mask.count() > kMostInMemory) return random_tensor(mask.dtype, mask.shape, {0, 1}, seed);
  Random random(seed);
  std::vector<double> numbers(mask.number_count());
  for (double& number : numbers) number = static_cast<double>(random.below(2));
  const uint64_t row = mask.shape.back() > 1 ? mask.shape.back() : numbers.size();
  for (uint64_t start = 0; start < numbers.size(); start += row) numbers[start + 1] = 1 - numbers[start];
  return Tensor::of_numbers(mask.dtype, mask.shape, numbers);
}

/// Indices within their table. Where the old ones were negative or past its end, which a failure may need, so is one.
Tensor stand_in_indices(const Tensor& old, const Readings& readings, uint64_t seed, Renamer& renamer) {
  Interval range = *readings.in_range;
  range.low = std::max(range.low, std::min(range.high, 0.0));  // Not every runtime counts from the end.
  constexpr double kExactInAnyFloat = 256;
  if (is_float(old.dtype)) range.high = std::min(range.high, std::max(range.low, kExactInAnyFloat));
  Tensor result = replacement(old, range, seed, renamer);
  if (readings.as_term || bit_width(old.dtype) < 8) return result;
  const Statistics figures = sampled_statistics(old);
  const auto size = static_cast<double>(readings.table_size);
  std::vector<double> planted;
  if (size > 0 && (figures.high >= size || figures.low < -size)) planted.push_back(size);
  if (figures.low < 0) planted.push_back(-1);
  return starting_with(std::move(result), std::move(planted));
}

}  // namespace

Ledger replace_data(Graph& graph, const DataPolicy& policy, Renamer& renamer) {
  DataPolicy seeded = policy;
  seeded.seed = seed_for(graph, policy.seed);
  split_constants(graph, seeded);
  const Dataflow flow(graph);  // Edges stay as they are; only data changes below.
  const std::vector<Readings> readings = find_readings(flow).values;
  std::vector<Use> uses(readings.size());
  std::ranges::transform(readings, uses.begin(), &Readings::data_use);
  Ledger ledger;
  const std::vector<bool> done = replace_quantization(graph, flow, uses, seeded, ledger);
  replace_constants(graph, flow, readings, done, seeded, renamer, ledger);
  replace_attributes(graph, flow, readings, seeded, renamer, ledger);
  return ledger;
}

std::optional<Reason> settle(const Fate& fate, const Graph& graph, const Ledger::Item& item, OpaquePolicy policy,
                             Ledger& ledger) {
  if (fate.kind == Fate::Kind::kReplace) return std::nullopt;
  if (fate.kind != Fate::Kind::kAsk) return fate.reason;
  if (policy == OpaquePolicy::kKeep) return Reason::kOpaque;
  if (policy == OpaquePolicy::kRefuse) {
    const std::string what = describe(graph, item);
    throw OpaqueContent(what + ", which also decides shapes or control flow,",
                        what +
                            " may have been learned, but it also decides shapes or control flow, so new values could "
                            "break the model. Keep it as it is with --opaque keep, or replace it with --opaque drop");
  }
  ledger.dropped.push_back(item);
  return std::nullopt;
}

Tensor stand_in_constant(const Tensor& data, const Readings& readings, uint64_t seed, Renamer& renamer) {
  if (data.strings || data.sparsity) {
    return replacement(data, readings.in_range.value_or(range_for(data, readings.data_use)), seed, renamer);
  }
  if (readings.in_range) return stand_in_indices(data, readings, seed, renamer);
  if (data.dtype == DType::kBool || readings.data_use.role == Role::kMask) return stand_in_mask(data, seed);
  return replacement(data, range_for(data, readings.data_use), seed, renamer);
}

Interval range_for(const Tensor& data, Use use) {
  const bool quantized = is_integer(data.dtype) && bit_width(data.dtype) <= 16;
  const bool limits_integers =
      use.role == Role::kBias || has_domain(use) || is_quantization_parameter(use) || is_structural(use);
  if (quantized && !limits_integers) use.role = Role::kData;
  if (use.role == Role::kFactor && is_float(data.dtype)) use.role = Role::kGain;
  if (use.role == Role::kAddend && is_float(data.dtype)) use.role = Role::kBias;
  if (use.role == Role::kMask) use.role = Role::kData;
  if (use.role == Role::kKernel && use.extent == 0) use.extent = std::llround(std::sqrt(data.count()));
  const bool keeps_spread = is_unexplained(use) && is_float(data.dtype) && data.count() >= kFewestForStatistics;
  return keeps_spread ? coarse_range(data) : plausible_range(data.dtype, use);
}

Tensor replacement(const Tensor& tensor, Interval range, uint64_t seed, Renamer& renamer) {
  Tensor result = random_tensor(tensor.dtype, tensor.shape, range, seed);
  if (tensor.strings) {
    std::vector<std::string> words = *tensor.strings;
    for (const std::string& word : words) renamer.reserve(word);
    for (std::string& word : words) word = renamer.rename(NameKind::kWord, word);
    result = Tensor::of_strings(tensor.shape, std::move(words));
  }
  if (tensor.sparsity) result.sparsity = std::make_shared<const Sparsity>(redraw(*tensor.sparsity, mix(seed)));
  return result;
}

Interval coarse_range(const Tensor& tensor) {
  const Statistics figures = sampled_statistics(tensor);
  // The floor keeps the mean coarse where the numbers are all nearly equal.
  const double spread = nearest_power_of_two(std::max(figures.spread, std::abs(figures.mean) / 4));
  if (spread == 0 || !std::isfinite(spread)) return {0, 0};
  const double mean = std::round(figures.mean / spread) * spread;
  return {mean - std::numbers::sqrt3 * spread, mean + std::numbers::sqrt3 * spread};
}

bool keeps_opaque(const Graph& graph, const Ledger::Item& item, OpaquePolicy policy) {
  if (policy == OpaquePolicy::kRefuse) throw OpaqueContent(describe(graph, item));
  return policy == OpaquePolicy::kKeep;
}

}  // namespace biopsy
