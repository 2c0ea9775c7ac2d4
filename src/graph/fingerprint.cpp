#include "graph/fingerprint.h"

#include <algorithm>
#include <bit>

#include "base/hash.h"
#include "graph/format.h"
#include "graph/roles.h"

namespace biopsy {
namespace {

/// Values and regions are numbered as they are met, so their order in the tables does not matter.
class Hasher {
 public:
  Hasher(const Graph& graph, bool exact)
      : graph_(graph), exact_(exact), values_(graph.values.size()), regions_(graph.regions.size()) {
    if (!exact) uses_ = find_uses(Dataflow(graph));
  }

  uint64_t run() && {
    add(std::string(graph_.format->name()));
    add_region(kMainRegion);
    if (!exact_) return hash_;
    for (RegionId region = 0; region < std::ssize(graph_.regions); ++region) add_region(region);
    add(int64_t{graph_.anonymous ? 1 : 0} + (graph_.edited ? 2 : 0));
    return hash_;
  }

 private:
  void add(int64_t number) { hash_ = combine(hash_, number); }
  void add(uint64_t number) { hash_ = combine(hash_, number); }
  void add(double number) { add(std::bit_cast<uint64_t>(number)); }
  void add(const std::string& text) { hash_ = hash_text(text, mix(hash_)); }
  void add(std::monostate /*nothing*/) {}
  void add(const Bytes& bytes) { add(exact_ ? bytes.fingerprint() : bytes.content_hash()); }
  void add(const Tensor& tensor) { add(fingerprint(tensor, !exact_)); }
  void add(const ParameterRef& ref) { add(ref.name); }
  void add(const ValueRefs& refs) { add_values(refs.ids); }
  void add(const RegionRefs& refs) {
    for (const RegionId region : refs.ids) add_region(region);
  }
  void add(const Attribute& attribute) {
    add(attribute.name);
    std::visit([this](const auto& value) { add(value); }, attribute.value);
  }
  template <typename T>
  void add(const std::vector<T>& items) {
    add(std::ssize(items));
    for (const T& item : items) add(item);
  }

  void add(const Dim& dim) {
    add(std::max<int64_t>(dim.size, -1));
    if (exact_) add(dim.nominal);
    add_name(dim.symbol);
  }

  void add(const Type& type) {
    add(static_cast<int64_t>(type.kind));
    add(static_cast<int64_t>(type.dtype));
    if (type.dims) add(*type.dims);
    add(type.elements);
  }

  void add_name(const std::string& name) {
    if (exact_) add(name);
  }

  /// Adds the object's number, and says whether it is met for the first time.
  bool add_number(int64_t& number) {
    const bool is_new = number == 0;
    if (is_new) number = ++met_;
    add(number);
    return is_new;
  }

  void add_value(ValueId id) {
    if (id == kNone) return add(int64_t{kNone});
    if (!add_number(values_[id])) return;
    const Value& value = graph_.values[id];
    add_name(value.name);
    add(value.type);
    add(int64_t{value.data ? 1 : 0} + (value.is_state ? 2 : 0) + (value.data && value.data->sparsity ? 4 : 0));
    if (value.is_strided) add(std::string("strided"));
    if (value.data && (exact_ || is_structural(uses_[id]))) add(*value.data);
    if (!value.quantization) return;
    add(std::ssize(value.quantization->scales));
    add_value(value.quantization->scale_value);
    if (!exact_) return;
    add(value.quantization->scales);
    add(value.quantization->zero_points);
  }

  void add_values(const std::vector<ValueId>& ids) {
    add(std::ssize(ids));
    for (const ValueId id : ids) add_value(id);
  }

  void add_node(const Node& node) {
    add_name(node.name);
    add(node.op);
    add(node.domain);
    add(node.version);
    const auto import = std::ranges::find(graph_.imports, node.domain, &Import::domain);
    if (import != graph_.imports.end()) add(import->version);
    add_values(node.inputs);
    add_values(node.outputs);
    std::vector<Attribute> attributes = node.attributes;
    std::ranges::stable_sort(attributes, {}, &Attribute::name);
    add(attributes);
    if (node.callee != kNone) add_region(node.callee);
  }

  void add_region(RegionId id) {
    if (!add_number(regions_[id])) return;
    const Region& region = graph_.regions[id];
    add_name(region.name);
    add_values(exact_ || id != kMainRegion ? region.inputs : graph_.required_inputs());
    add(region.parameters);
    for (const NodeId node : region.nodes) {
      if (!graph_.is_constant(graph_.nodes[node])) add_node(graph_.nodes[node]);
    }
    add_values(region.outputs);
  }

  const Graph& graph_;
  bool exact_;
  std::vector<Use> uses_;
  std::vector<int64_t> values_;
  std::vector<int64_t> regions_;
  int64_t met_ = 0;
  uint64_t hash_ = 0;
};

}  // namespace

uint64_t exact_fingerprint(const Graph& graph) { return Hasher(graph, true).run(); }

uint64_t structure_fingerprint(const Graph& graph) { return Hasher(graph, false).run(); }

}  // namespace biopsy
