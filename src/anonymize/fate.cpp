#include "anonymize/fate.h"

#include <algorithm>
#include <cmath>

#include "anonymize/harmless.h"
#include "graph/roles.h"

namespace biopsy {
namespace {

using Reason = Ledger::Reason;

bool is_short(const Tensor& data) { return data.count() <= kLongestShape && !data.sparsity; }

bool is_short_and_well_known(const Tensor& data) {
  return is_short(data) &&
         std::ranges::all_of(data.numbers(), [&](double number) { return is_well_known(number, data.dtype); });
}

bool steps_evenly(const Tensor& data) {
  const std::optional<Progression> rule = progression_of(data);
  return rule && is_well_known(rule->start, data.dtype) && is_well_known(rule->step, data.dtype);
}

/// Counts up or stands still, from the start or the end, as position and segment ids do. Optimisers match those.
bool counts(const Tensor& data) {
  const std::optional<Progression> rule = progression_of(data);
  return rule && rule->start >= -1 && rule->start <= 2 && (rule->step == 0 || rule->step == 1);
}

/// Why numbers that are computed with say nothing about training, if they do not.
std::optional<Reason> harmless_as_data(const Tensor& data, const Use& use, bool is_quantized) {
  if (data.sparsity || is_quantized || use.role == Role::kKernel || is_quantization_parameter(use)) return std::nullopt;
  if (data.number_count() != 1)
    return !is_trained(use) && is_regular_mask(data) ? std::optional(Reason::kMask) : std::nullopt;
  // Every value of a byte would pass for well known.
  if (is_integer(data.dtype) && bit_width(data.dtype) <= 8 && use.role != Role::kMask) return std::nullopt;
  return is_well_known(data.numbers()[0], data.dtype) ? std::optional(Reason::kWellKnown) : std::nullopt;
}

bool is_harmless_as_index(const Tensor& data, const Readings& readings) {
  if (counts(data)) return true;
  if (data.number_count() == 1 && readings.table_size > 0) {
    // The table's shape shows its size anyway.
    const auto size = static_cast<double>(readings.table_size);
    const double number = data.numbers()[0];
    if (number == size - 1 || (readings.as_term && number == size)) return true;
  }
  if (readings.as_lookup) return false;
  if (readings.as_term) return data.count() == 1 && is_short_and_well_known(data);
  return is_short_and_well_known(data) || (!is_short(data) && steps_evenly(data));
}

/// Why a constant may stay as far as its readers go that take it for data or an index.
std::optional<Reason> harmless_to_others(const Tensor& data, const Readings& readings, bool is_quantized) {
  if (!readings.as_index()) return harmless_as_data(data, readings.data_use, is_quantized);
  if (!is_harmless_as_index(data, readings)) return std::nullopt;
  if (readings.as_data && !harmless_as_data(data, readings.data_use, is_quantized)) return std::nullopt;
  return data.count() == 1 ? Reason::kWellKnown : Reason::kStructure;
}

/// For a constant that reaches structure, or is a limit.
Fate fate_of_structure(const Tensor& data, const Readings& readings, bool is_quantized) {
  using enum Fate::Kind;
  const bool has_other_readers = readings.as_data || readings.as_index();
  if (!is_short(data)) {
    if (is_regular_mask(data) || steps_evenly(data)) return {kKeep};
    if (!readings.as_structure) return {kReplace};
    // Lengths and offsets are wide integers. Anything else of this size was learned, whatever it goes on to decide.
    const bool is_wide_integer = is_integer(data.dtype) && bit_width(data.dtype) > 8 && !is_quantized;
    return {is_wide_integer && !has_other_readers ? kKeep : kAsk};
  }
  if (!has_other_readers || harmless_to_others(data, readings, is_quantized)) {
    const bool is_shape =
        is_integer(data.dtype) && readings.as_structure && !readings.as_limit && !readings.steers_data;
    return {kKeep, is_shape ? Reason::kShape : Reason::kStructure};
  }
  if (data.count() == 1) return {kSplit};
  if (!readings.as_structure) return {kReplace};
  const bool is_shape = is_integer(data.dtype) && readings.verbatim;
  return {is_shape || is_short_and_well_known(data) ? kSplit : kAsk};
}

}  // namespace

Fate fate_of(const Tensor& data, const Readings& readings, bool is_quantized) {
  if (data.strings) return {Fate::Kind::kReplace};
  if (data.count() == 0) return {Fate::Kind::kKeep, Reason::kShape};
  if (readings.as_structure || readings.as_limit) return fate_of_structure(data, readings, is_quantized);
  const std::optional<Reason> reason = harmless_to_others(data, readings, is_quantized);
  return reason ? Fate{Fate::Kind::kKeep, *reason} : Fate{Fate::Kind::kReplace};
}

}  // namespace biopsy
