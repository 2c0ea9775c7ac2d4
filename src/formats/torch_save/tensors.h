// How a pickle describes a tensor: as a call that would rebuild it from a storage outside the pickle.
#pragma once

#include <map>

#include "formats/torch_save/pickle.h"
#include "graph/tensor.h"

namespace biopsy::torch_save {

/// By their keys.
using Storages = std::map<std::string, Bytes>;

/// Refuses every class and function that plain tensors do not need.
void check_global(const std::string& name);

struct StorageId {
  std::string key;
  DType dtype = DType::kUnknown;
};
StorageId read_storage_id(const Pickle& pickle, const Object& persistent);

/// The tensor that the call would give. Its data stays in the storage.
Tensor rebuild_tensor(const Pickle& pickle, const Object& call, const Storages& storages);

}  // namespace biopsy::torch_save
