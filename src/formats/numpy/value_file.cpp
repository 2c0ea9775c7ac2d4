#include "formats/numpy/value_file.h"

#include "base/file.h"
#include "base/lossless_json.h"
#include "formats/numpy/npy.h"

namespace biopsy {

Arrays read_value_file(const Bytes& file) {
  const auto index_size = ByteReader(file.slice(0, sizeof(uint64_t))).number<uint64_t>(0);
  uint64_t offset = sizeof index_size + index_size;
  std::vector<NpzEntry> entries;
  for (const Json& entry : read_lossless(file.slice(sizeof index_size, index_size).to_string())) {
    const Bytes data = file.slice(offset, entry[3]);
    entries.emplace_back(entry[0], from_numpy({entry[1], entry[2], data}));
    offset += data.size();
  }
  return arrays_of(entries);
}

void write_value_file(const Path& path, const Arrays& arrays) {
  Json index = Json::array();
  std::vector<Bytes> parts(2);
  for (const auto& [name, tensor] : entries_of(arrays)) {
    const NumpyArray array = to_numpy(tensor);
    index.push_back(Json::array({name, array.type, array.shape, array.data.size()}));
    parts.push_back(array.data);
  }
  parts[1] = Bytes(dump_line(index));
  parts[0] = Bytes::of(std::vector{parts[1].size()});
  write_file(path, Bytes::concat(parts));
}

}  // namespace biopsy
