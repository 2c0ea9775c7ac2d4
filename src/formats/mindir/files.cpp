#include "formats/mindir/files.h"

#include <map>

#include "base/error.h"
#include "base/file.h"
#include "formats/mindir/writer.h"
#include "formats/protobuf/reflection.h"

namespace biopsy::mindir_io {
namespace {

/// The model with every node that the reader left out. Only the place of its parameters' data may change.
void copy_model(const Graph& graph, TensorWriter& tensors, ModelProto& model) {
  const Source& source = source_of(graph);
  std::map<const TensorProto*, Bytes> data;
  for (const Value& value : graph.values) {
    if (value.data) data[origin_as<TensorProto>(value.data->origin)] = value.data->bytes;
  }
  tensors.inherit(source.payloads);
  model = *source.model;
  model.mutable_graph()->clear_parameter();
  for (const TensorProto& origin : source.model->graph().parameter()) {
    TensorProto& proto = *model.mutable_graph()->add_parameter();
    protobuf::copy_residue(origin, proto, {TensorProto::kRawDataFieldNumber, TensorProto::kExternalDataFieldNumber});
    if (has_data(origin)) tensors.store(data.at(&origin), proto, true);
  }
}

/// False if it is too large for protobuf.
bool try_to_write(const Graph& graph, const Path& path, bool split) {
  google::protobuf::Arena arena;
  ModelProto& model = *google::protobuf::Arena::Create<ModelProto>(&arena);
  TensorWriter tensors(path, split, !graph.anonymous);
  (graph.edited || graph.renamed || graph.anonymous ? build_model : copy_model)(graph, tensors, model);
  if (is_split_name(path) && model.graph().parameter().empty()) {
    fail(
        "MindSpore takes a file named *_graph.mindir for a split model, but this one has no parameters. Choose "
        "another name");
  }
  const Bytes content = tensors.serialize(model);
  if (content.size() > protobuf::kLargestMessage) return false;
  write_file(path, content);
  tensors.write_data_file();
  return true;
}

}  // namespace

void write_model(const Graph& graph, const Path& path) {
  if (!is_split_name(path) && try_to_write(graph, path, false)) return;
  if (!try_to_write(graph, path, true)) fail("its constants, parameters aside, are past protobuf's limit of 2 GB");
}

}  // namespace biopsy::mindir_io
