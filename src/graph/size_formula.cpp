#include "graph/size_formula.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/text.h"

namespace biopsy {
namespace {

constexpr size_t kLongestFormula = 256;
constexpr int64_t kLargestSize = int64_t{1} << 40;

/// Sums of products, as Python reads them. What it cannot read becomes NaN.
class Calculator {
 public:
  Calculator(const std::string& text, const Sizes& sizes) : rest_(text), sizes_(sizes) {}

  double whole() {
    const double result = rest_.size() <= kLongestFormula ? sum() : NAN;
    return trim(rest_).empty() ? result : NAN;
  }
  const std::vector<std::string>& names() const { return names_; }

 private:
  bool take(std::string_view token) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  double sum() {
    double result = product();
    while (true) {
      if (take("+")) {
        result += product();
      } else if (take("-")) {
        result -= product();
      } else {
        return result;
      }
    }
  }

  double product() {
    double result = factor();
    while (true) {
      if (take("*")) {
        result *= factor();
      } else if (take("//") || take("/")) {
        result = std::floor(result / factor());
      } else {
        return result;
      }
    }
  }

  double factor() {
    if (take("-")) return -factor();
    if (take("(") || take("floor(")) {
      const double result = sum();
      return take(")") ? result : NAN;
    }
    static const RE2 word_pattern(R"((\w+))");
    std::string word;
    if (!RE2::Consume(&rest_, word_pattern, &word)) return NAN;
    if (const auto number = parse_number<int64_t>(word)) return static_cast<double>(*number);
    if (!std::ranges::contains(names_, word)) names_.push_back(word);
    return sizes_.contains(word) ? static_cast<double>(sizes_.at(word)) : 1;
  }

  std::string_view rest_;
  const Sizes& sizes_;
  std::vector<std::string> names_;
};

}  // namespace

std::vector<std::string> names_in_formula(const std::string& text) {
  const Sizes none;
  Calculator calculator(text, none);
  if (std::isnan(calculator.whole()) || calculator.names() == std::vector{text}) return {};
  return calculator.names();
}

std::optional<int64_t> evaluate_formula(const std::string& text, const Sizes& sizes) {
  const double result = Calculator(text, sizes).whole();
  if (std::isnan(result) || std::abs(result) > static_cast<double>(kLargestSize)) return std::nullopt;
  return static_cast<int64_t>(result);
}

std::optional<int64_t> solve_formula(const std::string& text, Sizes sizes, const std::string& unknown, int64_t result) {
  const auto at = [&](int64_t size) {
    sizes[unknown] = size;
    return evaluate_formula(text, sizes).value_or(kLargestSize);
  };
  const auto candidates = std::views::iota(0, INT32_MAX);
  const auto found = std::ranges::lower_bound(candidates, result, {}, at);
  if (found == candidates.end() || at(*found) != result) return std::nullopt;
  return *found;
}

}  // namespace biopsy
