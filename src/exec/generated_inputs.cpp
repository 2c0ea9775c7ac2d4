#include "exec/generated_inputs.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/hash.h"
#include "base/limits.h"
#include "data/decoder.h"
#include "data/truth_values.h"
#include "graph/generate.h"
#include "graph/plausible.h"
#include "graph/roles.h"

namespace biopsy {
namespace {

/// Where a formula's size is settled, so is that of its one open name.
void solve_formulas(Sizes& symbols) {
  for (const auto& [formula, size] : Sizes(symbols)) {
    std::vector<std::string> open = names_in_formula(formula);
    std::erase_if(open, [&](const std::string& name) { return symbols.contains(name); });
    if (open.size() != 1) continue;
    if (const auto solution = solve_formula(formula, symbols, open[0], size)) symbols[open[0]] = *solution;
  }
}

/// A name such as "batch-size" only looks like a formula: its parts name nothing.
void evaluate_formulas(const Graph& graph, Sizes& symbols) {
  std::set<std::string> declared;
  for (const ValueId id : graph.main().inputs) {
    for (const Dim& dim : graph.values[id].type.dims.value_or(std::vector<Dim>{})) declared.insert(dim.symbol);
  }
  const auto names_a_size = [&](const std::string& name) { return declared.contains(name) || symbols.contains(name); };
  for (const std::string& symbol : declared) {
    if (std::ranges::none_of(names_in_formula(symbol), names_a_size)) continue;
    if (const auto size = evaluate_formula(symbol, symbols); size > 0) symbols.emplace(symbol, *size);
  }
}

Shape choose_shape(const Type& type, ValueId id, const InputConstraints& constraints) {
  if (!type.dims) return {1};
  const std::vector<Dim>& dims = *type.dims;
  // An image of one pixel does not survive the first few strides.
  constexpr int64_t kImageSide = 64;
  const auto is_free = [](const Dim& dim) { return !dim.known() && dim.nominal == 1; };
  const bool is_image = dims.size() == 4 && is_free(dims[2]) && (is_free(dims[1]) || is_free(dims[3]));
  Shape shape = type.nominal_shape();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (is_image && axis > 0 && is_free(dims[axis])) shape[axis] = axis == 1 && is_free(dims[3]) ? 3 : kImageSide;
    if (!dims[axis].known() && constraints.symbols.contains(dims[axis].symbol))
      shape[axis] = constraints.symbols.at(dims[axis].symbol);
    if (constraints.lengths.contains({id, axis})) shape[axis] = constraints.lengths.at({id, axis});
  }
  return shape;
}

Tensor generate_tensor(DType dtype, const Shape& shape, Interval range, uint64_t seed) {
  if (storage_size(dtype == DType::kString ? DType::kComplex128 : dtype, element_count(shape)) >
      limits::kGeneratedBytes) {
    fail("an input of shape {} is past the limit of {} GiB for generated data. Give real data with --inputs.",
         to_string(shape), limits::kGeneratedBytes >> 30);
  }
  if (dtype != DType::kString) return random_tensor(dtype, shape, range, seed);
  std::vector<std::string> words(element_count(shape));
  for (Random random(seed); std::string& word : words) word = std::to_string(random.below(10));
  return Tensor::of_strings(shape, std::move(words));
}

Datum generate(const Type& type, ValueId id, const Use& use, const InputConstraints& constraints, uint64_t seed) {
  if (type.kind == Type::Kind::kOptional) return generate(type.elements[0], id, use, constraints, seed);
  if (type.kind == Type::Kind::kSequence) {
    return {.kind = Datum::Kind::kSequence, .items = {generate(type.elements[0], id, use, constraints, seed)}};
  }
  const Interval range = constraints.ranges.contains(id) ? constraints.ranges.at(id) : plausible_range(type.dtype, use);
  if (type.kind == Type::Kind::kMap) {
    return {.kind = Datum::Kind::kMap,
            .items = {{.tensor = generate_tensor(type.dtype, {1}, range, seed)},
                      {.tensor = generate_tensor(type.elements[0].dtype, {1}, range, seed)}}};
  }
  const Shape shape = constraints.shapes.contains(id) ? constraints.shapes.at(id) : choose_shape(type, id, constraints);
  return {.tensor = generate_tensor(type.dtype, shape, range, seed)};
}

/// A mask is all ones, and any other truth values are mixed. A single one stays as its use has made it.
void choose_truth_values(const TruthValues& truth, ValueId input, uint64_t seed, Tensor& tensor) {
  if (tensor.count() < 2 || !truth.holds_them(input)) return;
  if (truth.is_mask(input)) {
    tensor = random_tensor(tensor.dtype, tensor.shape, {1, 1}, seed);
  } else {
    tensor = with_both_values(random_tensor(tensor.dtype, tensor.shape, {0, 1}, seed));
  }
}

}  // namespace

ValueId generate_missing(const Graph& graph, InputConstraints constraints, uint64_t seed, Recording& values) {
  std::vector<ValueId> missing;
  for (const ValueId id : graph.required_inputs()) {
    const Value& input = graph.values[id];
    const auto given = values.find(input.key);
    if (given == values.end()) {
      if (!input.type.is_data()) return id;
      missing.push_back(id);
    } else if (given->second.kind == Datum::Kind::kTensor) {
      constraints.shapes[id] = given->second.tensor.shape;
    }
  }
  if (missing.empty()) return kNone;

  const Dataflow flow(graph);
  const std::vector<Use> uses = find_uses(flow);
  bind_symbols(graph, constraints);
  const std::optional<Decoder> decoder = Decoder::find(flow, uses, constraints);
  if (decoder) decoder->settle_sizes(constraints);
  solve_formulas(constraints.symbols);
  evaluate_formulas(graph, constraints.symbols);
  const TruthValues truth(flow);
  for (const ValueId id : missing) {
    const Value& input = graph.values[id];
    const uint64_t own_seed = combine(seed, input.key);
    Datum& datum = values[input.key] = generate(input.type, id, uses[id], constraints, own_seed);
    if (constraints.ranges.contains(id)) continue;
    choose_truth_values(truth, id, own_seed, datum.tensor);
    if (decoder) decoder->fill(id, datum.tensor);
  }
  return kNone;
}

}  // namespace biopsy
