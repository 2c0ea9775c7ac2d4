// What a command's file needs to declare itself. Only parser.cpp includes CLI11, which is slow to compile.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "biopsy/common.h"
#include "biopsy/conversion.h"
#include "report/render.h"

namespace biopsy {
struct FailureOptions;
}

namespace biopsy::cli {

enum ExitCode : uint8_t { kDone = 0, kNegativeFinding = 1, kBadInput = 2 };

/// Results go to standard output; progress and warnings go to standard error.
class Console {
 public:
  bool json = false;
  bool quiet = false;
  std::string command_line;  ///< As a shell would take it again.

  template <typename Report>
  void show(const Report& report) {
    print(json ? dump(json_of(report)) : to_text(report));
  }
  void print(const std::string& text);
  void warn(const std::vector<std::string>& warnings);
  /// A live line on a terminal; elsewhere a line per stage.
  ProgressListener progress();
  void clear_progress();

 private:
  std::string stage_;
  std::chrono::steady_clock::time_point stage_start_;
  uint64_t done_at_start_ = 0;
  bool has_live_line_ = false;
};

struct Option {
  using Target =
      std::variant<bool*, int*, uint64_t*, std::string*, Path*, std::optional<int>*, std::optional<uint64_t>*,
                   std::optional<double>*, std::vector<int>*, std::vector<std::string>*, std::vector<Path>*,
                   std::optional<std::string>*, std::function<void(size_t)>>;
  std::string names;  ///< "-o,--output", or "MODEL" for a positional argument.
  Target target;      ///< A function gets the index of one of the `choices`. An optional text may be left out.
  std::string help;
  std::string value_name;
  bool required = false;
  std::vector<std::string> choices;
};

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<Option> options;
  std::function<ExitCode(Console&)> run;  ///< Owns what the options point to.
  std::vector<Command> subcommands;
  bool takes_one_dash = false;  ///< `-name` means `--name`, as in the tool that the command replaces.
  std::function<void(std::vector<std::string>&)> respell;  ///< Rewrites the arguments before they are parsed.

  void add(std::vector<Option> more) { options.insert(options.end(), more.begin(), more.end()); }
};

/// An option whose `choices` are an enum's values, in order.
template <typename Enum>
Option choice(const std::string& names, Enum& target, const std::vector<std::string>& choices,
              const std::string& help) {
  return {.names = names,
          .target = [&target](size_t index) { target = static_cast<Enum>(index); },
          .help = help,
          .choices = choices};
}

Option model_argument(Path& model);
Option output_option(Path& output, std::string help, std::string value_name);
Option force_option(bool& force);
Option seed_option(uint64_t& seed);
Option via_option(std::string& via);
Option convert_option(std::vector<std::string>& converters);
Option witness_option(std::vector<std::string>& witnesses);
Option expected_option(Path& expected);
Option opaque_option(OpaquePolicy& policy);
constexpr const char* kNewestAsWitness = "Let the newest release be a witness; `uv` downloads it";
void add_versions_option(Command& command, std::optional<std::string>& versions, std::string help = kNewestAsWitness);
std::vector<Option> input_options(InputOptions& inputs);
std::vector<Option> cost_options(std::optional<double>& run, std::optional<double>& load,
                                 std::optional<double>& memory);
std::vector<Option> failure_options(FailureOptions& failure, Path& expected);
std::vector<Option> target_options(std::optional<double>& sqnr_db, std::optional<double>& cosine,
                                   std::optional<double>& top1);
Option port_option(std::vector<std::string>& ports);
std::vector<Option> choice_options(OutputChoice& choice);

/// Parses the arguments and runs the command that they name.
int dispatch(const std::vector<Command>& commands, Console& console, int argc, char** argv);

Command audit_command();
Command bench_command();
Command blame_command();
Command capture_command();
Command check_command();
Command compare_command();
Command explode_command();
Command extract_command();
Command glow_scramble_command();
Command inspect_command();
Command mend_command();
Command reduce_command();
Command repro_command();
Command run_command();
Command scramble_command();
Command shader_command();
Command unscramble_command();

}  // namespace biopsy::cli
