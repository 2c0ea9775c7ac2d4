// Bytes that need not be in memory: a range of a file, generated data, or a sequence of such parts.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace biopsy {

/// Immutable, and safe to read from several threads.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  /// The range has been checked by the caller.
  virtual void read(uint64_t offset, std::span<char> out) const = 0;
  /// A hash that changes with the content. Sources that know a cheaper way than reading it override this.
  virtual uint64_t fingerprint(uint64_t offset, uint64_t size) const;
  /// Whether these are a file's own bytes, not decoded or made from anything.
  virtual bool is_file() const { return false; }
  /// False where reading out of order is slow, as in a compressed stream.
  virtual bool seekable() const { return true; }
};

/// A range of a source, which it keeps alive. Cheap to copy.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::shared_ptr<const ByteSource> source, uint64_t size) : source_(std::move(source)), size_(size) {}
  explicit Bytes(std::string memory);

  template <typename T>
  static Bytes of(const std::vector<T>& values) {
    return Bytes(std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)));
  }
  static Bytes zeros(uint64_t size);
  static Bytes concat(const std::vector<Bytes>& parts);

  uint64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  /// These throw `Error` for a range that runs past the end.
  Bytes slice(uint64_t offset, uint64_t size) const;
  void read(uint64_t offset, std::span<char> out) const;

  std::string to_string() const;
  /// The first `size` bytes, or all if there are fewer.
  std::string head(uint64_t size) const;
  /// Reads in order, in blocks small enough to stay in the cache and large enough for few system calls.
  void for_each_block(const std::function<void(std::string_view)>& visit) const;

  /// Equal for equal ranges of an unchanged source; says nothing of equal content in two places.
  uint64_t fingerprint() const;
  uint64_t content_hash() const;

  /// The pieces of a concatenation, none of them a concatenation itself.
  std::vector<Bytes> parts() const;
  const ByteSource* source() const { return source_.get(); }
  uint64_t offset() const { return offset_; }

  /// Identity, not content: whether both are the same range of the same source.
  auto operator<=>(const Bytes&) const = default;

 private:
  void check_range(uint64_t offset, uint64_t size) const;

  std::shared_ptr<const ByteSource> source_;
  uint64_t offset_ = 0;
  uint64_t size_ = 0;
};

/// Bounded little-endian reads through a few cached pages, for parsers that make many small ones.
/// Mapping the file instead would count the pages around each read as resident memory.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes) : bytes_(std::move(bytes)) {}

  const Bytes& bytes() const { return bytes_; }
  void read(uint64_t offset, std::span<char> out);
  std::string text(uint64_t offset, uint64_t size);

  template <typename T>
  T number(uint64_t offset) {
    T value;
    read(offset, {reinterpret_cast<char*>(&value), sizeof value});
    return value;
  }

 private:
  struct Page {
    uint64_t start = 0;
    std::string data;
  };
  static constexpr uint64_t kPageSize = 8192;

  Bytes bytes_;
  std::vector<Page> pages_ = std::vector<Page>(64);
};

}  // namespace biopsy
