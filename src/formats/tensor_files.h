// Files of tensors that say what they are, and go with a model of any format.
#pragma once

#include <optional>

#include "formats/numpy/npz.h"

namespace biopsy {

/// The samples in a file of NumPy, PyTorch or safetensors. Nothing if it is none of these.
std::optional<std::vector<Arrays>> read_tensor_file(const Bytes& file);

/// Whether the file is one message of a few fields, as a tensor is. Parsing other bytes as one could take much memory.
bool may_be_tensor_message(const Bytes& file);

/// Why a file that no reader has taken is no sample, and what to try.
std::string explain_unknown_sample(const Bytes& file);

}  // namespace biopsy
