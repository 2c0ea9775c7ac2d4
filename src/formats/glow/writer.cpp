#include "formats/glow/writer.h"

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "formats/glow/annotator.h"
#include "formats/glow/fused.h"
#include "formats/glow/metadata.h"
#include "formats/onnx/writer.h"

namespace biopsy::glow {
namespace {

using onnx_io::TensorWriter;

class Writer {
 public:
  Writer(Graph graph, bool same_data) : graph_(std::move(graph)), source_(source_of(graph_)), same_data_(same_data) {}

  void write(const Path& path) && {
    restore_folded_constants();
    for (Value& value : graph_.values) restore_storage(value);
    // Glow replays a folding node when it meets its result, so constants that are new come first.
    std::ranges::stable_sort(graph_.main().locals, {}, [&](ValueId id) {
      const auto& stored = notes_of(graph_.values[id]).stored;
      return stored ? stored->position + 1 : 0;
    });

    google::protobuf::Arena arena;
    auto& model = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
    onnx_io::build_model(as_onnx(), tensors_, model);
    Annotator(graph_, same_data_).annotate(kMainRegion, *model.mutable_graph());
    write_partitions(graph_, model);
    if (source_.is_custom() || source_.model->producer_name() == kPlainProducer) {
      model.set_producer_name(source_.model->producer_name());
    }

    Archive archive = outline_of(source_.archive);
    Archive deferred = outline_of(source_.deferred);
    move_out_weights(*model.mutable_graph(), archive, deferred);
    if (source_.archive.model) archive.model = tensors_.serialize(model);
    write_archive(path, archive);
    if (!deferred.weights.empty()) write_archive(deferred_path(path), deferred);
  }

 private:
  /// Each result of a folding node is an initializer that points at the node. Its stored data came from the old
  /// weights, so it is left out once those may have changed; Glow replays the node in any case.
  void restore_folded_constants() {
    for (const NodeId id : graph_.main().nodes) {
      Node& node = graph_.nodes[id];
      const auto* origin = origin_as<onnx::NodeProto>(node.origin);
      if (node.op != kFoldOperator || origin == nullptr) continue;
      for_each_region(node, [&](RegionId body) {  // Glow takes a body's constants from the outer graph.
        if (graph_.edited) graph_.main().locals.append_range(std::exchange(graph_.regions[body].locals, {}));
      });
      for (const ValueId result : node.outputs) {
        if (result == kNone) continue;
        Value constant = graph_.values[result];
        constant.data = notes_of(constant).stored.transform([](const Stored& stored) { return stored.data; });
        if (!constant.data) continue;
        if (!same_data_) constant.data->bytes = Bytes();
        graph_.main().locals.push_back(graph_.add(std::move(constant)));
        folded_by_[graph_.main().locals.back()] = node.name;
      }
      node.outputs.resize(std::min<size_t>(node.outputs.size(), origin->output_size()));
    }
  }

  void restore_storage(Value& value) {
    const auto& stored = notes_of(value).stored;
    if (!stored || !value.data) return;
    Tensor& data = *value.data;
    if (stored->flattened) data.shape = stored->data.shape;
    if (data.bytes.source() != stored->data.bytes.source()) {
      data.bytes = with_sound_rows(data, Declaration::parse(stored->proto->doc_string()).kind);
    }
    if (stored->has_data_record) data_records_[value.key] = std::exchange(data.bytes, Bytes());
  }

  Graph as_onnx() const {
    Graph graph = graph_;
    for (Value& value : graph.values) value.origin = onnx_io::ValueOrigin(notes_of(value).onnx);
    return graph;
  }

  Archive outline_of(const Archive& original) const {
    if (graph_.anonymous) return {};
    return {.prefix = original.prefix, .others = graph_.edited ? std::vector<NamedBytes>() : original.others};
  }

  void link_to_fold(ValueId id, const Stored& stored, onnx::TensorProto& proto) const {
    if (stored.proto->data_location() == onnx::TensorProto::EXTERNAL) return;
    const auto fold = folded_by_.find(id);
    for (const auto& entry : stored.proto->external_data()) {
      const bool names_node = fold != folded_by_.end() && entry.key() == kFoldNodeKey;
      const bool numbers_result = entry.key() == kFoldResultKey && parse_number<int>(entry.value());
      if (graph_.anonymous && !names_node && !numbers_result) continue;
      auto& copy = *proto.add_external_data();
      copy.set_key(entry.key());
      copy.set_value(names_node ? fold->second : entry.value());
    }
  }

  void move_out_weights(onnx::GraphProto& proto, Archive& archive, Archive& deferred) {
    auto& initializers = *proto.mutable_initializer();
    int kept = 0;
    for (int i = 0; const ValueId id : graph_.main().locals) {
      const Value& value = graph_.values[id];
      if (!value.data || value.data->sparsity) continue;
      const auto& stored = notes_of(value).stored;
      const Stored::Place place = stored ? stored->place : Stored::Place::kRecord;
      if (stored) link_to_fold(id, *stored, initializers[i]);
      if (place == Stored::Place::kModel) {
        initializers.SwapElements(kept++, i++);
        continue;
      }
      const bool is_deferred = place == Stored::Place::kDeferred;
      if (is_deferred && !graph_.anonymous && !graph_.renamed && !graph_.edited) {
        initializers[i].set_name(stored->proto->name());  // It may match its input only once legalized.
      }
      Archive::Weight weight = {tensors_.serialize(initializers[i++])};
      if (stored && stored->has_data_record) weight.data = data_records_.at(value.key);
      (is_deferred ? deferred : archive).weights.push_back(std::move(weight));
    }
    initializers.DeleteSubrange(kept, initializers.size() - kept);
  }

  Graph graph_;
  const Source& source_;
  bool same_data_;
  TensorWriter tensors_{TensorWriter::Storage::kInline, !graph_.anonymous};
  std::unordered_map<ValueId, std::string> folded_by_;
  std::unordered_map<Key, Bytes> data_records_;
};

}  // namespace

void write_graph(const Graph& graph, const Path& path, bool same_data) { Writer(graph, same_data).write(path); }

}  // namespace biopsy::glow
