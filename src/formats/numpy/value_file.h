// Named values on their way to and from a worker. python/biopsy/workers/value_files.py is the other side, and describes
// the layout. Unlike a zip archive it holds no checksums, and all cores can read and write it.
#pragma once

#include "formats/numpy/npz.h"

namespace biopsy {

constexpr std::string_view kValueFileExtension = ".values";

/// The data stays in the file, which only a worker or `write_value_file` may have made.
Arrays read_value_file(const Bytes& file);

void write_value_file(const Path& path, const Arrays& arrays);

}  // namespace biopsy
