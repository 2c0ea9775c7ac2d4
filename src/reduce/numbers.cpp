#include "reduce/numbers.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/hash.h"
#include "base/text.h"
#include "graph/generate.h"
#include "graph/print.h"
#include "reduce/linked_numbers.h"
#include "reduce/moves.h"
#include "reduce/shareable.h"

namespace biopsy::moves {
namespace {

using Bits = std::vector<uint64_t>;

ValueId id_of(const Case& subject, Key key) {
  const std::vector<Value>& values = subject.graph.values;
  return static_cast<ValueId>(std::ranges::find(values, key, &Value::key) - values.begin());
}

/// An input of several runs is taken as one tensor: with the runs on its first axis, or flat if their shapes differ.
Tensor tensor_of(const Case& subject, Key key) {
  const ValueId id = id_of(subject, key);
  if (subject.earlier.empty()) return *data_of(subject, id);
  Case copy = subject;
  const std::vector<Tensor*> runs = data_of_each_run(copy, id);
  if (runs.size() == 1) return *runs[0];
  Bits bits;
  for (const Tensor* run : runs) bits.append_range(run->bits());
  Shape shape = runs[0]->shape;
  const bool are_alike = std::ranges::all_of(runs, [&](const Tensor* run) { return run->shape == shape; });
  shape.insert(shape.begin(), std::ssize(runs));
  return Tensor::of_bits(runs[0]->dtype, are_alike ? shape : Shape{std::ssize(bits)}, bits);
}

Case with_bits(Case subject, Key key, std::span<const uint64_t> bits) {
  for (Tensor* data : data_of_each_run(subject, id_of(subject, key))) {
    *data = Tensor::of_bits(data->dtype, data->shape, bits.first(data->count()));
    bits = bits.subspan(data->count());
  }
  subject.stale = true;
  return subject;
}

/// A tensor's elements: a few that stand for the finite ones, and one of each kind of special number.
struct Outline {
  Bits special;
  std::optional<uint64_t> low;
  std::optional<uint64_t> median;
  std::optional<uint64_t> high;
};

Outline outline_of(DType dtype, Bits bits) {
  Outline outline;
  if (is_float(dtype)) {
    const auto is_nan = [&](uint64_t element) { return std::isnan(decode(dtype, element)); };
    if (std::ranges::any_of(bits, is_nan)) outline.special.push_back(encode(dtype, std::nan("")));
  }
  for (const double number : {-HUGE_VAL, HUGE_VAL, -0.0, 0.0}) {
    if (std::ranges::contains(bits, encode(dtype, number))) outline.special.push_back(encode(dtype, number));
  }
  const auto number = [&](uint64_t element) { return decode(dtype, element); };
  std::erase_if(bits, [&](uint64_t element) { return !std::isfinite(number(element)); });
  if (bits.empty()) return outline;
  const auto middle = bits.begin() + std::ssize(bits) / 2;
  std::ranges::nth_element(bits, middle, {}, number);
  outline.median = *middle;
  outline.low = std::ranges::min(bits, {}, number);
  outline.high = std::ranges::max(bits, {}, number);
  return outline;
}

/// Only what the real data suggests: an invented extreme could make another bug.
Bits fill_choices(const Tensor& data) {
  const Bits bits = data.bits();
  const Outline outline = outline_of(data.dtype, bits);
  Bits choices = outline.special;
  const auto add = [&](std::optional<uint64_t> element, int digits) {
    const auto rounded = element ? shareable(data.dtype, *element, digits) : std::nullopt;
    if (!rounded || std::ranges::contains(choices, *rounded)) return;
    if (is_special(data.dtype, *rounded) || !std::ranges::contains(bits, *rounded)) choices.push_back(*rounded);
  };
  add(outline.median, 1);
  add(outline.high, 1);
  add(outline.low, 1);
  add(outline.median, 3);
  if (bits.size() == 1) add(outline.median, kMostDigits);
  return choices;
}

std::optional<uint64_t> fill_whole(Search& search, Key key) {
  const Tensor data = tensor_of(search.best(), key);
  const Bits choices = fill_choices(data);
  const auto accepted = search.first_accepted(
      choices.size(), [&](size_t i) { return with_bits(search.best(), key, Bits(data.count(), choices[i])); });
  return accepted.transform([&](size_t i) { return choices[i]; });
}

/// One, unless the numbers all lie far from it, as those of a large mean do. Zero would hide too much.
uint64_t background_of(const Tensor& data) {
  const Bits bits = data.bits();
  const Outline outline = outline_of(data.dtype, bits);
  const uint64_t one = encode(data.dtype, 1);
  if (!outline.median) return one;
  const double median = decode(data.dtype, *outline.median);
  const double spread = decode(data.dtype, *outline.high) - decode(data.dtype, *outline.low);
  if (std::abs(median) <= 4 * spread) return one;
  for (int digits = 1; digits <= kMostDigits; ++digits) {
    const auto rounded = shareable(data.dtype, *outline.median, digits);
    if (!rounded || std::ranges::contains(bits, *rounded)) continue;
    if (digits == kMostDigits || std::abs(decode(data.dtype, *rounded) - median) <= spread) return *rounded;
  }
  return one;
}

/// The elements of several tensors, numbered through, of which some stay and the others become the fill.
class Elements {
 public:
  Elements(Case subject, const std::vector<Key>& values) : subject_(std::move(subject)) {
    for (const Key key : values) {
      const Tensor data = tensor_of(subject_, key);
      tensors_.push_back({key, data.dtype, data.bits(), background_of(data), count_});
      count_ += data.count();
    }
  }

