#include "pair/causes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "formats/splicing.h"
#include "graph/print.h"
#include "graph/statistics.h"
#include "oracle/arithmetic.h"
#include "oracle/difference.h"
#include "pair/float16.h"

namespace biopsy::conversion {
namespace {

using Kind = Cause::Kind;

/// A channel that is this much larger takes four of the others' bits.
constexpr double kOutlierFactor = 16;
constexpr int64_t kFewestChannels = 4;

std::string name_of_value(const Pair& pair, ValueId original) { return quote(label(pair.original.graph(), original)); }

std::vector<double> peaks_along(const Tensor& tensor, size_t axis) {
  const uint64_t run = element_count({tensor.shape.begin() + static_cast<ptrdiff_t>(axis) + 1, tensor.shape.end()});
  std::vector<double> peaks(tensor.shape[axis]);
  size_t channel = 0;
  uint64_t in_run = 0;
  for (uint64_t first = 0; first < tensor.number_count(); first += kBlockOfNumbers) {
    for (const double number : read_block(tensor, first)) {
      if (std::isfinite(number)) peaks[channel] = std::max(peaks[channel], std::abs(number));
      if (++in_run < run) continue;
      in_run = 0;
      if (++channel == peaks.size()) channel = 0;
    }
  }
  return peaks;
}

Cause outlier_along(const Tensor& tensor, size_t axis, const std::string& name) {
  if (tensor.shape[axis] < kFewestChannels || tensor.number_count() == 0) return {};
  std::vector<double> peaks = peaks_along(tensor, axis);
  const size_t largest = std::ranges::max_element(peaks) - peaks.begin();
  const double peak = peaks[largest];
  std::erase(peaks, 0.0);  // Channels that never fire lose nothing.
  const double factor = peaks.empty() ? 0 : peak / percentile(peaks, 0.5);
  if (factor < kOutlierFactor) return {};
  return {Kind::kOutlierChannel, factor,
          fmt::format("channel {} on axis {} of {} reaches {:.3g}, {:.0f} times the median channel", largest, axis,
                      name, peak, factor)};
}

Cause clipping(const Tensor& tensor, const Coding& coding, const std::string& name) {
  const Interval range = coding.range();
  double lost = 0;
  double furthest = 0;
  double furthest_excess = 0;
  for (uint64_t first = 0; first < tensor.number_count(); first += kBlockOfNumbers) {
    for (const double number : read_block(tensor, first)) {
      const double excess = std::max(number - range.high, range.low - number);
      if (!(excess > coding.scale) || std::isinf(excess)) continue;
      lost += excess * excess;
      if (excess < furthest_excess) continue;
      furthest_excess = excess;
      furthest = number;
    }
  }
  // A calibrator clips a little on purpose. It is a cause once it loses well more than rounding does.
  constexpr double kMargin = 4;
  const double rounding = static_cast<double>(tensor.number_count()) * coding.scale * coding.scale / 12;
  if (lost <= kMargin * rounding) return {};
  return {
      Kind::kClippedRange, lost / rounding,
      fmt::format("{} reaches {:.3g}, but is quantised to [{:.3g}, {:.3g}]", name, furthest, range.low, range.high)};
}

/// The step has been chosen for the fill, so all other numbers round to the same few.
Cause quantized_mask(const Tensor& tensor, const Coding& coding, const std::string& name) {
  constexpr double kLeastSteps = 16;
  if (coding.range().low > -kLeastFill) return {};
  const Energies energies = energies_of(tensor, {}, tensor);
  if (!energies.has_fills() || energies.root_mean_square() > kLeastSteps * coding.scale) return {};
  return {Kind::kMask, coding.scale,
          fmt::format("{} holds a mask's fill of {:.3g}, so it is quantised in steps of {:.3g}", name, -peak_of(tensor),
                      coding.scale)};
}

Cause overflow(const Tensor& tensor, const std::string& name) {
  const double peak = peak_of(tensor);
  if (!is_past_float16(peak)) return {};
  const double largest = range_of(DType::kFloat16).high;
  return {Kind::kFloat16Overflow, peak / largest,
          fmt::format("{} reaches {:.3g}, past float16's {:.0f}", name, peak, largest)};
}

/// Whether a kernel finds a scale for its operands as it runs.
bool quantizes_as_it_runs(const Pair& pair, const Segment& segment) {
  const Dataflow& flow = pair.converted.flow;
  return std::ranges::any_of(segment.probe.nodes, [&](NodeId node) {
    const bool is_hybrid = arithmetic_of(flow, node).quantizes_on_the_fly && flow.facts(node).quantized.empty();
    const bool has_scale_operand = std::ranges::contains(flow.facts(node).operands, Role::kScale, &Use::role);
    return flow.facts(node).measured_scale != kNone || (is_hybrid && !has_scale_operand);
  });
}

/// The forms that the segment gives to one of its operands or results.
std::vector<Coding> codings_in(const Pair& pair, const Segment& segment, ValueId member) {
  std::vector<Coding> codings;
  for (const ValueId id : pair.families.members(pair.families.root(member))) {
    const bool is_held = id == member || std::ranges::contains(segment.probe.nodes, pair.converted.flow.producer(id));
    if (is_held && pair.families.coding(id)) codings.push_back(*pair.families.coding(id));
  }
  return codings;
}

Cause cause_in(const Tensor& tensor, const std::vector<Coding>& codings, bool is_quantized, const std::string& name) {
  Cause cause;
  if (!is_float(tensor.dtype)) return cause;
  for (const Coding& coding : codings) {
    if (coding.dtype == DType::kFloat16) cause.keep_stronger(overflow(tensor, name));
    if (coding.is_quantized()) cause.keep_stronger(clipping(tensor, coding, name));
    if (coding.is_quantized()) cause.keep_stronger(quantized_mask(tensor, coding, name));
    is_quantized |= coding.is_quantized();
  }
  const size_t rank = tensor.shape.size();
  // Channels come last, or second in an image.
  if (is_quantized && rank >= 2) cause.keep_stronger(outlier_along(tensor, rank - 1, name));
  if (is_quantized && rank >= 4) cause.keep_stronger(outlier_along(tensor, 1, name));
  return cause;
}

/// The lengths of the segment's lists of scales. An axis of such a length has a scale for each channel.
std::set<int64_t> scale_counts(const Pair& pair, const Segment& segment) {
  const Graph& graph = pair.converted.graph();
  std::set<int64_t> counts;
  for (const NodeId node : with_inner_nodes(graph, segment.probe.nodes)) {
    const std::vector<ValueId>& inputs = graph.nodes[node].inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == kNone || !graph.values[inputs[i]].data) continue;
      const Value& constant = graph.values[inputs[i]];
      const Role role = pair.converted.flow.facts(node).operands[i].role;
      if (role == Role::kScale || role == Role::kFactor) counts.insert(static_cast<int64_t>(constant.data->count()));
      if (constant.quantization) counts.insert(std::ssize(constant.quantization->scales));
    }
  }
  return counts;
}

