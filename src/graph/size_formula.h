// Exporters name some dimensions by a formula over others, such as "past + seq" or "(frames - 1) // 2".
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace biopsy {

using Sizes = std::map<std::string, int64_t>;

/// The names that a formula speaks of. None if the text is a plain name, or no formula.
std::vector<std::string> names_in_formula(const std::string& text);

/// A name that `sizes` lacks counts as 1, and division rounds down. Nothing if the text is no formula, or divides by 0.
std::optional<int64_t> evaluate_formula(const std::string& text, const Sizes& sizes);

/// The least size for `unknown` at which a formula that grows with it gives `result`.
std::optional<int64_t> solve_formula(const std::string& text, Sizes sizes, const std::string& unknown, int64_t result);

}  // namespace biopsy
