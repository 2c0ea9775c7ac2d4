// What the reader leaves for the writer in the graph's `origin` fields.
//
// Graph: shared_ptr<const Source>. Region: RegionOrigin. Value: ValueOrigin. Node, Attribute, Tensor: a pointer to
// their message.
#pragma once

#include <google/protobuf/arena.h>
#include <onnx/onnx_pb.h>

#include <any>
#include <deque>
#include <memory>
#include <unordered_set>
#include <vector>

#include "biopsy/common.h"
#include "formats/origin.h"
#include "formats/protobuf/skeleton.h"
#include "graph/graph.h"

namespace biopsy::onnx_io {

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

struct RegionOrigin {
  const onnx::GraphProto* graph = nullptr;
  const onnx::FunctionProto* function = nullptr;
  /// The value that each `value_info` entry describes, or kNone for a stale one. Holds until the graph is edited.
  std::vector<ValueId> described;
  std::unordered_set<Key> captures;  ///< The values of outer regions among those.
};

struct ValueOrigin {
  const onnx::ValueInfoProto* input = nullptr;
  const onnx::ValueInfoProto* output = nullptr;
  const onnx::ValueInfoProto* info = nullptr;
};

/// Owns everything that origins point to.
struct Source {
  google::protobuf::Arena arena;
  onnx::ModelProto* model = google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  protobuf::Payloads payloads;
  std::deque<RegionOrigin> regions;
};

inline bool is_default_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

inline const Source& source_of(const Graph& graph) {
  return *std::any_cast<const std::shared_ptr<const Source>&>(graph.origin);
}

}  // namespace biopsy::onnx_io
