#include "reduce/resize.h"

#include <algorithm>
#include <map>

#include "cut/piece.h"
#include "graph/roles.h"
#include "reduce/moves.h"

namespace biopsy::moves {
namespace {

int64_t new_size(int64_t size, const Resize& resize) {
  const auto found = resize.sizes.find(size);
  return found != resize.sizes.end() ? found->second : size;
}

Shape new_sizes(Shape sizes, const Resize& resize) {
  for (int64_t& size : sizes) size = new_size(size, resize);
  return sizes;
}

Shape new_shape(Shape shape, const Resize& resize) {
  if (!resize.axis_from_end) return new_sizes(std::move(shape), resize);
  if (*resize.axis_from_end < shape.size()) {
    int64_t& size = shape[shape.size() - 1 - *resize.axis_from_end];
    size = new_size(size, resize);
  }
  return shape;
}

/// Starts the tensor later by `offset` along the axis, so that its leading corner is the part that stays.
Tensor shifted(Tensor tensor, size_t axis_from_end, int64_t offset) {
  auto skipped = static_cast<uint64_t>(offset);
  for (size_t i = 0; i < axis_from_end; ++i) skipped *= tensor.shape[tensor.shape.size() - 1 - i];
  if (tensor.strings) {
    return Tensor::of_strings(tensor.shape,
                              {tensor.strings->begin() + static_cast<ptrdiff_t>(skipped), tensor.strings->end()});
  }
  const uint64_t parts = tensor.number_count() / tensor.count();
  return Tensor::of_bits(tensor.dtype, tensor.shape, tensor.bits(skipped * parts));
}

Tensor new_tensor(const Tensor& tensor, const Resize& resize) {
  const Shape shape = new_shape(tensor.shape, resize);
  if (shape == tensor.shape || resize.offset == 0 || tensor.count() == 0) return leading_corner(tensor, shape);
  return leading_corner(shifted(tensor, *resize.axis_from_end, resize.offset), shape);
}

void resize_value(Value& value, const Resize& resize) {
  if (value.quantization && value.quantization->scales.size() > 1 && !resize.axis_from_end) {
    Quantization changed = *value.quantization;
    changed.scales.resize(new_size(std::ssize(changed.scales), resize));
    changed.zero_points.resize(changed.scales.size());
    value.quantization = std::make_shared<const Quantization>(std::move(changed));
  }
  if (!value.type.dims) return;
  const Shape shape = new_shape(value.type.nominal_shape(), resize);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Dim& dim = (*value.type.dims)[axis];
    if (dim.known()) {
      dim.size = shape[axis];
    } else {
      dim.nominal = shape[axis];
    }
  }
}

void resize_attributes(Graph& graph, const Resize& resize) {
  for (Node& node : graph.nodes) {
    for (Attribute& attribute : node.attributes) {
      if (graph.format->attribute_role(graph, node, attribute) != AttributeRole::kExtent) continue;
      if (auto* one = std::get_if<int64_t>(&attribute.value)) *one = new_size(*one, resize);
      if (auto* all = std::get_if<Shape>(&attribute.value)) *all = new_sizes(*all, resize);
    }
  }
}

/// Indices that were in range before stay in range.
void wrap_indices(Tensor& data, int64_t extent, int64_t new_extent) {
  std::vector<int64_t> indices = data.integers();
  for (int64_t& index : indices) {
    if (index >= -extent && index < extent) index %= new_extent;
  }
  data = Tensor::of_integers(data.dtype, data.shape, indices);
}

bool is_whole(const Tensor& data) { return !data.sparsity && (data.strings || data.number_count() >= data.count()); }

/// Inference gives a loop's result no shape, since it may change with each trip.
std::map<ValueId, Type> types_from_regions(const Graph& graph) {
  std::map<ValueId, Type> types;
  for (const NodeId node : graph.main().nodes) {
    for (const Binding& binding : graph.format->facts(graph, graph.nodes[node]).bindings) {
      for (const Binding::Output& output : binding.outputs) {
        if (output.target != kNone && !output.stacked) types[output.target] = graph.values[output.target].type;
      }
    }
  }
  return types;
}

}  // namespace

const Tensor* data_of(const Case& subject, ValueId value) {
  const Value& about = subject.graph.values[value];
  const auto found = subject.values.find(about.key);
  if (found != subject.values.end() && std::ranges::contains(subject.graph.main().inputs, value)) {
    return &found->second.tensor;
  }
  return about.data ? &*about.data : nullptr;
}

Tensor* data_of(Case& subject, ValueId value) { return const_cast<Tensor*>(data_of(std::as_const(subject), value)); }

std::vector<Tensor*> data_of_each_run(Case& subject, ValueId value) {
  Tensor* last = data_of(subject, value);
  if (last == nullptr) return {};
  std::vector<Tensor*> all;
  const Key key = subject.graph.values[value].key;
  for (Recording& run : subject.earlier) {
    if (run.contains(key) && std::ranges::contains(subject.graph.main().inputs, value)) all.push_back(&run[key].tensor);
  }
  all.push_back(last);
  return all;
}

std::optional<Case> resized(Search& search, const Resize& resize) {
  const std::vector<Use> uses = find_uses(search.flow());
  const bool is_everywhere = !resize.axis_from_end;
  Case candidate = search.base();
  for (ValueId id = 0; id < std::ssize(uses); ++id) {
    const Use& use = uses[id];
    const std::vector<Tensor*> all = data_of_each_run(candidate, id);
    const bool is_shape = !all.empty() && use.role == Role::kStructure && all[0]->shape.size() <= 1;
    if (!is_shape) resize_value(candidate.graph.values[id], resize);
    for (Tensor* data : all) {
      if (!is_whole(*data)) return std::nullopt;
      if (!is_shape) {
        *data = new_tensor(*data, resize);
      } else if (is_everywhere && is_integer(data->dtype)) {
        *data = Tensor::of_integers(data->dtype, data->shape, new_sizes(data->integers(), resize));
      }
      if (is_everywhere && use.role == Role::kIndex && resize.sizes.contains(use.extent)) {
        wrap_indices(*data, use.extent, resize.sizes.at(use.extent));
      }
    }
  }
  if (is_everywhere) resize_attributes(candidate.graph, resize);
  return with_new_shapes(search, std::move(candidate));
}

std::optional<Case> with_new_shapes(Search& search, Case candidate) {
  Graph& graph = candidate.graph;
  const std::map<ValueId, Type> results_of_regions = types_from_regions(graph);
  // The shapes inside a region cannot be recorded back into it, so they stay as the edit has left them.
  for (const NodeId node : graph.main().nodes) {
    for (const ValueId id : graph.nodes[node].outputs) {
      if (id != kNone && !graph.values[id].data) graph.values[id].type.dims.reset();
    }
  }
  graph.edited = true;
  graph.format->infer_types(graph);
  refresh(candidate, search.recorder());
  for (const auto& [id, type] : results_of_regions) {
    if (!graph.values[id].type.dims) graph.values[id].type = type;
  }
  if ((search.base().fully_recorded && !candidate.fully_recorded) || has_unranked_port(graph)) return std::nullopt;
  return candidate;
}

}  // namespace biopsy::moves
