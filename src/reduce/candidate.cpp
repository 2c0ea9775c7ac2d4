#include "reduce/candidate.h"

#include <algorithm>

#include "base/hash.h"
#include "graph/fingerprint.h"
#include "run/inputs.h"

namespace biopsy {

std::optional<Candidate> make_candidate(Graph graph, const Recording& values, uint64_t seed) {
  Candidate candidate = {.graph = std::move(graph)};
  for (const Value& value : candidate.graph.values) {
    if (const auto found = values.find(value.key); found != values.end()) candidate.values.insert(*found);
  }
  const size_t known = candidate.values.size();
  if (!complete_inputs(candidate.graph, candidate.values, seed)) return std::nullopt;
  candidate.stale = candidate.values.size() > known;
  return candidate;
}

void refresh(Candidate& candidate, const Recorder& recorder) {
  Graph& graph = candidate.graph;
  Recording inputs;
  for (const ValueId id : graph.main().inputs) {
    if (const Key key = graph.values[id].key; candidate.values.contains(key)) inputs[key] = candidate.values[key];
  }
  Recorded recorded =
      recorder.runner != nullptr ? record(graph, inputs, *recorder.runner, recorder.timeout_seconds) : Recorded{inputs};
  candidate.values = std::move(recorded.values);
  candidate.fully_recorded = recorder.runner != nullptr && !recorded.failure;
  candidate.stale = false;
  const auto is_fixed = [&](ValueId id) { return graph.values[id].type.static_shape().has_value(); };
  apply_types(graph, candidate.values, std::ranges::all_of(graph.required_inputs(), is_fixed));
}

uint64_t fingerprint(const Candidate& candidate) {
  uint64_t hash = exact_fingerprint(candidate.graph);
  for (const NamedDatum& input : input_arrays(candidate.graph, candidate.values))
    hash = combine(hash, fingerprint(input.datum));
  return hash;
}

Path write_candidate(const Candidate& candidate, const Path& folder) {
  Path model = (folder / "model") += candidate.graph.format->extension();
  save_model(candidate.graph, model);
  write_inputs(candidate, folder);
  return model;
}

void write_inputs(const Candidate& candidate, const Path& folder) {
  const Arrays arrays = input_arrays(candidate.graph, candidate.values);
  write_npz(inputs_file(folder), arrays);
  NamedTensors tensors;
  for (const auto& [name, datum] : arrays) tensors.emplace_back(name, datum.tensor);
  candidate.graph.format->write_inputs(candidate.graph, tensors, folder);
}

}  // namespace biopsy
