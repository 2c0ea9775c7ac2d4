// The symbolic sizes of a graph that is being written.
#pragma once

#include <map>
#include <set>

#include "formats/pt2/source.h"

namespace biopsy::pt2 {

/// Numbers the symbols afresh, since PyTorch derives their numbers from the names of arguments. An expression stays
/// only if it was understood and the graph still has each of its symbols as a size; else it becomes a symbol itself.
class Symbols {
 public:
  explicit Symbols(const Graph& graph);

  /// The `sizes` and `strides` of a tensor.
  std::pair<Document, Document> geometry(const Value& value, const Arrangement& arrangement);
  /// An integer's entry in `sym_int_values`.
  Document integer(const Value& value);
  /// Of the symbols that have been written.
  Document range_constraints() const;

 private:
  struct Symbol {
    std::string name;
    std::optional<int64_t> hint;
    Range range;
  };

  Expression writable(const Expression& expression, const std::string& identity, std::optional<int64_t> hint);
  Expression size_along(const Value& value, size_t axis);
  const Symbol& symbol_for(const Expression& original);
  Document document_of(const Expression& expression);

  const Source& source_;
  bool is_anonymous_;
  std::set<std::string> size_formulas_;
  std::map<std::string, std::optional<int64_t>> hints_;  // Of each symbol that is a size by itself.
  std::set<std::string> tensor_sizes_;
  std::map<std::string, Symbol> written_;
};

}  // namespace biopsy::pt2
