// Named values in an .npz file. python/biopsy/workers/npz_files.py is the other side, and describes the layout.
#pragma once

#include <string>
#include <vector>

#include "biopsy/common.h"
#include "graph/tensor.h"

namespace biopsy {

struct NamedDatum {
  std::string name;
  Datum datum;
};
using Arrays = std::vector<NamedDatum>;

/// A file holds only tensors, so other values take several entries, and one more that describes them.
using NpzEntry = std::pair<std::string, Tensor>;
std::vector<NpzEntry> entries_of(const Arrays& arrays);
Arrays arrays_of(const std::vector<NpzEntry>& entries);

Arrays read_npz(const Bytes& file);

void write_npz(const Path& path, const Arrays& arrays);

}  // namespace biopsy
