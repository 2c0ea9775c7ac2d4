#include "anonymize/weights.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "anonymize/attributes.h"
#include "anonymize/harmless.h"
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

/// Constants that share their bytes share their fate, so each takes the most demanding use among them.
void merge_shared_uses(const Graph& graph, std::vector<Use>& uses) {
  std::map<Bytes, Use> merged;
  for (int pass = 0; pass < 2; ++pass) {
    for (size_t id = 0; id < graph.values.size(); ++id) {
      const auto& data = graph.values[id].data;
      if (!data || data->bytes.empty()) continue;
      Use& use = merged.try_emplace(data->bytes, uses[id]).first->second;
      use = uses[id] = uses[id].role > use.role ? uses[id] : use;
    }
  }
}

class ConstantReplacer {
 public:
  ConstantReplacer(Graph& graph, const DataPolicy& policy, Renamer& renamer, Ledger& ledger)
      : graph_(graph), policy_(policy), renamer_(renamer), ledger_(ledger) {}

  void replace(ValueId id, Tensor& data, const Use& use) {
    const Value& value = graph_.values[id];
    if (data.bytes.empty() && !data.strings) return;
    if (use.role == Role::kOpaque || data.dtype == DType::kUnknown) return handle_opaque(id, data);
    const uint64_t size = storage_size(data.dtype, data.count());
    if (data.bytes.size() < size) {
      fail("the constant {} has only {} bytes of data, too few for its type", describe(graph_, {id}),
           data.bytes.size());
    }
    data.bytes = data.bytes.slice(0, size);  // Anything could hide after the last element.
    if (policy_.keep_weights) return;
    if (policy_.spared.contains(item_key(value))) return keep(id, data, Reason::kSpared);
    if (const auto reason = reason_to_keep(data, use, value.quantization != nullptr)) return keep(id, data, *reason);

    const Bytes old = data.bytes;
    data = replacement(data, range_for(data, use), combine(policy_.seed, value.key), renamer_);
    if (!old.empty()) data.bytes = made_.try_emplace({old, data.dtype}, data.bytes).first->second;
    ledger_.replaced.push_back({id});
  }

 private:
  void keep(ValueId id, const Tensor& data, Reason reason) {
    ledger_.kept.push_back({{id}, reason, searchable_content(data), lone_number(data)});
  }

  void handle_opaque(ValueId id, Tensor& data) {
    if (keeps_opaque(graph_, {id}, policy_.opaque)) return keep(id, data, Reason::kOpaque);
    data.bytes = Bytes::zeros(data.bytes.size());
    ledger_.dropped.push_back({id});
  }

  Graph& graph_;
  const DataPolicy& policy_;
  Renamer& renamer_;
  Ledger& ledger_;
  std::map<std::pair<Bytes, DType>, Bytes> made_;
};

}  // namespace

Ledger replace_data(Graph& graph, const DataPolicy& policy, Renamer& renamer) {
  Ledger ledger;
  const Dataflow flow(graph);  // Edges stay as they are; only data changes below.
  std::vector<Use> uses = find_uses(flow);
  merge_shared_uses(graph, uses);
  const std::vector<bool> done = replace_quantization(graph, flow, uses, policy, ledger);
  ConstantReplacer constants(graph, policy, renamer, ledger);
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (auto& data = graph.values[id].data; data && !done[id]) constants.replace(id, *data, uses[id]);
  }
  replace_attributes(graph, flow, uses, policy, renamer, ledger);
  return ledger;
}

std::optional<Reason> reason_to_keep(const Tensor& data, const Use& use, bool is_quantized) {
  if (data.strings) return std::nullopt;
  if (data.count() == 0) return Reason::kShape;
  if (is_structural(use)) {
    constexpr uint64_t kLongestShape = 16;  // Padding for rank 8.
    const bool is_table = use.role == Role::kSteering || (use.role == Role::kIndex && data.count() > 1);
    const bool plain = is_integer(data.dtype) && data.count() <= kLongestShape && !is_table;
    return plain ? Reason::kShape : Reason::kStructure;
  }
  const bool is_parameter = use.role == Role::kScale || use.role == Role::kZeroPoint;
  if (data.sparsity || is_quantized || use.role == Role::kKernel || is_parameter) return std::nullopt;
  if (data.dtype == DType::kBool) return Reason::kMask;
  if (is_integer(data.dtype) && bit_width(data.dtype) <= 8 && use.role != Role::kMask && data.count() == 1)
    return std::nullopt;
  if (data.number_count() == 1) {
    return is_well_known(data.numbers()[0], data.dtype) ? std::optional(Reason::kWellKnown) : std::nullopt;
  }
  const bool may_be_mask = use.role <= Role::kMask || use.role >= Role::kLowerBound;
  return may_be_mask && is_mask(data) ? std::optional(Reason::kMask) : std::nullopt;
}

Interval range_for(const Tensor& data, Use use) {
  const bool quantized = is_integer(data.dtype) && bit_width(data.dtype) <= 16;
  if (quantized && use.role != Role::kBias && use.role < Role::kNonZero) use.role = Role::kData;
  if (use.role == Role::kFactor && is_float(data.dtype)) use.role = Role::kGain;
  if (use.role == Role::kAddend && is_float(data.dtype)) use.role = Role::kBias;
  if (use.role == Role::kMask) use.role = Role::kData;
  if (use.role == Role::kKernel && use.extent == 0) use.extent = std::llround(std::sqrt(data.count()));
  const bool unexplained = use.role <= Role::kData && is_float(data.dtype);
  return unexplained && data.count() >= kFewestForStatistics ? coarse_range(data) : plausible_range(data.dtype, use);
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
