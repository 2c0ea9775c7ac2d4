#include "anonymize/ledger.h"

#include <fmt/format.h>

#include <algorithm>

#include "anonymize/unusual.h"
#include "base/text.h"
#include "graph/format.h"
#include "graph/print.h"

namespace biopsy {
namespace {

using Reason = Ledger::Reason;

struct ContentCollector {
  std::vector<Bytes>& parts;

  void operator()(const Bytes& bytes) const { parts.push_back(bytes); }
  void operator()(const std::string& text) const { parts.emplace_back(text); }
  void operator()(const std::vector<std::string>& texts) const { std::ranges::for_each(texts, *this); }
  void operator()(const std::vector<int64_t>& numbers) const { parts.push_back(Bytes::of(numbers)); }
  void operator()(double number) const { (*this)(std::vector{number}); }
  void operator()(const std::vector<double>& numbers) const {
    parts.push_back(Tensor::of_numbers(DType::kFloat32, {}, numbers).bytes);
  }
  void operator()(const std::vector<Attribute>& items) const {
    for (const Attribute& item : items) std::visit(*this, item.value);
  }
  void operator()(const Tensor& tensor) const {
    if (tensor.strings) return (*this)(*tensor.strings);
    parts.push_back(tensor.bytes);
    if (tensor.sparsity && tensor.sparsity->coordinates) (*this)(*tensor.sparsity->coordinates);
    for (const Sparsity::Level& level : tensor.sparsity ? tensor.sparsity->levels : std::vector<Sparsity::Level>{}) {
      if (level.indices) (*this)(*level.indices);
    }
  }
  void operator()(const auto& /*no_content*/) const {}
};

std::string_view explain(Reason reason) {
  switch (reason) {
    case Reason::kShape: return "a shape or axis";
    case Reason::kStructure: return "it decides shapes, positions, exponents or control flow";
    case Reason::kMask: return "a mask that a short rule describes";
    case Reason::kWellKnown: return "a well-known number";
    case Reason::kRealShape: return "a real input that is a shape, a length or a condition";
    case Reason::kOpaque: return "it cannot be scrambled, and was kept on request";
    case Reason::kSpared: return "original data that the failure needs";
  }
  std::unreachable();
}

/// Whether a single number that stays for this reason is listed among the others, without its place.
bool is_listed_by_value(Reason reason) {
  return reason == Reason::kStructure || reason == Reason::kMask || reason == Reason::kWellKnown;
}

uint64_t original_bytes(const Graph& graph, const Ledger& ledger, const DataPolicy& policy) {
  uint64_t total = policy.keep_weights ? graph.constant_bytes() : 0;
  for (const Ledger::Kept& kept : ledger.kept) {
    if (policy.keep_weights && kept.item.value != kNone) continue;
    for (const Bytes& content : kept.content) total += content.size();
  }
  return total;
}

void add_replaced(const Graph& graph, const Ledger& ledger, Disclosure& disclosure) {
  uint64_t constants = 0;
  uint64_t bytes = 0;
  for (const Ledger::Item& item : ledger.replaced) {
    if (item.value == kNone) continue;
    ++constants;
    bytes += graph.values[item.value].data.transform(&Tensor::byte_size).value_or(0);
  }
  std::vector<std::string>& lines = disclosure.replaced;
  if (constants > 0)
    lines.push_back(fmt::format("{} ({}), by seeded values", count_of(constants, "constant"), format_bytes(bytes)));
  if (const uint64_t attributes = ledger.replaced.size() - constants; attributes > 0) {
    lines.push_back(count_of(attributes, "attribute") + " with learned numbers or words");
  }
  if (!ledger.moved.empty())
    lines.push_back("the bounds of slices and ranges, in " + count_of(ledger.moved.size(), "node"));
  if (!ledger.rescaled.empty())
    lines.push_back("the quantisation parameters of " + count_of(ledger.rescaled.size(), "value"));
  if (!ledger.inputs.empty()) {
    lines.push_back(fmt::format("the data of {}, by seeded values of roughly the same range",
                                count_of(ledger.inputs.size(), "input")));
  }
  for (const Ledger::Item& item : ledger.dropped) {
    disclosure.warnings.push_back(fmt::format("{} was dropped, so the model may no longer run", describe(graph, item)));
  }
  if (const std::vector readers(std::from_range, ledger.unlisted_readers); !readers.empty()) {
    disclosure.warnings.push_back(
        fmt::format("the constants of {} got new values that may not suit them, since the "
                    "roles of their operands are not known",
                    list_of(readers, readers.size())));
  }
}

void add_kept(const Graph& graph, const Ledger& ledger, Disclosure& disclosure) {
  std::vector<std::string> numbers;
  for (const Ledger::Kept& kept : ledger.kept) {
    if (kept.reason == Reason::kShape) continue;
    if (kept.number.empty() || !is_listed_by_value(kept.reason)) {
      disclosure.visible.push_back(fmt::format("{}: {}", describe(graph, kept.item), explain(kept.reason)));
    } else if (!std::ranges::contains(numbers, kept.number)) {
      numbers.push_back(kept.number);
    }
  }
  if (!numbers.empty()) disclosure.visible.push_back("the scalar constants " + list_of(numbers, numbers.size()));
}

void add_unusual_numbers(const Graph& graph, const Ledger& ledger, Disclosure& disclosure) {
  const std::vector<std::string> numbers = unusual_numbers(graph, ledger);
  if (numbers.empty()) return;
  disclosure.visible.push_back("in shapes, bounds and settings, the numbers " + list_of(numbers, numbers.size()));
}

void add_custom_operators(const Graph& graph, Disclosure& disclosure) {
  std::set<std::string> names;
  for (const Node& node : graph.nodes) {
    const Region* callee = node.callee != kNone ? &graph.regions[node.callee] : nullptr;
    if (callee != nullptr ? !graph.format->is_public_function(*callee) : !graph.format->facts(graph, node).custom)
      continue;
    const std::string& domain = callee != nullptr ? callee->domain : node.domain;
    names.insert(printable((domain.empty() ? "" : domain + ":") + graph.op_of(node)));
  }
  if (names.empty()) return;
  disclosure.visible.push_back("the custom operators " +
                               list_of(std::vector(names.begin(), names.end()), names.size()) +
                               ", with their attributes' names, and those numbers that are small or sizes");
}

}  // namespace

ItemKey item_key(const Graph& graph, const Ledger::Item& item) {
  if (item.value != kNone) return item_key(graph.values[item.value]);
  return item.is_linked ? linked_key(graph.nodes[item.node]) : item_key(graph.nodes[item.node]);
}

std::string describe(const Graph& graph, const Ledger::Item& item) {
  if (item.value != kNone) return label(graph, item.value) + " " + printable(to_string(graph.values[item.value].type));
  if (item.attribute.empty()) return "the bounds of " + describe(graph, graph.nodes[item.node]);
  return fmt::format("the attribute {} of {}", quote(item.attribute), describe(graph, graph.nodes[item.node]));
}

std::vector<Bytes> searchable_content(const AttributeValue& value) {
  std::vector<Bytes> parts;
  std::visit(ContentCollector{parts}, value);
  return parts;
}

std::string lone_number(Tensor tensor) {
  if (tensor.count() != 1) return "";
  tensor.shape.clear();
  return preview(tensor, 1);
}

Disclosure disclose(const Graph& graph, const Ledger& ledger, const DataPolicy& policy) {
  Disclosure disclosure = {
      .replaced = {"all names; doc strings, metadata and unknown fields are gone"},
      .visible = {"the topology, the operators with their settings, and all types, shapes and axes"}};
  add_replaced(graph, ledger, disclosure);
  if (policy.keep_weights) {
    disclosure.visible.emplace_back("ALL WEIGHTS, quantisation parameters and vocabularies, as requested");
  }
  if (ledger.kept_fixed_scales) {
    disclosure.visible.emplace_back(
        "which quantisation scales are powers of two, those that an operator prescribes, and zero points at an end of "
        "their range");
  }
  for (const Trait trait : ledger.traits) disclosure.visible.push_back("as the failure needs, " + describe(trait));
  add_kept(graph, ledger, disclosure);
  add_unusual_numbers(graph, ledger, disclosure);
  add_custom_operators(graph, disclosure);
  disclosure.original_bytes = original_bytes(graph, ledger, policy);
  disclosure.visible.push_back(format_bytes(disclosure.original_bytes) + " of original data in all");
  return disclosure;
}

std::vector<NameMap::Kept> kept_on_purpose(const Graph& graph, const Ledger& ledger) {
  std::vector<NameMap::Kept> entries;
  std::unordered_set<uint64_t> seen;
  for (const Ledger::Kept& kept : ledger.kept) {
    for (const Bytes& content : kept.content) {
      const uint64_t hash = content.content_hash();
      if (seen.insert(hash).second)
        entries.push_back({fmt::format("{}: {}", describe(graph, kept.item), explain(kept.reason)), hash});
    }
  }
  return entries;
}

}  // namespace biopsy
