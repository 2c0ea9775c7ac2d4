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

Arrays read_npz(const Bytes& file);

void write_npz(const Path& path, const Arrays& arrays);

}  // namespace biopsy
