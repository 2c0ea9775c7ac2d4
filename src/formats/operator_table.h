// Building blocks for a format's operator facts.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/text.h"
#include "graph/facts.h"

namespace biopsy {

class OperatorTable {
 public:
  enum Trait : uint8_t {
    kVariadic = 1,  ///< The last role holds for all further operands.
    kRandom = 2,
    kDecides = 4,
    kRectifies = 8,
    kSubtracts = 16,
  };
  struct Row {
    std::string_view ops;  ///< Separated by spaces.
    std::vector<Role> operands;
    int traits = 0;
  };

  OperatorTable(std::initializer_list<Row> rows);

  /// Operands that the table says nothing about are plain data.
  Facts facts(const Node& node) const;
  bool knows(const std::string& op) const { return rows_.contains(op); }

 private:
  std::unordered_map<std::string, Row> rows_;
};

/// The role that hides more, for an attribute whose parts or uses call for two.
AttributeRole more_private(AttributeRole first, AttributeRole second);

/// Whether the attribute holds one floating-point number, or a list of them.
bool holds_fractions(const AttributeValue& value);

/// The size of an operand along `axis`, which may count from the end; 0 if it is not known.
int64_t size_along(const Graph& graph, ValueId value, int64_t axis);

/// The operand's element count divided by its size along `axis`; 0 if it is not known.
int64_t size_without(const Graph& graph, ValueId value, int64_t axis);

/// The smallest size among the operand's first `axes` dimensions; 0 if none is known.
int64_t smallest_size(const Graph& graph, ValueId value, int64_t axes);

/// Does nothing if the node has no such operand.
void set_extent(Facts& facts, size_t operand, int64_t extent);

/// Whole exponents choose a formula, and any base suits them. Others are plain numbers that need a positive base.
void set_power_roles(const Graph& graph, const Node& node, Facts& facts);

/// Passes the node's inputs from `first_input` on to the region, and its outputs back, by position.
Binding positional_binding(const Node& node, RegionId region, Binding::Runs runs, size_t first_input = 0);

/// A size or count that a file claims, held to a range in which the product of two cannot overflow.
inline int64_t bounded(int64_t number, int64_t least = 0) { return std::clamp<int64_t>(number, least, INT32_MAX); }

/// The cells that a window adds to an axis so that the result has ceil(size / stride) of them.
int64_t same_padding(int64_t size, int64_t kernel, int64_t stride, int64_t dilation);

}  // namespace biopsy
