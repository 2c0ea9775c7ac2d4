#include "exec/window_sizes.h"

#include <algorithm>

namespace biopsy {

uint64_t weight_bytes(const Dataflow& flow, NodeId node) {
  uint64_t bytes = 0;
  for (const ValueId id : flow.reads(node)) {
    const Value& value = flow.graph().values[id];
    if (flow.stage(id) != Stage::kConstant) continue;
    const auto shape = value.type.static_shape();
    if (value.data) {
      bytes += value.data->byte_size();
    } else if (shape) {
      bytes += storage_size(value.type.dtype, element_count(*shape));
    }
  }
  return bytes;
}

void WindowSizes::learn_symbols(const Value& value, const Shape& shape) {
  if (!value.type.dims) return;
  for (const auto& [dim, size] : std::views::zip(*value.type.dims, shape)) {
    if (!dim.symbol.empty()) symbols_[dim.symbol] = size;
  }
}

/// A result whose shape is open is taken to be no smaller than the largest operand.
uint64_t WindowSizes::estimate(NodeId node, const Recording& known) {
  const Graph& graph = flow_.graph();
  uint64_t largest_operand = 0;
  for (const ValueId id : flow_.reads(node)) {
    const auto found = known.find(graph.values[id].key);
    if (found != known.end()) learn_symbols(graph.values[id], found->second.tensor.shape);
    largest_operand =
        std::max(largest_operand, found != known.end() ? found->second.tensor.bytes.size() : estimates_[id]);
  }
  uint64_t sum = 0;
  for (const ValueId id : graph.nodes[node].outputs) {
    if (id == kNone) continue;
    const Type& type = graph.values[id].type;
    bool is_open = !type.dims;
    double bytes = bit_width(type.dtype) / 8.0;
    for (const Dim& dim : type.dims.value_or(std::vector<Dim>{})) {
      const auto named = symbols_.find(dim.symbol);
      is_open |= !dim.known() && named == symbols_.end();
      bytes *= static_cast<double>(!dim.known() && named != symbols_.end() ? named->second : dim.size_or_nominal());
    }
    constexpr double kBeyondAnyWindow = 0x1p50;
    sum += estimates_[id] =
        std::max(static_cast<uint64_t>(std::clamp(bytes, 0.0, kBeyondAnyWindow)), is_open ? largest_operand : 0);
  }
  return sum;
}

size_t WindowSizes::next(std::span<const NodeId> nodes, const Recording& known) {
  // Either takes several times as long to copy as a run takes to start.
  constexpr double kMostResults = 128 << 20;
  constexpr uint64_t kMostWeights = 256 << 20;
  nodes = nodes.first(std::min(nodes.size(), kMostNodesAtOnce));
  estimates_.clear();
  estimated_ = 0;
  uint64_t weights = 0;
  size_t count = 0;
  for (; count < nodes.size() && weights < kMostWeights && correction_ * estimated_ < kMostResults; ++count) {
    weights += weight_bytes(flow_, nodes[count]);
    if (counts_results_) estimated_ += static_cast<double>(estimate(nodes[count], known));
  }
  return count;
}

void WindowSizes::correct(const Arrays& results) {
  double bytes = 0;
  for (const NamedDatum& result : results) bytes += static_cast<double>(result.datum.tensor.bytes.size());
  if (estimated_ > 0) correction_ = bytes / estimated_;
  correction_ = std::max(correction_, 1.0);
}

}  // namespace biopsy
