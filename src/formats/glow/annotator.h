#pragma once

#include "formats/glow/source.h"

namespace biopsy::glow {

/// Adds Glow's doc strings, type attributes and dummy nodes to what the ONNX writer has made of a graph.
/// For an anonymous graph, it adds no text but Glow's own words, layouts and the graph's names.
/// A new input or output gets a full doc string, and a changed scale goes to every place that states it.
class Annotator {
 public:
  /// With `same_types`, types and quantisation are known to be the file's, and are repeated as it states them.
  Annotator(const Graph& graph, bool same_types);

  void annotate(RegionId id, onnx::GraphProto& proto) const;

 private:
  enum class Place : uint8_t { kInput, kOutput, kTensor };

  Declaration declare(const Value& value, Place place, const std::string& stated_doc) const;
  template <typename Proto>
  void set_doc(const Declaration& declaration, const std::string& stated_doc, Proto& proto) const;
  void annotate_ports(RegionId id, onnx::GraphProto& proto) const;
  void annotate_tensor(const Value& value, onnx::TensorProto& proto) const;
  void annotate_node(const Node& node, onnx::NodeProto& proto) const;
  void write_type(const onnx::AttributeProto& stated, TypeAttribute::Field field, const Value* value,
                  onnx::AttributeProto& proto) const;
  void add_dummy_nodes(onnx::GraphProto& proto) const;

  const Graph& graph_;
  const Source& source_;
  bool same_types_;
};

}  // namespace biopsy::glow