  /// Those that are not the fill already.
  std::vector<Key> all() const {
    std::vector<Key> numbers;
    for (const Source& tensor : tensors_) {
      for (size_t i = 0; i < tensor.bits.size(); ++i) {
        if (tensor.bits[i] != tensor.fill) numbers.push_back(tensor.first + i);
      }
    }
    return numbers;
  }

  std::optional<Case> keeping(const std::vector<Key>& kept, const NumberEdit& edit) const {
    Case result = subject_;
    for (const Source& tensor : tensors_) {
      Bits bits(tensor.bits.size(), tensor.fill);
      for (const Key number : kept) {
        if (number < tensor.first || number >= tensor.first + bits.size()) continue;
        const std::optional<uint64_t> edited = edit(tensor.dtype, tensor.bits[number - tensor.first]);
        if (!edited) return std::nullopt;
        bits[number - tensor.first] = *edited;
      }
      result = with_bits(std::move(result), tensor.key, bits);
    }
    return result;
  }

  std::vector<int64_t> integers_among(const std::vector<Key>& kept) const {
    std::set<int64_t> integers;
    keeping(kept, [&](DType dtype, uint64_t bits) {
      if (is_integer(dtype)) integers.insert(static_cast<int64_t>(bits));
      return bits;
    });
    return {integers.begin(), integers.end()};
  }

  void add_fills(Fills& fills) const {
    for (const Source& tensor : tensors_) fills[tensor.key] = tensor.fill;
  }

 private:
  struct Source {
    Key key;
    DType dtype;
    Bits bits;
    uint64_t fill;
    uint64_t first;
  };

