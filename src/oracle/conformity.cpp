#include "oracle/conformity.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "graph/transposition.h"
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

/// Lower is closer. Errors that rounding explains all count alike, so that the likeliest candidate stays.
std::tuple<Difference::Kind, uint64_t, double> distance(const Datum& got, const Datum& expected) {
  const Difference found = difference(got, expected, {.rtol = 1e-5, .peak = 1e-6});
  if (found.wrong == 0) return {};
  const uint64_t non_finite = found.actual.nans + found.actual.infinities;
  return {found.kind, found.kind == Difference::Kind::kNonFinite ? non_finite : 0, found.energies.noise_ratio()};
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
    const size_t rank = ranked.shape.size();
    if (leeway_ != Leeway::kLayouts || rank <= 2) return;
    for (const Axes& axes : {inverse(channels_last(rank)), channels_last(rank)}) {
      if (!is_settled() && permuted(ranked.shape, axes) == expected_.tensor.shape)
        weigh({.tensor = transposed(ranked, axes)});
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
    const std::string plain = name.substr(0, name.find(kOtherReading));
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
