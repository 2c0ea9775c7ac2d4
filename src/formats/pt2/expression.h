// Sizes that are not numbers. PyTorch evaluates their text as Python, so only what has been parsed is written again.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace biopsy::pt2 {

struct Expression {
  enum class Kind : uint8_t { kInteger, kSymbol, kFunction, kUnparsed };
  Kind kind = Kind::kUnparsed;
  std::string name;         ///< Of the symbol or function; else all of the text.
  std::string assumptions;  ///< A symbol's: ", positive=True, integer=True"
  int64_t number = 0;
  std::vector<Expression> operands;

  /// From sympy's form: "Mul(Integer(2), Symbol('s10', positive=True, integer=True))"
  static Expression parse(const std::string& text);

  /// That form again, with each symbol under the name that `rename` gives it. Not for unparsed text.
  std::string constructor(const std::function<std::string(const Expression&)>& rename) const;
  /// "2*s10"
  std::string formula() const;
  /// Nothing if it has a function that sizes seldom have.
  std::optional<double> evaluate(const std::function<double(const Expression&)>& value_of_symbol) const;
  /// Whether `holds` for any of its symbols.
  bool has_symbol(const std::function<bool(const Expression&)>& holds) const;
  /// Whether it comes from a tensor's numbers, and not from the shapes of the inputs.
  bool depends_on_data() const;
};

}  // namespace biopsy::pt2
