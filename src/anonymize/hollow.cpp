#include "anonymize/hollow.h"

#include <algorithm>

#include "graph/generate.h"
#include "graph/plausible.h"
#include "graph/roles.h"

namespace biopsy {
namespace {

bool is_table_of_numbers(const Value& value) { return value.data && value.data->number_count() > 1; }

bool holds_weights(const Value& value, const Use& use) {
  if (!is_table_of_numbers(value) || is_structural(use) || has_domain(use) || is_quantization_parameter(use))
    return false;
  return use.role != Role::kMask && use.role != Role::kOpaque && (is_signal(value) || is_trained(use));
}

bool is_all_zeros(const Bytes& bytes) {
  constexpr uint64_t kBlock = 1 << 16;
  for (uint64_t start = 0; start < bytes.size(); start += kBlock) {
    const std::string block = bytes.slice(start, std::min(kBlock, bytes.size() - start)).to_string();
    if (block.find_first_not_of('\0') != std::string::npos) return false;
  }
  return true;
}

}  // namespace

void hollow_out(Graph& graph, const Ledger& ledger) {
  const std::vector<Use> uses = find_uses(Dataflow(graph));
  for (const Ledger::Item& item : ledger.replaced) {
    if (item.value == kNone || !is_table_of_numbers(graph.values[item.value])) continue;
    Value& value = graph.values[item.value];
    const Use& use = uses[item.value];
    Tensor& data = *value.data;
    if (holds_weights(value, use)) {
      data.bytes = Bytes::zeros(data.bytes.size());
    } else if (has_domain(use) || use.role == Role::kScale) {
      const double first = data.numbers(0, 1)[0];
      data.bytes = random_tensor(data.dtype, data.shape, {first, first}, 0).bytes;
    }
  }
  // The first of each, so that a bias's scale is still the product of the other two.
  for (const Ledger::Item& item : ledger.rescaled) {
    auto& quantization = graph.values[item.value].quantization;
    if (!quantization || quantization->scales.empty()) continue;
    Quantization flat = *quantization;
    std::ranges::fill(flat.scales, quantization->scales[0]);
    quantization = std::make_shared<const Quantization>(std::move(flat));
  }
}

void refill(Graph& graph, uint64_t seed) {
  // This spares a model with real weights the walk below.
  constexpr uint64_t kSample = 64;
  const auto starts_with_zeros = [](const Value& value) {
    return is_table_of_numbers(value) && is_all_zeros(Bytes(value.data->bytes.head(kSample)));
  };
  if (std::ranges::none_of(graph.values, starts_with_zeros)) return;

  const std::vector<Use> uses = find_uses(Dataflow(graph));
  std::vector<ValueId> empty;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (!holds_weights(graph.values[id], uses[id])) continue;
    if (is_all_zeros(graph.values[id].data->bytes)) {
      empty.push_back(id);
    } else if (is_trained(uses[id])) {
      return;
    }
  }
  if (std::ranges::none_of(empty, [&](ValueId id) { return is_trained(uses[id]); })) return;
  for (const ValueId id : empty) {
    Tensor& data = *graph.values[id].data;
    const Interval range = plausible_range(data.dtype, {});
    data.bytes = random_tensor(data.dtype, data.shape, range, combine(seed, graph.values[id].key)).bytes;
  }
}

}  // namespace biopsy
