#include "anonymize/constant_policy.h"

#include <algorithm>
#include <cmath>

#include "anonymize/harmless.h"
#include "graph/roles.h"

namespace biopsy {
namespace {

using Reason = Ledger::Reason;

bool is_short(const Tensor& data) { return data.count() <= kLongestShape && !data.sparsity; }

/// As a kernel's size, a stride or the radius of a window is.
bool is_small_and_whole(double number) {
  constexpr double kLargest = 1024;
  return number == std::round(number) && std::abs(number) <= kLargest;
}

class Rule {
 public:
  Rule(const Tensor& data, const Readings& readings, const ShownSizes& sizes, bool is_quantized)
      : data_(data), readings_(readings), sizes_(sizes), is_quantized_(is_quantized) {}

  ConstantPolicy policy() const {
    using enum ConstantPolicy::Kind;
    const std::optional<Reason> reason = harmless_to_others();
    if (!is_read_as_structure(readings_)) return reason ? ConstantPolicy{kKeep, *reason} : ConstantPolicy{kReplace};
    if (is_data_that_steers()) return {kReplace};
    const bool has_other_readers = readings_.as_data || readings_.as_index();
    if (!is_short(data_) && (is_regular_mask(data_) || steps_evenly(data_))) return {kKeep};
    // Sizes are wide integers. Anything else that is long, or is compared, was learned, whatever it goes on to decide.
    const bool is_wide_integer = is_integer(data_.dtype) && bit_width(data_.dtype) > 8 && !is_quantized_;
    if (!is_short(data_)) return {is_wide_integer && !has_other_readers ? kKeep : kAsk};
    if (readings_.is_compared && !is_wide_integer && !is_formula()) return {kAsk};
    if (!has_other_readers || reason) {
      const bool is_shape = is_integer(data_.dtype) && !readings_.meets_data;
      return {kKeep, is_shape ? Reason::kShape : Reason::kStructure};
    }
    const bool is_shape = is_integer(data_.dtype) && readings_.verbatim;
    return {data_.count() == 1 || is_shape || is_formula() ? kSplit : kAsk};
  }

 private:
  /// Whether it is short, and a formula or the model's sizes explain each of its numbers.
  bool is_formula() const {
    return is_short(data_) && std::ranges::all_of(data_.numbers(), [&](double number) {
             return is_well_known(number, data_.dtype) || follows_from(sizes_, number, data_.dtype);
           });
  }

  /// Data that decides a shape, but in such a way that other data can decide the same one, or any other will do.
  bool is_data_that_steers() const {
    if (is_regular_mask(data_) || counts(data_)) return false;
    if (readings_.tally) return data_.count() > 1 || !sizes_.contains(data_.integers().at(0));
    if (is_selection(data_, readings_)) return true;
    if (!readings_.meets_data || readings_.verbatim) return false;
    if (data_.count() == 1) {
      // What an assertion allows is a declared range.
      const bool is_range = readings_.is_asserted && !readings_.as_size && is_integer(data_.dtype);
      return !is_formula() && !is_range && !is_small_and_whole(data_.numbers().at(0));
    }
    const auto is_size = [&](double number) {
      return is_trivial(number, data_.dtype) || follows_from(sizes_, number, data_.dtype);
    };
    return !is_short(data_) || !std::ranges::all_of(data_.numbers(), is_size);
  }

  /// Why it may stay as far as its readers go that take it for data or an index.
  std::optional<Reason> harmless_to_others() const {
    if (!readings_.as_index()) return harmless_as_data();
    if (is_part_of_a_formula() && !readings_.as_limit) return Reason::kWellKnown;
    if (!is_harmless_as_index() || (readings_.as_data && !harmless_as_data())) return std::nullopt;
    return data_.count() == 1 ? Reason::kWellKnown : Reason::kStructure;
  }

  std::optional<Reason> harmless_as_data() const {
    const Use& use = readings_.data_use;
    if (data_.sparsity || is_quantized_ || use.role == Role::kKernel || is_quantization_parameter(use))
      return std::nullopt;
    if (data_.number_count() == 0) return std::nullopt;
    const double first = data_.numbers(0, 1)[0];
    // A threshold or an id is round because a person chose it, and is no less a secret for that.
    const bool is_size = follows_from(sizes_, first, data_.dtype);
    if (readings_.as_limit && !is_trivial(first, data_.dtype) && !(is_size && is_integer(data_.dtype)))
      return std::nullopt;
    if (data_.number_count() != 1)
      return !is_trained(use) && is_regular_mask(data_) ? std::optional(Reason::kMask) : std::nullopt;
    // Too many values of a byte would pass for well known.
    if (is_integer(data_.dtype) && bit_width(data_.dtype) <= 8 && use.role != Role::kMask) return std::nullopt;
    return is_formula() ? std::optional(Reason::kWellKnown) : std::nullopt;
  }

  bool is_part_of_a_formula() const {
    const bool is_term = readings_.as_term && !readings_.as_lookup && !readings_.as_position;
    return is_term && readings_.in_formula && data_.number_count() == 1 && is_small_and_whole(data_.numbers()[0]);
  }

  bool is_harmless_as_index() const {
    if (counts(data_)) return true;
    const auto size = static_cast<double>(readings_.table_size);
    if (data_.number_count() == 1 && size > 0) {
      // The table's shape shows its size anyway.
      const double number = data_.numbers()[0];
      if (number == size - 1 || (readings_.as_term && number == size)) return true;
    }
    if (readings_.as_lookup) return false;
    if (readings_.as_term && data_.number_count() == 1) {
      const bool is_length_of_a_row = readings_.as_divisor && readings_.as_modulus;
      return is_formula() || is_length_of_a_row || is_part_of_a_formula();
    }
    if (readings_.as_divisor || readings_.as_modulus) return is_regular_mask(data_);
    if (steps_evenly(data_)) return !readings_.of_a_lookup;
    if (readings_.as_term || size == 0 || size > kMostNamedParts || !is_short(data_)) return false;
    return std::ranges::all_of(data_.numbers(), [&](double number) { return std::abs(number) <= size; });
  }

  const Tensor& data_;
  const Readings& readings_;
  const ShownSizes& sizes_;
  bool is_quantized_;
};

}  // namespace

ConstantPolicy policy_for(const Tensor& data, const Readings& readings, const ShownSizes& sizes, bool is_quantized) {
  if (data.strings) return {ConstantPolicy::Kind::kReplace};
  if (data.count() == 0) return {ConstantPolicy::Kind::kKeep, Reason::kShape};
  return Rule(data, readings, sizes, is_quantized).policy();
}

bool is_selection(const Tensor& data, const Readings& readings) {
  constexpr uint64_t kMostInMemory = 1 << 24;
  if (!readings.as_size || data.sparsity || data.count() <= kMostNamedParts || data.count() > kMostInMemory)
    return false;
  if (data.dtype == DType::kBool) return true;
  // A list of zeros and ones that is itself structure is more likely a padding.
  return readings.is_compared && !readings.verbatim &&
         std::ranges::all_of(data.numbers(), [](double number) { return number == 0 || number == 1; });
}

}  // namespace biopsy
