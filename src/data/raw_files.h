// Files that hold nothing but numbers, so that the model has to supply their type and shape.
#pragma once

#include "data/input_constraints.h"

namespace biopsy {

bool has_raw_extension(const Path& path);

struct RawFile {
  Path name;  ///< For messages; empty where the caller names the file.
  Bytes content;
  ValueId port = kNone;
};

/// A tensor for each file of one sample. A free size follows from `constraints`, from the other files or from the
/// file's own length, which is mentioned in `warnings`.
std::vector<Tensor> read_raw_files(const Graph& graph, const std::vector<RawFile>& files, InputConstraints constraints,
                                   std::vector<std::string>& warnings);

}  // namespace biopsy
