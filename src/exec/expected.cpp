#include "exec/expected.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "data/input_files.h"
#include "formats/numpy/npy.h"

namespace biopsy {
namespace {

/// A training framework often saves wider numbers than the model gives.
void fit_to(const Value& output, Tensor& tensor) {
  const DType dtype = output.type.dtype;
  if (output.type.kind != Type::Kind::kTensor || tensor.dtype == dtype) return;
  if (tensor.dtype == bits_type(dtype)) {
    tensor = from_bits(tensor, dtype);
  } else if (is_float(tensor.dtype) && is_float(dtype)) {
    tensor = Tensor::of_numbers(dtype, tensor.shape, tensor.numbers());
  } else if (is_integer(tensor.dtype) && is_integer(dtype)) {
    const Tensor narrowed = Tensor::of_integers(dtype, tensor.shape, tensor.integers());
    if (narrowed.numbers() != tensor.numbers()) {
      fail("it holds numbers for {} that the model's {} cannot hold. Check the file", quote(output.name),
           name_of(dtype));
    }
    tensor = narrowed;
  } else {
    fail("it holds {} for {}, but the model gives {} there. Convert it with astype", to_string(tensor.type()),
         quote(output.name), printable(to_string(output.type)));
  }
}

void name_and_fit(const Graph& graph, Arrays& given) {
  const std::vector<ValueId>& outputs = graph.main().outputs;
  const std::vector<std::string> names = port_names(graph, outputs, "output");
  if (given.empty()) fail("it holds no arrays");
  for (size_t i = 0; i < given.size(); ++i) {
    auto& [name, datum] = given[i];
    const bool by_position = (name.empty() || name == fmt::format("arr_{}", i)) && given.size() == outputs.size();
    const size_t position = by_position ? i : std::ranges::find(names, name) - names.begin();
    if (position == outputs.size()) {
      fail("it holds {}, but the model's outputs are {}. Save them under those names with numpy.savez",
           name.empty() ? count_of(given.size(), "unnamed array") : quote(name), printable(list_of(names)));
    }
    name = names[position];
    settle_types(graph.values[outputs[position]], datum);
    fit_to(graph.values[outputs[position]], datum.tensor);
  }
}

}  // namespace

std::vector<Arrays> read_expected(const Path& path, const Graph& graph, size_t samples) {
  // Its warnings can go: outputs that are matched or shaped wrongly convince no reference.
  GivenSamples given = read_input_file(path, graph, Ports::kOutputs, {});
  const std::string passed_over =
      given.passed_over.empty() ? "" : fmt::format("\n{}", fmt::join(given.passed_over, "\n"));
  if (given.samples.size() != samples) {
    fail("{}: it holds {}, but the inputs hold {}. Give the outputs for exactly those inputs.{}", path.string(),
         count_of(given.samples.size(), "sample"), samples, passed_over);
  }
  std::vector<Arrays> expected;
  for (GivenSample& sample : given.samples) {
    naming_file(sample.source, [&] { name_and_fit(graph, sample.arrays); });
    if (sample.arrays.size() < graph.main().outputs.size() && !passed_over.empty()) {
      fail("{}: it lacks some outputs, and has files that may be meant for them. Rename or remove those.{}",
           path.string(), passed_over);
    }
    expected.push_back(std::move(sample.arrays));
  }
  return expected;
}

}  // namespace biopsy
