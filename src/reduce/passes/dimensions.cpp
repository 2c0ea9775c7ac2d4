// Operator rules tie dimensions of equal size together far more often than not, so all dimensions of one size change
// as one, with the shape constants that hold it. A run of the reference weeds out the wrong guesses for free.
#include <algorithm>
#include <map>
#include <set>

#include "cut/piece.h"
#include "graph/roles.h"
#include "reduce/passes/passes.h"

namespace biopsy::passes {
namespace {

/// At 1, axes broadcast and most bugs of layout vanish.
constexpr int64_t kSmallest = 2;
/// A check is not worth less than this.
constexpr uint64_t kSmallEnoughBytes = 1024;

using Sizes = std::map<int64_t, int64_t>;  // Old to new.

Shape resized(Shape shape, const Sizes& sizes) {
  for (int64_t& size : shape) size = sizes.contains(size) ? sizes.at(size) : size;
  return shape;
}

/// The tensor that a constant or an input holds.
template <typename C>
auto* data_of(C& candidate, ValueId id) {
  auto& value = candidate.graph.values[id];
  const auto found = candidate.values.find(value.key);
  const bool is_fed = found != candidate.values.end() && std::ranges::contains(candidate.graph.main().inputs, id);
  auto* constant = value.data ? &*value.data : nullptr;
  return is_fed ? &found->second.tensor : constant;
}

uint64_t tensor_bytes(const Candidate& candidate) {
  uint64_t total = candidate.graph.constant_bytes();
  for (const Arrays& arrays :
       {input_arrays(candidate.graph, candidate.values), output_arrays(candidate.graph, candidate.values)}) {
    for (const NamedDatum& array : arrays) total += array.datum.tensor.byte_size();
  }
  return total;
}

std::set<int64_t, std::greater<>> sizes_in(const Candidate& candidate, const std::vector<Use>& uses) {
  std::set<int64_t, std::greater<>> sizes;
  for (ValueId id = 0; id < std::ssize(candidate.graph.values); ++id) {
    const Tensor* data = data_of(candidate, id);
    if (data == nullptr || uses[id].role == Role::kStructure) continue;
    std::ranges::copy_if(data->shape, std::inserter(sizes, sizes.end()), [](int64_t size) { return size > kSmallest; });
  }
  return sizes;
}

void resize_value(Value& value, const Sizes& sizes) {
  if (value.quantization && value.quantization->scales.size() > 1) {
    Quantization changed = *value.quantization;
    changed.scales.resize(resized({std::ssize(changed.scales)}, sizes)[0]);
    changed.zero_points.resize(changed.scales.size());
    value.quantization = std::make_shared<const Quantization>(std::move(changed));
  }
  if (!value.type.dims) return;
  for (Dim& dim : *value.type.dims) (dim.known() ? dim.size : dim.nominal) = resized({dim.size_or_nominal()}, sizes)[0];
}

void resize_attributes(Graph& graph, const Sizes& sizes) {
  for (Node& node : graph.nodes) {
    for (Attribute& attribute : node.attributes) {
      if (graph.format->attribute_role(graph, node, attribute) != AttributeRole::kExtent) continue;
      if (auto* one = std::get_if<int64_t>(&attribute.value)) *one = resized({*one}, sizes)[0];
      if (auto* all = std::get_if<Shape>(&attribute.value)) *all = resized(*all, sizes);
    }
  }
}

/// Indices that were in range before stay in range.
void wrap_indices(Candidate& candidate, const std::vector<Use>& uses, const Sizes& sizes) {
  for (ValueId id = 0; id < std::ssize(uses); ++id) {
    Tensor* data = data_of(candidate, id);
    const int64_t extent = uses[id].extent;
    if (data == nullptr || uses[id].role != Role::kIndex || !sizes.contains(extent)) continue;
    std::vector<int64_t> indices = data->integers();
    for (int64_t& index : indices) index = index >= -extent && index < extent ? index % sizes.at(extent) : index;
    *data = Tensor::of_integers(data->dtype, data->shape, indices);
  }
}

std::optional<Candidate> shrunk(Search& search, const Sizes& sizes) {
  const Dataflow& flow = search.flow();
  const std::vector<Use> uses = find_uses(flow);
  Candidate candidate = search.best();
  Graph& graph = candidate.graph;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    Tensor* data = data_of(candidate, id);
    if (data != nullptr && (data->sparsity || data->number_count() < (data->strings ? 0 : data->count())))
      return std::nullopt;
    if (data != nullptr && uses[id].role == Role::kStructure) {
      if (is_integer(data->dtype))
        *data = Tensor::of_integers(data->dtype, data->shape, resized(data->integers(), sizes));
      continue;
    }
    resize_value(graph.values[id], sizes);
    if (data != nullptr) *data = leading_corner(*data, resized(data->shape, sizes));
    if (data == nullptr && flow.producer(id) != kNone) graph.values[id].type.dims.reset();
  }
  resize_attributes(graph, sizes);
  wrap_indices(candidate, uses, sizes);
  graph.edited = true;
  graph.format->infer_types(graph);
  refresh(candidate, search.recorder());
  if ((search.best().fully_recorded && !candidate.fully_recorded) || has_unranked_port(graph)) return std::nullopt;
  return candidate;
}

/// Kernels switch on size, so the remainders of the usual vector widths are tried before bisecting.
void shrink_one_size(Search& search, int64_t size) {
  std::vector<int64_t> choices = {kSmallest, 16 + size % 16, 64 + size % 64};
  std::erase_if(choices, [&](int64_t choice) { return choice >= size; });
  const auto accepted =
      search.first_accepted(choices.size(), [&](size_t i) { return shrunk(search, {{size, choices[i]}}); });
  if (accepted == 0) return;
  int64_t too_small = accepted ? choices[*accepted - 1] : choices.back();
  if (accepted) size = choices[*accepted];
  constexpr int kBisections = 3;
  for (int step = 0; step < kBisections && size > 2 * too_small && tensor_bytes(search.best()) > kSmallEnoughBytes;
       ++step) {
    const int64_t middle = (too_small + size) / 2;
    (search.accepts(shrunk(search, {{size, middle}})) ? size : too_small) = middle;
  }
}

}  // namespace

void shrink_dimensions(Search& search) {
  search.set_stage("shrinking dimensions");
  const std::vector<Use> uses = find_uses(search.flow());
  // The shapes inside a region cannot be recorded back into it.
  if (search.best().graph.regions.size() > 1 || tensor_bytes(search.best()) <= kSmallEnoughBytes) return;
  const auto sizes = sizes_in(search.best(), uses);
  Sizes all;
  for (const int64_t size : sizes) all[size] = kSmallest;
  if (sizes.size() > 1 && search.accepts(shrunk(search, all))) return;
  for (const int64_t size : sizes) {
    if (tensor_bytes(search.best()) > kSmallEnoughBytes) shrink_one_size(search, size);
  }
}

}  // namespace biopsy::passes
