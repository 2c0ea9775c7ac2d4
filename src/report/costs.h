// Time and memory in the reports of several commands.
#pragma once

#include "exec/costs.h"
#include "report/page.h"

namespace biopsy {

Record record_of(const KernelCosts& kernel);

/// "run 5.3 ms against 5.9 ms; ..."
std::string list_costs(const std::vector<CostComparison>& costs);

/// "0.98 times (0.81 to 1.19), no difference"
std::string describe_ratio(const CostComparison& cost);

/// A sentence for each cost that differs between sides that were measured in turns.
std::vector<std::string> describe_changes(const std::vector<CostComparison>& costs);

/// For each cost, the kernel that accounts for most of a change.
std::vector<std::string> describe_kernels(const std::vector<KernelCosts>& kernels);

Table kernel_table(const std::vector<KernelCosts>& kernels);

/// Two lines, of which the second is the command.
std::vector<std::string> describe(const CostHint& hint);
std::string to_text(const CostHint& hint);

}  // namespace biopsy
