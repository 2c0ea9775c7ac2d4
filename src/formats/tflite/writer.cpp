#include "formats/tflite/writer.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "formats/tflite/flatbuffer.h"
#include "formats/tflite/metadata.h"
#include "formats/tflite/options.h"
#include "formats/tflite/reader.h"
#include "formats/tflite/tensors.h"

namespace biopsy::tflite {
namespace {

/// A table starts as a copy of its origin when the output is faithful, and empty when it is anonymous.
class Writer {
 public:
  Writer(const Graph& graph, bool outside)
      : graph_(graph),
        source_(source_of(graph)),
        faithful_(!graph.anonymous),
        as_read_(faithful_ && !graph.edited),
        outside_(outside),
        indices_(graph.values.size(), -1) {
    // An unedited model keeps its numbering, and with it the entries that nothing refers to.
    if (as_read_) codes_ = source_.model.tables("operator_codes");
    if (as_read_) buffers_ = source_.buffers;
    if (buffers_.empty()) buffers_.emplace_back();
    for (size_t i = buffers_.size(); i-- > 0;) buffer_indices_[buffers_[i]] = static_cast<int64_t>(i);
  }

  Table run() && {
    Table model("Model");
    model.is_newer = source_.model.is_newer;
    model.copy(source_.model, "version");
    if (faithful_) model.copy(source_.model, "description");
    if (as_read_) model.copy(source_.model, "metadata_buffer");
    std::vector<Table> subgraphs;
    subgraphs.reserve(graph_.regions.size());
    for (const Region& region : graph_.regions) subgraphs.push_back(write_subgraph(region));
    model.set("subgraphs", std::move(subgraphs));
    model.set("operator_codes", std::move(codes_));
    if (!graph_.signatures.empty()) model.set("signature_defs", write_signatures());
    if (std::vector<Table> metadata = write_metadata(); !metadata.empty()) model.set("metadata", std::move(metadata));
    model.set("buffers", write_buffers());
    return model;
  }

 private:
  int64_t index_of(ValueId id) const { return id == kNone ? -1 : indices_[id]; }

  void set_indices(Table& table, const char* field, const std::vector<ValueId>& ids) const {
    std::vector<int64_t> indices(ids.size());
    std::ranges::transform(ids, indices.begin(), [&](ValueId id) { return index_of(id); });
    table.set_integers(field, indices);
  }

  int64_t add_buffer(const Bytes& content) {
    if (content.empty()) return 0;
    const auto [entry, is_new] = buffer_indices_.emplace(content, buffers_.size());
    if (is_new) buffers_.push_back(content);
    return entry->second;
  }

  int64_t buffer_for(const Value& value) {
    const Bytes content = value.data ? buffer_content(*value.data) : Bytes();
    const Table* origin = origin_as<Table>(value.origin);
    if (as_read_ && origin != nullptr && origin->integer("external_buffer") == 0) {
      const int64_t index = origin->integer("buffer");
      const bool same_text = value.data && value.data->strings && content.to_string() == buffers_[index].to_string();
      if (content.empty() ? buffers_[index].empty() : same_text || content == buffers_[index]) return index;
    }
    return add_buffer(content);
  }

  std::vector<Table> write_tensors(const Region& region) {
    std::set<ValueId> ids(region.locals.begin(), region.locals.end());
    ids.insert(region.inputs.begin(), region.inputs.end());
    for (const NodeId node : region.nodes)
      ids.insert(graph_.nodes[node].outputs.begin(), graph_.nodes[node].outputs.end());
    ids.erase(kNone);
    for (int64_t index = 0; const ValueId id : ids) indices_[id] = index++;
    std::vector<Table> tensors;
    for (const ValueId id : ids) {
      tensors.push_back(
          write_tensor(graph_.values[id], faithful_, as_read_, [this](ValueId v) { return index_of(v); }));
      tensors.back().set("buffer", buffer_for(graph_.values[id]));
    }
    return tensors;
  }

  Table write_subgraph(const Region& region) {
    const Table* origin = origin_as<Table>(region.origin);
    Table table("SubGraph");
    table.is_newer = origin != nullptr && origin->is_newer;
    if (as_read_ && origin != nullptr) table.copy(*origin, "debug_metadata_index");
    const bool validates = graph_.anonymous && origin != nullptr && origin->text("name").starts_with(kValidationPrefix);
    if (!region.name.empty()) table.set("name", std::string(validates ? kValidationPrefix : "") + region.name);
    table.set("tensors", write_tensors(region));
    set_indices(table, "inputs", region.inputs);
    set_indices(table, "outputs", region.outputs);
    std::vector<Table> operators;
    operators.reserve(region.nodes.size());
    for (const NodeId node : region.nodes) operators.push_back(write_operator(graph_.nodes[node]));
    table.set("operators", std::move(operators));
    return table;
  }

  int64_t code_for(const Node& node, const Table& origin) {
    if (as_read_) return origin.integer("opcode_index");
    const auto [entry, is_new] = code_indices_.emplace(std::tuple(node.op, node.domain, node.version), codes_.size());
    if (!is_new) return entry->second;
    constexpr int64_t kLargestNarrowCode = 127;
    // By name, since the node may come from another model.
    const int64_t number = builtin_code_named(node.domain == kCustomDomain ? "CUSTOM" : node.op);
    Table& code = codes_.emplace_back("OperatorCode");
    code.is_newer = std::ranges::any_of(source_.model.tables("operator_codes"),
                                        [&](const Table& old) { return old.is_newer && builtin_code(old) == number; });
    code.set("builtin_code", number);
    code.set("deprecated_builtin_code", std::min(number, kLargestNarrowCode));
    code.set("version", node.version);
    if (node.domain == kCustomDomain) code.set("custom_code", node.op);
    return entry->second;
  }

