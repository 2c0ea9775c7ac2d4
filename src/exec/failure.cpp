#include "exec/failure.h"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "base/process.h"

namespace biopsy {

std::string to_string(Failure::Kind kind) {
  constexpr std::array kNames = {"crash", "error", "hang",      "mismatch", "nonfinite",
                                 "slow",  "check", "slow_load", "memory"};
  return kNames[std::to_underlying(kind)];
}

std::string activity_of(const Failure& failure) {
  if (failure.phase == "convert") return "converting";
  return failure.phase == "run" ? "running" : "loading";
}

std::string describe(const Failure& failure) {
  const std::string when = " while " + activity_of(failure);
  const std::string ending =
      failure.signal != 0 ? signal_name(failure.signal) : fmt::format("exit status {}", failure.exit_status);
  switch (failure.kind) {
    case Failure::Kind::kCrash: return "crashes with " + ending + when;
    case Failure::Kind::kError: return "raises an error" + when;
    case Failure::Kind::kHang: return failure.phase.empty() ? "hangs" : "hangs" + when;
    case Failure::Kind::kMismatch: return "gives other outputs than the reference";
    case Failure::Kind::kNonFinite: return "gives NaN or infinite outputs";
    case Failure::Kind::kSlow: return "is slower than the reference";
    case Failure::Kind::kSlowLoad: return "is slower to load than the reference";
    case Failure::Kind::kMemory:
      return failure.phase.empty() ? "takes more memory than the reference" : "outgrows its memory" + when;
    case Failure::Kind::kCheck: return "fails with " + ending;
  }
  std::unreachable();
}

bool is_cost(const Failure& failure) {
  using enum Failure::Kind;
  return failure.kind == kSlow || failure.kind == kSlowLoad || (failure.kind == kMemory && failure.phase.empty());
}

bool was_stopped(const Failure& failure) {
  return failure.kind == Failure::Kind::kHang || (failure.kind == Failure::Kind::kMemory && !failure.phase.empty());
}

Record record_of(const Failure& failure) {
  return {"Failure",
          {{"kind", to_string(failure.kind)},
           {"phase", failure.phase},
           {"signal", failure.signal},
           {"exit_status", failure.exit_status},
           {"message", failure.message}}};
}

}  // namespace biopsy
