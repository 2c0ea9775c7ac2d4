#include "biopsy/scramble.h"

#include <algorithm>

#include "anonymize/hollow.h"
#include "anonymize/names.h"
#include "anonymize/weights.h"
#include "base/error.h"
#include "base/file.h"
#include "base/staging.h"
#include "base/text.h"
#include "formats/load.h"
#include "formats/numpy/npz.h"

namespace biopsy {
namespace {

/// The names under which a runner knows the inputs, then the outputs.
std::vector<std::string> all_port_names(const Graph& graph) {
  std::vector<std::string> names = port_names(graph, graph.main().inputs, "input");
  names.append_range(port_names(graph, graph.main().outputs, "output"));
  return names;
}

using Rename = std::function<std::string(const std::string&)>;

void write_renamed_arrays(const Path& from, const Path& to, const Rename& rename) {
  Arrays arrays = naming_file(from, [&] { return read_npz(open_file(from)); });
  for (NamedDatum& array : arrays) array.name = rename(array.name);
  write_npz(to, arrays);
}

void write_renamed_data(const Format& format, const Path& from, const Path& to, const Rename& rename) {
  const Bytes file = open_file(from);
  if (file.head(2) == "PK") return write_renamed_arrays(from, to, rename);
  write_file(to, naming_file(from, [&] { return format.rename_sample(file, rename); }));
}

}  // namespace

ScrambleReport scramble(const ScrambleOptions& options) {
  Graph graph = options.keep_weights ? load_model(options.model) : load_typed_model(options.model);
  ScrambleReport report = {.model = options.output, .map = options.map};
  if (report.map.empty()) report.map = Path(options.output) += ".private.json";
  for (const Path& data : options.data) report.data.push_back(Path(options.output) += "." + data.filename().string());

  const std::vector<Path> inputs = input_files(options.model, graph, options.data);
  std::vector<Path> outputs = report.data;
  outputs.insert(outputs.end(), {report.model, report.map});
  check_outputs(outputs, options.force, inputs);
  const OutputLock lock(report.model);

  const DataPolicy policy = {.seed = options.seed, .opaque = options.opaque, .keep_weights = options.keep_weights};
  Renamer renamer(options.method, options.seed);
  const Ledger ledger = naming_file(options.model, [&] {
    if (!options.keep_weights) refill(graph, options.seed);
    return replace_data(graph, policy, renamer);
  });
  if (options.zero_weights) hollow_out(graph, ledger);
  const std::vector<std::string> old_ports = all_port_names(graph);
  rename_all(graph, renamer);
  const auto rename = [&, new_ports = all_port_names(graph)](const std::string& name) {
    const auto port = std::ranges::find(old_ports, name);
    return port != old_ports.end() ? new_ports[port - old_ports.begin()] : renamer.rename(NameKind::kValue, name);
  };
  graph.anonymous = true;

  StagedOutput model(lock, options.force, inputs);
  StagedOutput map(report.map, options.force, inputs, StagedOutput::Role::kNameMap);
  save_model(graph, model.path());
  for (size_t i = 0; i < options.data.size(); ++i) {
    write_renamed_data(*graph.format, options.data[i], model.path().replace_filename(report.data[i].filename()),
                       rename);
  }
  NameMap{renamer.entries(), kept_on_purpose(graph, ledger)}.write(map.path());
  // The map comes first, so that there is never a model without it.
  const std::vector<std::string> moved = StagedOutput::commit_together({&map, &model});

  report.disclosure = disclose(graph, ledger, policy);
  std::vector<std::string>& warnings = report.disclosure.warnings;
  warnings.append_range(moved);
  if (options.zero_weights)
    report.disclosure.replaced.emplace_back("the new weights are zeros; scramble the result to draw others");
  if (options.method == NamingMethod::kPad) report.disclosure.visible.emplace_back("the length of each name");
  if (options.method == NamingMethod::kLetters) {
    report.disclosure.replaced[0] = "the capital letters in names; doc strings, metadata and unknown fields are gone";
    warnings.emplace_back("--method letters changes only capital letters. The rest of every name stays readable");
  }
  if (!options.data.empty())
    warnings.emplace_back("the data files have new names inside, but their values are unchanged");
  return report;
}

UnscrambleReport unscramble(const UnscrambleOptions& options) {
  Unscrambler unscrambler(NameMap::read(options.map));
  const Bytes content = options.file.empty() ? Bytes(options.text) : open_file(options.file);
  const std::string source = options.file.empty() ? "the input" : options.file.string();

  UnscrambleReport report = {.output = options.output};
  const bool is_model = recognise(content) != nullptr;
  const bool is_archive = content.head(4) == "PK\x03\x04";
  if ((is_model || is_archive) && (options.output.empty() || options.file.empty())) {
    fail("{}: it is {}. Give it as a file, and name the output with -o.", source, is_model ? "a model" : "an archive");
  }
  Graph graph = is_model ? load_model(options.file) : Graph();
  std::optional<StagedOutput> staged;
  if (!options.output.empty()) {
    staged.emplace(options.output, options.force, input_files(options.file, graph, {NameMap::file_at(options.map)}));
  }
  if (is_model) {
    for_each_name(graph, [&](NameKind /*kind*/, std::string& name) { name = unscrambler.name(name); });
    graph.renamed = true;
    save_model(graph, staged->path());
  } else if (is_archive) {
    write_renamed_arrays(options.file, staged->path(), [&](const std::string& name) { return unscrambler.name(name); });
  } else {
    report.text = unscrambler.text(naming_file(source, [&] { return as_text(content.to_string()); }));
    if (staged) write_file(staged->path(), Bytes(std::exchange(report.text, {})));
  }
  if (staged) report.warnings = staged->commit();
  report.replaced = unscrambler.replaced();
  if (const std::vector unknown(std::from_range, unscrambler.unknown()); !unknown.empty()) {
    report.warnings.push_back(
        fmt::format("{} lacks {}. Is it the map of this model?", options.map.string(), list_of(unknown)));
  }
  return report;
}

}  // namespace biopsy
