// Tensor data, inside the model or in the `_variables` folder of a split one.
#pragma once

#include <string>

#include "formats/data_files.h"
#include "formats/mindir/source.h"

namespace biopsy::mindir_io {

/// The fields that stay on disk.
const std::vector<const protobuf::FieldDescriptor*>& payload_fields();

/// Without data, a tensor message stands for its type.
bool has_data(const TensorProto& proto);

/// Whether the name is that of the graph file of a split model.
bool is_split_name(const Path& model);

class TensorReader {
 public:
  /// `model` locates external data.
  TensorReader(Source& source, Path model) : source_(source), model_(std::move(model)), files_(model_) {}

  /// The oldest split models keep their parameters in graphs of their own. Moves those into the model.
  void merge_parameter_files();
  /// Compressed data has an unknown element type.
  Tensor read(const TensorProto& proto);
  /// A constant with the tensor's data and quantisation.
  Value read_constant(const TensorProto& proto, Form form);
  const std::vector<Path>& data_files() const { return files_.paths(); }

 private:
  Bytes read_external(const TensorProto& proto);

  Source& source_;
  Path model_;
  DataFiles files_;
};

class TensorWriter {
 public:
  /// With `split`, the data of parameters goes to a file beside `model`.
  TensorWriter(Path model, bool split, bool faithful) : model_(std::move(model)), split_(split), faithful_(faithful) {}

  void write(const Tensor& tensor, TensorProto& proto, bool is_parameter = false);
  void write_constant(const Value& value, TensorProto& proto);
  /// Gives the message its data, and changes nothing else.
  void store(const Bytes& bytes, TensorProto& proto, bool is_parameter);

  /// Lets the model hold copies of messages whose data is in `payloads`. Comes before any other call.
  void inherit(const protobuf::Payloads& payloads) { payloads_ = payloads; }
  Bytes serialize(const ModelProto& model) const { return payloads_.serialize(model); }
  void write_data_file() const;

 private:
  static constexpr uint64_t kAlignment = 64;

  Path model_;
  bool split_;
  bool faithful_;
  protobuf::Payloads payloads_;
  std::vector<Bytes> data_file_;
  uint64_t data_file_size_ = kAlignment;  // The header's.
};

}  // namespace biopsy::mindir_io
