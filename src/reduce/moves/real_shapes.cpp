#include "reduce/moves/real_shapes.h"

#include <algorithm>

#include "anonymize/harmless.h"

namespace biopsy {

RealShapes::RealShapes(const Dataflow& flow, const Recording& values)
    : flow_(flow), readings_(find_readings(flow).values) {
  for (const Value& value : flow.graph().values) {
    if (const auto found = values.find(value.key); found != values.end()) {
      for_each_tensor(found->second, [&](const Tensor& tensor) { sizes_.insert_range(tensor.shape); });
    }
    if (!value.type.dims) continue;
    for (const Dim& dim : *value.type.dims) sizes_.insert(dim.size);
  }
}

bool RealShapes::may_stay(ValueId input, const Tensor& data, const Use& use) const {
  if (use.role != Role::kStructure) return false;
  if (data.dtype == DType::kBool) return data.count() == 1;
  if (!is_integer(data.dtype) || data.shape.size() > 1 || data.count() > kLongestShape) return false;
  if (data.count() == 1 || is_read_as_structure(input)) return true;
  // Only some of its numbers may reach the shape, and the others be ids.
  return !readings_[input].as_lookup && std::ranges::all_of(data.integers(), [&](int64_t number) {
    return sizes_.contains(number) || is_well_known(static_cast<double>(number), data.dtype);
  });
}

bool RealShapes::is_read_as_structure(ValueId input) const {
  for (const NodeId reader : flow_.readers(input)) {
    const std::vector<ValueId>& operands = flow_.graph().nodes[reader].inputs;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] == input && flow_.facts(reader).operands[i].role == Role::kStructure) return true;
    }
  }
  return false;
}

}  // namespace biopsy
