#include "exec/costs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "graph/statistics.h"

namespace biopsy {

const CostTerms& terms_of(Failure::Kind kind) {
  static constexpr std::array<CostTerms, kCostKinds.size()> kTerms = {{
      {&Costs::run_seconds, "run", "--slower-than", "as long", 50e-6, 500e-6},
      {&Costs::load_seconds, "load", "--slower-load-than", "as long to load", 10e-3, 50e-3},
      {&Costs::peak_bytes, "memory", "--more-memory-than", "as much memory", 16e6, 64e6},
  }};
  return kTerms.at(std::ranges::find(kCostKinds, kind) - kCostKinds.begin());
}

Costs costs_of(const Outcome& outcome) {
  return {.run_seconds = outcome.run_seconds.empty() ? 0 : std::ranges::min(outcome.run_seconds),
          .load_seconds = outcome.load_seconds,
          .peak_bytes = outcome.peak_bytes};
}

Costs median_of(std::span<const Costs> rounds) {
  Costs median;
  for (const Failure::Kind kind : kCostKinds) {
    const auto amount = terms_of(kind).amount;
    median.*amount = percentile(rounds | std::views::transform(amount) | std::ranges::to<std::vector>(), 0.5);
  }
  return median;
}

CostComparison compare_cost(Failure::Kind kind, const Costs& runner, const Costs& reference) {
  // A small model may fit into memory that the process already has.
  const double floor = kind == Failure::Kind::kMemory ? 1e6 : 1e-9;
  const auto amount = terms_of(kind).amount;
  return {kind, std::max(runner.*amount, floor), std::max(reference.*amount, floor)};
}

bool CostComparison::differs() const {
  constexpr double kLeast = 1.05;
  if (kind == Failure::Kind::kMemory && std::abs(runner - reference) < terms_of(kind).least) return false;
  return interval && (interval->low > kLeast || interval->high < 1 / kLeast);
}

double KernelCosts::excess(Failure::Kind kind) const {
  const CostComparison cost = compare_cost(kind, runner, reference);
  return (cost.runner - cost.reference) * (kind == Failure::Kind::kMemory ? 1 : static_cast<double>(count));
}

std::string format_cost(Failure::Kind kind, double amount) {
  return kind == Failure::Kind::kMemory ? format_bytes(static_cast<uint64_t>(amount)) : format_seconds(amount);
}

std::string describe(const CostComparison& cost) {
  return fmt::format("takes {:.{}f} times {} as the reference: {} against {}", cost.ratio(), cost.ratio() < 10 ? 2 : 0,
                     terms_of(cost.kind).as_much, format_cost(cost.kind, cost.runner),
                     format_cost(cost.kind, cost.reference));
}

Record record_of(const Costs& costs) {
  return {"Costs(Row)",
          {{"run_seconds", costs.run_seconds}, {"load_seconds", costs.load_seconds}, {"peak_bytes", costs.peak_bytes}}};
}

Record record_of(const CostComparison& cost) {
  return {"Cost(Row)",
          {{"cost", std::string(terms_of(cost.kind).name), R"("run", "load" or "memory".)"},
           {"runner", cost.runner, "In seconds or bytes."},
           {"reference", cost.reference},
           {"ratio", cost.ratio()},
           {"low", cost.interval.transform([](const auto& interval) { return interval.low; })},
           {"high", cost.interval.transform([](const auto& interval) { return interval.high; })},
           {"differs", cost.differs()}}};
}

Record record_of(const CostHint& hint) {
  return {"CostHint(Row)",
          {record_of(hint.cost), {"command", hint.command, "Reduces it."}, {"kernel", may_be_none(hint.kernel)}}};
}

}  // namespace biopsy
