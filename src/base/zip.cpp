#include "base/zip.h"

#include <zip.h>

#include <algorithm>
#include <exception>
#include <mutex>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/limits.h"
#include "base/scratch.h"

namespace biopsy {
namespace {

constexpr std::string_view kEndRecord = "PK\x05\x06";
constexpr uint64_t kEndRecordSize = 22;

/// Serves `Bytes` to libzip. Exceptions cannot pass through C, so they wait in `error`.
struct Stream {
  Bytes bytes;
  uint64_t position = 0;
  std::exception_ptr error;

  static zip_int64_t serve(void* state, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    auto& self = *static_cast<Stream*>(state);
    zip_error_t ignored{};
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_OPEN: self.position = 0; return 0;
      case ZIP_SOURCE_READ: return self.read(static_cast<char*>(data), size);
      case ZIP_SOURCE_TELL: return static_cast<zip_int64_t>(self.position);
      case ZIP_SOURCE_SEEK: {
        const auto target = zip_source_seek_compute_offset(self.position, self.bytes.size(), data, size, &ignored);
        if (target >= 0) self.position = target;
        return target < 0 ? -1 : 0;
      }
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = self.bytes.size();
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_ERROR: ignored.zip_err = ZIP_ER_READ; return zip_error_to_data(&ignored, data, size);
      default: return 0;
    }
  }

  zip_int64_t read(char* data, uint64_t size) {
    try {
      check_interrupt();
      size = std::min(size, bytes.size() - position);
      bytes.read(position, {data, size});
      position += size;
      return static_cast<zip_int64_t>(size);
    } catch (...) {
      error = std::current_exception();
      return -1;
    }
  }
};

/// libzip handles are not thread-safe, and reading a compressed entry has to go on from where it stopped.
class Archive {
 public:
  explicit Archive(const Bytes& bytes) : stream_{.bytes = bytes} {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t* source = zip_source_function_create(&Stream::serve, &stream_, &error);
    handle_.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
    const std::string reason = zip_error_strerror(&error);
    zip_error_fini(&error);
    if (handle_) return;
    zip_source_free(source);
    damaged(reason);
  }

  zip_t* handle() const { return handle_.get(); }

  void read(const zip_stat_t& entry, uint64_t offset, std::span<char> out) {
    const std::scoped_lock lock(mutex_);
    const bool stored = entry.comp_method == ZIP_CM_STORE;
    if (!file_ || index_ != entry.index || (offset < position_ && !stored)) {
      file_.reset(zip_fopen_index(handle(), entry.index, 0));
      if (!file_) damaged(zip_strerror(handle()));
      index_ = entry.index;
      position_ = 0;
    }
    if (stored && offset != position_ && zip_fseek(file_.get(), static_cast<zip_int64_t>(offset), SEEK_SET) == 0) {
      position_ = offset;
    }
    for (std::string skipped; position_ < offset;) {
      skipped.resize(std::min<uint64_t>(offset - position_, 1 << 16));
      read_next(skipped);
    }
    read_next(out);
    // libzip compares the checksum when it meets the end of an entry that it has read in order.
    if (char past_end = 0; position_ == entry.size && zip_fread(file_.get(), &past_end, 1) < 0) {
      file_.reset();
      damaged("an entry fails its checksum");
    }
  }

 private:
  void read_next(std::span<char> out) {
    if (zip_fread(file_.get(), out.data(), out.size()) != std::ssize(out)) {
      file_.reset();
      damaged("an entry cannot be unpacked to its stated size");
    }
    position_ += out.size();
  }

  [[noreturn]] void damaged(const std::string& reason) const {
    if (stream_.error) std::rethrow_exception(stream_.error);
    fail("it is a truncated or damaged zip archive ({})", reason);
  }

  Stream stream_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> handle_{nullptr, &zip_discard};
  std::mutex mutex_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_{nullptr, &zip_fclose};
  uint64_t index_ = 0;
  uint64_t position_ = 0;
};

class Entry final : public ByteSource {
 public:
  Entry(std::shared_ptr<Archive> archive, const zip_stat_t& status) : archive_(std::move(archive)), status_(status) {}
  void read(uint64_t offset, std::span<char> out) const override { archive_->read(status_, offset, out); }
  uint64_t fingerprint(uint64_t offset, uint64_t size) const override {
    return combine(combine(status_.crc, offset), size);
  }
  bool seekable() const override { return status_.comp_method == ZIP_CM_STORE; }

