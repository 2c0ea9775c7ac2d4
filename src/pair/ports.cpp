#include "pair/ports.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "pair/coding.h"
#include "pair/port_options.h"

namespace biopsy::conversion {
namespace {

/// With sizes of 1 put where the port has them.
Tensor fitted(const Tensor& tensor, const Type& port) {
  if (!port.dims || port.admits(tensor.shape)) return tensor;
  const std::optional<Shape> shape = port.static_shape();
  if (shape && squeezed(*shape) == squeezed(tensor.shape)) return reshaped(tensor, *shape);
  return in_rank(tensor, port.dims->size());
}

Datum laid_out(Datum datum, const Axes& axes, const Type& port) {
  if (datum.kind != Datum::Kind::kTensor) return datum;
  if (!axes.empty()) datum.tensor = transposed(in_rank(datum.tensor, axes.size()), axes);
  datum.tensor = fitted(datum.tensor, port);
  return datum;
}

Datum as_input(const Ports& ports, const Datum& given, const Value& from, const Value& to, const Axes& axes) {
  Datum datum = retyped(given, from, to);
  if (ports.is_foreign()) datum = laid_out(std::move(datum), axes, to.type);
  const bool fits = to.type.dtype == datum.tensor.dtype && to.type.admits(datum.tensor.shape);
  if (to.type.kind == Type::Kind::kTensor && !fits) {
    fail("one model takes {} for {}, but the other is fed {}.", printable(to_string(to.type)), quote(to.name),
         to_string(datum.type()));
  }
  return datum;
}

bool has_partner(const std::vector<PortLink>& links, const PortLink& link) {
  return std::ranges::contains(links, link.converted, &PortLink::converted) ||
         std::ranges::contains(links, link.original, &PortLink::original);
}

/// Each way to give `wanted` ports one of their options, no two the same partner. Order comes first.
void add_pairings(std::span<const PortLink> options, size_t wanted, std::vector<PortLink>& chosen,
                  std::vector<std::vector<PortLink>>& pairings, size_t& steps_left) {
  if (chosen.size() == wanted) return pairings.push_back(chosen);
  for (size_t i = 0; i < options.size() && pairings.size() < Ports::kMostPairings && steps_left > 0; ++i) {
    if (has_partner(chosen, options[i])) continue;
    --steps_left;
    chosen.push_back(options[i]);
    add_pairings(options.subspan(i + 1), wanted, chosen, pairings, steps_left);
    chosen.pop_back();
  }
}

std::vector<std::vector<PortLink>> pairings_of(const std::vector<PortLink>& options, size_t wanted) {
  // Ports that cannot all be paired would take a search that grows with the factorial of their number.
  size_t steps_left = 100'000;
  std::vector<PortLink> chosen;
  std::vector<std::vector<PortLink>> pairings;
  add_pairings(options, wanted, chosen, pairings, steps_left);
  return pairings;
}

std::string list_inputs(const Graph& graph) {
  const std::vector<ValueId> ids = graph.required_inputs();
  std::vector<std::string> items = port_names(graph, ids, "input");
  for (size_t i = 0; i < ids.size(); ++i) items[i] = quote(items[i]) + " " + to_string(graph.values[ids[i]].type);
  return printable(list_of(items));
}

}  // namespace

Ports::Ports(const Graph& converted, const Graph& original, const std::vector<std::string>& given)
    : converted(converted), original(original) {
  PortOptions options = port_options(converted, original, given);
  const size_t fewer = std::min(converted.required_inputs().size(), original.required_inputs().size());
  input_pairings = pairings_of(options.inputs, fewer);
  if (input_pairings.empty()) {
    fail("the inputs of the two models do not go together: {} against {}. Pair them with --port CONVERTED=ORIGINAL.",
         list_inputs(converted), list_inputs(original));
  }
  inputs = input_pairings[0];
  output_options = std::move(options.outputs);
  for (const PortLink& link : output_options) {
    if (converted.format == original.format || !has_partner(outputs, link)) outputs.push_back(link);
  }
  if (outputs.empty() && !converted.main().outputs.empty()) {
    fail(
        "no output of one model has the name or the shape of one of the other. Pair them with --port "
        "CONVERTED=ORIGINAL.");
  }
}

bool Ports::is_foreign() const {
  const auto is_moved = [](const PortLink& link) { return !std::ranges::is_sorted(link.axes); };
  return converted.format != original.format || std::ranges::any_of(inputs, is_moved) ||
         std::ranges::any_of(outputs, is_moved);
}

Recording Ports::inputs_for_converted(const Recording& of_original) const {
  Recording result;
  for (const PortLink& link : inputs) {
    const Value& from = original.values[link.original];
    const Value& to = converted.values[link.converted];
    result[to.key] = as_input(*this, of_original.at(from.key), from, to, link.axes);
  }
  return result;
}

Recording Ports::inputs_for_original(const Recording& of_converted) const {
  Recording result;
  for (const PortLink& link : inputs) {
    const Value& from = converted.values[link.converted];
    const Value& to = original.values[link.original];
    result[to.key] = as_input(*this, of_converted.at(from.key), from, to, inverse(link.axes));
  }
  return result;
}

Datum Ports::rearranged(const PortLink& output, Datum datum) const {
  if (!is_foreign()) return datum;
  return laid_out(std::move(datum), inverse(output.axes), original.values[output.original].type);
}

Datum Ports::translated(const PortLink& output, const Datum& datum) const {
  return retyped(rearranged(output, datum), converted.values[output.converted], original.values[output.original]);
}

std::string to_flag(const PortLink& link) {
  const std::string axes = link.axes.empty() ? "" : fmt::format(":{}", fmt::join(link.axes, ","));
  return "--port " + printable(shell_quote(link.name + "=" + link.original_name + axes));
}

void fail_as_ambiguous(const std::vector<PortLink>& options, std::string_view kind, std::string_view why) {
  std::vector<std::string> names;
  std::vector<std::string> others;
  for (const PortLink& link : options) {
    if (!std::ranges::contains(names, quote(link.name))) names.push_back(quote(link.name));
    if (!std::ranges::contains(others, quote(link.original_name))) others.push_back(quote(link.original_name));
  }
  if (names.size() == 1 && others.size() == 1) {
    fail("the layout of the {} {} is ambiguous: {}. Give the original's axes in its order, as in {}.", kind, names[0],
         why, to_flag(options.back()));
  }
  fail("it is ambiguous which of the {}s {} goes with which of {}: {}. Pair them yourself, as in {}.", kind,
       list_of(names), list_of(others), why, to_flag(options[0]));
}

Datum retyped(const Datum& datum, const Value& from, const Value& to) {
  const Tensor& tensor = datum.tensor;
  if (datum.kind != Datum::Kind::kTensor || tensor.dtype != from.type.dtype) return datum;
  const std::optional<Coding> source = declared_coding(from);
  const std::optional<Coding> target = declared_coding(to);
  if (source && target && source != target) {
    std::vector<double> numbers = tensor.numbers();
    for (double& number : numbers) {
      number = (number - source->zero_point) * source->scale / target->scale + target->zero_point;
    }
    return {.tensor = Tensor::of_numbers(target->dtype, tensor.shape, numbers)};
  }
  const DType wanted = to.type.dtype;
  if (source || target || tensor.dtype == wanted || !is_whole(tensor.dtype) || !is_whole(wanted)) return datum;
  const Tensor cast = Tensor::of_integers(wanted, tensor.shape, tensor.integers());
  return cast.integers() == tensor.integers() ? Datum{.tensor = cast} : datum;
}

}  // namespace biopsy::conversion
