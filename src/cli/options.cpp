// Options that several commands have.
#include <algorithm>

#include "biopsy/reduce.h"
#include "cli/command.h"

namespace biopsy::cli {

Option model_argument(Path& model) {
  return {"MODEL", &model, "The model; its format is known from its content", "", true};
}

Option output_option(Path& output, std::string help, std::string value_name) {
  return {"-o,--output", &output, std::move(help), std::move(value_name), true};
}

Option force_option(bool& force) { return {"--force", &force, "Replace existing output"}; }

Option seed_option(uint64_t& seed) { return {"--seed", &seed, "Seeds all generated data (default 0)", "N"}; }

Option via_option(std::string& via) {
  return {"--via", &via, "Start the runner elsewhere through this, such as 'ssh HOST'; the weights go there",
          "COMMAND"};
}

Option convert_option(std::vector<std::string>& converters) {
  return {"--convert", &converters,
          "Pass the model through this first: NAME[:key=value,...], PATH.py, or a command with {model} and {out}",
          "STEP"};
}

Option expected_option(Path& expected) {
  return {"--expected", &expected, "The outputs that you hold to be right; they choose the reference", "PATH"};
}

Option witness_option(std::vector<std::string>& witnesses) {
  return {"--witness", &witnesses, "One more runner whose word counts when a node is in doubt", "RUNNER"};
}

void add_versions_option(Command& command, std::optional<std::string>& versions, std::string help) {
  command.add({{"--versions", &versions, std::move(help), "[FIRST..LAST]"}});
  // So that `--versions report` does not take the folder for a range.
  command.respell = [](std::vector<std::string>& words) {
    const auto flag = std::ranges::find(words, "--versions");
    if (flag == words.end() || flag + 1 == words.end() || flag[1].starts_with('-')) return;
    if (std::filesystem::exists(flag[1]) && flag[1] != "..") std::rotate(flag, flag + 1, flag + 2);
  };
}

Option opaque_option(OpaquePolicy& policy) {
  return choice("--opaque", policy, {"refuse", "keep", "drop"},
                "What to do with content that cannot be scrambled (default refuse)");
}

std::vector<Option> input_options(InputOptions& inputs) {
  return {{"--inputs", &inputs.file, "A file (.npz, .npy, .pt, .safetensors, .pb, .bin, .json) or a folder of them",
           "PATH"},
          {"--shape", &inputs.shapes, "The shape of a generated or raw input", "NAME=1x3x224x224"},
          {"--dim", &inputs.dims, "The size of a named dimension", "NAME=4"},
          {"--range", &inputs.ranges, "The range of a generated input", "NAME=0,100"}};
}

std::vector<Option> cost_options(std::optional<double>& run, std::optional<double>& load,
                                 std::optional<double>& memory) {
  return {{"--slower-than", &run, "The failure is to take this many times the reference's time", "RATIO"},
          {"--slower-load-than", &load, "The same for the time to load", "RATIO"},
          {"--more-memory-than", &memory, "The same for the peak memory", "RATIO"}};
}

std::vector<Option> failure_options(FailureOptions& failure, Path& expected) {
  std::vector<Option> options = {
      {"--runner", &failure.runner, "NAME[:key=value,...] or PATH.py (default: the format's)", "RUNNER"},
      convert_option(failure.converters),
      via_option(failure.via),
      {"--reference", &failure.reference, "What is taken to be right, and records values", "RUNNER"},
      witness_option(failure.witnesses),
      expected_option(expected),
      {"--rtol", &failure.rtol, "Relative tolerance (default: measured for each number)", "X"},
      {"--atol", &failure.atol, "Absolute tolerance; in steps for quantised outputs", "X"},
      {"--timeout", &failure.timeout_seconds, "Longer than this is a hang", "SECONDS"},
      {"--check", &failure.check, "A shell command that decides, with {model} and {inputs}", "COMMAND"},
      {"--fail-code", &failure.fail_codes, "Only these exit statuses are the failure", "N"},
      {"--fail-regex", &failure.fail_regexes, "Only output that matches one of these is the failure", "RE"}};
  options.append_range(cost_options(failure.slower_than, failure.slower_load_than, failure.more_memory_than));
  return options;
}

std::vector<Option> target_options(std::optional<double>& sqnr_db, std::optional<double>& cosine,
                                   std::optional<double>& top1) {
  return {{"--sqnr", &sqnr_db, "What each output has to reach, in decibels", "DB"},
          {"--cosine", &cosine, "The same as a mean cosine, such as 0.999", "C"},
          {"--top1", &top1, "The same as the share of rows whose largest number stays, such as 0.99", "SHARE"}};
}

Option port_option(std::vector<std::string>& ports) {
  return {"--port", &ports, "Two inputs or outputs that go together; NHWC is NAME=NAME:0,2,3,1", "CONVERTED=ORIGINAL"};
}

std::vector<Option> choice_options(OutputChoice& choice) {
  return {{"--outputs", &choice.outputs, "An output that counts (default: all with real numbers)", "NAME"},
          {"--mask", &choice.mask, "An input that is 0 at the positions that do not count, such as padding", "NAME"},
          {"--positions", &choice.positions, "Those that count, among the unmasked: 0, -1 or 1:-1", "SLICE"}};
}

}  // namespace biopsy::cli
