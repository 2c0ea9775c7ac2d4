#include "formats/data_files.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace biopsy {

const Bytes& DataFiles::open(const std::string& location) {
  if (!opened_.contains(location)) opened_[location] = open_file(paths_.emplace_back(resolve_beside(model_, location)));
  return opened_[location];
}

Bytes DataFiles::range(const std::string& location, uint64_t offset, uint64_t length, const std::string& tensor_name) {
  const Bytes& file = open(location);
  if (offset > file.size() || length > file.size() - offset) {
    fail("its data file {} is truncated: the tensor {} needs {} bytes at offset {}, but the file has {}. Copy it again",
         quote(location), quote(tensor_name), length, offset, file.size());
  }
  return file.slice(offset, length);
}

}  // namespace biopsy