  Case subject_;
  std::vector<Source> tensors_;
  uint64_t count_ = 0;
};

/// The ways to round, those that tell least first. `integers` are those among the numbers, in rising order.
std::vector<NumberEdit> roundings(const std::vector<int64_t>& integers) {
  std::vector<NumberEdit> edits;
  for (int digits = 1; digits <= kMostDigits; ++digits) {
    for (const int nudge : {0, 1, -1})
      edits.emplace_back([=](DType dtype, uint64_t bits) { return shareable(dtype, bits, digits, nudge); });
    // Rounding clears the low bits, which is just where an integer that passes through a float loses them.
    for (const int step : integers.empty() ? std::vector<int>{} : std::vector{1, 2}) {
      edits.emplace_back([=](DType dtype, uint64_t bits) {
        const auto rank = std::ranges::lower_bound(integers, static_cast<int64_t>(bits)) - integers.begin();
        return shareable_with_tail(dtype, bits, digits, 1 + step * static_cast<int>(rank));
      });
    }
  }
  return edits;
}

/// A number that is both in a tensor and in a forest is rounded alike, so a tie stays one. False if that takes more
/// than `most` elements.
bool list_elements(Search& search, const std::vector<Key>& values, const std::vector<Key>& forests, size_t most,
                   Fills& fills) {
  constexpr uint64_t kMostSwept = 1 << 16;
  const auto is_too_large = [&](Key key) { return tensor_of(search.best(), key).count() > kMostSwept; };
  if (std::ranges::any_of(values, is_too_large)) return false;
  search.set_stage("finding the numbers that it needs");
  const size_t before = search.depth();
  const Elements elements(search.best(), values);
  const auto as_it_is = [](DType /*dtype*/, uint64_t bits) { return bits; };
  const std::vector<Key> kept = sweep(
      search, elements.all(),
      [&](std::span<const Key> /*removed*/, const std::vector<Key>& rest) { return elements.keeping(rest, as_it_is); },
      most);
  if (kept.size() <= most) {
    const std::vector<NumberEdit> edits = roundings(elements.integers_among(kept));
    const auto rounded = [&](size_t i) {
      std::optional<Case> result = elements.keeping(kept, edits[i]);
      const auto is_edited = [&](Key node) { return edit_linked(result->graph, node, edits[i]); };
      return result && std::ranges::all_of(forests, is_edited) ? result : std::nullopt;
    };
    if (search.first_accepted(edits.size(), rounded)) {
      elements.add_fills(fills);
      return true;
    }
  }
  search.roll_back(before);
  return false;
}

bool round_quantization(Search& search, Key key) {
  const ValueId id = id_of(search.best(), key);
  const auto rounded = [&](size_t i) -> std::optional<Case> {
    const int digits = 1 + static_cast<int>(i);
    Case candidate = search.best();
    Value& value = candidate.graph.values[id];
    const DType dtype = value.type.dtype;
    Quantization changed = *value.quantization;
    const auto scale = shareable(DType::kFloat32, encode(DType::kFloat32, changed.scales[0]), digits);
    const auto zero_point = shareable(dtype, encode(dtype, static_cast<double>(changed.zero_points[0])), digits);
    if (!scale || !zero_point) return std::nullopt;
    changed.scales[0] = decode(DType::kFloat32, *scale);
    changed.zero_points[0] = static_cast<int64_t>(decode(dtype, *zero_point));
    value.quantization = std::make_shared<const Quantization>(std::move(changed));
    return candidate;
  };
  return search.first_accepted(kMostDigits, rounded).has_value();
}

/// A quantised value is spared together with its data, which the failure may not need.
bool redraw(Search& search, Key key) {
  const Tensor data = tensor_of(search.best(), key);
  const Tensor seeded =
      random_tensor(data.dtype, data.shape, range_of(data.dtype), combine(search.recorder().seed, key));
  return search.accepts(with_bits(search.best(), key, seeded.bits()));
}

/// True if that leaves nothing original in the value.
bool clear_without_listing(Search& search, Key key, Derived& derived) {
  if (derived.rescaled.contains(key)) {
    if (data_of(search.best(), id_of(search.best(), key)) == nullptr || redraw(search, key)) return true;
  }
  const std::optional<uint64_t> fill = fill_whole(search, key);
  if (fill) derived.fills[key] = *fill;
  return fill.has_value();
}

std::string number_text(DType dtype, uint64_t bits) { return preview(Tensor::of_bits(dtype, {}, {&bits, 1}), 1); }

}  // namespace

bool can_be_listed(const Value& value, const Tensor* data) {
  if (const auto& quantization = value.quantization) {
    const bool has_one_scale = quantization->scales.size() == 1 && quantization->zero_points.size() == 1;
    if (!has_one_scale || !quantization->opaque.empty() || !is_integer(value.type.dtype)) return false;
  }
  if (data == nullptr) return value.quantization != nullptr;
  const bool is_real = bit_width(data->dtype) > 0 && part_type(data->dtype) == data->dtype;
  return is_real && !data->sparsity && data->count() > 0 && data->number_count() == data->count();
}

Derived make_numbers_shareable(Search& search, const std::vector<Key>& values, const std::vector<Key>& forests) {
  const auto is_quantized = [&](Key key) {
    return search.best().graph.values[id_of(search.best(), key)].quantization != nullptr;
  };
  // A fill counts as an element, as it is one in a scalar; a scale and a zero point count as two.
  size_t reserved = values.size() + 2 * std::ranges::count_if(values, is_quantized);
  if (!forests.empty()) crop_to_failure(search, values);
  for (const Key node : forests) reserved += prune_linked(search, node).value_or(kMostListed + 1);
  if (reserved > kMostListed) return {};
  search.set_stage("filling tensors");
  Derived derived;
  std::vector<Key> unfilled;
  for (const Key key : values) {
    if (is_quantized(key)) {
      if (!round_quantization(search, key)) continue;
      derived.rescaled.insert(key);
    }
    if (clear_without_listing(search, key, derived)) {
      derived.cleared.insert(key);
    } else {
      unfilled.push_back(key);
    }
  }
  if (unfilled.empty() && forests.empty()) return derived;
  crop_to_failure(search, unfilled);
  if (list_elements(search, unfilled, forests, kMostListed - (reserved - unfilled.size()), derived.fills)) {
    derived.cleared.insert_range(unfilled);
    derived.forests.insert_range(forests);
  }
  return derived;
}

std::vector<std::string> describe_numbers(const Case& subject, const Derived& derived) {
  std::vector<std::string> lines;
  lines.reserve(derived.forests.size());
  for (const Key node : derived.forests) lines.push_back(describe_linked(subject.graph, node));
  for (const Key key : derived.rescaled) {
    const ValueId id = id_of(subject, key);
    const Quantization& quantization = *subject.graph.values[id].quantization;
    lines.push_back(
        fmt::format("{}, special or rounded numbers after the original ones: the scale {:.6g}, the zero point {}",
                    label(subject.graph, id), quantization.scales[0], quantization.zero_points[0]));
  }
  for (const auto& [key, fill] : derived.fills) {
    const Tensor data = tensor_of(subject, key);
    const Bits bits = data.bits();
    std::vector<std::string> parts;
    for (size_t i = 0; i < bits.size(); ++i) {
      if (bits[i] == fill) continue;
      parts.push_back(fmt::format("{} at {}", number_text(data.dtype, bits[i]), to_string(index_of(data.shape, i))));
    }
    if (parts.size() < bits.size()) {
      parts.push_back(number_text(data.dtype, fill) + (parts.empty() ? " throughout" : " elsewhere"));
    }
    lines.push_back(fmt::format("{} {}, special or rounded numbers after the original ones: {}",
                                label(subject.graph, id_of(subject, key)), to_string(data.type()),
                                fmt::join(parts, ", ")));
  }
  return lines;
}

}  // namespace biopsy::moves
