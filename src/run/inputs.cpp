#include "run/inputs.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/hash.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/numpy/npy.h"
#include "graph/generate.h"
#include "graph/plausible.h"
#include "graph/roles.h"
#include "run/input_files.h"

namespace biopsy {
namespace {

/// What the user has asked of generated inputs.
struct Wishes {
  std::map<ValueId, Shape> shapes;
  std::map<ValueId, Interval> ranges;
  std::map<std::string, int64_t> symbols;
};

std::string expectation(const Graph& graph) {
  const std::vector<ValueId> required = graph.required_inputs();
  const std::vector<std::string> names = port_names(graph, required, "input");
  std::vector<std::string> items;
  items.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    items.push_back(quote(names[i]) + " " + printable(to_string(graph.values[required[i]].type)));
  }
  return "The model takes " + (items.empty() ? "no inputs" : list_of(items, 16)) + ".";
}

ValueId input_named(const Graph& graph, const std::string& name) {
  const std::vector<std::string> names = port_names(graph, graph.main().inputs, "input");
  if (const auto found = std::ranges::find(names, name); found != names.end())
    return graph.main().inputs[found - names.begin()];
  for (const Signature& signature : graph.signatures) {
    const auto alias = std::ranges::find(signature.inputs, name, &Signature::Alias::name);
    if (signature.region == kMainRegion && alias != signature.inputs.end()) return alias->value;
  }
  fail("{} is not an input. {}{}", quote(name), expectation(graph), suggest(name, names));
}

void bind_symbols(const Type& type, const Shape& shape, Wishes& wishes) {
  for (size_t axis = 0; type.dims && axis < std::min(shape.size(), type.dims->size()); ++axis) {
    if (const std::string& symbol = (*type.dims)[axis].symbol; !symbol.empty())
      wishes.symbols.emplace(symbol, shape[axis]);
  }
}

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

Wishes parse_wishes(const Graph& graph, const InputOptions& options) {
  Wishes wishes;
  std::vector<std::string> symbols;
  for (const ValueId id : graph.main().inputs) {
    for (const Dim& dim : graph.values[id].type.dims.value_or(std::vector<Dim>{})) symbols.push_back(dim.symbol);
  }
  for (const std::string& text : options.dims) {
    constexpr std::string_view kUsage = "--dim NAME=4";
    const auto [name, words] = split_option(text, kUsage);
    if (words.size() != 1) fail("{} is not of the form {}.", quote(text), kUsage);
    if (!std::ranges::contains(symbols, name)) fail("no input has a dimension {}. {}", quote(name), expectation(graph));
    wishes.symbols[name] = numbers_in<int64_t>(words, text, kUsage)[0];
  }
  for (const std::string& text : options.shapes) {
    constexpr std::string_view kUsage = "--shape NAME=1x3x224x224";
    const auto [name, words] = split_option(text, kUsage);
    const ValueId id = input_named(graph, name);
    const Shape& shape = wishes.shapes[id] = numbers_in<int64_t>(words, text, kUsage);
    if (!graph.values[id].type.admits(shape)) fail("--shape {} does not fit. {}", quote(text), expectation(graph));
    bind_symbols(graph.values[id].type, shape, wishes);
  }
  for (const std::string& text : options.ranges) {
    constexpr std::string_view kUsage = "--range NAME=LOW,HIGH";
    const auto [name, words] = split_option(text, kUsage);
    const std::vector<double> ends = numbers_in<double>(words, text, kUsage);
    if (ends.size() != 2 || !(ends[0] <= ends[1])) fail("{} is not of the form {}.", quote(text), kUsage);
    wishes.ranges[input_named(graph, name)] = {ends[0], ends[1]};
  }
  return wishes;
}

Shape choose_shape(const Type& type, const Wishes& wishes) {
  if (!type.dims) return {1};
  const std::vector<Dim>& dims = *type.dims;
  // An image of one pixel does not survive the first few strides.
  constexpr int64_t kImageSide = 64;
  const auto is_free = [](const Dim& dim) { return !dim.known() && dim.nominal == 1; };
  const bool is_image = dims.size() == 4 && is_free(dims[2]) && (is_free(dims[1]) || is_free(dims[3]));
  Shape shape = type.nominal_shape();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (is_image && axis > 0 && is_free(dims[axis])) shape[axis] = axis == 1 && is_free(dims[3]) ? 3 : kImageSide;
    if (!dims[axis].known() && wishes.symbols.contains(dims[axis].symbol))
      shape[axis] = wishes.symbols.at(dims[axis].symbol);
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

Datum generate(const Type& type, ValueId id, const Use& use, const Wishes& wishes, uint64_t seed) {
  if (type.kind == Type::Kind::kOptional) return generate(type.elements[0], id, use, wishes, seed);
  if (type.kind == Type::Kind::kSequence) {
    return {.kind = Datum::Kind::kSequence, .items = {generate(type.elements[0], id, use, wishes, seed)}};
  }
  const Interval range = wishes.ranges.contains(id) ? wishes.ranges.at(id) : plausible_range(type.dtype, use);
  if (type.kind == Type::Kind::kMap) {
    return {.kind = Datum::Kind::kMap,
            .items = {{.tensor = generate_tensor(type.dtype, {1}, range, seed)},
                      {.tensor = generate_tensor(type.elements[0].dtype, {1}, range, seed)}}};
  }
  const Shape shape = wishes.shapes.contains(id) ? wishes.shapes.at(id) : choose_shape(type, wishes);
  return {.tensor = generate_tensor(type.dtype, shape, range, seed)};
}

/// The first input that cannot be generated, or kNone.
ValueId generate_missing(const Graph& graph, const Wishes& wishes, uint64_t seed, Recording& values) {
  std::vector<Use> uses;
  for (const ValueId id : graph.required_inputs()) {
    const Value& input = graph.values[id];
    if (values.contains(input.key)) continue;
    if (!input.type.is_data()) return id;
    if (uses.empty()) uses = find_uses(Dataflow(graph));
    values[input.key] = generate(input.type, id, uses[id], wishes, combine(seed, input.key));
  }
  return kNone;
}

void take_given(const Graph& graph, const Arrays& given, Wishes& wishes, Recording& values) {
  const std::vector<ValueId> required = graph.required_inputs();
  if (given.size() == 1 && given[0].name.empty() && required.size() > 1) {
    fail("it holds one array without a name. Use an .npz file. {}", expectation(graph));
  }
  for (size_t i = 0; i < given.size(); ++i) {
    auto [name, datum] = given[i];
    // numpy.savez calls the arrays that it is given without names arr_0, arr_1 and so on.
    const bool by_position = name.empty() || (name == fmt::format("arr_{}", i) && given.size() == required.size());
    if (by_position && i >= required.size())
      fail("it holds {}. {}", count_of(given.size(), "input"), expectation(graph));
    const Value& input = graph.values[by_position ? required[i] : input_named(graph, name)];
    if (input.type.kind == Type::Kind::kTensor) {
      Tensor& tensor = datum.tensor;
      if (tensor.dtype == bits_type(input.type.dtype)) tensor = from_bits(tensor, input.type.dtype);
      if (tensor.dtype != input.type.dtype || !input.type.admits(tensor.shape)) {
        fail("it holds {} for {}, but the model takes {} there. Convert it with astype or reshape",
             to_string(datum.type()), quote(input.name), printable(to_string(input.type)));
      }
      bind_symbols(input.type, tensor.shape, wishes);
    } else if (input.type.kind == Type::Kind::kSequence && datum.kind != Datum::Kind::kSequence) {
      fail("it holds {} for {}, but the model takes a sequence there. From Python, give a list of arrays",
           to_string(datum.type()), quote(input.name));
    }
    values[input.key] = std::move(datum);
  }
}

}  // namespace

std::vector<Recording> make_inputs(const Graph& graph, const InputOptions& options, uint64_t seed) {
  const Wishes common = parse_wishes(graph, options);
  std::vector<Arrays> samples(1);
  if (!options.file.empty()) samples = naming_file(options.file, [&] { return read_input_file(options.file, graph); });
  std::vector<Recording> recordings;
  for (const Arrays& given : samples) {
    Wishes wishes = common;
    Recording& values = recordings.emplace_back();
    naming_file(options.file, [&] { take_given(graph, given, wishes, values); });
    if (const ValueId id = generate_missing(graph, wishes, seed, values); id != kNone) {
      fail("the input {} has the type {}, for which no data can be generated. Give it with --inputs.",
           quote(graph.values[id].name), printable(to_string(graph.values[id].type)));
    }
  }
  return recordings;
}

Recording first_sample(std::vector<Recording> samples, std::vector<std::string>& warnings) {
  if (samples.size() > 1)
    warnings.push_back(fmt::format("the inputs hold {} samples; the first was recorded", samples.size()));
  return std::move(samples.front());
}

bool complete_inputs(const Graph& graph, Recording& values, uint64_t seed) {
  return generate_missing(graph, {}, seed, values) == kNone;
}

}  // namespace biopsy