 private:
  std::shared_ptr<Archive> archive_;
  zip_stat_t status_;
};

}  // namespace

bool ends_with_zip(const Bytes& bytes) {
  const uint64_t size = std::min(bytes.size(), kEndRecordSize + UINT16_MAX);
  const std::string tail = bytes.slice(bytes.size() - size, size).to_string();
  const size_t at = tail.rfind(kEndRecord);
  if (at == std::string::npos || size - at < kEndRecordSize) return false;
  uint16_t comment_size = 0;
  std::memcpy(&comment_size, &tail[at + kEndRecordSize - 2], 2);
  return at + kEndRecordSize + comment_size == size;
}

std::vector<NamedBytes> read_zip(const Bytes& archive) {
  // libzip does not take an empty archive that follows other data.
  const uint64_t tail = std::min(archive.size(), kEndRecordSize);
  if (archive.slice(archive.size() - tail, tail).to_string().starts_with(std::string(kEndRecord).append(12, '\0')))
    return {};
  const auto opened = std::make_shared<Archive>(archive);
  std::vector<NamedBytes> entries;
  uint64_t total = 0;
  for (zip_int64_t i = 0; i < zip_get_num_entries(opened->handle(), 0); ++i) {
    zip_stat_t status;
    if (zip_stat_index(opened->handle(), i, 0, &status) != 0) fail("its zip directory is damaged");
    // Deflate cannot exceed 1032 to 1, so a larger claim is false, and must not size an allocation.
    const uint64_t ratio = status.comp_method == ZIP_CM_STORE ? 1 : 1032;
    if (status.comp_size > archive.size() || status.size / ratio > status.comp_size) {
      fail("it is a damaged zip archive: an entry claims more data than the file can hold");
    }
    total += status.size;
    if (total > limits::kUnpackedBytes) {
      fail("it unpacks to more than the limit of {} GiB", limits::kUnpackedBytes >> 30);
    }
    if (std::string_view(status.name).ends_with('/')) continue;
    entries.push_back({status.name, Bytes(std::make_shared<Entry>(opened, status), status.size)});
  }
  return entries;
}

Bytes unpacked(const Bytes& entry) {
  if (entry.empty() || entry.source()->seekable()) return entry;
  const ScratchFolder scratch;
  write_file(scratch.path() / "entry", entry);
  return open_file(scratch.path() / "entry");
}

void write_zip(const Path& path, const std::vector<NamedBytes>& entries) {
  if (entries.empty()) {  // libzip writes no file for an empty archive.
    return write_file(path, Bytes(std::string(kEndRecord).append(kEndRecordSize - kEndRecord.size(), '\0')));
  }
  std::vector<Stream> streams(entries.size());
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr),
                                                         &zip_discard);
  if (!archive) fail_errno(path, "create it");
  for (size_t i = 0; i < entries.size(); ++i) {
    streams[i].bytes = entries[i].content;
    zip_source_t* source = zip_source_function(archive.get(), &Stream::serve, &streams[i]);
    const zip_int64_t index = zip_file_add(archive.get(), entries[i].name.c_str(), source, ZIP_FL_ENC_GUESS);
    if (index < 0) {
      zip_source_free(source);
      fail("{}: cannot add an entry: {}", path.string(), zip_strerror(archive.get()));
    }
    constexpr zip_uint16_t kFirstOfJanuary1980 = 0x21;
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
    zip_file_set_dostime(archive.get(), index, 0, kFirstOfJanuary1980, 0);
  }
  if (zip_close(archive.get()) == 0) {
    std::ignore = archive.release();  // Closing has freed it.
    return;
  }
  for (const Stream& stream : streams) {
    if (stream.error) std::rethrow_exception(stream.error);
  }
  fail("{}: cannot write it: {}", path.string(), zip_strerror(archive.get()));
}

}  // namespace biopsy
