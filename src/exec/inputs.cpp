#include "exec/inputs.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "data/input_files.h"
#include "exec/generated_inputs.h"
#include "formats/numpy/npy.h"
#include "graph/print.h"

namespace biopsy {
namespace {

/// The same numbers in another type. Floats may be rounded to other floats, but nothing else may change.
std::optional<Tensor> converted_for(const Value& input, const Tensor& tensor) {
  const DType dtype = input.type.dtype;
  const auto is_real = [](DType type) { return bit_width(type) > 0 && part_type(type) == type; };
  if (!is_real(dtype) || !is_real(tensor.dtype)) return std::nullopt;
  // Floats for a quantised input may be its codes, or what those stand for.
  if (input.quantization && is_float(tensor.dtype)) return std::nullopt;
  const std::vector<double> numbers = tensor.numbers();
  const bool is_whole = is_integer(tensor.dtype) && is_integer(dtype);
  const Tensor result = is_whole ? Tensor::of_integers(dtype, tensor.shape, tensor.integers())
                                 : Tensor::of_numbers(dtype, tensor.shape, numbers);
  if (!is_float(tensor.dtype) || !is_float(dtype))
    return result.numbers() == numbers ? std::optional(result) : std::nullopt;
  const Interval range = range_of(dtype);
  const auto overflows = [&](double number) {
    return std::isfinite(number) && (number < range.low || number > range.high);
  };
  return std::ranges::any_of(numbers, overflows) ? std::nullopt : std::optional(result);
}

class InputMaker {
 public:
  InputMaker(const Graph& graph, const InputOptions& options, uint64_t seed)
      : graph_(graph), options_(options), seed_(seed), constraints_(parse_constraints(graph, options)) {}

  Inputs run() && {
    GivenSamples given = {.samples = {GivenSample()}};
    if (!options_.file.empty()) given = read_input_file(options_.file, graph_, Ports::kInputs, constraints_);
    inputs_.warnings = given.warnings;
    inputs_.warnings.append_range(given.passed_over);
    for (const GivenSample& sample : given.samples) {
      Recording& values = inputs_.samples.emplace_back();
      naming_file(sample.source, [&] { take(sample.arrays, values); });
      complete(values);
    }
    for (const auto& [what, names] : news_) {
      inputs_.warnings.push_back(
          fmt::format("{} {}: {}", names.size() == 1 ? "this input was" : "these inputs were", what, list_of(names)));
    }
    return std::move(inputs_);
  }

 private:
  void mention(const std::string& what, const std::string& name) {
    if (!std::ranges::contains(news_[what], quote(name))) news_[what].push_back(quote(name));
  }
  void mention(const std::string& what, ValueId input) { mention(what, label(graph_, input)); }

  void take(const Arrays& given, Recording& values) {
    const std::vector<ValueId> required = graph_.required_inputs();
    std::vector<std::string> spare;
    for (size_t i = 0; i < given.size(); ++i) {
      auto [name, datum] = given[i];
      // numpy.savez calls the arrays that it is given without names arr_0, arr_1 and so on.
      const bool by_position = name.empty() || (name == fmt::format("arr_{}", i) && given.size() == required.size());
      if (by_position && i >= required.size())
        fail("it holds {}. {}", count_of(given.size(), "input"), describe_inputs(graph_));
      const ValueId id = by_position ? required[i] : find_input(graph_, name);
      if (id == kNone) {
        spare.push_back(name);
        continue;
      }
      const Value& input = graph_.values[id];
      if (values.contains(input.key)) fail("it holds the input {} twice. Leave one out", quote(label(graph_, id)));
      settle_types(input, datum);
      if (input.type.kind == Type::Kind::kTensor) {
        datum.tensor = fitted(id, datum);
      } else if (input.type.kind == Type::Kind::kSequence && datum.kind != Datum::Kind::kSequence) {
        fail("it holds {} for {}, but the model takes a sequence there. From Python, give a list of arrays",
             to_string(datum.type()), quote(input.name));
      }
      values[input.key] = std::move(datum);
    }
    // A tokenizer gives more than a model may take. But where an input is missing, its name was probably misspelt.
    const auto is_given = [&](ValueId id) { return values.contains(graph_.values[id].key); };
    if (!spare.empty() && !std::ranges::all_of(required, is_given)) fail_unknown_input(graph_, spare);
    for (const std::string& name : spare) mention("passed over, as the model does not take that name", name);
  }

  Tensor fitted(ValueId id, const Datum& datum) {
    const Value& input = graph_.values[id];
    if (datum.kind != Datum::Kind::kTensor) {
      fail("it holds {} for {}, but the model takes {} there. Save one tensor for it", to_string(datum.type()),
           quote(input.name), printable(describe_type(input)));
    }
    std::optional<Tensor> tensor = datum.tensor;
    if (tensor->dtype != input.type.dtype && tensor->dtype == bits_type(input.type.dtype)) {
      mention(
          fmt::format("saved as {}, and taken for the bits of {}", name_of(tensor->dtype), name_of(input.type.dtype)),
          id);
      tensor = from_bits(*tensor, input.type.dtype);
    } else if (tensor->dtype != input.type.dtype) {
      mention(fmt::format("converted from {} to {}", name_of(tensor->dtype), name_of(input.type.dtype)), id);
      tensor = converted_for(input, *tensor);
    }
    if (!tensor || !can_be_fed(graph_, input, tensor->shape)) {
      fail("it holds {} for {}, but the model takes {} there. {}", to_string(datum.type()), quote(input.name),
           printable(describe_type(input)),
           tensor ? "Reshape it" : "Converting could change its numbers, so do that yourself with astype");
    }
    return *tensor;
  }

  void complete(Recording& values) {
    const std::vector<ValueId> required = graph_.required_inputs();
    for (const ValueId id : required) {
      if (values.contains(graph_.values[id].key)) continue;
      inputs_.are_guessed = true;
      if (!options_.file.empty()) mention("not in " + options_.file.string() + ", and so generated", id);
    }
    if (const ValueId id = generate_missing(graph_, constraints_, seed_, values); id != kNone) {
      fail("the input {} has the type {}, for which no data can be generated. Give it with --inputs.",
           quote(graph_.values[id].name), printable(to_string(graph_.values[id].type)));
    }
    for (const ValueId id : required) {
      const Type& type = graph_.values[id].type;
      const Shape& shape = values[graph_.values[id].key].tensor.shape;
      if (type.kind != Type::Kind::kTensor || type.admits(shape) || type.dims->empty()) continue;
      inputs_.are_guessed = true;
      mention(fmt::format("resized from the model's {} to {}", to_string(type.nominal_shape()), to_string(shape)), id);
    }
  }

  const Graph& graph_;
  const InputOptions& options_;
  uint64_t seed_;
  const InputConstraints constraints_;
  Inputs inputs_;
  std::map<std::string, std::vector<std::string>> news_;  ///< What was done, and to which inputs.
};

}  // namespace

Inputs make_inputs(const Graph& graph, const InputOptions& options, uint64_t seed) {
  return InputMaker(graph, options, seed).run();
}

Recording first_sample(Inputs inputs, std::vector<std::string>& warnings) {
  warnings.append_range(inputs.warnings);
  if (inputs.samples.size() > 1)
    warnings.push_back(fmt::format("the inputs hold {} samples; the first was recorded", inputs.samples.size()));
  return std::move(inputs.samples.front());
}

bool complete_inputs(const Graph& graph, Recording& values, uint64_t seed) {
  return generate_missing(graph, {}, seed, values) == kNone;
}

}  // namespace biopsy
