#include "explain/wording.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace biopsy {
namespace {

using Result = Releases::Tried::Result;

std::string together(const std::vector<std::string>& names) { return fmt::format("{}", fmt::join(names, " and ")); }

std::string describe_optimizers(const Cause& cause) {
  std::string text = fmt::format("Switching off the optimiser{} {} cures it.", cause.optimizers.size() > 1 ? "s" : "",
                                 together(cause.optimizers));
  std::vector<std::string> others;
  std::ranges::transform(cause.alternatives, std::back_inserter(others), together);
  if (!others.empty()) text += fmt::format(" So does switching off {}.", fmt::join(others, ", or "));
  return text;
}

std::string describe_stage(const Cause& cause) {
  if (cause.stage.empty()) return "";
  const std::string passing =
      cause.passing_stages.empty() ? "" : fmt::format(" (passing: {})", fmt::join(cause.passing_stages, ", "));
  return fmt::format("The first stage that fails is {}{}. ", cause.stage, passing);
}

std::string describe_cure(const Cause& cause) {
  switch (cause.kind) {
    case Cause::Kind::kUnknown: return "The cause was not looked for: the runner names no settings to vary.";
    case Cause::Kind::kOutOfBudget: return "The budget ran out before the cause was found.";
    case Cause::Kind::kOptimizer: return describe_optimizers(cause);
    case Cause::Kind::kSetting: return fmt::format("No optimiser is to blame, but {} cures it.", printable(cause.keys));
    case Cause::Kind::kKernel: return "No optimiser or setting cures it, so it lies in a kernel.";
    case Cause::Kind::kKernelOrModel:
      return "No optimiser or setting cures it, so it lies in a kernel or in the model itself.";
    case Cause::Kind::kConverter: return "None of its switches cures it.";
    case Cause::Kind::kInvalidModel:
      return fmt::format(
          "The model is invalid: {}. The fault lies with whatever wrote it; `biopsy inspect` says where.",
          cause.defect);
    case Cause::Kind::kSeveral:
      return "No optimiser or setting cures it, but without optimisers it fails in another way. There may be several "
             "bugs, which `biopsy repro --all` tells apart.";
  }
  std::unreachable();
}

}  // namespace

std::string describe(const Cause& cause) {
  // A stage may be a compiler or an exporter, whose faults lie in no kernel.
  const bool is_placed_by_stage = cause.kind == Cause::Kind::kKernel && !cause.stage.empty();
  const std::string converter =
      cause.step ? fmt::format("The fault lies with {}{}. ", cause.converter,
                               *cause.step > 0 ? fmt::format(", step {} of the conversion", *cause.step + 1) : "")
                 : "";
  return converter + describe_stage(cause) +
         (is_placed_by_stage ? "No optimiser or setting cures it." : describe_cure(cause));
}

std::string describe_reach(const Cause& cause) {
  if (!cause.cures_original) return "";
  if (*cause.cures_original) return "It cures the failure in the original model too.";
  return "It cures the reduced model but not the original, which has a second bug, unless the search has drifted to "
         "another one.";
}

std::string describe(const Releases& releases) {
  std::vector<std::string> failing;
  for (const Releases::Tried& one : releases.tried) {
    if (one.result == Result::kFails) failing.push_back(one.version);
  }
  const std::string end = releases.first_fixed
                              ? fmt::format("{} {} fixed it.", releases.package, *releases.first_fixed)
                              : fmt::format("{} {}, the newest release that could be tried, still has it.",
                                            releases.package, failing.back());
  const std::string start = releases.first_bad
                                ? fmt::format("It came with {}.", *releases.first_bad)
                                : fmt::format("It is already in {}, the oldest that could be tried.", failing.front());
  return printable(end + " " + start);
}

std::vector<std::string> list_tried(const Releases& releases) {
  constexpr std::array kResults = {"fails", "passes", "skipped: it cannot be installed",
                                   "skipped: it cannot load the model", "skipped: it fails in another way"};
  std::vector<std::string> lines;
  for (const Releases::Tried& one : releases.tried) {
    std::string& line =
        lines.emplace_back(fmt::format("{:<9} {}", one.version, kResults[std::to_underlying(one.result)]));
    if (one.version == releases.installed) line += " (installed)";
    if (!one.message.empty()) line += ": " + quote(one.message);
  }
  return lines;
}

Record record_of(const Releases::Tried& tried) {
  constexpr std::array kResults = {"fails", "passes", "not_installed", "does_not_load", "fails_otherwise"};
  return {
      "Release(Row)",
      {{"version", tried.version}, {"result", kResults[std::to_underlying(tried.result)]}, {"message", tried.message}}};
}

Record record_of(const Releases& releases) {
  return {"Releases",
          {{"first_bad", releases.first_bad, "Set only by `blame` with `versions`, like the next two."},
           {"first_fixed", releases.first_fixed},
           {"releases", releases.tried}}};
}

Record record_of(const Cause& cause) {
  constexpr std::array kKinds = {"unknown",         "out_of_budget", "optimizer",     "setting",  "kernel",
                                 "kernel_or_model", "several",       "invalid_model", "converter"};
  return {
      "Cause",
      {{"kind", kKinds[std::to_underlying(cause.kind)]},
       {"statement", describe(cause)},
       {"converter", null_unless(cause.step.has_value(), cause.converter), "The step of `convert` that is at fault."},
       {"optimizers", cause.optimizers},
       {"alternatives", cause.alternatives},
       {"keys", cause.keys},
       {"workaround", cause.workaround},
       {"cures_original", cause.cures_original},
       {"stage", only_if(!cause.stage.empty(), cause.stage)},
       {"passing_stages", only_if(!cause.stage.empty(), cause.passing_stages)},
       Omissible{cause.releases}}};
}

}  // namespace biopsy
