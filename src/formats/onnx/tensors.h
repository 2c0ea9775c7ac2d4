#pragma once

#include <string>

#include "formats/data_files.h"
#include "formats/onnx/source.h"

namespace biopsy::onnx_io {

/// The fields of TensorProto that stay on disk.
const std::vector<const protobuf::FieldDescriptor*>& payload_fields();

class TensorReader {
 public:
  /// `model` locates external data.
  TensorReader(const protobuf::Payloads& payloads, Path model) : payloads_(payloads), files_(std::move(model)) {}

  Tensor read(const onnx::TensorProto& proto);
  Tensor read(const onnx::SparseTensorProto& proto);
  const Bytes& read_file(const std::string& location) { return files_.open(location); }
  const std::vector<Path>& data_files() const { return files_.paths(); }

 private:
  Bytes read_external(const onnx::TensorProto& proto, uint64_t expected_size);

  const protobuf::Payloads& payloads_;
  DataFiles files_;
};

class TensorWriter {
 public:
  enum class Storage : uint8_t {
    kInline,
    kExternal,  ///< Large tensors go to one data file.
    kOmitted,   ///< Large tensors have no data, which is enough for type inference.
  };

  TensorWriter(Storage storage, bool faithful, std::string model_name = {})
      : storage_(storage), faithful_(faithful), model_name_(std::move(model_name)) {}

  /// The caller sets the name, where the tensor needs one.
  void write(const Tensor& tensor, onnx::TensorProto& proto);
  void write(const Tensor& tensor, onnx::SparseTensorProto& proto);

  Bytes serialize(const protobuf::Message& message) const { return payloads_.serialize(message); }
  /// Returns the name of a file beside the model that is to hold `content`.
  std::string add_file(const Bytes& content, const std::string& extension);
  /// By name.
  std::map<std::string, Bytes> files() const;

 private:
  void write_external(const Bytes& bytes, onnx::TensorProto& proto);
  void write_typed(const Tensor& tensor, onnx::TensorProto& proto);

  Storage storage_;
  bool faithful_;
  std::string model_name_;
  std::map<std::string, Bytes> added_files_;
  protobuf::Payloads payloads_;
  std::vector<Bytes> data_file_;
  uint64_t data_file_size_ = 0;
};

}  // namespace biopsy::onnx_io
