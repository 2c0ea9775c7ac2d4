#include "oracle/operands.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>

#include "anonymize/harmless.h"
#include "base/hash.h"
#include "base/vectorised.h"
#include "exec/precision.h"
#include "graph/roles.h"
#include "graph/statistics.h"
#include "oracle/noise.h"

namespace biopsy {
namespace {

/// Edits a block of a tensor's numbers, which starts at position `first`.
using BlockEdit = std::function<void(std::span<double> numbers, uint64_t first)>;

BIOPSY_VECTORISED void narrow(std::span<const double> numbers, float* floats) {
#pragma omp simd
  for (size_t i = 0; i < numbers.size(); ++i) floats[i] = static_cast<float>(numbers[i]);
}

class EditedNumbers final : public ByteSource {
 public:
  EditedNumbers(Tensor tensor, BlockEdit edit, std::optional<uint64_t> identity)
      : tensor_(std::move(tensor)), edit_(std::move(edit)), identity_(identity) {}

  void read(uint64_t offset, std::span<char> out) const override {
    const uint64_t width = bit_width(part_type(tensor_.dtype)) / 8;
    std::vector<float> floats;
    while (!out.empty()) {
      const uint64_t first = offset / width;
      const uint64_t skipped = offset - first * width;
      std::vector<double> numbers =
          tensor_.numbers(first, std::min(kBlockOfNumbers, (skipped + out.size() + width - 1) / width));
      edit_(numbers, first);
      const std::span<char> taken = out.first(std::min<uint64_t>(out.size(), numbers.size() * width - skipped));
      if (tensor_.dtype == DType::kFloat32) {
        floats.resize(numbers.size());
        narrow(numbers, floats.data());
        std::memcpy(taken.data(), reinterpret_cast<const char*>(floats.data()) + skipped, taken.size());
      } else {
        Tensor::of_numbers(tensor_.dtype, {}, numbers).bytes.read(skipped, taken);
      }
      out = out.subspan(taken.size());
      offset += taken.size();
    }
  }

  uint64_t fingerprint(uint64_t offset, uint64_t size) const override {
    if (!identity_) return ByteSource::fingerprint(offset, size);
    return combine(combine(combine(tensor_.bytes.fingerprint(), *identity_), offset), size);
  }

 private:
  Tensor tensor_;
  BlockEdit edit_;
  std::optional<uint64_t> identity_;
};

bool is_wide_float(const Tensor& tensor) { return is_float(tensor.dtype) && bit_width(tensor.dtype) >= 16; }

/// With an `identity` of the edit, the result can be told from others without being made.
void edit_lazily(Tensor& tensor, BlockEdit edit, std::optional<uint64_t> identity = std::nullopt) {
  const uint64_t size = storage_size(part_type(tensor.dtype), tensor.number_count());
  tensor.bytes = Bytes(std::make_shared<EditedNumbers>(tensor, std::move(edit), identity), size);
}

/// Visits what is fed for the value, else its data.
void for_each_float_of(Case& subject, ValueId id, const std::function<void(Tensor&, bool is_fed)>& visit) {
  Value& value = subject.graph.values[id];
  if (const auto fed = subject.values.find(value.key); fed != subject.values.end()) {
    for_each_tensor(fed->second, [&](Tensor& tensor) {
      if (is_wide_float(tensor)) visit(tensor, true);
    });
  } else if (value.data && is_wide_float(*value.data)) {
    visit(*value.data, false);
  }
}

/// For each value, whether it reaches a node that rounds. One that does not needs no tolerance, and perturbing it would
/// only hide a wrong tie.
std::vector<bool> find_rounded_values(const Dataflow& flow) {
  const Graph& graph = flow.graph();
  std::vector<bool> is_rounded(graph.values.size());
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) is_rounded[id] = flow.owner(id) != kMainRegion;
  for (const NodeId id : flow.topological_order(kMainRegion) | std::views::reverse) {
    const auto goes_on_to_be = [&](ValueId result) { return result != kNone && is_rounded[result]; };
    if (flow.facts(id).looks_up) continue;
    if (flow.facts(id).exact && std::ranges::none_of(graph.nodes[id].outputs, goes_on_to_be)) continue;
    for (const ValueId value : flow.reads(id)) is_rounded[value] = true;
  }
  return is_rounded;
}

bool is_chosen_number(const Tensor& data) {
  return data.number_count() == 1 && is_well_known(data.numbers()[0], data.dtype);
}

bool is_setting(const Use& use) { return is_structural(use) || use.role == Role::kScale; }

double largest_in(const Precision& precision, DType dtype) {
  const double limit = precision.has_float16_range ? kLargestFloat16 : range_of(dtype).high;
  return std::ldexp(2 - std::ldexp(1.0, -precision.bits), std::ilogb(limit));
}

/// A number below the range of float16 becomes `tiny`, with its own sign.
void round_to(const Precision& precision, double tiny, Tensor& tensor) {
  const int bits = precision.bits;
  const double largest = largest_in(precision, tensor.dtype);
  const double least = precision.has_float16_range ? kLeastNormalFloat16 : 0;
  edit_lazily(tensor, [=](std::span<double> numbers, uint64_t /*first*/) {
    for (double& number : numbers) {
      if (number == 0 || !std::isfinite(number)) continue;
      int exponent = 0;
      const double digits = std::nearbyint(std::ldexp(std::frexp(std::abs(number), &exponent), bits + 1));
      const double rounded = std::min(std::ldexp(digits, exponent - bits - 1), largest);
      number = std::copysign(rounded < least ? tiny : rounded, number);
    }
  });
}

/// Those that are settings of an operator too.
Case as_held_in(const Precision& precision, const Case& subject) {
  Case result = {subject.graph, subject.inputs(), subject.runner};
  for (ValueId id = 0; id < std::ssize(result.graph.values); ++id) {
    for_each_float_of(result, id, [&](Tensor& tensor, bool /*is_fed*/) { round_to(precision, 0, tensor); });
  }
  return result;
}

BIOPSY_VECTORISED void shake(uint64_t seed, double share, double largest, std::span<double> numbers, uint64_t first) {
#pragma omp simd
  for (size_t i = 0; i < numbers.size(); ++i) {
    const double number = numbers[i];
    const double u = static_cast<double>(static_cast<int64_t>(mix(seed + first + i))) * 0x1p-63;
    const double size = std::abs(number) * (1 + u * share);
    const double shaken = std::copysign(size < largest ? size : largest, number);
    // A one may be a mask's, which a cast to an integer would turn into a zero.
    const double if_finite = std::abs(number) == 1 ? number : shaken;
    numbers[i] = std::abs(number) < HUGE_VAL ? if_finite : number;
  }
}

/// Each number moves by up to half a step of 7 bits, however small it is itself.
Case as_if_quantized(const Case& subject, size_t run) {
  constexpr double kHalfStep = 0x1p-7;
  const std::vector<Use> uses = find_uses(Dataflow(subject.graph));
  Case result = {subject.graph, subject.inputs(), subject.runner};
  for (ValueId id = 0; id < std::ssize(uses); ++id) {
    if (is_setting(uses[id])) continue;
    for_each_float_of(result, id, [&](Tensor& tensor, bool /*is_fed*/) {
      const Statistics figures = statistics(tensor);
      const double reach = kHalfStep * std::max(-figures.low, figures.high) * (run % 2 == 0 ? 1 : -1);
      const uint64_t seed = combine(hash_text("step", run / 2), result.graph.values[id].key);
      edit_lazily(tensor, [=](std::span<double> numbers, uint64_t first) {
        for (size_t i = 0; i < numbers.size(); ++i) numbers[i] += mix(seed + first + i) % 2 == 0 ? reach : -reach;
      });
    });
  }
  return result;
}

}  // namespace

