#include "formats/glow/fused.h"

#include <algorithm>
#include <array>

namespace biopsy::glow {
namespace {

/// Every row ends with the same bytes.
class Rows final : public ByteSource {
 public:
  Rows(Bytes data, uint64_t row_size, std::string ending)
      : data_(std::move(data)), row_size_(row_size), ending_(std::move(ending)) {}

  void read(uint64_t offset, std::span<char> out) const override {
    data_.read(offset, out);
    const uint64_t end = offset + out.size();
    for (uint64_t row = offset - offset % row_size_; row < end; row += row_size_) {
      const uint64_t start = row + row_size_ - ending_.size();
      for (uint64_t at = std::max(start, offset); at < std::min(row + row_size_, end); ++at) {
        out[at - offset] = ending_[at - start];
      }
    }
  }

 private:
  Bytes data_;
  uint64_t row_size_;
  std::string ending_;
};

}  // namespace

Bytes with_sound_rows(const Tensor& data, std::string_view kind) {
  const ElementKind* known = find_kind(kind);
  if (known == nullptr || known->fused == DType::kUnknown || data.shape.empty()) return data.bytes;
  const std::array scale_and_offset = {2.0 / ((1 << known->fused_bits) - 1), -1.0};
  std::string ending = Tensor::of_numbers(known->fused, {2}, scale_and_offset).bytes.to_string();
  if (data.shape.back() < std::ssize(ending)) return data.bytes;
  return {std::make_shared<Rows>(data.bytes, data.shape.back(), std::move(ending)), data.bytes.size()};
}

}  // namespace biopsy::glow
