#pragma once

#include <functional>

#include "formats/onnx/tensors.h"

namespace biopsy::onnx_io {

struct AttributeWriter {
  bool faithful;
  TensorWriter& tensors;
  std::function<std::string(ValueId)> name_of;
  std::function<void(RegionId, onnx::GraphProto&)> write_region;

  void write(const Attribute& attribute, onnx::AttributeProto& proto) const;
};

/// The attribute of a Constant node that holds `data`, in the form that its `origin` had, if it has one.
Attribute constant_attribute(const Tensor& data, const onnx::NodeProto* origin);

}  // namespace biopsy::onnx_io
