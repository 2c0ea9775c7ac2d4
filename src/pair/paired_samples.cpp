#include "pair/paired_samples.h"

#include <expected>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "exec/generated_inputs.h"
#include "exec/inputs.h"
#include "graph/print.h"

namespace biopsy::conversion {
namespace {

size_t count_free_sizes(const Graph& graph) {
  size_t count = 0;
  for (const ValueId id : graph.required_inputs()) {
    const auto& dims = graph.values[id].type.dims;
    count += dims ? std::ranges::count(*dims, false, &Dim::known) : 1;
  }
  return count;
}

/// The models that the samples may belong to, the likelier first. Generated ones have to fit both.
std::vector<const Graph*> possible_owners(const Ports& ports) {
  const Graph* first = &ports.converted;
  const Graph* second = &ports.original;
  if (first == second || ports.inputs.size() < first->required_inputs().size()) return {first};
  if (ports.inputs.size() < second->required_inputs().size()) return {second};
  if (ports.is_foreign() && count_free_sizes(*second) <= count_free_sizes(*first)) return {second, first};
  return {first, second};
}

/// "'ids' int64[1,5], 'mask' int64[1,5]"
std::string describe_sample(const Graph& graph, const Recording& inputs) {
  constexpr size_t kMostListed = 4;
  std::vector<std::string> items;
  for (const auto& [name, datum] : input_arrays(graph, inputs))
    items.push_back(quote(name) + " " + to_string(datum.type()));
  return list_of(items, kMostListed);
}

}  // namespace

PairedSamples::PairedSamples(Ports paired, const InputOptions& options, uint64_t seed)
    : ports(std::move(paired)), options_(options), seed_(seed) {
  const auto attempt = [&](const Graph& graph) -> std::expected<Inputs, Error> {
    try {
      return make_inputs(graph, options, seed);
    } catch (const Error& refusal) {
      return std::unexpected(refusal);
    }
  };
  // The samples belong to the model that takes them with the fewest changes.
  const auto changes = [](const auto& inputs) { return inputs ? inputs->warnings.size() : SIZE_MAX; };
  const std::vector<const Graph*> owners = possible_owners(ports);
  const Graph* owner = owners[0];
  auto chosen = attempt(*owner);
  if (changes(chosen) > 0 && owners.size() > 1) {
    if (auto other = attempt(*owners[1]); changes(other) < changes(chosen)) {
      owner = owners[1];
      chosen = std::move(other);
    }
  }
  suit_first_ = owner == &ports.converted;
  if (!chosen) throw Error(chosen.error());
  samples_ = std::move(chosen->samples);
  warnings_ = std::move(chosen->warnings);
}

Recording PairedSamples::for_first(size_t sample) const {
  return suit_first_ ? samples_[sample] : ports.inputs_for_converted(samples_[sample]);
}

Recording PairedSamples::for_second(size_t sample) const {
  return suit_first_ && &ports.converted != &ports.original ? ports.inputs_for_original(samples_[sample])
                                                            : samples_[sample];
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
      for_other = suit_first_ ? ports.inputs_for_original(larger.inputs) : ports.inputs_for_converted(larger.inputs);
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

}  // namespace biopsy::conversion
