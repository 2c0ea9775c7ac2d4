// The three costs. Each goes by its kind of failure.
#pragma once

#include <array>
#include <span>

#include "base/record.h"
#include "biopsy/cost.h"
#include "exec/outcome.h"

namespace biopsy {

constexpr std::array kCostKinds = {Failure::Kind::kSlow, Failure::Kind::kSlowLoad, Failure::Kind::kMemory};

struct CostTerms {
  double Costs::* amount;
  std::string_view name;  ///< "load"
  std::string_view flag;
  std::string_view as_much;  ///< Follows "3 times".
  double least;              ///< A smaller difference says more about the call than about the model.
  double plain;              ///< Tensors are not shrunk to a difference below this.
};
const CostTerms& terms_of(Failure::Kind kind);

/// By its fastest run, since a busy machine only ever adds time.
Costs costs_of(const Outcome& outcome);

/// Of each figure by itself.
Costs median_of(std::span<const Costs> rounds);

CostComparison compare_cost(Failure::Kind kind, const Costs& runner, const Costs& reference);

/// "1.25 ms" or "380 MB"
std::string format_cost(Failure::Kind kind, double amount);

/// "takes 5.7 times as long as the reference: 170 us against 30 us"
std::string describe(const CostComparison& cost);

Record record_of(const Costs& costs);
Record record_of(const CostComparison& cost);
Record record_of(const CostHint& hint);

}  // namespace biopsy
