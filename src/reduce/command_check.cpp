#include "reduce/command_check.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace biopsy {
namespace {

constexpr double kFirstTimeoutSeconds = 3600;  // A vendor's compiler may take ten minutes on a good day.
constexpr int kShellSignalBase = 128;

/// People often quote a placeholder themselves.
std::string expand(std::string command, const std::string& placeholder, const Path& path) {
  for (const char mark : {'"', '\''}) command = replace_all(std::move(command), mark + placeholder + mark, placeholder);
  return replace_all(std::move(command), placeholder, shell_quote(std::filesystem::absolute(path).string()));
}

class CommandCheck final : public Check {
 public:
  CommandCheck(const FailureOptions& options, Path scratch)
      : options_(options),
        scratch_(std::move(scratch)),
        timeout_(options.timeout_seconds.value_or(kFirstTimeoutSeconds)) {
    if (!options.check.contains("{model}")) {
      fail(
          "--check has to name the model, as in --check 'my_compiler {{model}}'. {{inputs}} stands for an .npz file of "
          "inputs.");
    }
    for (const std::string& pattern : options.fail_regexes) {
      const RE2& regex = *regexes_.emplace_back(std::make_unique<RE2>("(?m)" + pattern, RE2::Quiet));
      if (!regex.ok()) fail("--fail-regex {} is not valid: {}.", quote(pattern), printable(regex.error()));
    }
  }

  void lock_on(const Observation& first) override {
    hangs_ = first.failure && first.failure->kind == Failure::Kind::kHang;
    if (!options_.timeout_seconds && !hangs_) timeout_ = candidate_timeout(first.seconds);
    locked_ = true;
  }

  Observation observe(const Trial& trial) const override {
    const ScratchFolder folder(scratch_);
    const Path log = folder.path() / "log";
    const std::string command = expand(expand(options_.check, "{model}", trial.model), "{inputs}", trial.inputs);
    const auto start = Clock::now();
    const ExitStatus status = Process({"/bin/sh", "-c", command}, log).wait(timeout_, trial.stop);
    Observation seen = {.seconds = seconds_since(start)};
    if (status.timed_out) {
      seen.failure = {.kind = Failure::Kind::kHang};
      seen.signature = "hang";
      seen.conclusive = hangs_ || !locked_;
      return seen;
    }
    // A shell may pass a signal on, or report it as an exit status.
    const int code = status.signal != 0 ? kShellSignalBase + status.signal : status.code;
    const bool code_wanted = std::ranges::contains(options_.fail_codes, code) ||
                             (status.signal != 0 && std::ranges::contains(options_.fail_codes, -status.signal));
    if (!locked_ && (code == 126 || code == 127) && !code_wanted) {
      fail("the check command cannot be started: {}", printable(trim(open_file(log).head(500))));
    }
    const std::optional<std::string> line = matched_line(log);
    const bool fails = (options_.fail_codes.empty() ? code != 0 || line : code_wanted) && (regexes_.empty() || line);
    if (!fails) {
      seen.remark = fmt::format("the check command exits with status {}{}", code,
                                regexes_.empty() || line ? "" : ", and its output does not match --fail-regex");
      return seen;
    }
    const bool by_signal = code > kShellSignalBase && code < kShellSignalBase + 32;
    seen.failure = {.kind = Failure::Kind::kCheck,
                    .signal = by_signal ? code - kShellSignalBase : 0,
                    .exit_status = code,
                    .message = line.value_or("")};
    seen.signature = code_wanted ? "a wanted status" : fmt::format("status {}", code);
    return seen;
  }

 private:
  /// The line of output in which a pattern first matches.
  std::optional<std::string> matched_line(const Path& log) const {
    if (regexes_.empty()) return std::nullopt;
    const std::string output = read_file(log);
    for (const auto& regex : regexes_) {
      std::string_view match;
      if (!regex->Match(output, 0, output.size(), RE2::UNANCHORED, &match, 1)) continue;
      const size_t at = match.data() - output.data();
      const size_t start = at == 0 ? 0 : output.rfind('\n', at - 1) + 1;
      return std::string(trim(std::string_view(output).substr(start, output.find('\n', at) - start)));
    }
    return std::nullopt;
  }

  FailureOptions options_;
  Path scratch_;
  std::vector<std::unique_ptr<RE2>> regexes_;
  double timeout_;
  bool locked_ = false;
  bool hangs_ = false;
};

}  // namespace

std::unique_ptr<Check> make_command_check(const FailureOptions& options, const Path& scratch) {
  return std::make_unique<CommandCheck>(options, scratch);
}

}  // namespace biopsy
