#include "pair/counterpart.h"

#include <expected>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "exec/generated_inputs.h"
#include "exec/inputs.h"
#include "graph/print.h"
#include "pair/coding.h"

namespace biopsy {
namespace {

/// Precision and quantisation say nothing, since a conversion changes those.
bool may_correspond(const Value& first, const Value& second) {
  const Type& one = first.type;
  const Type& other = second.type;
  if (one.kind == Type::Kind::kUnknown || other.kind == Type::Kind::kUnknown) return true;
  if (one.kind != other.kind) return false;
  if (conversion::declared_coding(first).has_value() != conversion::declared_coding(second).has_value()) return false;
  const auto may_be_equal = [](const Dim& a, const Dim& b) { return !a.known() || !b.known() || a.size == b.size; };
  return !one.dims || !other.dims || std::ranges::equal(*one.dims, *other.dims, may_be_equal);
}

/// `others` in the order of `ports`, if the type of each port suits just one of them.
std::optional<std::vector<ValueId>> paired_by_type(const Graph& graph, const std::vector<ValueId>& ports,
                                                   const Graph& other, const std::vector<ValueId>& others) {
  std::vector<ValueId> matches;
  for (const ValueId port : ports) {
    const auto suits = [&](ValueId id) { return may_correspond(graph.values[port], other.values[id]); };
    if (std::ranges::count_if(others, suits) != 1) return std::nullopt;
    const ValueId match = *std::ranges::find_if(others, suits);
    if (std::ranges::contains(matches, match)) return std::nullopt;
    matches.push_back(match);
  }
  return matches;
}

/// The ports whose names the other model lacks.
struct UnmatchedPorts {
  std::vector<ValueId> ids;
  std::vector<size_t> positions;
  std::vector<std::string> quoted_names;

  UnmatchedPorts(const std::vector<ValueId>& ports, const std::vector<std::string>& names,
                 const std::vector<std::string>& other_names) {
    for (size_t i = 0; i < ports.size(); ++i) {
      if (std::ranges::contains(other_names, names[i])) continue;
      ids.push_back(ports[i]);
      positions.push_back(i);
      quoted_names.push_back(quote(names[i]));
    }
  }
};

/// "'ids' int64[1,5], 'mask' int64[1,5]"
std::string describe_sample(const Graph& graph, const Recording& inputs) {
  constexpr size_t kMostListed = 4;
  std::vector<std::string> items;
  for (const auto& [name, datum] : input_arrays(graph, inputs))
    items.push_back(quote(name) + " " + to_string(datum.type()));
  return list_of(items, kMostListed);
}

}  // namespace

std::vector<ValueId> counterparts(const Graph& graph, const std::vector<ValueId>& ports, const Graph& other,
                                  const std::vector<ValueId>& other_ports, std::string_view kind) {
  const std::vector<std::string> names = port_names(graph, ports, kind);
  const std::vector<std::string> other_names = port_names(other, other_ports, kind);
  std::vector<ValueId> matches(ports.size(), kNone);
  bool keeps_order = true;
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto found = std::ranges::find(other_names, names[i]);
    if (found == other_names.end()) continue;
    matches[i] = other_ports[found - other_names.begin()];
    keeps_order &= i < other_names.size() && other_names[i] == names[i];
  }
  const UnmatchedPorts rest(ports, names, other_names);
  if (rest.ids.empty()) return matches;
  const UnmatchedPorts other_rest(other_ports, other_names, names);
  if (rest.ids.size() != other_rest.ids.size()) {
    fail("the {}s of the two models match neither by name nor in number: {} against {}.", kind,
         printable(list_of(names)), printable(list_of(other_names)));
  }
  const auto by_type = paired_by_type(graph, rest.ids, other, other_rest.ids);
  if (!by_type && !keeps_order && rest.ids.size() > 1) {
    fail(
        "it is ambiguous which of the {0}s {1} goes with which of {2}: their types do not tell, and the two models "
        "list "
        "their other {0}s in different places. Give them the same names in both models.",
        kind, list_of(rest.quoted_names), list_of(other_rest.quoted_names));
  }
  const std::vector<ValueId>& partners = by_type ? *by_type : other_rest.ids;
  for (size_t i = 0; i < partners.size(); ++i) matches[rest.positions[i]] = partners[i];
  return matches;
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
    : first_(first), second_(second), options_(options), seed_(seed) {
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

std::vector<std::string> PairedSamples::add_larger_sample(const Acceptance& accepts) {
  if (!options_.file.empty() || owner().required_inputs().empty()) return {};
  const std::optional<Larger> larger = find_larger(accepts);
  if (larger) samples_.push_back(larger->inputs);
  return {describe_generated(larger)};
}

std::vector<std::string> PairedSamples::enlarge_sample(const Acceptance& accepts) {
  if (!options_.file.empty() || owner().required_inputs().empty()) return {};
  const std::optional<Larger> larger = find_larger(accepts);
  if (larger) samples_ = {larger->inputs};
  return {describe_generated(larger)};
}

PairedSamples::Larger PairedSamples::generate_larger(GrowingAxes growing) const {
  const Graph& graph = owner();
  const Dataflow flow(graph);
  std::map<ValueId, Shape> shapes;
  for (const ValueId id : graph.required_inputs()) shapes[id] = samples_[0].at(graph.values[id].key).tensor.shape;
  const InputConstraints constraints = with_larger_sizes(flow, parse_constraints(graph, options_), shapes, growing);
  Larger larger;
  generate_missing(graph, constraints, seed_, larger.inputs);
  for (const ValueId id : graph.required_inputs()) {
    Tensor& tensor = larger.inputs.at(graph.values[id].key).tensor;
    if (constraints.ranges.contains(id) || !is_padding_mask(flow, id, tensor)) continue;
    if (const std::optional<Tensor> padded = padded_mask(tensor.dtype, tensor.shape)) {
      tensor = *padded;
      larger.padded.push_back(quote(label(graph, id)));
    }
  }
  return larger;
}

/// A size may be free only in name, as a batch often is, so fewer axes grow if all are too many.
std::optional<PairedSamples::Larger> PairedSamples::find_larger(const Acceptance& accepts) const {
  std::vector<Arrays> tried = {input_arrays(owner(), samples_[0])};
  for (const GrowingAxes growing : {GrowingAxes::kAll, GrowingAxes::kLengths, GrowingAxes::kBatch}) {
    Larger larger;
    Recording for_other;
    try {
      larger = generate_larger(growing);
      for_other = inputs_for(suit_first_ ? second_ : first_, owner(), larger.inputs);
    } catch (const Error&) {
      continue;  // The other model fixes such a size, or the data would be too large.
    }
    const Arrays arrays = input_arrays(owner(), larger.inputs);
    if (std::ranges::any_of(tried, [&](const Arrays& earlier) { return are_identical(earlier, arrays); })) continue;
    if (accepts(suit_first_ ? for_other : larger.inputs)) return larger;
    tried.push_back(arrays);
  }
  return std::nullopt;
}

std::string PairedSamples::describe_generated(const std::optional<Larger>& larger) const {
  std::string text = "the inputs were generated: " + describe_sample(owner(), samples_[0]);
  if (samples_.size() > 1) text += "; then " + describe_sample(owner(), samples_[1]);
  if (larger && !larger->padded.empty()) text += ", with padding in " + list_of(larger->padded);
  return text + ". Give real ones with --inputs";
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