Case perturbed(const Case& subject, double share, size_t run, bool every_node_rounds) {
  const Dataflow flow(subject.graph);
  const std::vector<Use> uses = find_uses(flow);
  const std::vector<bool> is_rounded = find_rounded_values(flow);
  Case result = {subject.graph, subject.inputs(), subject.runner};
  // Not the seed of generated weights: a perturbation that follows them largely cancels out.
  const uint64_t draw = hash_text("shake", run / 2);
  const double signed_share = run % 2 == 0 ? share : -share;
  for (ValueId id = 0; id < std::ssize(uses); ++id) {
    if (!(is_rounded[id] || every_node_rounds) || is_setting(uses[id])) continue;
    uint64_t seed = combine(draw, result.graph.values[id].key);
    for_each_float_of(result, id, [&](Tensor& tensor, bool is_fed) {
      if (!is_fed && is_chosen_number(tensor)) return;
      seed = mix(seed);
      edit_lazily(tensor, std::bind_front(shake, seed, signed_share, range_of(tensor.dtype).high),
                  combine(seed, std::bit_cast<uint64_t>(signed_share)));
    });
  }
  return result;
}

Case for_noise(const Case& subject, const Arithmetic& arithmetic, size_t run) {
  if (arithmetic.device.quantizes) return as_if_quantized(subject, run);
  if (!arithmetic.device.is_reduced()) return perturbed(subject, arithmetic.perturbation(), run);
  if (run == 0) return as_held_in(arithmetic.device, subject);
  return perturbed(subject, arithmetic.perturbation(), run - 1, arithmetic.rounds_operands());
}

size_t runs_for_noise(const Arithmetic& arithmetic) {
  return kPerturbedRuns + (arithmetic.device.is_reduced() ? 1 : 0);
}

std::optional<Case> moved_into_range(const Precision& precision, const Case& subject) {
  Case result = {subject.graph, subject.inputs(), subject.runner};
  bool has_moved = false;
  for (ValueId id = 0; id < std::ssize(result.graph.values); ++id) {
    for_each_float_of(result, id, [&](Tensor& tensor, bool /*is_fed*/) {
      const Statistics figures = statistics(tensor);
      const double largest = largest_in(precision, DType::kFloat32);
      if (std::max(-figures.low, figures.high) <= largest) return;
      has_moved = true;
      // With room for what is added to a mask's fill.
      edit_lazily(tensor, [limit = largest / 4](std::span<double> numbers, uint64_t /*first*/) {
        for (double& number : numbers) number = std::isfinite(number) ? std::clamp(number, -limit, limit) : number;
      });
    });
  }
  return has_moved ? std::optional(std::move(result)) : std::nullopt;
}

Case made_exact_in(const Precision& precision, Case subject) {
  subject.forget_results();
  const std::vector<Use> uses = find_uses(Dataflow(subject.graph));
  for (ValueId id = 0; id < std::ssize(uses); ++id) {
    if (is_setting(uses[id])) continue;
    // A divisor must not become 0.
    for_each_float_of(subject, id,
                      [&](Tensor& tensor, bool /*is_fed*/) { round_to(precision, kLeastNormalFloat16, tensor); });
  }
  return subject;
}

}  // namespace biopsy
