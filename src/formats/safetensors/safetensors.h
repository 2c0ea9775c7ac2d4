// A .safetensors file: the length of a header, the header in JSON, and then the data.
#pragma once

#include "formats/numpy/npz.h"

namespace biopsy {

/// Also for one that is truncated.
bool is_safetensors(const Bytes& file);

/// Leaves the data where it is.
Arrays read_safetensors(const Bytes& file);

}  // namespace biopsy
