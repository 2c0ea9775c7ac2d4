#include "bundle/repro_folder.h"

#include <fmt/ranges.h>
#include <re2/re2.h>
#include <sys/utsname.h>

#include <algorithm>
#include <map>

#include "anonymize/disclosure.h"
#include "anonymize/public_text.h"
#include "base/file.h"
#include "base/text.h"
#include "bundle/checksums.h"
#include "bundle/lead.h"
#include "bundle/script.h"
#include "bundle/script_converters.h"
#include "exec/placement.h"
#include "exec/precision.h"
#include "explain/wording.h"
#include "formats/load.h"

namespace biopsy {
namespace {

/// Of the machine on which the runner ran.
std::string public_system(const RuntimeVersions& runtime) {
  if (!runtime.system.empty()) return public_version(runtime.system);
  utsname system{};
  uname(&system);
  // A kernel's suffix can name a company's own build.
  const std::string_view release = system.release;
  return fmt::format("{} {} {}", system.sysname, release.substr(0, release.find('-')), system.machine);
}

Properties versions(const ReproContent& content) {
  Properties result;
  if (!content.subject.runner.is_command()) {
    const std::string runtime = shown_runtime(content.versions, content.subject.runner);
    result = {{"runner", content.subject.runner.part(std::nullopt).shareable()},
              {"runtime", runtime.empty() ? std::string(kUnnamedRuntime) : runtime},
              {"python", public_version(content.versions.python)},
              {"numpy", public_version(content.versions.numpy)}};
  }
  for (const auto [step, converter] : std::views::enumerate(content.subject.runner.converters)) {
    const std::string tool = shown_runtime(content.converter_versions[step], converter);
    result.emplace_back(fmt::format("convert{}", step + 1),
                        converter.shareable() + (tool.empty() ? "" : " (" + tool + ")"));
  }
  if (const Side* reference = content.question.other_side()) {
    result.emplace_back("reference", fmt::format("{} ({})", reference->shareable(),
                                                 public_version(content.reference_versions.runtime)));
  }
  result.emplace_back("system", public_system(content.versions));
  result.emplace_back("biopsy", version());
  return result;
}

std::string table(const Properties& properties) {
  std::string lines;
  for (const auto& [name, value] : properties) lines += fmt::format("{:<10} {}\n", name, value);
  return code_block(lines);
}

std::string tracker_fields(const RuntimeVersions& runtime) {
  std::string lines;
  for (const auto& [label, value] : runtime.tracker_fields) {
    lines += fmt::format("- **{}:** {}\n", label, value == "{system}" ? public_system(runtime) : public_version(value));
  }
  return lines.empty() ? "" : "## System information\n\n" + lines + "\n";
}

std::string describe_tolerance(const ReproContent& content) {
  const std::vector<ComparedOutput>& outputs = content.judgement.outputs;
  const auto wrong = std::ranges::find_if(outputs, [](const auto& output) { return output.difference.wrong > 0; });
  const Tolerance& tolerance = wrong->tolerance;
  const double margin = tolerance.margin;
  if (wrong->difference.kind == Difference::Kind::kShape) return "";
  if (tolerance.spare > 0) {
    return fmt::format(
        "A quantised value counts as wrong if it is off by a step although its exact result lies near no tie. Up to {} "
        "such values would be forgiven, but none that is further off.\n\n",
        tolerance.spare);
  }
  if (!is_float(wrong->expected.tensor.dtype) && wrong->expected.kind == Datum::Kind::kTensor) {
    return fmt::format("A value counts as wrong if it is off by more than {:g}.\n\n",
                       fixed_allowance(wrong->expected.tensor, tolerance));
  }
  if (tolerance.noise) {
    return fmt::format(
        "A float counts as wrong if it is off by more than {:.3g} x its expected value, plus {:.3g} x what the "
        "reference's result moves by when the inputs and weights are changed in their last digits.\n\n",
        margin * tolerance.rtol, 4 * margin);
  }
  return fmt::format(
      "A float counts as wrong if it is off by more than {:g} + {:g} x its expected value + {:g} x the largest "
      "expected value.\n\n",
      margin * tolerance.atol, margin * tolerance.rtol, margin * tolerance.peak);
}

/// Those that are small enough to read.
std::string list_inputs(const Case& subject) {
  constexpr uint64_t kMostNumbers = 64;
  std::string lines;
  const auto add = [&](const std::string& name, const Datum& datum) {
    if (datum.kind != Datum::Kind::kTensor || datum.tensor.count() > kMostNumbers) return;
    lines += fmt::format("{}: {} = {}\n", name, to_string(datum.type()), preview(datum.tensor, kMostNumbers));
  };
  const std::vector<const Recording*> runs = subject.runs();
  for (size_t run = 0; run < runs.size(); ++run) {
    const std::string prefix = runs.size() > 1 ? fmt::format("run {}, ", run + 1) : "";
    for (const auto& [name, datum] : input_arrays(subject.graph, *runs[run])) add(prefix + name, datum);
  }
  return lines.empty() ? "" : "## The inputs\n\n" + code_block(lines);
}

/// A private build may have a name of its own.
std::string public_requirement(std::string requirement) {
  static const RE2 dated(R"(([\w-]+)==20\d{6})", RE2::Latin1);
  if (std::string name; RE2::FullMatch(requirement, dated, &name) && is_public_key(name)) return requirement;
  const bool is_series = requirement.ends_with(".*");
  requirement = replace_all(replace_all(std::move(requirement), ".*", ""), "==", " ");
  return replace_all(public_version(requirement), " ", "==") + (is_series ? ".*" : "");
}

/// Unless it says otherwise, a built-in runtime names itself as its package, then its version.
Names packages_of(const RuntimeVersions& runtime) {
  const Names stated = runtime.packages.empty() ? Names{runtime.runtime} : runtime.packages;
  return stated | std::views::transform(public_requirement) | std::ranges::to<Names>();
}

std::vector<std::string> requirements(const ReproContent& content) {
  const Side& runner = content.subject.runner;
  std::vector<std::string> all = {"numpy==" + public_version(content.versions.numpy)};
  if (!runner.builtin) all.append_range(content.versions.packages);  // The user has stated them for this purpose.
  for (const auto& [converter, stated] : std::views::zip(runner.converters, content.converter_versions)) {
    for (const std::string& package : stated.packages)
      all.push_back(converter.builtin ? public_requirement(package) : package);
  }
  if (!embedded_runner(content)) return all;
  all.append_range(packages_of(runner.builtin ? content.versions : content.reference_versions));
  return all;
}

std::string pip_line(const std::vector<std::string>& requirements) {
  std::string line = "pip install";
  std::set<std::string> packages;
  for (const std::string& requirement : requirements) {
    if (packages.insert(requirement.substr(0, requirement.find('='))).second) line += " " + shell_word(requirement);
  }
  return line + "\n";
}

std::string how_to_run(const ReproContent& content) {
  std::string commands = content.subject.runner.is_command() ? "" : pip_line(requirements(content));
  std::vector<std::string> arguments;
  for (const ScriptArgument& argument : script_arguments(content)) {
    if (!argument.shown.empty()) arguments.push_back(argument.shown);
  }
  const auto own_python = std::ranges::find(arguments, "reference.python=...");
  if (own_python != arguments.end() && content.question.other_side()->builtin) {
    Names packages = {"numpy==" + public_version(content.reference_versions.numpy)};
    packages.append_range(packages_of(content.reference_versions));
    commands += "python -m venv ../reference\n../reference/bin/" + pip_line(packages);
    *own_python = "reference.python=../reference/bin/python";
  }
  commands += trim(fmt::format("python run.py {}", fmt::join(arguments, " ")));
  std::string text = code_block(commands) + "It exits with 1 for this failure, 0 for a pass and 2 otherwise.\n\n";
  if (content.subject.runner.is_command()) {
    text +=
        "COMMAND is the program that fails. The script puts in the two paths; leave out one that it does not take.\n\n";
  }
  if (!content.subject.runner.converters.empty()) {
    text +=
        "The model is the one before conversion. The script converts a copy, runs the result and compares. A "
        "converter's file defines `convert(path, out, **options)`; `convert1.python=PATH` gives the first its own "
        "Python.\n\n";
  }
  if (std::ranges::contains(arguments, "RUNNER.py") || std::ranges::contains(arguments, "REFERENCE.py")) {
    text +=
        "A runner's `.py` file defines `load(path, **options)`. That returns a function from inputs to outputs, both "
        "dicts of NumPy arrays by name.\n\n";
  }
  return text;
}

std::string plain_script_section(const PlainScript& script) {
  if (script.text.empty()) return "";
  const std::string_view worth = script.shows_failure
                                     ? "It failed when it was tried."
                                     : "It did NOT show the failure when it was tried, so go by run.py.";
  std::string text = fmt::format("`{}` is the same as a plain script. {}\n\n", PlainScript::kFile, worth);
  // Unlike `code_block`, this keeps empty lines and escapes. The format has made the script printable.
  for (const auto line : std::views::split(trim(script.text), '\n')) {
    text += line.empty() ? "\n" : fmt::format("    {}\n", std::string_view(line));
  }
  return text + "\n";
}

/// The last run, as the format's own suites read it. They take only tensors, each by its place.
void write_test_data(const Path& folder, const Case& subject, const Arrays& expected) {
  const Graph& graph = subject.graph;
  Recording values = subject.inputs();
  add_outputs(graph, expected, values);
  std::map<Path, Bytes> files;
  for (const auto& [kind, ports] : {std::pair("input", graph.required_inputs()), {"output", graph.main().outputs}}) {
    for (const auto [place, id] : std::views::enumerate(ports)) {
      const auto found = values.find(graph.values[id].key);
      if (found == values.end() || (expected.empty() && kind == std::string_view("output"))) break;
      const bool is_tensor =
          found->second.kind == Datum::Kind::kTensor && graph.values[id].type.kind != Type::Kind::kOptional;
      const auto content =
          is_tensor ? graph.format->write_sample(graph.values[id].name, found->second.tensor) : std::nullopt;
      if (!content) return;
      files[folder / fmt::format("{}_{}.pb", kind, place)] = *content;
    }
  }
  if (!files.empty()) std::filesystem::create_directory(folder);
  for (const auto& [path, content] : files) write_file(path, content);
}

std::string markdown(const ReproContent& content) {
  const ReduceReport& report = content.report;
  std::string text =
      content.lead + "## Describe the issue\n\n" + code_block(report.statement + "\n" + report.failure.message);
  if (report.failure_rate < 1) text += fmt::format("It fails in about {:.0f}% of runs.\n\n", 100 * report.failure_rate);
  if (report.has_generated_inputs)
    text += "It was found with some inputs generated, or of another size than the model declares.\n\n";
  if (!report.details.empty())
    text += "## Expected and actual\n\n" + code_block(fmt::format("{}", fmt::join(report.details, "\n")));
  if (report.failure.kind == Failure::Kind::kMismatch) text += describe_tolerance(content);
  constexpr size_t kLongestListing = 8000;
  text += fmt::format("## The model\n\n`{}` has {}.\n\n", content.subject.file.filename().string(),
                      count_of(report.after.nodes, "node"));
  if (report.graph.size() <= kLongestListing) text += code_block(report.graph);
  // From the file as shipped: the graph in memory still knows the original's producer.
  const Graph shipped = load_model(content.subject.file);
  text += table(shipped.format->properties(shipped)) + list_inputs(content.subject);

  text += "## To reproduce\n\n" + how_to_run(content) + plain_script_section(content.plain_script);
  text += tracker_fields(report.cause.step ? content.converter_versions[*report.cause.step] : content.versions);
  text += "## Versions\n\n" + table(versions(content));
  text += "## What this folder discloses\n\n";
  if (report.anonymous && !report.original_data.empty())
    text += "**It includes original data, which the failure needs.**\n\n";
  return text + code_block(to_text(report.disclosure));
}

}  // namespace

std::string shown_runtime(const RuntimeVersions& versions, const Side& runner) {
  if (runner.builtin) return public_version(versions.runtime);
  return versions.runtime == kUnnamedRuntime ? "" : printable(versions.runtime);
}

void write_repro_files(const Path& folder, const ReproContent& content) {
  // A custom reference may return more than the model's outputs.
  const Graph& graph = content.subject.graph;
  const std::vector<std::string> outputs = port_names(graph, graph.main().outputs, "output");
  Arrays expected = content.judgement.expected;
  std::erase_if(expected, [&](const NamedDatum& one) { return !std::ranges::contains(outputs, one.name); });
  if (!expected.empty()) write_npz(folder / "expected.npz", expected);
  write_test_data(folder / "test_data_set_0", content.subject, expected);
  write_file(folder / "run.py", Bytes(script_text(content)));
  write_converters(folder, content.subject.runner);
  if (content.includes_runner) write_file(folder / kIncludedRunner, open_file(content.subject.runner.name));
  if (!content.plain_script.text.empty()) write_file(folder / PlainScript::kFile, Bytes(content.plain_script.text));
  write_file(folder / "REPORT.md", Bytes(markdown(content)));
  Json json = shareable_record(content.report).json();
  for (const auto& [name, value] : versions(content)) json["versions"][name] = value;
  if (!content.plain_script.text.empty()) {
    json["script"] = {{"file", PlainScript::kFile}, {"fails", content.plain_script.shows_failure}};
  }
  json["criterion"] = script_criterion(content);
  for (const auto& [file, checksum] : checksums_in(folder)) json["checksums"][file.string()] = checksum;
  seal(json);
  write_file(folder / "report.json", Bytes(dump(json)));
}

namespace {

struct NodeCounts {
  uint64_t before = 0;
  uint64_t after = 0;
};

Record record_of(const NodeCounts& counts) {
  return {"NodeCounts", {{"before", null_unless(counts.before > 0, counts.before)}, {"after", counts.after}}};
}

}  // namespace

Record shareable_record(const ReduceReport& report) {
  using enum ReduceReport::Outcome;
  constexpr std::array kOutcomes = {"written", "does_not_fail", "cannot_be_shared",
                                    "drift",   "out_of_budget", "undecided"};
  const bool has_failure = report.outcome == kWritten || report.outcome == kCannotBeShared || report.outcome == kDrift;
  return {"SharedReduction",
          {{"version", kJsonVersion},
           {"outcome", kOutcomes[std::to_underlying(report.outcome)]},
           {"statement", report.statement},
           {"title", report.title},
           {"cause", report.cause},
           {"failure", null_unless(has_failure, report.failure)},
           {"failure_rate", report.failure_rate},
           {"details", report.details},
           {"changes_outputs", report.changes_outputs},
           {"share_of_whole", report.share_of_whole, "Of a cost that was found in one kernel."},
           {"has_generated_inputs", report.has_generated_inputs},
           {"runs", report.runs},
           {"placement", report.placement},
           {"precision", report.precision},
           {"checks", report.checks},
           {"out_of_budget", report.out_of_budget},
           {"nodes", NodeCounts{report.before.nodes, report.after.nodes}},
           {"anonymous", report.anonymous},
           {"includes_original_data", !report.anonymous || !report.original_data.empty()},
           {"disclosure", report.disclosure}}};
}

}  // namespace biopsy
