#include "report/costs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace biopsy {

Record record_of(const KernelCosts& kernel) {
  return {"KernelRow(Row)",
          {{"kernel", kernel.kernel},
           {"nodes", kernel.nodes, "At its first place."},
           {"count", kernel.count},
           {"runner", kernel.runner},
           {"reference", kernel.reference},
           {"lost_seconds", kernel.excess(Failure::Kind::kSlow), "In a run, over all its places."}}};
}

std::string list_costs(const std::vector<CostComparison>& costs) {
  std::vector<std::string> parts;
  parts.reserve(costs.size());
  for (const CostComparison& cost : costs) {
    parts.push_back(fmt::format("{} {} against {}", terms_of(cost.kind).name, format_cost(cost.kind, cost.runner),
                                format_cost(cost.kind, cost.reference)));
  }
  return fmt::format("{} ({})", fmt::join(parts, "; "), costs[0].interval ? "measured in turns" : "one run each");
}

std::string describe_ratio(const CostComparison& cost) {
  const std::string interval =
      cost.interval ? fmt::format(" ({:.3g} to {:.3g})", cost.interval->low, cost.interval->high) : "";
  return fmt::format("{:.3g} times{} {} as the reference{}", cost.ratio(), interval, terms_of(cost.kind).as_much,
                     cost.differs() ? "" : ": no difference that stands out from noise");
}

std::vector<std::string> describe_changes(const std::vector<CostComparison>& costs) {
  std::vector<std::string> sentences;
  for (const CostComparison& cost : costs) {
    const bool counts = cost.differs() && std::abs(cost.runner - cost.reference) >= terms_of(cost.kind).least;
    if (counts || (cost.interval && cost.kind == Failure::Kind::kSlow))
      sentences.push_back(fmt::format("It takes {}.", describe_ratio(cost)));
  }
  return sentences;
}

std::vector<std::string> describe_kernels(const std::vector<KernelCosts>& kernels) {
  constexpr double kPlain = 1.5;  // Less than that may be noise.
  std::vector<std::string> sentences;
  for (const Failure::Kind kind : kCostKinds) {
    const auto change = [&](const KernelCosts& kernel) {
      const CostComparison cost = compare_cost(kind, kernel.runner, kernel.reference);
      const bool is_plain = std::max(cost.ratio(), 1 / cost.ratio()) >= kPlain &&
                            std::abs(cost.runner - cost.reference) >= terms_of(kind).least;
      return is_plain ? std::abs(kernel.excess(kind)) : 0;
    };
    const auto most = std::ranges::max_element(kernels, {}, change);
    if (most == kernels.end() || change(*most) == 0) continue;
    sentences.push_back(fmt::format("The kernel whose {} differs most is {}, in {}, such as {}. Alone, it {}.",
                                    terms_of(kind).name, most->kernel, count_of(most->count, "place"),
                                    list_of(most->nodes, 4),
                                    describe(compare_cost(kind, most->runner, most->reference))));
  }
  return sentences;
}

Table kernel_table(const std::vector<KernelCosts>& kernels) {
  using enum Column::Kind;
  return {"kernels",
          "Kernels, each alone, by how much they differ",
          {{"kernel", "kernel", kText},
           {"count", "count", kInteger},
           {"runner.run_seconds", "run", kSeconds},
           {"reference.run_seconds", "reference", kSeconds},
           {"lost_seconds", "lost", kSeconds},
           {"runner.load_seconds", "load", kSeconds},
           {"reference.load_seconds", "reference", kSeconds},
           {"runner.peak_bytes", "memory", kBytes},
           {"reference.peak_bytes", "reference", kBytes}},
          json_of(kernels)};
}

std::vector<std::string> describe(const CostHint& hint) {
  const std::string subject = hint.kernel.empty() ? "The runner" : hint.kernel;
  return {fmt::format("{} {}. To reduce that:", subject, describe(hint.cost)), "  " + hint.command};
}

std::string to_text(const CostHint& hint) {
  std::string text = "\n";
  for (const std::string& line : describe(hint)) text += printable(line) + "\n";
  return text;
}

}  // namespace biopsy
