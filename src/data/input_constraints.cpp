#include "data/input_constraints.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "graph/format.h"

namespace biopsy {
namespace {

/// Splits "NAME=VALUE" or Polygraphy's "NAME:[VALUE]". Names may hold either separator.
std::pair<std::string, std::vector<std::string>> split_option(const std::string& text, std::string_view usage) {
  const bool bracketed = text.ends_with(']') && text.contains(":[") && !text.substr(text.rfind(":[")).contains('=');
  const size_t at = bracketed ? text.rfind(":[") : text.rfind('=');
  if (at == std::string::npos) fail("{} is not of the form {}.", quote(text), usage);
  return {text.substr(0, at), split(text.substr(at + 1), "x,[] ")};
}

template <typename T>
std::vector<T> numbers_in(const std::vector<std::string>& words, const std::string& text, std::string_view usage) {
  std::vector<T> numbers;
  for (const std::string& word : words) {
    const auto number = parse_number<T>(word);
    if (!number || (std::is_integral_v<T> && *number < 0)) fail("{} is not of the form {}.", quote(text), usage);
    numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace

InputConstraints parse_constraints(const Graph& graph, const InputOptions& options) {
  InputConstraints constraints;
  std::vector<std::string> symbols;
  for (const ValueId id : graph.main().inputs) {
    for (const Dim& dim : graph.values[id].type.dims.value_or(std::vector<Dim>{})) {
      symbols.push_back(dim.symbol);
      symbols.append_range(names_in_formula(dim.symbol));
    }
  }
  for (const std::string& text : options.dims) {
    constexpr std::string_view kUsage = "--dim NAME=4";
    const auto [name, words] = split_option(text, kUsage);
    if (words.size() != 1) fail("{} is not of the form {}.", quote(text), kUsage);
    if (!std::ranges::contains(symbols, name))
      fail("no input has a dimension {}. {}", quote(name), describe_inputs(graph));
    constraints.symbols[name] = numbers_in<int64_t>(words, text, kUsage)[0];
  }
  for (const std::string& text : options.shapes) {
    constexpr std::string_view kUsage = "--shape NAME=1x3x224x224";
    const auto [name, words] = split_option(text, kUsage);
    const ValueId id = input_named(graph, name);
    const Shape& shape = constraints.shapes[id] = numbers_in<int64_t>(words, text, kUsage);
    if (!can_be_fed(graph, graph.values[id], shape))
      fail("--shape {} does not fit. {}", quote(text), describe_inputs(graph));
  }
  for (const std::string& text : options.ranges) {
    constexpr std::string_view kUsage = "--range NAME=LOW,HIGH";
    const auto [name, words] = split_option(text, kUsage);
    const std::vector<double> ends = numbers_in<double>(words, text, kUsage);
    if (ends.size() != 2 || !(ends[0] <= ends[1])) fail("{} is not of the form {}.", quote(text), kUsage);
    constraints.ranges[input_named(graph, name)] = {ends[0], ends[1]};
  }
  return constraints;
}

void bind_symbols(const Graph& graph, InputConstraints& constraints) {
  for (const auto& [id, shape] : constraints.shapes) {
    const auto& dims = graph.values[id].type.dims;
    for (size_t axis = 0; dims && axis < std::min(shape.size(), dims->size()); ++axis) {
      if (const std::string& symbol = (*dims)[axis].symbol; !symbol.empty())
        constraints.symbols.emplace(symbol, shape[axis]);
    }
  }
}

ValueId find_input(const Graph& graph, const std::string& name) {
  const std::vector<std::string> names = port_names(graph, graph.main().inputs, "input");
  if (const auto found = std::ranges::find(names, name); found != names.end())
    return graph.main().inputs[found - names.begin()];
  for (const Signature& signature : graph.signatures) {
    const auto alias = std::ranges::find(signature.inputs, name, &Signature::Alias::name);
    if (signature.region == kMainRegion && alias != signature.inputs.end()) return alias->value;
  }
  return kNone;
}

ValueId input_named(const Graph& graph, const std::string& name) {
  if (const ValueId id = find_input(graph, name); id != kNone) return id;
  fail_unknown_input(graph, {name});
}

void fail_unknown_input(const Graph& graph, const std::vector<std::string>& names) {
  const std::vector<std::string> inputs = port_names(graph, graph.main().inputs, "input");
  const auto misspelt = std::ranges::find_if(names, [&](const auto& name) { return !suggest(name, inputs).empty(); });
  const std::string& name = misspelt != names.end() ? *misspelt : names.front();
  fail("{} is not an input. {}{}", quote(name), describe_inputs(graph), suggest(name, inputs));
}

std::string describe_inputs(const Graph& graph) {
  const std::vector<ValueId> required = graph.required_inputs();
  const std::vector<std::string> names = port_names(graph, required, "input");
  std::vector<std::string> items;
  items.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    items.push_back(quote(names[i]) + " " + printable(to_string(graph.values[required[i]].type)));
  }
  return "The model takes " + (items.empty() ? "no inputs" : list_of(items, 16)) + ".";
}

bool can_be_fed(const Graph& graph, const Value& input, const Shape& shape) {
  if (input.type.admits(shape)) return true;
  // Such a format has no other way to say that a rank is unknown than to declare a scalar.
  return graph.format->resizes_inputs() && (input.type.dims->empty() || input.type.dims->size() == shape.size());
}

}  // namespace biopsy
