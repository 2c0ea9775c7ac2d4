#include "measure/counterpart.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace biopsy {
namespace {

struct Encoding {
  DType dtype = DType::kUnknown;
  double scale = 1;
  double zero_point = 0;

  bool operator==(const Encoding&) const = default;
};

std::optional<Encoding> encoding_of(const Value& value) {
  const DType dtype = value.type.dtype;
  if (value.type.kind != Type::Kind::kTensor || part_type(dtype) != dtype) return std::nullopt;
  if (is_float(dtype)) return Encoding{dtype};
  const Quantization* quantization = value.quantization.get();
  if (quantization == nullptr || quantization->scales.size() != 1 || quantization->zero_points.size() != 1) {
    return std::nullopt;
  }
  return Encoding{dtype, quantization->scales[0], static_cast<double>(quantization->zero_points[0])};
}

}  // namespace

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
      fail("the second model takes {} for {}, but the first is fed {}.", printable(to_string(input.type)),
           quote(input.name), to_string(datum.type()));
    }
  }
  return result;
}

Datum converted(const Datum& datum, const Value& from, const Value& to) {
  const std::optional<Encoding> source = encoding_of(from);
  const std::optional<Encoding> target = encoding_of(to);
  if (!source || !target || source == target || datum.tensor.dtype != source->dtype) return datum;
  std::vector<double> numbers = datum.tensor.numbers();
  for (double& number : numbers) {
    number = (number - source->zero_point) * source->scale / target->scale + target->zero_point;
  }
  return {.tensor = Tensor::of_numbers(target->dtype, datum.tensor.shape, numbers)};
}

}  // namespace biopsy
