// The moves that make tensors smaller and loops shorter.
#include <algorithm>
#include <set>

#include "graph/roles.h"
#include "reduce/moves.h"
#include "reduce/resize.h"

namespace biopsy::moves {
namespace {

/// At 1, axes broadcast and most bugs of layout vanish.
constexpr int64_t kSmallest = 2;

/// A check is not worth less than a kilobyte.
bool is_small_enough(const Case& subject) {
  uint64_t total = subject.graph.constant_bytes();
  for (const Arrays& arrays :
       {input_arrays(subject.graph, subject.values), output_arrays(subject.graph, subject.values)}) {
    for (const NamedDatum& array : arrays) total += array.datum.tensor.byte_size();
  }
  return total <= 1024;
}

std::set<int64_t, std::greater<>> sizes_in(Case subject, const std::vector<Use>& uses) {
  std::set<int64_t, std::greater<>> sizes;
  for (ValueId id = 0; id < std::ssize(subject.graph.values); ++id) {
    for (const Tensor* data : data_of_each_run(subject, id)) {
      if (uses[id].role == Role::kStructure && data->shape.size() <= 1) continue;
      std::ranges::copy_if(data->shape, std::inserter(sizes, sizes.end()),
                           [](int64_t size) { return size > kSmallest; });
    }
  }
  return sizes;
}

std::optional<Case> with_size(Search& search, int64_t from, int64_t to) {
  return resized(search, {.sizes = {{from, to}}});
}

/// Kernels switch on size, so the remainders of the usual vector widths are tried before bisecting.
void shrink_one_size(Search& search, int64_t size) {
  constexpr int kBisections = 3;
  std::vector<int64_t> choices = {kSmallest, 16 + size % 16, 64 + size % 64};
  std::erase_if(choices, [&](int64_t choice) { return choice >= size; });
  const auto accepted =
      search.first_accepted(choices.size(), [&](size_t i) { return with_size(search, size, choices[i]); });
  if (accepted == 0) return;
  int64_t too_small = choices.back();
  if (accepted) {
    too_small = choices[*accepted - 1];
    size = choices[*accepted];
  }
  for (int step = 0; step < kBisections; ++step) {
    if (size <= 2 * too_small || is_small_enough(search.base())) return;
    const int64_t middle = (too_small + size) / 2;
    if (search.accepts(with_size(search, size, middle))) {
      size = middle;
    } else {
      too_small = middle;
    }
  }
}

void crop_axis(Search& search, size_t axis_from_end, int64_t size) {
  constexpr int64_t kLeap = 8;
  const auto part = [&](int64_t offset, int64_t length) {
    return resized(search, {.sizes = {{size, length}}, .axis_from_end = axis_from_end, .offset = offset});
  };
  // Where many elements are wrong, any part will do.
  while (size >= kLeap && search.accepts(part(0, size / kLeap))) size /= kLeap;
  while (size > 1) {
    const int64_t half = (size + 1) / 2;
    const std::array offsets = {int64_t{0}, size - half};
    if (!search.first_accepted(offsets.size(), [&](size_t i) { return part(offsets[i], half); })) return;
    size = half;
  }
}

std::vector<ValueId> find_trip_counts(const Dataflow& flow) {
  std::vector<ValueId> counts;
  for (NodeId id = 0; id < std::ssize(flow.graph().nodes); ++id) {
    for (const Binding& binding : flow.facts(id).bindings) {
      if (binding.trip_count != kNone) counts.push_back(binding.trip_count);
    }
  }
  return counts;
}

}  // namespace

void shrink_dimensions(Search& search) {
  search.set_stage("shrinking dimensions");
  if (is_small_enough(search.base())) return;
  const auto sizes = sizes_in(search.base(), find_uses(search.flow()));
  Resize all;
  for (const int64_t size : sizes) all.sizes[size] = kSmallest;
  if (sizes.size() > 1 && search.accepts(resized(search, all))) return;
  for (const int64_t size : sizes) {
    if (!is_small_enough(search.base())) shrink_one_size(search, size);
  }
}

void crop_to_failure(Search& search, const std::vector<Key>& values) {
  search.set_stage("cropping to the failure");
  for (const Key key : values) {
    const auto shape = [&] {
      const std::vector<Value>& all = search.best().graph.values;
      return data_of(search.best(), static_cast<ValueId>(std::ranges::find(all, key, &Value::key) - all.begin()))
          ->shape;
    };
    const size_t rank = shape().size();
    for (size_t axis = 0; axis < rank; ++axis) crop_axis(search, rank - 1 - axis, shape()[axis]);
  }
}

void lower_trip_counts(Search& search) {
  search.set_stage("shortening loops");
  for (const ValueId id : find_trip_counts(search.flow())) {
    const Tensor* data = data_of(search.base(), id);
    if (data == nullptr || data->number_count() != 1) continue;
    std::vector<int64_t> choices = {1, 2, 4, 16, 256};
    std::erase_if(choices, [trips = data->integers()[0]](int64_t choice) { return choice >= trips; });
    search.first_accepted(choices.size(), [&](size_t i) {
      Case candidate = search.base();
      Tensor& trips = *data_of(candidate, id);
      trips = Tensor::of_integers(trips.dtype, trips.shape, {&choices[i], 1});
      return with_new_shapes(search, std::move(candidate));
    });
  }
}

}  // namespace biopsy::moves
