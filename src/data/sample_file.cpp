#include "data/sample_file.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "data/polygraphy_files.h"
#include "data/raw_files.h"
#include "formats/tensor_files.h"
#include "graph/format.h"

namespace biopsy {
namespace {

/// A file does not say whether it holds a tensor or a sequence, so the port that it names has to tell.
NamedDatum read_test_data(const Bytes& file, const PortList& ports, size_t position) {
  const Graph& graph = ports.graph();
  std::set<Type::Kind> kinds;
  for (const ValueId id : ports.all()) kinds.insert(graph.values[id].type.kind);
  for (const Type::Kind kind : kinds) {
    try {
      const auto [name, datum] = graph.format->read_sample(file, {.kind = kind});
      const ValueId port = ports.named(name);
      if (port != kNone && graph.values[port].type.kind == kind) return {name, datum};
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // It is of another kind, or damaged, which the last attempt will say.
    }
  }
  const ValueId port = ports.at(position);
  const auto [name, datum] = graph.format->read_sample(file, port != kNone ? graph.values[port].type : Type{});
  return {name, datum};
}

/// Test data under another name than *.pb. Other bytes hardly ever give a type, a shape and data of just that size.
std::optional<NamedDatum> lone_tensor_in(const Bytes& file, const Format& format) {
  if (!may_be_tensor_message(file)) return std::nullopt;
  try {
    const auto [name, datum] = format.read_sample(file, {});
    if (datum.tensor.count() > 0) return NamedDatum{name, datum};
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // It is something else.
  }
  return std::nullopt;
}

void append_flattened(const NamedDatum& array, Arrays& arrays) {
  if (!array.name.empty() || array.datum.kind != Datum::Kind::kSequence) return arrays.push_back(array);
  for (const Datum& item : array.datum.items) append_flattened({"", item}, arrays);
}

/// An export gives each tensor in a nested tuple an input of its own, and may keep a list as one sequence.
Arrays nested_like_ports(const Arrays& arrays, const PortList& ports) {
  const auto is_sequence = [&](ValueId id) { return ports.graph().values[id].type.kind == Type::Kind::kSequence; };
  const auto is_bare = [](const NamedDatum& array) {
    return array.name.empty() && array.datum.kind == Datum::Kind::kTensor;
  };
  if (std::ranges::none_of(ports.required(), is_sequence)) {
    Arrays flat;
    for (const NamedDatum& array : arrays) append_flattened(array, flat);
    return flat;
  }
  if (ports.required().size() > 1 || arrays.size() < 2 || !std::ranges::all_of(arrays, is_bare)) return arrays;
  Datum sequence = {.kind = Datum::Kind::kSequence};
  for (const NamedDatum& array : arrays) sequence.items.push_back(array.datum);
  return {{"", sequence}};
}

/// An export drops an argument that was `None`. If the model has a port for each all the same, the others keep theirs.
Arrays without_nones(Arrays arrays, const PortList& ports) {
  const auto is_none = [](const NamedDatum& array) {
    return array.name.empty() && array.datum.kind == Datum::Kind::kNone;
  };
  if (arrays.size() == ports.required().size() && std::ranges::any_of(arrays, is_none)) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (arrays[i].name.empty() && !is_none(arrays[i])) arrays[i].name = ports.name_of(ports.at(i));
    }
  }
  std::erase_if(arrays, is_none);
  return arrays;
}

SampleFile holding(SampleFile::Form form, NamedDatum array) { return {form, {Arrays{std::move(array)}}}; }

}  // namespace

const NamedDatum* SampleFile::lone_array() const {
  return samples.size() == 1 && samples[0].size() == 1 ? samples[0].data() : nullptr;
}

SampleFile read_sample_file(const Path& path, const PortList& ports) {
  using enum SampleFile::Form;
  const Format& format = *ports.graph().format;
  const Bytes file = open_file(path);
  if (file.empty()) fail("it is empty. Save or copy it again");
  // Test data may hold any bytes, and so pass for something else.
  if (path.extension() == ".pb") {
    return holding(kTestData, read_test_data(file, ports, ports.number_of_file(path).value_or(0)));
  }
  if (std::optional<std::vector<Arrays>> samples = read_tensor_file(file)) {
    for (Arrays& arrays : *samples) arrays = without_nones(nested_like_ports(arrays, ports), ports);
    return {.samples = std::move(*samples)};
  }
  const bool may_be_raw = has_raw_extension(path);
  if (path.extension() == ".json" || (!may_be_raw && looks_like_json(file))) {
    return {.samples = read_json_samples(parse_json(file.to_string(), path), ports.side())};
  }
  Arrays own;
  for (auto& [name, tensor] : format.read_inputs(ports.graph(), file)) own.push_back({name, {.tensor = tensor}});
  if (!own.empty()) return {.samples = {own}};
  if (std::optional<NamedDatum> tensor = lone_tensor_in(file, format)) return holding(kTestData, std::move(*tensor));
  if (!may_be_raw) fail("{}", explain_unknown_sample(file));
  return holding(kRaw, {"", {.tensor = {DType::kUint8, {static_cast<int64_t>(file.size())}, file}}});
}

}  // namespace biopsy
