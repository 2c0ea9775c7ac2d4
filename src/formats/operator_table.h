// Building blocks for a format's operator facts.
#pragma once

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/text.h"
#include "graph/facts.h"
#include "graph/window.h"

namespace biopsy {

class OperatorTable {
 public:
  enum Trait : uint8_t {
    kVariadic = 1,  ///< The last role holds for all further operands.
    kRandom = 2,
    kDecides = 4,
    kRectifies = 8,
    kSubtracts = 16,
    kWraps = 32,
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

/// Whether the attribute holds one integer, or no more of them than a setting has.
bool is_short_list_of_integers(const AttributeValue& value);

/// The size of an operand along `axis`, which may count from the end; 0 if it is not known.
int64_t size_along(const Graph& graph, ValueId value, int64_t axis);

/// The operand's element count divided by its size along `axis`; 0 if it is not known.
int64_t size_without(const Graph& graph, ValueId value, int64_t axis);

/// The smallest size among the operand's first `axes` dimensions; 0 if none is known.
int64_t smallest_size(const Graph& graph, ValueId value, int64_t axes);

/// The largest of the operand's sizes; 0 if none is known.
int64_t largest_size(const Graph& graph, ValueId value);

/// Does nothing if the node has no such operand.
void set_extent(Facts& facts, size_t operand, int64_t extent);

/// Does nothing if the node has no such operand.
void set_tally(const Node& node, Facts& facts, Tally tally);

/// The integers of a short constant operand, or of an attribute. Nothing if they are computed, or absent.
std::optional<std::vector<int64_t>> integers_in(const Graph& graph, const Node& node, const Slot& slot);

/// A window along an axis of the node's first operand.
Window window_along(const Graph& graph, const Node& node, int64_t axis, Slot start, Slot end = {});

/// One for each axis of the first operand, where `starts` and `ends` are lists.
std::vector<Window> windows_between(const Graph& graph, const Node& node, const Slot& starts, const Slot& ends);

/// The same where the node gives lengths, which are those of `part`.
std::vector<Window> windows_like(const Graph& graph, const Node& node, const Slot& starts, ValueId part);

/// The same where `lengths` lists them. One of -1 reaches to the end, and so is no window that could lie elsewhere.
std::vector<Window> windows_of_lengths(const Graph& graph, const Node& node, const Slot& starts, const Slot& lengths);

/// TensorFlow's strided slice, whose lists are operands. `mask` gives one of its masks by name, such as "begin_mask".
std::vector<Window> strided_windows(const Graph& graph, const Node& node, const Slot& starts, const Slot& ends,
                                    const std::function<int64_t(const char*)>& mask);

/// Whole exponents choose a formula, and any base suits them. Others are plain numbers that need a positive base.
void set_power_roles(const Graph& graph, const Node& node, Facts& facts);

/// Passes the node's inputs from `first_input` on to the region, and its outputs back, by position.
Binding positional_binding(const Node& node, RegionId region, Binding::Runs runs, size_t first_input = 0);

/// A size or count that a file claims, held to a range in which the product of two cannot overflow.
inline int64_t bounded(int64_t number, int64_t least = 0) { return std::clamp<int64_t>(number, least, INT32_MAX); }

/// The cells that a window adds to an axis so that the result has ceil(size / stride) of them.
int64_t same_padding(int64_t size, int64_t kernel, int64_t stride, int64_t dilation);

}  // namespace biopsy
