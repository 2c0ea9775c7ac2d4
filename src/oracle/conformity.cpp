#include "oracle/conformity.h"

#include <algorithm>
#include <numeric>

#include "oracle/difference.h"

namespace biopsy {
namespace {

using Leeway = Side::Leeway;

bool is_plain_number(const Tensor& tensor) {
  return bit_width(tensor.dtype) >= (is_float(tensor.dtype) ? 16 : 8) && part_type(tensor.dtype) == tensor.dtype &&
         tensor.dtype != DType::kBool;
}

/// From a wider or narrower type of the same kind and sign. An integer has to fit.
Tensor in_type(const Tensor& tensor, DType dtype) {
  if (tensor.dtype == dtype || !is_plain_number(tensor) || !is_plain_number({.dtype = dtype})) return tensor;
  if (is_float(tensor.dtype) && is_float(dtype)) return Tensor::of_numbers(dtype, tensor.shape, tensor.numbers());
  const bool has_same_sign = (range_of(tensor.dtype).low < 0) == (range_of(dtype).low < 0);
  if (!is_integer(tensor.dtype) || !is_integer(dtype) || !has_same_sign) return tensor;
  const Tensor cast = Tensor::of_integers(dtype, tensor.shape, tensor.integers());
  return cast.integers() == tensor.integers() ? cast : tensor;
}

/// With leading sizes of 1 added or dropped.
Tensor in_rank(Tensor tensor, size_t rank) {
  Shape& shape = tensor.shape;
  while (shape.size() > rank && shape[0] == 1) shape.erase(shape.begin());
  while (shape.size() < rank) shape.insert(shape.begin(), 1);
  return tensor;
}

/// Moves the last axis to the second place, or the other way round. Either is a transposition of matrices.
Tensor with_channels_moved(const Tensor& tensor, bool are_last) {
  Shape shape = tensor.shape;
  const int64_t columns =
      are_last ? shape.back() : std::reduce(shape.begin() + 2, shape.end(), int64_t{1}, std::multiplies());
  const int64_t size = static_cast<int64_t>(tensor.count()) / shape[0];
  std::rotate(shape.begin() + 1, are_last ? shape.end() - 1 : shape.begin() + 2, shape.end());
  const std::vector<uint64_t> bits = tensor.bits();
  std::vector<uint64_t> moved(bits.size());
  for (int64_t i = 0; i < std::ssize(bits); ++i) {
    const int64_t place = i % size;
    moved[i - place + place % columns * (size / columns) + place / columns] = bits[i];
  }
  return Tensor::of_bits(tensor.dtype, shape, moved);
}

/// Lower is closer. Errors that rounding explains all count alike, so that the likeliest candidate stays.
std::tuple<Difference::Kind, uint64_t, double> distance(const Datum& got, const Datum& expected) {
  const Difference found = difference(got, expected, {.rtol = 1e-5, .peak = 1e-6});
  if (found.wrong == 0) return {};
  const uint64_t non_finite = found.actual.nans + found.actual.infinities;
  return {found.kind, found.kind == Difference::Kind::kNonFinite ? non_finite : 0, found.error_energy};
}

class Closest {
 public:
  Closest(const Datum& expected, Leeway leeway) : expected_(expected), leeway_(leeway) {}

  void offer(const Datum& got) {
    if (is_settled()) return;
    if (got.kind != Datum::Kind::kTensor || expected_.kind != Datum::Kind::kTensor) return weigh(got);
    Tensor tensor = in_type(got.tensor, expected_.tensor.dtype);
    const Tensor ranked = in_rank(tensor, expected_.tensor.shape.size());
    const bool fits = leeway_ >= Leeway::kBatch && ranked.shape == expected_.tensor.shape;
    weigh({.tensor = fits ? ranked : tensor});
    const bool may_move = leeway_ == Leeway::kLayouts && ranked.shape.size() > 2 && ranked.count() > 0 &&
                          ranked.count() == expected_.tensor.count() && ranked.number_count() == ranked.count();
    for (const bool are_last : {true, false}) {
      if (!may_move || is_settled()) return;
      Tensor moved = with_channels_moved(ranked, are_last);
      if (moved.shape == expected_.tensor.shape) weigh({.tensor = std::move(moved)});
    }
  }

  std::optional<Datum> best;

 private:
  bool is_settled() const { return best && least_ == decltype(least_){}; }

  void weigh(Datum candidate) {
    const auto own = distance(candidate, expected_);
    if (best && !(own < least_)) return;
    best = std::move(candidate);
    least_ = own;
  }

  const Datum& expected_;
  Leeway leeway_;
  std::tuple<Difference::Kind, uint64_t, double> least_;
};

}  // namespace

Recording conformed(const Graph& graph, const Arrays& outputs, const Recording& expected, Leeway leeway) {
  Recording result;
  add_outputs(graph, outputs, result);
  if (leeway == Leeway::kNone) return result;
  const Names names = port_names(graph, graph.main().outputs, "output");
  const std::set<std::string> known(names.begin(), names.end());
  std::map<std::string, std::vector<const Datum*>> named;
  std::vector<const Datum*> renamed;
  for (const auto& [name, datum] : outputs) {
    const std::string plain = name.substr(0, name.rfind(kChannelsLast));
    (known.contains(plain) ? named[plain] : renamed).push_back(&datum);
  }
  size_t position = 0;
  for (const auto& [name, id] : std::views::zip(names, graph.main().outputs)) {
    const Key key = graph.values[id].key;
    // One that has lost its name may be any of those, but most likely the one in its place.
    const bool is_named = named.contains(name);
    const std::vector<const Datum*>& candidates = is_named ? named[name] : renamed;
    const size_t first = is_named ? 0 : position++;
    if (!expected.contains(key)) continue;
    Closest closest(expected.at(key), leeway);
    for (size_t i = 0; i < candidates.size(); ++i) closest.offer(*candidates[(first + i) % candidates.size()]);
    if (closest.best) result[key] = std::move(*closest.best);
  }
  return result;
}

}  // namespace biopsy
