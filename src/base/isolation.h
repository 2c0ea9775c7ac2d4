// Calls into other people's code that a damaged model can crash, or send into an endless allocation.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace biopsy {

struct Allowance {
  uint64_t bytes = 0;  ///< Beyond what this process already holds.
  uint64_t cpu_seconds = 0;
};

struct IsolatedResult {
  std::optional<std::string> answer;  ///< Nothing if the work died.
  uint64_t progress = 0;              ///< As the work left it.
};

/// Runs `work` in a forked copy of this process. It must take no lock that another thread could hold.
IsolatedResult run_isolated(const std::function<std::string(uint64_t& progress)>& work, const Allowance& allowance);

}  // namespace biopsy
