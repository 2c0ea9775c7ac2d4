// What the reader leaves for the writer. Values have `Notes` as their origin; the rest is as in the ONNX folder.
#pragma once

#include "formats/glow/archive.h"
#include "formats/glow/dialect.h"
#include "formats/onnx/source.h"

namespace biopsy::glow {

/// Carries the type that a static input was loaded with. It follows that input, and is no node of the `Graph`.
struct DummyNode {
  int position = 0;
  const onnx::NodeProto* proto = nullptr;
};

/// `model` has the weight records as its last initializers, and no dummy nodes.
struct Source : onnx_io::Source {
  Archive archive;
  Archive deferred;
  std::vector<const onnx::TensorProto*> deferred_tensors;
  std::vector<DummyNode> dummies;
  int inner_initializers = 0;  ///< Those that the `model` record holds itself.

  bool is_custom() const { return model->producer_name() == kCustomProducer; }
};

/// How a constant was stored.
struct Stored {
  enum class Place : uint8_t { kModel, kRecord, kDeferred };
  const onnx::TensorProto* proto = nullptr;
  Tensor data;
  Place place = Place::kRecord;
  size_t position = 0;
  bool has_data_record = false;
  bool flattened = false;  ///< It has padding between its rows, so the `Graph` holds it as one long row.
};

struct Notes {
  onnx_io::ValueOrigin onnx;
  std::string kind;
  std::string strides;
  std::string layout;
  std::optional<Stored> stored;
  std::optional<DummyNode> dummy;
};

inline const Source& source_of(const Graph& graph) { return static_cast<const Source&>(onnx_io::source_of(graph)); }

inline const Notes& notes_of(const Value& value) {
  static const Notes none;
  const auto* notes = std::any_cast<Notes>(&value.origin);
  return notes != nullptr ? *notes : none;
}

}  // namespace biopsy::glow
