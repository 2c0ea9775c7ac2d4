#include "oracle/noise.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "anonymize/harmless.h"
#include "base/hash.h"
#include "graph/roles.h"

namespace biopsy {
namespace {

constexpr float kAnything = std::numeric_limits<float>::infinity();

/// Computed as it is read, so that weights stay on disk.
class PerturbedNumbers final : public ByteSource {
 public:
  PerturbedNumbers(Tensor tensor, double share, uint64_t seed)
      : tensor_(std::move(tensor)), share_(share), seed_(seed) {}

  void read(uint64_t offset, std::span<char> out) const override {
    const uint64_t width = bit_width(part_type(tensor_.dtype)) / 8;
    while (!out.empty()) {
      const uint64_t first = offset / width;
      const std::string made = block_from(first);
      const uint64_t skipped = offset - first * width;
      const uint64_t taken = std::min<uint64_t>(out.size(), made.size() - skipped);
      std::memcpy(out.data(), made.data() + skipped, taken);
      out = out.subspan(taken);
      offset += taken;
    }
  }

 private:
  std::string block_from(uint64_t first) const {
    std::vector<double> numbers = read_block(tensor_, first);
    const double largest = range_of(tensor_.dtype).high;
    for (size_t i = 0; i < numbers.size(); ++i) {
      double& number = numbers[i];
      // A one may be a mask's, which a cast to an integer would turn into a zero.
      if (std::abs(number) == 1 || !std::isfinite(number)) continue;
      const double draw = static_cast<double>(static_cast<int64_t>(mix(seed_ + first + i))) * 0x1p-63;
      number = std::clamp(number * (1 + draw * share_), -largest, largest);
    }
    if (tensor_.dtype != DType::kFloat32) return Tensor::of_numbers(tensor_.dtype, {}, numbers).bytes.to_string();
    const std::vector<float> floats(numbers.begin(), numbers.end());
    return {reinterpret_cast<const char*>(floats.data()), floats.size() * sizeof(float)};
  }

  Tensor tensor_;
  double share_;
  uint64_t seed_;
};

/// For each value, whether it reaches a node that rounds. One that does not needs no tolerance, and perturbing it would
/// only hide a wrong tie.
std::vector<bool> find_rounded_values(const Dataflow& flow) {
  const Graph& graph = flow.graph();
  std::vector<bool> is_rounded(graph.values.size());
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) is_rounded[id] = flow.owner(id) != kMainRegion;
  for (const NodeId id : flow.topological_order(kMainRegion) | std::views::reverse) {
    const auto goes_on_to_be = [&](ValueId result) { return result != kNone && is_rounded[result]; };
    if (flow.facts(id).exact && std::ranges::none_of(graph.nodes[id].outputs, goes_on_to_be)) continue;
    for (const ValueId value : flow.reads(id)) is_rounded[value] = true;
  }
  return is_rounded;
}

bool is_chosen_number(const Tensor& data) {
  return data.number_count() == 1 && is_well_known(data.numbers()[0], data.dtype);
}

void add_changes(const Tensor& expected, const Tensor& perturbed, std::span<float> changes) {
  if (expected.strings && perturbed.strings) {
    for (size_t i = 0; i < changes.size(); ++i) {
      if (expected.strings->at(i) != perturbed.strings->at(i)) changes[i] = kAnything;
    }
    return;
  }
  for (uint64_t first = 0; first < expected.number_count(); first += kBlockOfNumbers) {
    const std::vector<double> before = read_block(expected, first);
    const std::vector<double> after = read_block(perturbed, first);
    for (size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
      if (before[i] == after[i] || (std::isnan(before[i]) && std::isnan(after[i]))) continue;
      const double change = std::abs(before[i] - after[i]);
      const bool fits = change <= std::numeric_limits<float>::max();  // A NaN does not.
      changes[first + i] = fits ? std::max(changes[first + i], static_cast<float>(change)) : kAnything;
    }
  }
}

/// Two draws may both happen to leave a number nearly where it was, so each is also allowed the typical change.
void add_typical_change(const Tensor& expected, std::span<float> changes) {
  // An attention mask's fill would set the scale for the scores beside it.
  constexpr double kLeastFill = 1e4;
  // Where fewer numbers move, those are flipped decisions, which say nothing of the others.
  constexpr size_t kOneIn = 10;
  std::vector<bool> is_fill;
  std::array<std::vector<float>, 2> moved;
  std::array<size_t, 2> counts{};
  for (uint64_t first = 0; first < expected.number_count(); first += kBlockOfNumbers) {
    for (const double number : read_block(expected, first)) {
      const float change = changes[is_fill.size()];
      const size_t kind = std::abs(number) >= kLeastFill ? 1 : 0;
      is_fill.push_back(kind == 1);
      ++counts[kind];
      if (change > 0 && std::isfinite(change)) moved[kind].push_back(change);
    }
  }
  std::array<float, 2> medians{};
  for (size_t kind = 0; kind < moved.size(); ++kind) {
    if (moved[kind].empty()) continue;
    const auto middle = moved[kind].begin() + std::ssize(moved[kind]) / 2;
    std::ranges::nth_element(moved[kind], middle);
    medians[kind] = *middle;
  }
  for (size_t i = 0; i < is_fill.size(); ++i) {
    const size_t kind = is_fill[i] ? 1 : 0;
    if (changes[i] > 0 || moved[kind].size() * kOneIn >= counts[kind]) changes[i] += medians[kind];
  }
}

std::vector<const Tensor*> tensors_of(const Datum& datum) {
  std::vector<const Tensor*> tensors;
  for_each_tensor(datum, [&](const Tensor& tensor) { tensors.push_back(&tensor); });
  return tensors;
}

}  // namespace

