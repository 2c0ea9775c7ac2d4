// Tensors that `torch.save` has written, read without PyTorch and without running the pickle.
#pragma once

#include "formats/numpy/npz.h"

namespace biopsy {

/// In either layout: the zip archive, or the stream of pickles that came before it.
bool is_torch_save(const Bytes& file);

/// One sample, or one for each dict in a list of dicts. Tensors outside a dict have no names. An inner list or tuple
/// is a sequence, a Python number is a scalar, and None is left out.
std::vector<Arrays> read_torch_save(const Bytes& file);

}  // namespace biopsy
