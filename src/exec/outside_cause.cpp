#include "exec/outside_cause.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <csignal>

#include "base/process.h"
#include "base/text.h"

namespace biopsy {
namespace {

/// No fault inside a process raises these.
std::string_view likely_sender(int signal) {
  switch (signal) {
    case SIGKILL: return "That mostly means that memory ran out. Free some, or raise the limit of the job or container";
    case SIGXFSZ: return "It has met a limit on the size of files. Raise that with `ulimit -f`";
    case SIGXCPU: return "It has met a limit on processor time. Raise that with `ulimit -t`";
    case SIGTERM:
    case SIGHUP:
    case SIGINT: return "Something else has stopped it, such as a scheduler. Try again where it is left alone";
    default: return "";
  }
}

/// As the C library and the drivers of devices word it. A bare `bad_alloc` is missing on purpose: it is as often the
/// result of a size that the runtime has computed wrongly.
std::optional<std::string> shortage_in(std::string_view text) {
  static const RE2 line(
      "(?im)^(.*(?:No space left on device|Disk quota exceeded|File too large|Too many open files|"
      "Cannot allocate memory|out[ _]of[ _](?:device[ _]|host[ _])?memory).*)$",
      RE2::Latin1);
  std::string found;
  return RE2::PartialMatch(text, line, &found) ? std::optional(found) : std::nullopt;
}

}  // namespace

std::optional<std::string> lack_of_room(const Outcome& outcome, const Case& subject, const RunLimits& limits) {
  constexpr double kForAnyModel = 1e9;
  constexpr double kCopies = 8;  // Of the weights: the file, the parsed graph, packed and folded forms.
  const auto& failure = outcome.failure;
  if (!failure || failure->kind != Failure::Kind::kMemory) return std::nullopt;
  const bool is_at_cutoff = limits.cutoff.bytes > 0 && outcome.peak_bytes + 1 > limits.cutoff.bytes;
  const double due = kForAnyModel + kCopies * static_cast<double>(subject.graph.constant_bytes());
  if (is_at_cutoff || (outcome.peak_bytes > due && is_one_of(failure->phase, "load run convert"))) return std::nullopt;
  return fmt::format(
      "the machine has run short, which says nothing of the model: a run was stopped at the {} that were free. Free "
      "some memory, or raise the limit of the job or container.",
      format_bytes(static_cast<uint64_t>(outcome.peak_bytes)));
}

std::optional<std::string> outside_cause(const Outcome& outcome, const Side& runner) {
  constexpr int kShellSignalBase = 128;
  const std::optional<Failure>& failure = outcome.failure;
  if (!failure && outcome.status == 0) return std::nullopt;
  const std::string who = runner.is_command() ? runner.name : runner.noun() + " " + quote(runner.to_string());
  const std::string_view ending = runner.is_command() && runner.writes == nullptr
                                      ? " If that is the failure, name it with --fail-code or --fail-regex."
                                      : "";

  const int signal = failure ? failure->signal : outcome.status - kShellSignalBase;
  if (const std::string_view sender = likely_sender(signal); !sender.empty()) {
    return fmt::format("{} was killed with {}, which says nothing of the model. {}.{}", who, signal_name(signal),
                       sender, ending);
  }
  if (const auto line = shortage_in(failure ? failure->message : outcome.log)) {
    return fmt::format(
        "the machine has run short, which says nothing of the model: {} reports {}. Make room, and try again.{}", who,
        quote(*line), ending);
  }
  const bool has_seen_the_model = outcome.load_seconds > 0 || !failure || failure->phase != "setup";
  if (has_seen_the_model) return std::nullopt;
  return fmt::format("{} {} as it starts, before it has seen the model. Check its installation.\n{}", who,
                     failure->kind == Failure::Kind::kHang ? "hangs" : "crashes", indented(failure->message));
}

}  // namespace biopsy
