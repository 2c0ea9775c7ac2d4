#include "bundle/script.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "anonymize/public_text.h"
#include "base/file.h"
#include "base/resources.h"
#include "base/text.h"
#include "bundle/script_converters.h"
#include "exec/costs.h"
#include "oracle/cost_ratio.h"
#include "oracle/outputs.h"

namespace biopsy {
namespace {

using Kind = Failure::Kind;

/// The runners that the script starts.
std::vector<Side> sides_of(const ReproContent& content) {
  if (content.subject.runner.is_command()) return {};
  if (!is_cost(content.report.failure)) return {content.subject.runner};
  return {content.subject.runner, *content.question.other_side()};
}

bool is_embedded(const Side& side, const ReproContent& content) {
  return side.builtin && side.builtin->name == embedded_runner(content)->name;
}

/// As run.py finds them.
std::set<std::string> words_in(std::string text) {
  static const RE2 path(R"(\S*/\S*)", RE2::Latin1);
  static const RE2 word(R"(\b([A-Za-z]\w*))", RE2::Latin1);
  RE2::GlobalReplace(&text, path, " ");
  std::set<std::string> words;
  std::string_view rest = text;
  for (std::string found; RE2::FindAndConsume(&rest, word, &found);) words.insert(found);
  return words;
}

void add_message(const ReproContent& content, Json& criterion) {
  const Failure& failure = content.report.failure;
  // Of a crash's output only the last line counts, as for the judge.
  const size_t start = failure.kind == Kind::kCrash ? failure.message.rfind('\n') + 1 : 0;
  const std::set<std::string> shipped = words_in(failure.message.substr(start));
  const std::set<std::string> first = words_in(content.first_message);
  const std::string folder = std::filesystem::absolute(content.subject.file).parent_path();
  const std::set<std::string> last = words_in(replace_all(content.judgement.failure->message, folder + "/", ""));
  std::vector<std::string> steady;
  std::ranges::copy_if(shipped, std::back_inserter(steady),
                       [&](const std::string& word) { return first.contains(word) && last.contains(word); });
  criterion["words"] = steady;
  // With those, this tells a longer message from the same one, and gives no private word away.
  if (failure.kind == Kind::kError) criterion["most_words"] = last.size();
}

Json finite_or_text(double number) { return std::isfinite(number) ? Json(number) : Json(fmt::format("{}", number)); }

/// What each bit pattern means, for a narrow type that NumPy lacks. Empty for any other.
Json numbers_of_type(DType dtype) {
  Json numbers = Json::array();
  const int width = bit_width(dtype);
  if (width == 0 || width > 8 || dtype == DType::kBool || (width == 8 && !is_float(dtype))) return numbers;
  for (uint64_t bits = 0; bits < (1U << width); ++bits) numbers.push_back(finite_or_text(decode(dtype, bits)));
  return numbers;
}

/// Those tables for the types among the outputs, by name. Without them `run.py` could not tell a NaN.
Json numbers_by_type(const Arrays& outputs) {
  Json tables = Json::object();
  for (const NamedDatum& output : outputs) {
    for_each_tensor(output.datum, [&](const Tensor& tensor) {
      Json numbers = numbers_of_type(tensor.dtype);
      if (!numbers.empty()) tables[std::string(name_of(tensor.dtype))] = std::move(numbers);
    });
  }
  return tables;
}

/// One absolute tolerance for most numbers, and a list of those that are allowed more. No number is allowed less than
/// by the judge, and the worst one stays wrong.
Json rule_for(const Tensor& expected, const ComparedOutput& output, uint64_t first) {
  const Tolerance& tolerance = output.tolerance;
  const bool floating = is_float(expected.dtype);
  const double margin = floating ? tolerance.margin : 1;
  const double fixed = fixed_allowance(expected, tolerance);
  std::vector<double> allowed;
  const uint64_t count = expected.strings ? expected.count() : expected.number_count();
  for (uint64_t i = 0; tolerance.noise && i < count; ++i) {
    allowed.push_back(margin * (fixed + (*tolerance.noise)[first + i]));
  }
  const double ceiling = output.difference.largest_excess > 0 ? output.difference.largest_excess / 2 : HUGE_VAL;
  double atol = margin * fixed;
  for (const double amount : allowed) {
    if (floating && amount < ceiling) atol = std::max(atol, amount);
  }
  Json rule = {{"type", name_of(expected.dtype)},
               {"rtol", floating ? margin * tolerance.rtol : 0},
               {"atol", atol},
               {"spare", floating ? 0 : tolerance.spare},
               {"looser", Json::array()}};
  for (size_t i = 0; i < allowed.size(); ++i) {
    if (allowed[i] > atol) rule["looser"].push_back({i, finite_or_text(allowed[i])});
  }
  if (Json numbers = numbers_of_type(expected.dtype); !numbers.empty()) rule["numbers"] = std::move(numbers);
  return rule;
}

Json output_rules(const ReproContent& content) {
  Json rules = Json::object();
  const std::vector<bool> is_random = find_random_values(Dataflow(content.subject.graph));
  for (const ComparedOutput& output : content.judgement.outputs) {
    if (output.tolerance.is_unstable || is_random[output.value]) continue;
    Json& list = rules[output.name] = Json::array();
    uint64_t first = 0;
    for_each_tensor(output.expected, [&](const Tensor& tensor) {
      list.push_back(rule_for(tensor, output, first));
      first += tensor.strings ? tensor.count() : tensor.number_count();
    });
  }
  return rules;
}

std::vector<int> failing_statuses(const ReproContent& content) {
  constexpr int kShellSignalBase = 128;
  if (content.report.failure.kind != Kind::kCheck) return {};
  std::vector<int> statuses = std::get<CheckCommand>(content.question.oracle).fail_codes;
  for (int& status : statuses) status = status < 0 ? kShellSignalBase - status : status;
  return statuses.empty() ? std::vector{content.report.failure.exit_status} : statuses;
}

}  // namespace

std::optional<BuiltinRunner> embedded_runner(const ReproContent& content) {
  for (const Side& side : sides_of(content)) {
    if (side.builtin) return side.builtin;
  }
  return std::nullopt;
}

std::string script_text(const ReproContent& content) {
  std::string parts;
  if (!content.subject.runner.is_command()) parts = embedded_source("npz_files.py");
  const Failure& failure = content.report.failure;
  if (is_cost(failure) || failure.kind == Kind::kMemory) parts += embedded_source("gauges.py");
  if (content.subject.runner.leeway() != Side::Leeway::kNone) parts += embedded_source("adapting.py");
  if (const auto builtin = embedded_runner(content)) parts += embedded_source(builtin->driver);
  return replace_all(std::string(resource("run.py")), "# What the runner needs goes here.\n", parts);
}

std::vector<ScriptArgument> script_arguments(const ReproContent& content, const Path& scratch) {
  const Side& runner = content.subject.runner;
  if (runner.is_command()) return {{"'COMMAND {model} {inputs}'", runner.command}};
  std::vector<ScriptArgument> arguments = converter_arguments(runner);
  bool is_reference = false;
  for (const Side& side : sides_of(content)) {
    const std::string prefix = is_reference ? "reference." : content.report.cause.step ? "runner." : "";
    if (!is_embedded(side, content) && (is_reference || !content.includes_runner)) {
      const Path driver = side.builtin ? scratch / side.builtin->driver : std::filesystem::absolute(side.name);
      if (side.builtin && !scratch.empty()) write_file(driver, Bytes(embedded_source(side.builtin->driver)));
      arguments.push_back({is_reference ? "REFERENCE.py" : "RUNNER.py", driver});
    }
    for (const auto& key : side.keys) {
      if (side.is_local(key))
        arguments.push_back({prefix + shown_key(key.first) + "=...", prefix + key.first + "=" + key.second});
    }
    if (side.python != runner.python && runner.via.empty())
      arguments.push_back({prefix + "python=...", prefix + "python=" + side.python});
    is_reference = true;
  }
  return arguments;
}

Json script_criterion(const ReproContent& content) {
  constexpr double kFailuresToExpect = 8;  // Then a flaky failure is missed once in 3,000 runs of the script.
  constexpr double kFewestTries = 20;      // A race may be much rarer on another machine, or under another load.
  const Failure& failure = content.report.failure;
  const double rate = content.report.failure_rate;
  Json criterion = {{"model", content.subject.file.filename()},
                    {"kind", to_string(failure.kind)},
                    {"phase", failure.phase},
                    {"signal", failure.signal},
                    {"exit_status", failure.exit_status},
                    {"statuses", failing_statuses(content)},
                    {"timeout", content.timeout_seconds},
                    {"tries", rate < 1 ? std::lround(std::max(kFailuresToExpect / rate, kFewestTries)) : 1},
                    {"arguments", Json::array()},
                    {"sides", Json::array()},
                    {"outputs", Json::object()}};
  if (content.build_seconds > 0) criterion["build_seconds"] = content.build_seconds;
  if (content.may_keep_engines) criterion["may_keep_engines"] = true;
  add_message(content, criterion);
  for (const ScriptArgument& argument : script_arguments(content)) {
    if (!argument.shown.empty()) criterion["arguments"].push_back(argument.shown);
  }
  const Side& runner = content.subject.runner;
  if (!runner.converters.empty()) criterion["converters"] = converter_entries(runner);
  if (const auto step = content.report.cause.step) criterion["guilty"] = fmt::format("convert{}.", *step + 1);
  if (runner.leeway() != Side::Leeway::kNone) {
    constexpr std::array kLeeways = {"", "types", "batch", "layouts"};
    criterion["leeway"] = kLeeways[std::to_underlying(runner.leeway())];
    criterion["output_names"] = port_names(content.subject.graph, content.subject.graph.main().outputs, "output");
  }
  for (const Side& side : sides_of(content)) {
    Json keys = Json::object();
    for (const auto& key : side.keys) {
      if (!side.is_local(key)) keys[key.first] = key.second;
    }
    criterion["sides"].push_back({{"custom", !is_embedded(side, content)}, {"keys", keys}});
  }
  if (content.includes_runner) criterion["sides"][0].update({{"custom", false}, {"included", kIncludedRunner}});
  for (size_t run = 0; run < content.subject.earlier.size(); ++run)
    criterion["earlier"].push_back(earlier_file_name(run));
  if (failure.kind == Kind::kMismatch) {
    criterion["difference"] = kind_of_mismatch(content.judgement);
    criterion["outputs"] = output_rules(content);
    // The rules include these. They stand here for `blame`, which judges afresh.
    const Closeness closeness = closeness_of(content.question);
    if (closeness.rtol) criterion["rtol"] = *closeness.rtol;
    if (closeness.atol) criterion["atol"] = *closeness.atol;
  } else if (failure.kind == Kind::kNonFinite) {
    criterion["nan"] = is_of_nan(content.judgement);
    criterion["numbers"] = numbers_by_type(content.judgement.actual);
  } else if (is_cost(failure)) {
    const bool repeats = failure.kind == Kind::kSlow;
    criterion["ratio"] = std::get<CostRatio>(content.question.oracle).ratios.at(failure.kind);
    criterion["least"] = terms_of(failure.kind).least;
    criterion["deciding_rounds"] = kDecidingRounds;
    criterion["runs"] = {{"least_runs", repeats ? TimedRuns::kLeast : 1},
                         {"most_runs", repeats ? TimedRuns::kMost : 1},
                         {"most_seconds", 2 * TimedRuns::kSeconds}};
  } else if (failure.kind == Kind::kMemory) {
    criterion["most_bytes"] = content.judgement.costs.peak_bytes;
  }
  return criterion;
}

}  // namespace biopsy
