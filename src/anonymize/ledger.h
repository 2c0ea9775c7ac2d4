// The account that the anonymiser keeps while it works.
#pragma once

#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "anonymize/name_map.h"
#include "anonymize/traits.h"
#include "base/hash.h"
#include "graph/graph.h"

namespace biopsy {

/// Identifies something private that can be spared by itself: a value's data and scales, a node's linked attributes, or
/// its others.
using ItemKey = uint64_t;
inline ItemKey item_key(const Value& value) { return combine(1, value.key); }
inline ItemKey item_key(const Node& node) { return combine(2, node.key); }
inline ItemKey linked_key(const Node& node) { return combine(3, node.key); }

struct DataPolicy {
  uint64_t seed = 0;
  OpaquePolicy opaque = OpaquePolicy::kRefuse;
  bool keep_weights = false;           ///< Only opaque content is dealt with.
  std::unordered_set<ItemKey> spared;  ///< Keep their original content.
  Traits traits;                       ///< What the new data keeps of the old.
};

struct Ledger {
  enum class Reason : uint8_t {
    kShape,      ///< Plainly a shape or an axis.
    kStructure,  ///< Other structure, such as a table of indices.
    kMask,
    kWellKnown,  ///< A number such as 0.5 or the square root of 2.
    kRealShape,
    kOpaque,
    kSpared,
  };
  /// A constant, an attribute of a node, or else the position of the node's window.
  struct Item {
    ValueId value = kNone;
    NodeId node = kNone;
    std::string attribute;
    bool is_linked = false;
  };
  struct Kept {
    Item item;
    Reason reason;
    std::vector<Bytes> content;
    std::string number;  ///< Where the content is one number. The disclosure lists those together.
  };

  std::vector<Item> replaced;  ///< Constants and attributes.
  std::vector<Item> rescaled;  ///< Values with new quantisation parameters.
  std::vector<Item> moved;     ///< Nodes whose window lies elsewhere.
  std::vector<Item> inputs;    ///< Inputs whose real data was replaced.
  std::vector<Item> dropped;   ///< Opaque content, and structure that was replaced on request.
  std::vector<Kept> kept;
  std::set<std::string> unlisted_readers;  ///< Operators without known roles whose constants or settings were replaced.
  Traits traits;
  bool kept_fixed_scales = false;
};

ItemKey item_key(const Graph& graph, const Ledger::Item& item);

/// "X__3 float32[64]", or "the attribute 'w' of Foo 'N__2'"
std::string describe(const Graph& graph, const Ledger::Item& item);

/// The data of a tensor or attribute as the audit searches for it: numbers as their bytes, and each text by itself.
std::vector<Bytes> searchable_content(const AttributeValue& value);

/// The tensor's only element as text; empty if it has not exactly one.
std::string lone_number(Tensor tensor);

/// Speaks of `graph` by the names that it has now.
Disclosure disclose(const Graph& graph, const Ledger& ledger, const DataPolicy& policy);

std::vector<NameMap::Kept> kept_on_purpose(const Graph& graph, const Ledger& ledger);

}  // namespace biopsy
