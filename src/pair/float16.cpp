#include "pair/float16.h"

#include <algorithm>
#include <cmath>

#include "graph/statistics.h"
#include "oracle/difference.h"

namespace biopsy::conversion {
namespace {

bool has_half_infinity(const Tensor& tensor) {
  return tensor.dtype == DType::kFloat16 && statistics(tensor).infinities > 0;
}

}  // namespace

double peak_of(const Tensor& tensor) {
  double peak = 0;
  for (uint64_t first = 0; first < tensor.number_count(); first += kBlockOfNumbers) {
    for (const double number : read_block(tensor, first)) {
      if (std::abs(number) > peak && std::isfinite(number)) peak = std::abs(number);
    }
  }
  return peak;
}

bool is_past_float16(double magnitude) {
  constexpr double kRoundsToInfinity = 65520;
  return magnitude >= kRoundsToInfinity;
}

std::set<NodePlace> find_float16_overflows(const RegionView& view, const Dataflow& flow) {
  const Graph& graph = view.graph;
  std::vector<bool> overflows(graph.values.size());
  const auto any_tensor = [&](ValueId id, const auto& test) {
    bool found = false;
    if (const std::optional<Datum> datum = known_value(graph.values[id], view.values)) {
      for_each_tensor(*datum, [&](const Tensor& tensor) { found = found || test(tensor); });
    }
    return found;
  };
  // A mask may hold infinities on purpose, and passing them on is no overflow.
  const auto is_infinite_by_design = [&](ValueId id) {
    return !overflows[id] && any_tensor(id, [](const Tensor& tensor) { return statistics(tensor).infinities > 0; });
  };
  const auto is_too_large = [](const Tensor& tensor) {
    return is_float(tensor.dtype) && tensor.dtype != DType::kFloat16 && is_past_float16(peak_of(tensor));
  };
  std::set<NodePlace> places;
  for (const NodeId id : flow.topological_order(kMainRegion)) {
    const Node& node = graph.nodes[id];
    if (graph.is_constant(node)) continue;
    for (const ValueId result : node.outputs) {
      if (result == kNone) continue;
      overflows[result] =
          any_tensor(result, is_too_large) ||
          (any_tensor(result, has_half_infinity) && std::ranges::none_of(flow.reads(id), is_infinite_by_design));
      if (overflows[result]) places.emplace(graph.main().index, node.index);
    }
  }
  return places;
}

std::set<NodePlace> find_float16_overflows(const Case& subject, const Recorder& recorder) {
  std::set<NodePlace> places;
  for_each_view(
      view_main(subject.graph, subject.inputs(), recorder), recorder,
      [&](const RegionView& view, const Dataflow& flow) { places.merge(find_float16_overflows(view, flow)); });
  return places;
}

}  // namespace biopsy::conversion
