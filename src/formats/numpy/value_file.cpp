#include "formats/numpy/value_file.h"

#include <zlib.h>

#include <mutex>

#include "base/file.h"
#include "base/hash.h"
#include "base/lossless_json.h"
#include "formats/numpy/npy.h"

namespace biopsy {
namespace {

/// A resumed search records anew, and has to know its checks again. Journals know a value by the checksum that it has
/// as an entry of an .npz file, which is computed here only for those that are asked.
class KnownByContent final : public ByteSource {
 public:
  explicit KnownByContent(NumpyArray array) : array_(std::move(array)) {}

  void read(uint64_t offset, std::span<char> out) const override { array_.data.read(offset, out); }

  uint64_t fingerprint(uint64_t offset, uint64_t size) const override {
    const std::scoped_lock lock(mutex_);
    if (header_size_ == 0) {
      const std::string header = npy_header(array_);
      uLong sum = 0;
      const auto add = [&](std::string_view block) {
        sum = crc32_z(sum, reinterpret_cast<const Bytef*>(block.data()), block.size());
      };
      add(header);
      array_.data.for_each_block(add);
      checksum_ = sum;
      header_size_ = header.size();
    }
    return combine(combine(checksum_, header_size_ + offset), size);
  }

 private:
  NumpyArray array_;
  mutable std::mutex mutex_;
  mutable uint64_t checksum_ = 0;
  mutable uint64_t header_size_ = 0;
};

}  // namespace

Arrays read_value_file(const Bytes& file) {
  uint64_t index_size = 0;
  file.read(0, {reinterpret_cast<char*>(&index_size), sizeof index_size});
  uint64_t offset = sizeof index_size + index_size;
  std::vector<NpzEntry> entries;
  for (const Json& entry : read_lossless(file.slice(sizeof index_size, index_size).to_string())) {
    NumpyArray array = {entry[1], entry[2], file.slice(offset, entry[3])};
    array.data = Bytes(std::make_shared<KnownByContent>(array), array.data.size());
    entries.emplace_back(entry[0], from_numpy(array));
    offset += array.data.size();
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
