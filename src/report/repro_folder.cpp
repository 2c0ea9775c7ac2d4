#include "report/repro_folder.h"

#include <fmt/ranges.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/resources.h"
#include "base/text.h"
#include "formats/load.h"
#include "report/common.h"

namespace biopsy {
namespace {

/// The part of a worker's source that `run.py` needs, without its docstring.
std::string embedded(std::string_view file) {
  std::string_view source = resource(file);
  source = source.substr(0, source.find("\n\n# The rest is not part of run.py."));
  return std::string(source.substr(source.find("\"\"\"\n") + 4));
}

bool times_reference(const ReproContent& content) { return content.report.failure.kind == Failure::Kind::kSlow; }

/// The built-in runner whose driver goes into `run.py`, if any.
std::optional<BuiltinRunner> embedded_runner(const ReproContent& content) {
  if (content.runner->spec().builtin) return content.runner->spec().builtin;
  return times_reference(content) ? content.reference->spec().builtin : std::nullopt;
}

/// What the reader has to give `run.py`, since it is private or local.
std::vector<std::string> script_arguments(const ReproContent& content) {
  if (content.runner == nullptr) return {"'COMMAND {model} {inputs}'"};
  const RunnerSpec& spec = content.runner->spec();
  std::vector<std::string> arguments;
  if (!spec.builtin) arguments.emplace_back("RUNNER.py");
  if (times_reference(content) && !content.reference->spec().builtin) arguments.emplace_back("REFERENCE.py");
  for (const auto& key : spec.keys) {
    if (spec.is_local(key)) arguments.push_back(key.first + "=...");
  }
  return arguments;
}

Json shareable_keys(const RunnerSpec& spec) {
  Json keys = Json::object();
  for (const auto& key : spec.keys) {
    if (!spec.is_local(key)) keys[key.first] = key.second;
  }
  return keys;
}

std::string script(const ReproContent& content) {
  const Failure& failure = content.report.failure;
  Json about = {{"model", content.model_name},
                {"kind", to_string(failure.kind)},
                {"signal", failure.signal},
                {"exit_status", failure.exit_status},
                {"arguments", script_arguments(content)}};
  std::string body;
  if (content.runner == nullptr) {
    about["timeout"] = content.options.timeout_seconds.value_or(3600);
    about["message"] = failure.message;  // And not the pattern, which may be as private as the command.
    body = resource("run_command.py.in");
  } else {
    const Tolerance& tolerance = content.tolerance;
    constexpr double kStartUpSeconds = 5;
    about.update({{"timeout", std::ceil(content.timeout_seconds + kStartUpSeconds)},
                  {"tries", content.report.failure_rate < 1 ? std::lround(5 / content.report.failure_rate) : 1},
                  {"message", failure.kind == Failure::Kind::kError ? failure.message : ""},
                  {"custom", !content.runner->spec().builtin},
                  {"keys", shareable_keys(content.runner->spec())},
                  {"tolerance", {tolerance.rtol, tolerance.atol, tolerance.peak, tolerance.steps}}});
    if (times_reference(content)) {
      about.update({{"ratio", content.options.slower_than.value_or(1)},
                    {"reference_keys", shareable_keys(content.reference->spec())}});
    }
    body = embedded("npz_files.py");
    if (const auto builtin = embedded_runner(content)) body += embedded(builtin->driver);
    body += "\n\n" + std::string(resource("run_runner.py.in"));
  }
  // JSON escapes every quote inside a string and ends with a brace, so no text can close the Python literal.
  const std::string literal = about.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  return replace_all(std::string(resource("run_head.py.in")), "@CASE@", literal) + body;
}

/// Indentation makes a code block that no content can end early.
std::string code_block(std::string_view text) {
  std::string block;
  for (const std::string& line : split(text, "\n")) block += "    " + printable(line) + "\n";
  return block + "\n";
}

Properties versions(const ReproContent& content) {
  Properties result;
  if (content.runner != nullptr) {
    const RuntimeVersions& found = content.runner->versions();
    result = {{"runner", content.runner->spec().shareable()},
              {"runtime", found.runtime},
              {"python", found.python},
              {"numpy", found.numpy}};
    if (content.reference != nullptr) {
      result.emplace_back("reference", fmt::format("{} ({})", content.reference->spec().shareable(),
                                                   content.reference->versions().runtime));
    }
  }
  utsname system{};
  uname(&system);
  // A kernel's suffix can name a company's own build.
  const std::string_view release = system.release;
  result.emplace_back("system",
                      fmt::format("{} {} {}", system.sysname, release.substr(0, release.find('-')), system.machine));
  result.emplace_back("biopsy", version());
  return result;
}

std::string table(const Properties& properties) {
  std::string lines;
  for (const auto& [name, value] : properties) lines += fmt::format("{:<10} {}\n", name, value);
  return code_block(lines);
}

std::string describe(const Tolerance& tolerance) {
  return fmt::format(
      "A float counts as wrong if it is off by more than {:g} + {:g} x its expected value + {:g} x the largest "
      "expected value.\n\n",
      tolerance.atol, tolerance.rtol, tolerance.peak);
}

std::string how_to_run(const ReproContent& content) {
  std::string commands;
  if (const auto builtin = content.runner != nullptr ? embedded_runner(content) : std::nullopt) {
    commands = fmt::format("pip install numpy {}\n", builtin->package);
  }
  const std::vector<std::string> arguments = script_arguments(content);
  commands += trim(fmt::format("python run.py {}", fmt::join(arguments, " ")));
  std::string text = code_block(commands) + "It exits with 1 for this failure, 0 for a pass and 2 otherwise.\n\n";
  if (content.runner == nullptr) {
    text +=
        "COMMAND is the program that fails. The script puts in the two paths; leave out one that it does not take.\n\n";
  }
  if (std::ranges::any_of(arguments, [](const std::string& word) { return word.ends_with(".py"); })) {
    text +=
        "Each `.py` argument defines `load(path, **options)`. That returns a function from inputs to outputs, both "
        "dicts of NumPy arrays by name.\n\n";
  }
  return text;
}

std::string markdown(const ReproContent& content, const Path& folder) {
  const ReduceReport& report = content.report;
  std::string text = "# Bug report\n\n" + code_block(report.statement + "\n" + report.failure.message);
  if (report.failure_rate < 1) text += fmt::format("It fails in about {:.0f}% of runs.\n\n", 100 * report.failure_rate);
  if (!report.details.empty())
    text += "## Expected and actual\n\n" + code_block(fmt::format("{}", fmt::join(report.details, "\n")));
  if (report.failure.kind == Failure::Kind::kMismatch) text += describe(content.tolerance);
  constexpr size_t kLongestListing = 8000;
  text += fmt::format("## The model\n\n`{}` has {}.\n\n", content.model_name.string(),
                      count_of(report.after.nodes, "node"));
  if (report.graph.size() <= kLongestListing) text += code_block(report.graph);
  // From the file as shipped: the graph in memory still knows the original's producer.
  const Graph shipped = load_model(folder / content.model_name);
  text += table(shipped.format->properties(shipped));

  text += "## How to run it\n\n" + how_to_run(content) + "## Versions\n\n" + table(versions(content));
  text += "## What this folder discloses\n\n";
  if (report.anonymous && !report.original_data.empty())
    text += "**It includes original data, which the failure needs.**\n\n";
  return text + code_block(to_text(report.disclosure));
}

}  // namespace

void write_repro_files(const Path& folder, const ReproContent& content) {
  if (!content.expected.empty()) write_npz(folder / "expected.npz", content.expected);
  write_file(folder / "run.py", Bytes(script(content)));
  write_file(folder / "REPORT.md", Bytes(markdown(content, folder)));
  Json json = shareable_json(content.report);
  for (const auto& [name, value] : versions(content)) json["versions"][name] = value;
  write_file(folder / "report.json", Bytes(dump(json)));
}

}  // namespace biopsy
