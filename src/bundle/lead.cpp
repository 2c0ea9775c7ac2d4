#include "bundle/lead.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/process.h"
#include "base/text.h"
#include "exec/failure.h"
#include "explain/wording.h"

namespace biopsy {
namespace {

std::string list_operators(const std::vector<std::string>& operators) {
  constexpr size_t kMostNamed = 5;
  static const RE2 unsafe(R"([^\w.])", RE2::Latin1);
  std::vector<std::string> names;
  for (std::string name : operators) {
    RE2::GlobalReplace(&name, unsafe, "?");
    if (!std::ranges::contains(names, name)) names.push_back(std::move(name));
  }
  if (names.empty()) return "a model without nodes";
  const std::string more = names.size() > kMostNamed ? fmt::format(" and {} more", names.size() - kMostNamed) : "";
  return fmt::format("{}{}", fmt::join(names | std::views::take(kMostNamed), " + "), more);
}

std::string symptom(const Failure& failure) {
  const std::string when = activity_of(failure);
  const std::string ending = failure.signal != 0 ? signal_name(failure.signal) : "crash";
  switch (failure.kind) {
    case Failure::Kind::kCrash: return fmt::format("{} while {}", ending, when);
    case Failure::Kind::kError: return fmt::format("error while {}", when);
    case Failure::Kind::kHang: return "hang on";
    case Failure::Kind::kMismatch: return "wrong outputs from";
    case Failure::Kind::kNonFinite: return "NaN or infinity from";
    case Failure::Kind::kSlow: return "slow run of";
    case Failure::Kind::kSlowLoad: return "slow loading of";
    case Failure::Kind::kMemory: return "excessive memory for";
    case Failure::Kind::kCheck: return failure.signal != 0 ? ending + " on" : "failure on";
  }
  std::unreachable();
}

}  // namespace

std::vector<std::string> operators_of(const Graph& graph) {
  std::vector<std::string> names;
  for (const Region& region : graph.regions) {
    for (const NodeId id : region.nodes) {
      if (!graph.is_constant(graph.nodes[id])) names.emplace_back(graph.op_of(graph.nodes[id]));
    }
  }
  return names;
}

std::string title_of(const std::string& runtime, const Failure& failure, const std::vector<std::string>& operators) {
  std::string title = fmt::format("{} {}", symptom(failure), list_operators(operators));
  if (!runtime.empty()) return runtime + ": " + title;
  title[0] = static_cast<char>(std::toupper(title[0]));
  return title;
}

std::string headline(const std::string& title, const Cause& cause) {
  return cause.optimizers.empty() ? title : fmt::format("{} ({})", title, fmt::join(cause.optimizers, ", "));
}

std::string cause_section(const std::string& title, const Cause& cause) {
  std::string text = fmt::format("# {}\n\n", headline(title, cause));
  if (cause.kind == Cause::Kind::kUnknown) return text;
  text += fmt::format("## Cause\n\n{}\n\n", describe(cause));
  if (cause.keys.empty()) return text;
  text += "## Workaround\n\n" + code_block(cause.workaround.empty() ? cause.keys : cause.workaround);
  return cause.cures_original ? text + describe_reach(cause) + "\n\n" : text;
}

std::string releases_section(const std::string& runtime, const std::optional<Releases>& releases,
                             const std::string& reference_runtime) {
  const std::string heading = "## Affected releases\n\n";
  if (releases) {
    return heading + describe(*releases) + "\n\n" +
           code_block(fmt::format("{}", fmt::join(list_tried(*releases), "\n")));
  }
  if (!reference_runtime.empty()) {
    return fmt::format("{}It was seen with {}, against {}. `biopsy blame --versions` tries the others.\n\n", heading,
                       runtime, reference_runtime);
  }
  return runtime.empty() ? "" : fmt::format("{}It was seen with {}. No other release was tried.\n\n", heading, runtime);
}

std::string code_block(std::string_view text) {
  std::string block;
  for (const std::string& line : split(text, "\n")) block += "    " + printable(line) + "\n";
  return block + "\n";
}

}  // namespace biopsy
