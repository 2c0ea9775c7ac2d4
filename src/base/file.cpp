#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/parallel.h"
#include "base/text.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kSharePerTask = 8 << 20;

class File final : public ByteSource {
 public:
  File(Path path, Descriptor fd, const struct stat& status)
      : path_(std::move(path)),
        fd_(std::move(fd)),
        identity_(combine(combine(status.st_ino, status.st_mtim.tv_sec), status.st_mtim.tv_nsec)) {}

  void read(uint64_t offset, std::span<char> out) const override {
    while (!out.empty()) {
      const ssize_t count = pread(fd_.get(), out.data(), out.size(), static_cast<off_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) fail_errno(path_, "read it");
      if (count == 0) fail("{}: it became shorter while it was being read. Try again.", path_.string());
      out = out.subspan(count);
      offset += count;
    }
  }

  uint64_t fingerprint(uint64_t offset, uint64_t size) const override {
    return combine(combine(identity_, offset), size);
  }

  bool is_file() const override { return true; }

 private:
  Path path_;
  Descriptor fd_;
  uint64_t identity_;
};

class FileWriter {
 public:
  FileWriter(const Path& path, Access access)
      : path_(path),
        fd_(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, access == Access::kOwnerOnly ? 0600 : 0666)) {
    if (fd_.get() < 0) fail_errno(path, "create it");
  }

  /// Claiming all the blocks at once is faster than one write at a time. A file system that cannot, loses nothing.
  void reserve(uint64_t size) const { std::ignore = fallocate(fd_.get(), 0, 0, static_cast<off_t>(size)); }

  /// Several threads may do so at once: the file system lets one write while the others read or generate.
  /// `copy_file_range` took twice as long on ext4, where it holds the file's lock for both.
  void write(uint64_t offset, const Bytes& content) const {
    content.for_each_block([&](std::string_view block) {
      while (!block.empty()) {
        const ssize_t count = pwrite(fd_.get(), block.data(), block.size(), static_cast<off_t>(offset));
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) fail_errno(path_, "write it");
        block.remove_prefix(count);
        offset += count;
      }
    });
  }

  /// A network file system tells of a full disk only when a descriptor is closed.
  void flush() const {
    const int copy = fcntl(fd_.get(), F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && close(copy) != 0 && errno != EINTR) fail_errno(path_, "write it");
  }

 private:
  Path path_;
  Descriptor fd_;
};

}  // namespace

Descriptor::Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(fd_, other.fd_);
  return *this;
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

Bytes open_file(const Path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  Descriptor fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (fd.get() < 0 && errno == ENOENT) fail("{}: no such file. Check the path.", path.string());
  struct stat status{};
  if (fd.get() < 0 || fstat(fd.get(), &status) != 0) fail_errno(path, "open it");
  if (S_ISDIR(status.st_mode)) fail("{}: it is a folder. Name a file inside it.", path.string());
  if (!S_ISREG(status.st_mode)) fail("{}: it is a pipe or a device. Save it to a file first.", path.string());
  return {std::make_shared<File>(path, std::move(fd), status), static_cast<uint64_t>(status.st_size)};
}

std::string read_file(const Path& path) { return open_file(path).to_string(); }

void write_file(const Path& path, const Bytes& content, Access access) {
  const FileWriter writer(path, access);
  const bool in_order = content.size() <= kSharePerTask ||
                        std::ranges::any_of(content.parts(), [](const Bytes& p) { return !p.source()->seekable(); });
  if (in_order) {
    writer.write(0, content);
  } else {
    writer.reserve(content.size());
    parallel_for((content.size() + kSharePerTask - 1) / kSharePerTask, 0, [&](size_t task) {
      const uint64_t offset = task * kSharePerTask;
      writer.write(offset, content.slice(offset, std::min(kSharePerTask, content.size() - offset)));
    });
  }
  writer.flush();
}

bool is_inside(const Path& folder, const Path& path) { return std::ranges::mismatch(folder, path).in1 == folder.end(); }

Path resolve_beside(const Path& model, std::string_view relative) {
  const Path folder = fs::canonical(fs::absolute(model).parent_path());
  const Path named = (folder / relative).lexically_normal();
  if (relative.empty() || relative.contains('\0') || Path(relative).is_absolute() || !is_inside(folder, named)) {
    fail("it refers to the file {}, outside its own folder. Only files beside a model are read.", quote(relative));
  }
  std::error_code error;
  Path real = fs::canonical(named, error);
  if (error) fail("its data file {} is missing. Put that file beside the model.", quote(relative));
  // In a Hugging Face cache the model and its data are both links into one folder of blobs.
  const bool beside_real_model = real.parent_path() == fs::canonical(model).parent_path();
  if (!is_inside(folder, real) && !beside_real_model) {
    fail("its data file {} is a link that leads outside the model's folder. Copy the file there.", quote(relative));
  }
  return real;
}

}  // namespace biopsy
