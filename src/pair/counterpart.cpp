#include "pair/counterpart.h"

#include <expected>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "exec/inputs.h"
#include "pair/coding.h"

namespace biopsy {

std::vector<ValueId> counterparts(const Graph& graph, const std::vector<ValueId>& ports, const Graph& other,
                                  const std::vector<ValueId>& other_ports, std::string_view kind) {
  const std::vector<std::string> names = port_names(graph, ports, kind);
  const std::vector<std::string> other_names = port_names(other, other_ports, kind);
  std::vector<ValueId> matches;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(other_names, name);
    if (found != other_names.end()) matches.push_back(other_ports[found - other_names.begin()]);
  }
  if (matches.size() == ports.size()) return matches;
  if (ports.size() == other_ports.size()) return other_ports;
  fail("the {}s of the two models match neither by name nor in number: {} against {}.", kind, printable(list_of(names)),
       printable(list_of(other_names)));
}

Recording inputs_for(const Graph& other, const Graph& graph, const Recording& inputs) {
  const std::vector<ValueId> wanted = other.required_inputs();
  const std::vector<ValueId> sources = counterparts(other, wanted, graph, graph.required_inputs(), "input");
  Recording result;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const Value& input = other.values[wanted[i]];
    const Value& source = graph.values[sources[i]];
    const Datum& datum = result[input.key] = converted(inputs.at(source.key), source, input);
    const bool fits = input.type.dtype == datum.tensor.dtype && input.type.admits(datum.tensor.shape);
    if (input.type.kind == Type::Kind::kTensor && !fits) {
      fail("one model takes {} for {}, but the other is fed {}.", printable(to_string(input.type)), quote(input.name),
           to_string(datum.type()));
    }
  }
  return result;
}

PairedSamples::PairedSamples(const Graph& first, const Graph& second, const InputOptions& options, uint64_t seed)
    : first_(first), second_(second) {
  const auto attempt = [&](const Graph& graph) -> std::expected<Inputs, Error> {
    try {
      return make_inputs(graph, options, seed);
    } catch (const Error& refusal) {
      return std::unexpected(refusal);
    }
  };
  // The samples belong to the model that takes them with the fewest changes.
  const auto changes = [](const auto& inputs) { return inputs ? inputs->warnings.size() : SIZE_MAX; };
  auto chosen = attempt(first);
  if (changes(chosen) > 0 && &first != &second) {
    auto other = attempt(second);
    suit_first_ = changes(chosen) <= changes(other);
    if (!suit_first_) chosen = std::move(other);
  }
  if (!chosen) throw Error(chosen.error());
  samples_ = std::move(chosen->samples);
  warnings_ = std::move(chosen->warnings);
}

Recording PairedSamples::for_first(size_t sample) const {
  return suit_first_ ? samples_[sample] : inputs_for(first_, second_, samples_[sample]);
}

Recording PairedSamples::for_second(size_t sample) const {
  return suit_first_ && &first_ != &second_ ? inputs_for(second_, first_, samples_[sample]) : samples_[sample];
}

Datum converted(const Datum& datum, const Value& from, const Value& to) {
  const std::optional<conversion::Coding> source = conversion::declared_coding(from);
  const std::optional<conversion::Coding> target = conversion::declared_coding(to);
  if (!source || !target || source == target || datum.tensor.dtype != source->dtype) return datum;
  std::vector<double> numbers = datum.tensor.numbers();
  for (double& number : numbers) {
    number = (number - source->zero_point) * source->scale / target->scale + target->zero_point;
  }
  return {.tensor = Tensor::of_numbers(target->dtype, datum.tensor.shape, numbers)};
}

}  // namespace biopsy
