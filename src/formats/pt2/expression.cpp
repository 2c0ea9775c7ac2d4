#include "formats/pt2/expression.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace biopsy::pt2 {
namespace {

constexpr std::string_view kSizeFunctions =
    "Add Mul Pow Max Min FloorDiv CleanDiv CeilDiv Mod PythonMod ModularIndexing PowByNatural LShift RShift";

bool consume_token(std::string_view& rest, std::string_view token) {
  if (!rest.starts_with(token)) return false;
  rest.remove_prefix(token.size());
  return true;
}

std::optional<Expression> consume_expression(std::string_view& rest, int depth) {
  constexpr int kDeepest = 32;
  static const RE2 integer(R"(Integer\((-?\d{1,18})\))");
  static const RE2 symbol(R"(Symbol\('([su]\d{1,9})'((?:, (?:positive|nonnegative|integer)=True){0,3})\))");
  static const RE2 function(R"(([A-Za-z]+)\()");
  Expression result = {.kind = Expression::Kind::kInteger};
  if (RE2::Consume(&rest, integer, &result.number)) return result;
  result.kind = Expression::Kind::kSymbol;
  if (RE2::Consume(&rest, symbol, &result.name, &result.assumptions)) return result;
  result.kind = Expression::Kind::kFunction;
  if (depth == kDeepest || !RE2::Consume(&rest, function, &result.name)) return std::nullopt;
  if (!is_one_of(result.name, kSizeFunctions)) return std::nullopt;
  do {
    std::optional<Expression> operand = consume_expression(rest, depth + 1);
    if (!operand) return std::nullopt;
    result.operands.push_back(std::move(*operand));
  } while (consume_token(rest, ", "));
  if (!consume_token(rest, ")")) return std::nullopt;
  return result;
}

/// Empty for a function that is written as a call.
std::string_view infix_of(const std::string& function) {
  if (function == "Add") return " + ";
  if (function == "Mul") return "*";
  return is_one_of(function, "FloorDiv CleanDiv") ? "//" : "";
}

std::optional<double> apply_function(const std::string& function, double left, double right) {
  if (function == "Add") return left + right;
  if (function == "Mul") return left * right;
  if (function == "Max") return std::max(left, right);
  if (function == "Min") return std::min(left, right);
  if (is_one_of(function, "Pow PowByNatural")) return std::pow(left, right);
  if (is_one_of(function, "FloorDiv CleanDiv") && right != 0) return std::floor(left / right);
  return std::nullopt;
}

}  // namespace

Expression Expression::parse(const std::string& text) {
  std::string_view rest = text;
  const std::optional<Expression> parsed = consume_expression(rest, 0);
  return parsed && rest.empty() ? *parsed : Expression{.name = text};
}

std::string Expression::constructor(const std::function<std::string(const Expression&)>& rename) const {
  if (kind == Kind::kInteger) return fmt::format("Integer({})", number);
  if (kind == Kind::kSymbol) return fmt::format("Symbol('{}'{})", rename(*this), assumptions);
  std::vector<std::string> parts;
  parts.reserve(operands.size());
  for (const Expression& operand : operands) parts.push_back(operand.constructor(rename));
  return fmt::format("{}({})", name, fmt::join(parts, ", "));
}

std::string Expression::formula() const {
  if (kind == Kind::kInteger) return std::to_string(number);
  if (kind != Kind::kFunction) return name;
  const std::string_view infix = infix_of(name);
  std::vector<std::string> parts;
  for (const Expression& operand : operands) {
    const bool needs_brackets = operand.kind == Kind::kFunction && !infix.empty() && name != "Add";
    parts.push_back(needs_brackets ? "(" + operand.formula() + ")" : operand.formula());
  }
  if (infix.empty()) return fmt::format("{}({})", name, fmt::join(parts, ", "));
  return fmt::format("{}", fmt::join(parts, infix));
}

std::optional<double> Expression::evaluate(const std::function<double(const Expression&)>& value_of_symbol) const {
  if (kind == Kind::kInteger) return static_cast<double>(number);
  if (kind == Kind::kSymbol) return value_of_symbol(*this);
  if (kind == Kind::kUnparsed) return std::nullopt;
  std::optional<double> result = operands[0].evaluate(value_of_symbol);
  for (size_t i = 1; result && i < operands.size(); ++i) {
    const std::optional<double> next = operands[i].evaluate(value_of_symbol);
    result = next ? apply_function(name, *result, *next) : std::nullopt;
  }
  constexpr double kLargest = 0x1p53;
  return result && std::abs(*result) < kLargest ? result : std::nullopt;
}

bool Expression::has_symbol(const std::function<bool(const Expression&)>& holds) const {
  if (kind == Kind::kSymbol) return holds(*this);
  return std::ranges::any_of(operands, [&](const Expression& operand) { return operand.has_symbol(holds); });
}

bool Expression::depends_on_data() const {
  if (kind == Kind::kUnparsed) return name.contains("Symbol('u") || name.contains("Symbol('z");
  return has_symbol([](const Expression& symbol) { return symbol.name.starts_with('u'); });
}

}  // namespace biopsy::pt2