  Table write_operator(const Node& node) {
    if (node.op == "DISPATCH_OP" && node.find<Bytes>("custom_options") != nullptr) {
      fail(
          "the model's DISPATCH_OP points at compiled code by its place in the file, which writing would move. "
          "Use the model from before that compilation.");
    }
    const Table& origin = *origin_as<Table>(node.origin);  // Even an operator that a splice has made has one.
    Table table("Operator");
    table.is_newer = origin.is_newer;
    table.set("opcode_index", code_for(node, origin));
    set_indices(table, "inputs", node.inputs);
    set_indices(table, "outputs", node.outputs);
    if (const auto* refs = node.find<ValueRefs>("intermediates")) set_indices(table, "intermediates", refs->ids);
    table.copy(origin, "mutating_variable_inputs");
    table.copy(origin, "custom_options_format");
    if (as_read_) table.copy(origin, "debug_metadata_index");
    for (const char* field : {"builtin_options", "builtin_options_2"}) {
      if (const Table* options = origin.table(field)) table.set_table(field, write_options(*options, node));
    }
    if (const auto* custom = node.find<Bytes>("custom_options")) {
      const bool outside = outside_ && origin.integer("large_custom_options_offset") > 1;
      table.set(outside ? "large_custom_options_offset" : "custom_options", Appended{*custom});
      if (outside) table.set("large_custom_options_size", static_cast<int64_t>(custom->size()));
    }
    return table;
  }

  std::vector<Table> write_signatures() const {
    const auto write_aliases = [&](const std::vector<Signature::Alias>& aliases) {
      std::vector<Table> maps;
      for (const Signature::Alias& alias : aliases) {
        maps.emplace_back("TensorMap").set("name", alias.name);
        maps.back().set("tensor_index", index_of(alias.value));
      }
      return maps;
    };
    const std::vector<Table>& old = source_.model.tables("signature_defs");
    std::vector<Table> tables;
    for (const Signature& signature : graph_.signatures) {
      Table table = as_read_ ? old.at(tables.size()) : Table("SignatureDef");
      table.is_newer = std::ranges::any_of(old, &Table::is_newer);
      table.set("signature_key", signature.name);
      table.set("subgraph_index", int64_t{signature.region});
      table.set("inputs", write_aliases(signature.inputs));
      table.set("outputs", write_aliases(signature.outputs));
      tables.push_back(std::move(table));
    }
    return tables;
  }

  std::vector<Table> write_metadata() {
    std::vector<Table> entries;
    bool marked = false;
    for (const Table& entry : source_.model.tables("metadata")) {
      const auto index = static_cast<size_t>(entry.integer("buffer"));
      const Bytes content = index < source_.buffers.size() ? source_.buffers[index] : Bytes();
      if (!keeps_metadata(graph_, entry.text("name"), content)) continue;
      marked |= entry.text("name") == kOutsideBuffersMark;
      entries.push_back(entry);
      if (!as_read_) entries.back().set("buffer", add_buffer(content));
    }
    if (outside_ && !marked && !(as_read_ && source_.has_outside_buffers)) {
      entries.emplace_back("Metadata").set("name", std::string(kOutsideBuffersMark));
    }
    return entries;
  }

  std::vector<Table> write_buffers() const {
    const std::vector<Table>& old = source_.model.tables("buffers");
    std::vector<Table> tables;
    for (const Bytes& content : buffers_) {
      const bool was_inside =
          as_read_ && source_.has_outside_buffers && tables.size() < old.size() && old[tables.size()].has("data");
      Table& table = tables.emplace_back("Buffer");
      // Even an empty vector would make a tensor read-only.
      if (content.empty()) continue;
      table.set(outside_ && !was_inside ? "offset" : "data", Appended{content});
      if (outside_ && !was_inside) table.set("size", static_cast<int64_t>(content.size()));
    }
    tables.front().is_newer = std::ranges::any_of(old, &Table::is_newer);
    return tables;
  }

  const Graph& graph_;
  const Source& source_;
  bool faithful_;
  bool as_read_;
  bool outside_;
  std::vector<int64_t> indices_;  // Of each value in its subgraph.
  std::vector<Table> codes_;
  std::map<std::tuple<std::string, std::string, int64_t>, int64_t> code_indices_;
  std::vector<Bytes> buffers_;
  std::map<Bytes, int64_t> buffer_indices_;
};

}  // namespace

Bytes serialize_model(const Graph& graph) {
  constexpr uint64_t kLargestFlatBuffer = INT32_MAX;
  const Source& source = source_of(graph);
  Bytes model = serialize_flatbuffer(Writer(graph, source.has_outside_buffers).run());
  if (model.size() >= kLargestFlatBuffer && !source.has_outside_buffers) {
    model = serialize_flatbuffer(Writer(graph, true).run());
  }
  if (graph.edited || graph.anonymous) return model;
  return Bytes::concat({model, moved_zip(source.file, model.size())});
}

}  // namespace biopsy::tflite
