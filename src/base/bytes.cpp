#include "base/bytes.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/hash.h"

namespace biopsy {
namespace {

static_assert(std::endian::native == std::endian::little, "every supported format is little-endian");

constexpr uint64_t kBlockSize = 1 << 20;
// Name maps store hashes that were made in steps of this size, so it must not change.
constexpr uint64_t kHashStep = 256 << 10;

class Memory final : public ByteSource {
 public:
  explicit Memory(std::string data) : data_(std::move(data)) {}
  void read(uint64_t offset, std::span<char> out) const override { data_.copy(out.data(), out.size(), offset); }

 private:
  std::string data_;
};

class Zeros final : public ByteSource {
 public:
  void read(uint64_t /*offset*/, std::span<char> out) const override { std::ranges::fill(out, 0); }
  uint64_t fingerprint(uint64_t /*offset*/, uint64_t size) const override { return mix(size); }
};

class Concatenation final : public ByteSource {
 public:
  void append(Bytes part) {
    ends_.push_back(size() + part.size());
    parts_.push_back(std::move(part));
  }

  uint64_t size() const { return ends_.empty() ? 0 : ends_.back(); }

  std::vector<Bytes> parts(uint64_t offset, uint64_t size) const {
    std::vector<Bytes> result;
    for (size_t i = std::ranges::upper_bound(ends_, offset) - ends_.begin(); size > 0; ++i) {
      const uint64_t left = ends_[i] - offset;
      const uint64_t taken = std::min(size, left);
      result.push_back(parts_[i].slice(parts_[i].size() - left, taken));
      offset += taken;
      size -= taken;
    }
    return result;
  }

  void read(uint64_t offset, std::span<char> out) const override {
    for (const Bytes& part : parts(offset, out.size())) {
      part.read(0, out.first(part.size()));
      out = out.subspan(part.size());
    }
  }

  uint64_t fingerprint(uint64_t offset, uint64_t size) const override {
    uint64_t hash = 0;
    for (const Bytes& part : parts(offset, size)) hash = combine(hash, part.fingerprint());
    return hash;
  }

 private:
  std::vector<Bytes> parts_;
  std::vector<uint64_t> ends_;
};

}  // namespace

uint64_t ByteSource::fingerprint(uint64_t offset, uint64_t size) const {
  uint64_t hash = 0;
  std::string block;
  for (uint64_t done = 0; done < size; done += block.size()) {
    block.resize(std::min(kHashStep, size - done));
    read(offset + done, block);
    hash = hash_text(block, hash);
  }
  return hash;
}

Bytes::Bytes(std::string memory) : size_(memory.size()) { source_ = std::make_shared<Memory>(std::move(memory)); }

Bytes Bytes::zeros(uint64_t size) { return {std::make_shared<Zeros>(), size}; }

Bytes Bytes::concat(const std::vector<Bytes>& parts) {
  if (parts.size() == 1) return parts.front();
  auto whole = std::make_shared<Concatenation>();
  for (const Bytes& part : parts) {
    for (Bytes& piece : part.parts()) whole->append(std::move(piece));
  }
  return {whole, whole->size()};
}

std::vector<Bytes> Bytes::parts() const {
  if (empty()) return {};
  if (const auto* whole = dynamic_cast<const Concatenation*>(source_.get())) return whole->parts(offset_, size_);
  return {*this};
}

void Bytes::check_range(uint64_t offset, uint64_t size) const {
  if (offset > size_ || size > size_ - offset) {
    fail("it is truncated or damaged: it refers to {} bytes at offset {}, but ends at {}", size, offset, size_);
  }
}

Bytes Bytes::slice(uint64_t offset, uint64_t size) const {
  check_range(offset, size);
  Bytes result = *this;
  result.offset_ += offset;
  result.size_ = size;
  return result;
}

void Bytes::read(uint64_t offset, std::span<char> out) const {
  check_range(offset, out.size());
  if (!out.empty()) source_->read(offset_ + offset, out);
}

std::string Bytes::to_string() const { return head(size_); }

std::string Bytes::head(uint64_t size) const {
  std::string result(std::min(size, size_), '\0');
  read(0, result);
  return result;
}

void Bytes::for_each_block(const std::function<void(std::string_view)>& visit) const {
  std::string block;
  for (uint64_t done = 0; done < size_; done += block.size()) {
    check_interrupt();
    block.resize(std::min(kBlockSize, size_ - done));
    read(done, block);
    visit(block);
  }
}

uint64_t Bytes::fingerprint() const { return empty() ? 0 : source_->fingerprint(offset_, size_); }

uint64_t Bytes::content_hash() const { return empty() ? 0 : source_->ByteSource::fingerprint(offset_, size_); }

void ByteReader::read(uint64_t offset, std::span<char> out) {
  const uint64_t within = offset % kPageSize;
  if (within + out.size() > kPageSize || offset > bytes_.size() || out.size() > bytes_.size() - offset) {
    bytes_.read(offset, out);
    return;
  }
  Page& page = pages_[offset / kPageSize % pages_.size()];
  if (page.data.empty() || page.start != offset - within) {
    page.start = offset - within;
    page.data.resize(std::min(kPageSize, bytes_.size() - page.start));
    bytes_.read(page.start, page.data);
  }
  page.data.copy(out.data(), out.size(), within);
}

std::string ByteReader::text(uint64_t offset, uint64_t size) {
  if (size > kPageSize) return bytes_.slice(offset, size).to_string();
  std::string result(size, '\0');
  read(offset, result);
  return result;
}

}  // namespace biopsy
