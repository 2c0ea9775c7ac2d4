#include "formats/pt2/symbols.h"

#include <algorithm>

namespace biopsy::pt2 {
namespace {

using Kind = Expression::Kind;

/// PyTorch takes a size of 0 or 1 for a fixed one.
constexpr int64_t kNeutralHint = 2;

Expression fixed(int64_t number) { return {.kind = Kind::kInteger, .number = number}; }

bool has_large_number(const Expression& expression) {
  return expression.number > 2 || expression.number < -2 || std::ranges::any_of(expression.operands, has_large_number);
}

/// Unparsed where an edit has changed the rank, or freed a size that was fixed.
Expression declared_size(const Value& value, size_t axis) {
  const std::vector<Expression>& sizes = declaration_of(value).sizes;
  const bool fits = sizes.size() == type_to_write(value).dims->size() && sizes[axis].kind != Kind::kInteger;
  return fits ? sizes[axis] : Expression{};
}

Expression sum_of(const Expression& size, int64_t number) {
  if (number == 0) return size;
  if (size.kind == Kind::kInteger) return fixed(size.number + number);
  return {.kind = Kind::kFunction, .name = "Add", .operands = {size, fixed(number)}};
}

Expression product_of(const Expression& first, const Expression& second) {
  const auto is_one = [](const Expression& factor) { return factor.kind == Kind::kInteger && factor.number == 1; };
  if (is_one(first)) return second;
  if (is_one(second)) return first;
  Expression product = {.kind = Kind::kFunction, .name = "Mul", .operands = {first, second}};
  if (first.kind != Kind::kInteger || second.kind != Kind::kInteger) return product;
  return fixed(static_cast<int64_t>(product.evaluate({}).value_or(1)));
}

}  // namespace

Symbols::Symbols(const Graph& graph) : source_(source_of(graph)), is_anonymous_(graph.anonymous) {
  for (const Value& value : graph.values) {
    const Type& type = type_to_write(value);
    if (declaration_of(value).form != Form::kTensor || !type.dims) continue;
    for (size_t axis = 0; axis < type.dims->size(); ++axis) {
      const Dim& dim = (*type.dims)[axis];
      if (!dim.known()) size_formulas_.insert(declared_size(value, axis).formula());
      if (dim.known() || declared_size(value, axis).kind != Kind::kSymbol) continue;
      hints_.try_emplace(declared_size(value, axis).name, dim.nominal);
      tensor_sizes_.insert(declared_size(value, axis).name);
    }
  }
  for (const Value& value : graph.values) {
    const Declaration& declaration = declaration_of(value);
    if (declaration.form != Form::kInt || value.data || declaration.sizes[0].kind != Kind::kSymbol) continue;
    // The hint of an integer that is no shape is an example input.
    hints_.try_emplace(declaration.sizes[0].name, graph.anonymous ? std::nullopt : declaration.hint);
  }
}

/// Equal `identity` means equal size, for an expression that cannot stay.
Expression Symbols::writable(const Expression& expression, const std::string& identity, std::optional<int64_t> hint) {
  const auto is_unbound = [&](const Expression& symbol) { return !hints_.contains(symbol.name); };
  if (expression.kind != Kind::kUnparsed && !expression.has_symbol(is_unbound)) return expression;
  const bool depends_on_data = expression.depends_on_data();
  const std::string name = (depends_on_data ? "u:" : "s:") + identity;
  hints_.try_emplace(name, hint);
  return {.kind = Kind::kSymbol,
          .name = name,
          .assumptions = depends_on_data ? ", integer=True" : ", positive=True, integer=True"};
}

Expression Symbols::size_along(const Value& value, size_t axis) {
  const Dim& dim = (*type_to_write(value).dims)[axis];
  if (dim.known()) return fixed(dim.size);
  const Expression declared = declared_size(value, axis);
  const std::string formula = declared.formula();
  Expression size = writable(declared, formula.empty() ? fmt::format("{} {}", value.key, axis) : formula, dim.nominal);
  if (size.kind == Kind::kSymbol) tensor_sizes_.insert(size.name);
  return size;
}

const Symbols::Symbol& Symbols::symbol_for(const Expression& original) {
  const auto [entry, is_new] = written_.try_emplace(original.name);
  Symbol& symbol = entry->second;
  if (!is_new) return symbol;
  symbol.name = fmt::format("{}{}", original.name[0], written_.size() - 1);
  if (const auto found = source_.ranges.find(original.name); found != source_.ranges.end()) {
    symbol.range = found->second;
  } else if (tensor_sizes_.contains(original.name)) {
    symbol.range.least = 0;
  }
  if (original.depends_on_data()) return symbol;
  Range& range = symbol.range;
  const int64_t hint = hints_.at(original.name).value_or(std::max(kNeutralHint, range.least.value_or(0)));
  symbol.hint = hint;
  // A search may have shrunk a size past what the export allowed.
  if (range.least > hint) range.least = hint;
  if (range.most && *range.most < hint) range.most = hint;
  return symbol;
}

Document Symbols::document_of(const Expression& expression) {
  if (expression.kind == Kind::kInteger) return tagged("as_int", expression.number);
  const std::string text = expression.constructor([&](const Expression& symbol) { return symbol_for(symbol).name; });
  Document hint;
  if (!expression.depends_on_data()) {
    const auto number =
        expression.evaluate([&](const Expression& symbol) { return static_cast<double>(*symbol_for(symbol).hint); });
    if (number) hint = tagged("as_int", static_cast<int64_t>(*number));
  }
  return tagged("as_expr", {{"expr_str", text}, {"hint", hint}});
}

std::pair<Document, Document> Symbols::geometry(const Value& value, const Arrangement& arrangement) {
  Document::array_t sizes(arrangement.size());
  Document::array_t strides(arrangement.size());
  Expression extent = fixed(1);
  for (const Spacing& spacing : arrangement) {
    const Expression size = size_along(value, spacing.axis);
    const Expression stride = spacing.repeats ? fixed(0) : sum_of(extent, spacing.gap);
    sizes[spacing.axis] = document_of(size);
    strides[spacing.axis] = document_of(stride);
    const bool is_empty = size.kind == Kind::kInteger && size.number == 0;
    if (!spacing.repeats) extent = is_empty ? stride : product_of(stride, size);
  }
  return {std::move(sizes), std::move(strides)};
}

Document Symbols::integer(const Value& value) {
  const Expression& declared = declaration_of(value).sizes[0];
  // Its formula repeats the literals of the nodes that compute it, which may have been replaced.
  const bool may_spell_a_secret =
      is_anonymous_ && has_large_number(declared) && !size_formulas_.contains(declared.formula());
  const Expression unknown = {.name = "Symbol('u')"};
  return document_of(writable(may_spell_a_secret ? unknown : declared, declared.formula(), std::nullopt));
}

Document Symbols::range_constraints() const {
  const auto or_null = [](std::optional<int64_t> end) { return end ? Document(*end) : Document(); };
  Document ranges = Document::object();
  for (const auto& [original, symbol] : written_) {
    ranges[symbol.name] = {{"min_val", or_null(symbol.range.least)}, {"max_val", or_null(symbol.range.most)}};
  }
  return ranges;
}

}  // namespace biopsy::pt2
