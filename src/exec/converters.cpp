#include "exec/converters.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "exec/inputs.h"
#include "exec/precision.h"
#include "formats/load.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

/// A command's status and output, as a worker would tell of them.
void read_ending(const Side& command, Outcome& outcome) {
  constexpr int kShellSignalBase = 128;
  if (outcome.failure || outcome.status == 0) return;
  const Names lines = split(outcome.log, "\r\n");
  const std::string last_line = lines.empty() ? "" : lines.back();
  if (outcome.status == 126 || outcome.status == 127)
    fail("{} cannot be started: {}", command.name, printable(last_line));
  const int signal = outcome.status - kShellSignalBase;
  outcome.failure = signal > 0 && signal < 32 ? Failure{.kind = Failure::Kind::kCrash, .signal = signal}
                                              : Failure{.kind = Failure::Kind::kError};
  outcome.failure->message = last_line;
}

/// Some tools write over their input, or beside it.
Path private_copy(const Path& model, const Path& folder) {
  const Case read = {.graph = load_model(model), .file = model};
  if (Path copy = copy_of_file(read, folder); !copy.empty()) return copy;
  Path written = folder / ("model" + std::string(read.graph.format->extension()));
  read.graph.format->write(read.graph, written);
  return written;
}

/// How many values are of a type.
size_t count_values(const Graph& graph, const std::function<bool(const Value&)>& is_counted) {
  return std::ranges::count_if(graph.values, is_counted);
}

/// By the coarse types that a model has gained.
Precision precision_gained(const Graph& before, const Graph& after) {
  const auto gains = [&](const std::function<bool(const Value&)>& is_counted) {
    return count_values(after, is_counted) > count_values(before, is_counted);
  };
  const auto is_of = [](DType dtype) { return [dtype](const Value& value) { return value.type.dtype == dtype; }; };
  const auto holds_codes = [](const Value& value) {
    return value.quantization || (value.data && value.type.dtype != DType::kBool && is_integer(value.type.dtype) &&
                                  bit_width(value.type.dtype) <= 8);
  };
  if (gains(holds_codes)) return precision_of_converter("int8");
  if (gains(is_of(DType::kBfloat16))) return precision_of_converter("bf16");
  return precision_of_converter(gains(is_of(DType::kFloat16)) ? "f16" : "f32");
}

/// For the last converter of `side`. One that fails is taken to keep the format and the precision.
void learn_what_it_writes(Executor& executor, Side& side, const Graph& model, const Path& file,
                          double timeout_seconds) {
  Case trial = {.graph = model, .runner = side, .file = file};
  try {
    complete_inputs(trial.graph, trial.values, 0);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): most converters need none.
  }
  const ScratchFolder folder(executor.scratch());
  const Converted converted =
      convert(executor, write_case(trial, folder.path()), side, {.timeout_seconds = timeout_seconds});
  if (converted.ending) return;
  try {
    const Graph result = load_typed_model(converted.model);
    side.converters.back().writes = result.format;
    side.converters.back().precision = precision_gained(model, result);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the runner will say what is wrong with it.
  }
}

Side default_runner_after(Executor& executor, const std::vector<Side>& converters, const std::string& via) {
  const Side& last = converters.back();
  Side runner = recording_runner("", *last.writes, via);
  if (via.empty()) runner = start_beside(executor, last.python, runner);
  runner.converters = converters;
  return runner;
}

}  // namespace

Side start_beside(Executor& executor, const std::string& python, const Side& side) {
  if (python != side.python) {
    Side beside = side;
    beside.python = python;
    try {
      executor.start(beside);
      return beside;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  executor.start(side);
  return side;
}

Side set_up_side(Executor& executor, const SideOptions& options, const Graph& model, const Path& file) {
  if (options.converters.empty()) return Side::parse(options.runner, *model.format, options.via);
  Side side;
  for (const std::string& text : options.converters) {
    const Format& reads = side.converters.empty() ? *model.format : *side.converters.back().writes;
    Side& step = side.converters.emplace_back(Side::parse_converter(text, reads));
    const std::string stated = executor.start(step).precision;
    if (!stated.empty()) step.precision = precision_of_converter(stated);
    if (step.builtin) continue;
    learn_what_it_writes(executor, side, model, file, options.timeout_seconds.value_or(kDefaultTimeoutSeconds));
    if (!stated.empty()) step.precision = precision_of_converter(stated);
  }
  if (options.runner.empty()) return default_runner_after(executor, side.converters, options.via);
  Side runner = Side::parse(options.runner, *side.converters.back().writes, options.via);
  runner.converters = std::move(side.converters);
  return runner;
}

Side start_reference(Executor& executor, const Side& side, const std::string& text, const Format& format) {
  const Side reference = reference_for(side, text, format);
  const bool follows_converter = text.empty() && !side.converters.empty() && reference.name != side.name;
  return start_beside(executor, follows_converter ? side.converters[0].python : reference.python, reference);
}

Side up_to_converter(Executor& executor, const Side& side, size_t count) {
  return default_runner_after(executor, {side.converters.begin(), side.converters.begin() + std::ptrdiff_t(count)}, "");
}

Converted convert(Executor& executor, const CaseFiles& files, const Side& side, RunLimits limits) {
  Converted result = {.model = files.model};
  for (const Side& step : side.converters) {
    const bool is_first = result.folders.empty();
    const Path source =
        is_first ? private_copy(files.model, result.folders.emplace_back(executor.scratch()).path()) : result.model;
    const Path folder = result.folders.emplace_back(executor.scratch()).path();
    limits.converts_to = result.model = folder / ("converted" + std::string(step.writes->extension()));
    limits.adapts_inputs = !is_first;
    Outcome outcome = executor.run({}, {source, files.inputs}, step, limits);
    if (step.is_command()) read_ending(step, outcome);
    if (!outcome.failure && !fs::is_regular_file(result.model))
      outcome.failure = {.kind = Failure::Kind::kError, .message = "It has ended without writing a model."};
    if (outcome.failure) {
      outcome.failure->phase = "convert";
      result.ending = {.failure = outcome.failure, .beyond_driver = outcome.beyond_driver};
      return result;
    }
    // One of the user's own may turn out to write another format, which runtimes tell by the name.
    const Format* written = recognise(open_file(result.model));
    if (written != nullptr && written != step.writes && !step.builtin) {
      result.model.replace_extension(written->extension());
      fs::rename(limits.converts_to, result.model);
    }
  }
  return result;
}

}  // namespace biopsy
