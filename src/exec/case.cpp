#include "exec/case.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/utf8.h"
#include "formats/load.h"
#include "formats/numpy/value_file.h"
#include "graph/fingerprint.h"

namespace biopsy {
namespace {

Arrays port_arrays(const Graph& graph, const std::vector<ValueId>& ports, std::string_view prefix,
                   const Recording& recording) {
  const std::vector<std::string> names = port_names(graph, ports, prefix);
  Arrays arrays;
  for (size_t i = 0; i < ports.size(); ++i) {
    const Value& value = graph.values[ports[i]];
    // An input with a default is fed only if it is overridden; an output may be a constant.
    if (prefix == "input" && !recording.contains(value.key)) continue;
    if (const auto datum = known_value(value, recording)) arrays.push_back({names[i], *datum});
  }
  return arrays;
}

Recording of_use_to(const Graph& graph, const Recording& recording) {
  Recording result;
  for (const Value& value : graph.values) {
    if (const auto found = recording.find(value.key); found != recording.end()) result.insert(*found);
  }
  return result;
}

Recording inputs_among(const Graph& graph, const Recording& recording) {
  Recording result;
  for (const ValueId id : graph.main().inputs) {
    if (const auto found = recording.find(graph.values[id].key); found != recording.end()) result.insert(*found);
  }
  return result;
}

/// Runtimes refuse data files behind links, which is how a Hugging Face cache keeps them.
bool has_linked_data(const Case& subject) {
  return std::ranges::any_of(subject.graph.data_files, [&](const Path& file) {
    return std::filesystem::is_symlink(subject.file) || std::filesystem::hard_link_count(file) > 1;
  });
}

/// Runtimes refuse any other.
bool has_utf8_name(const Path& file) { return is_utf8(file.filename().native()); }

/// The file that the case was read from, or a copy of it in `folder`. Empty if the model has to be written.
Path file_to_run(const Case& subject, const Path& folder) {
  if (subject.file.empty() || has_linked_data(subject)) return {};
  // A check command may write over the model or beside it, so it never gets the user's own.
  const bool is_at_risk = subject.runner.is_command() && !is_in_scratch(subject.file);
  return is_at_risk || !has_utf8_name(subject.file) ? copy_of_file(subject, folder) : subject.file;
}

uint64_t content_hash(const Datum& datum) {
  uint64_t hash = combine(std::to_underlying(datum.kind), fingerprint(datum.tensor, /*by_content=*/true));
  for (const Datum& item : datum.items) hash = combine(hash, content_hash(item));
  return hash;
}

Path value_file_in(const Path& folder, size_t run) {
  return folder / fmt::format("inputs{}{}", run, kValueFileExtension);
}

}  // namespace

Case Case::with(Graph other) const {
  Case result = {.graph = std::move(other),
                 .runner = runner,
                 .stale = stale,
                 .fully_recorded = fully_recorded,
                 .recorded_by = recorded_by};
  result.values = of_use_to(result.graph, values);
  for (const Recording& run : earlier) result.earlier.push_back(of_use_to(result.graph, run));
  return result;
}

Case Case::on(Side other) const {
  Case result = *this;
  result.runner = std::move(other);
  return result;
}

bool Case::is_fed() const {
  for (const ValueId id : graph.required_inputs()) {
    const auto lacks_it = [&](const Recording* run) { return !run->contains(graph.values[id].key); };
    if (std::ranges::any_of(runs(), lacks_it)) return false;
  }
  return true;
}

Recording Case::inputs() const { return inputs_among(graph, values); }

std::vector<Recording*> Case::runs() {
  std::vector<Recording*> all;
  all.reserve(earlier.size() + 1);
  for (Recording& run : earlier) all.push_back(&run);
  all.push_back(&values);
  return all;
}

std::vector<const Recording*> Case::runs() const {
  const std::vector<Recording*> all = const_cast<Case*>(this)->runs();
  return {all.begin(), all.end()};
}

void Case::forget_results() {
  for (Recording* run : runs()) *run = inputs_among(graph, *run);
  stale = true;
}

uint64_t fingerprint(const Case& subject) {
  uint64_t hash = hash_text(subject.runner.to_string(), exact_fingerprint(subject.graph));
  for (const Recording* run : subject.runs()) {
    hash = combine(hash, subject.file.empty() ? 0 : 1);
    for (const NamedDatum& input : input_arrays(subject.graph, *run)) hash = combine(hash, fingerprint(input.datum));
  }
  return hash;
}

Arrays input_arrays(const Graph& graph, const Recording& recording) {
  return port_arrays(graph, graph.main().inputs, "input", recording);
}

Arrays output_arrays(const Graph& graph, const Recording& recording) {
  return port_arrays(graph, graph.main().outputs, "output", recording);
}

void add_outputs(const Graph& graph, const Arrays& outputs, Recording& recording) {
  const std::vector<std::string> names = port_names(graph, graph.main().outputs, "output");
  std::unordered_map<std::string_view, Key> keys;
  for (size_t i = 0; i < names.size(); ++i) keys[names[i]] = graph.values[graph.main().outputs[i]].key;
  for (const auto& [name, datum] : outputs) {
    if (keys.contains(name)) recording[keys[name]] = datum;
  }
}

uint64_t content_hash(const Arrays& arrays) {
  uint64_t hash = 0;
  for (const auto& [name, datum] : arrays) hash = hash_text(name, combine(hash, content_hash(datum)));
  return hash;
}

bool are_identical(const Arrays& first, const Arrays& second) { return content_hash(first) == content_hash(second); }

std::optional<Datum> known_value(const Value& value, const Recording& recording) {
  if (const auto found = recording.find(value.key); found != recording.end()) return found->second;
  if (value.data && !value.data->sparsity) return Datum{.tensor = *value.data};
  return std::nullopt;
}

std::string earlier_file_name(size_t run) { return fmt::format("earlier_{}.npz", run + 1); }

Path copy_of_file(const Case& subject, const Path& folder) {
  namespace fs = std::filesystem;
  const Path home = fs::canonical(fs::absolute(subject.file).parent_path());
  for (const Path& data : subject.graph.data_files) {
    const Path place = (folder / fs::relative(data, home)).lexically_normal();
    if (!is_inside(folder, place)) return {};
    fs::create_directories(place.parent_path());
    write_file(place, open_file(data));
  }
  const Path plain_name = "model" + std::string(subject.graph.format->extension());
  Path copy = folder / (has_utf8_name(subject.file) ? subject.file.filename() : plain_name);
  write_file(copy, open_file(subject.file));
  try {
    if (!subject.graph.data_files.empty()) load_model(copy);
  } catch (const Error&) {
    return {};
  }
  return copy;
}

std::optional<Failure> in_quickest_layout(const Case& subject,
                                          const std::function<std::optional<Failure>(Layout)>& run) {
  const Side& runner = subject.runner;
  if (runner.builtin && runner.converters.empty() && subject.file.empty() && is_worth_mapping(subject.graph)) {
    std::optional<Failure> failure = run(Layout::kMappable);
    if (!failure || failure->phase != "load" || was_stopped(*failure)) return failure;
  }
  return run(Layout::kUsual);
}

Path write_model_of(const Case& subject, const Path& folder, Layout layout) {
  if (Path own = file_to_run(subject, folder); !own.empty()) return own;
  const Format& format = *subject.graph.format;
  Path model = folder / ("model" + std::string(format.extension()));
  if (layout == Layout::kMappable) {
    format.write_mappable(subject.graph, model);
  } else {
    format.write(subject.graph, model);
  }
  return model;
}

CaseFiles with_value_files(const Path& model, const Case& subject, const Path& folder) {
  CaseFiles files = {.model = model};
  for (const auto [number, run] : std::views::enumerate(subject.runs())) {
    if (number > 0) files.earlier.push_back(files.inputs);
    files.inputs = value_file_in(folder, number);
    write_value_file(files.inputs, input_arrays(subject.graph, *run));
  }
  return files;
}

CaseFiles with_npz_files(const Path& model, const Case& subject, const Path& folder) {
  for (size_t run = 0; run <= subject.earlier.size(); ++run) std::filesystem::remove(value_file_in(folder, run));
  const Format& format = *subject.graph.format;
  CaseFiles files = {.model = model, .inputs = folder / "inputs.npz"};
  const Arrays arrays = input_arrays(subject.graph, subject.values);
  write_npz(files.inputs, arrays);
  NamedTensors tensors;
  for (const auto& [name, datum] : arrays) tensors.emplace_back(name, datum.tensor);
  format.write_inputs(subject.graph, tensors, folder);
  for (const Recording& run : subject.earlier) {
    files.earlier.push_back(folder / earlier_file_name(files.earlier.size()));
    write_npz(files.earlier.back(), input_arrays(subject.graph, run));
  }
  return files;
}

}  // namespace biopsy