bool has_quantized_weights(const Pair& pair, const Segment& segment) {
  return std::ranges::any_of(constants_of(pair.converted.graph(), segment.probe.nodes), [&](ValueId id) {
    const Tensor& data = *pair.converted.value(id).data;
    return is_integer(data.dtype) && bit_width(data.dtype) <= 8 && data.shape.size() >= 2;
  });
}

/// The noise that one scale for all of these weights adds, over their own energy; and its share that would stay with a
/// scale for each channel.
std::pair<double, double> noise_of_one_scale(const Tensor& weights, size_t axis) {
  const std::vector<double> peaks = peaks_along(weights, axis);
  const double peak = std::ranges::max(peaks);
  double share = 0;
  for (const double own : peaks) share += own * own / (peak * peak) / static_cast<double>(peaks.size());
  const double steps = peak / 127 / energies_of(weights, {}, weights).root_mean_square();
  return {steps * steps / 12, share};
}

}  // namespace

void Cause::keep_stronger(Cause other) {
  if (std::pair(other.kind, other.factor) > std::pair(kind, factor)) *this = std::move(other);
}

std::string name_of_kind(Cause::Kind kind) {
  constexpr std::array kNames = {"", "outlier_channel", "clipped_range", "mask", "float16_overflow"};
  return kNames[std::to_underlying(kind)];
}

Cause cause_in_activations(const Pair& pair, const Segment& segment, const Recording& recording) {
  Cause cause;
  const auto look_at = [&](ValueId original, ValueId member, bool is_quantized) {
    const Tensor& tensor = recording.at(pair.original.value(original).key).tensor;
    cause.keep_stronger(
        cause_in(tensor, codings_in(pair, segment, member), is_quantized, name_of_value(pair, original)));
  };
  for (const Link& result : segment.results) look_at(result.original, result.root, false);
  const bool is_dynamic = quantizes_as_it_runs(pair, segment);
  for (const auto& [entry, original, order] : segment.probe.feeds) look_at(original, entry, is_dynamic);
  return cause;
}

Cause cause_in_weights(const Pair& pair, const Segment& segment) {
  Cause cause;
  if (!has_quantized_weights(pair, segment)) return cause;
  const std::set<int64_t> counts = scale_counts(pair, segment);
  for (const ValueId id : constants_of(pair.original.graph(), segment.nodes)) {
    const Tensor& weights = *pair.original.value(id).data;
    if (!is_float(weights.dtype) || weights.sparsity || weights.shape.size() < 2) continue;
    for (size_t axis = 0; axis < weights.shape.size(); ++axis) {
      if (counts.contains(weights.shape[axis])) continue;
      cause.keep_stronger(outlier_along(weights, axis, "the weights " + name_of_value(pair, id)));
    }
  }
  return cause;
}

std::string better_setting(const Pair& pair, const Segment& segment, const Energies& own) {
  constexpr double kMostLeft = 0.25;
  const Graph& original = pair.original.graph();
  const Splicing* of_original = splicing_for(*original.format);
  const Splicing* of_converted = splicing_for(*pair.converted.graph().format);
  if (of_original == nullptr || of_converted == nullptr || !has_quantized_weights(pair, segment)) return "";
  const std::set<int64_t> counts = scale_counts(pair, segment);
  for (const NodeId id : segment.nodes) {
    const ValueId operand = original.nodes[id].input(1);
    if (operand == kNone || !original.values[operand].data) continue;
    const Tensor& weights = *original.values[operand].data;
    if (!is_float(weights.dtype) || weights.sparsity || weights.shape.size() < 2 || weights.count() == 0) continue;
    const std::optional<size_t> axis = of_original->channel_axis(original.nodes[id], weights.shape.size());
    if (!axis || counts.contains(weights.shape[*axis])) continue;
    const auto [noise, share_left] = noise_of_one_scale(weights, *axis);
    if (share_left <= kMostLeft && noise >= kMostLeft * own.noise_ratio())
      return std::string(of_converted->per_channel_setting());
  }
  return "";
}

}  // namespace biopsy::conversion