Case perturbed(const Case& subject, double share, size_t run) {
  const Dataflow flow(subject.graph);
  const std::vector<Use> uses = find_uses(flow);
  const std::vector<bool> is_rounded = find_rounded_values(flow);
  Case result = {subject.graph, subject.inputs(), subject.runner};
  // Not the seed of generated weights: a perturbation that follows them largely cancels out.
  const uint64_t draw = hash_text("shake", run / 2);
  const double signed_share = run % 2 == 0 ? share : -share;
  for (ValueId id = 0; id < std::ssize(uses); ++id) {
    if (!is_rounded[id] || is_structural(uses[id]) || uses[id].role == Role::kScale) continue;
    Value& value = result.graph.values[id];
    uint64_t seed = combine(draw, value.key);
    const auto perturb = [&](Tensor& tensor) {
      if (!is_float(tensor.dtype) || bit_width(tensor.dtype) < 16) return;
      const uint64_t size = storage_size(part_type(tensor.dtype), tensor.number_count());
      seed = mix(seed);
      tensor.bytes = Bytes(std::make_shared<PerturbedNumbers>(tensor, signed_share, seed), size);
    };
    if (const auto fed = result.values.find(value.key); fed != result.values.end()) {
      for_each_tensor(fed->second, perturb);
    } else if (value.data && !is_chosen_number(*value.data)) {
      perturb(*value.data);
    }
  }
  return result;
}

Tolerance with_noise(Tolerance base, const Datum& expected, std::span<const Datum> perturbed) {
  constexpr float kRoom = 4;
  base.is_unstable = !std::ranges::all_of(perturbed, [&](const Datum& run) { return have_one_shape(run, expected); });
  if (base.is_unstable) return base;
  std::vector<float> noise;
  const std::vector<const Tensor*> tensors = tensors_of(expected);
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = *tensors[i];
    std::vector<float> changes(tensor.strings ? tensor.count() : tensor.number_count());
    for (const Datum& run : perturbed) add_changes(tensor, *tensors_of(run)[i], changes);
    if (is_float(tensor.dtype)) add_typical_change(tensor, changes);
    for (float& change : changes) {
      // An index or a class that flips may land anywhere.
      change = is_float(tensor.dtype) || change == 0 ? kRoom * change : kAnything;
    }
    noise.append_range(changes);
  }
  base.noise = std::make_shared<const std::vector<float>>(std::move(noise));
  return base;
}

}  // namespace biopsy
