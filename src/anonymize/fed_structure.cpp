#include "anonymize/fed_structure.h"

#include <algorithm>

#include "anonymize/constant_policy.h"
#include "anonymize/stand_ins.h"
#include "graph/roles.h"

namespace biopsy {

FedStructure::FedStructure(const Dataflow& flow, const GraphReadings& readings, std::map<ValueId, Tensor> inputs,
                           const Traits& traits)
    : flow_(flow), readings_(readings), traits_(traits), inputs_(std::move(inputs)) {
  given_sizes_ = readings.sizes;
  for (const auto& [id, data] : inputs_) given_sizes_.insert_range(data.shape);
  std::erase_if(inputs_, [&](const auto& input) {
    const auto& [id, data] = input;
    const Readings& of_input = readings.values[id];
    if (!is_read_as_structure(of_input) || data.number_count() == 0) return true;
    if (data.dtype == DType::kBool) return data.count() != 1;
    return !is_integer(data.dtype) || (!of_input.tally && data.count() > kLongestShape);
  });
  moved_ = move_fed_windows(flow, readings, inputs_, traits);
}

Tensor FedStructure::stand_in(ValueId input, uint64_t seed) const {
  constexpr int64_t kLastAxis = 4;
  const Tensor& real = inputs_.at(input);
  const Readings& readings = readings_.values[input];
  if (std::optional<Tally> tally = readings.tally) {
    if (tally->total == 0) tally->total = tally->kind == Tally::Kind::kCounts ? 1 : static_cast<int64_t>(real.count());
    return with_traits(stand_in_tally(real, *tally, seed), real, readings, traits_, seed);
  }
  const bool keeps_lengths = traits_.contains(Trait::kLengths) && !readings.as_start;
  const bool is_pure = is_nothing_but_structure(input);
  const auto may_stay = [&](int64_t number) {
    if (real.dtype == DType::kBool) return keeps_lengths;
    // Only some of its numbers may reach the shape, and the others be ids.
    if (keeps_lengths && (is_pure || (!readings.as_lookup && is_size_of_a_value(number)))) return true;
    const bool is_axis = !readings.as_start && number >= -kLastAxis && number <= kLastAxis;
    return !readings.as_lookup &&
           (is_axis || is_trivial(static_cast<double>(number), real.dtype) || given_sizes_.contains(number));
  };
  Tensor fresh = real;
  const std::vector<int64_t> numbers = real.integers();
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (const auto moved = moved_.find({input, i}); moved != moved_.end()) {
      fresh = with_element(fresh, i, moved->second);
    } else if (!may_stay(numbers[i])) {
      fresh = with_element(fresh, i, 1);
    }
  }
  return fresh;
}

bool FedStructure::is_size_of_a_value(int64_t number) const {
  return std::ranges::any_of(flow_.graph().values, [&](const Value& value) {
    return std::ranges::contains(value.type.nominal_shape(), number);
  });
}

bool FedStructure::is_nothing_but_structure(ValueId input) const {
  if (inputs_.at(input).count() == 1) return !readings_.values[input].as_lookup;
  for (const NodeId reader : flow_.readers(input)) {
    const std::vector<ValueId>& operands = flow_.graph().nodes[reader].inputs;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] == input && flow_.facts(reader).operands[i].role == Role::kStructure) return true;
    }
  }
  return false;
}

}  // namespace biopsy
