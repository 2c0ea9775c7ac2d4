#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"
#include "biopsy/common.h"

namespace biopsy {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();
  int get() const { return fd_; }

 private:
  int fd_ = -1;
};

/// The content of a regular file, read on demand. It stays readable if the file is deleted.
Bytes open_file(const Path& path);

std::string read_file(const Path& path);

enum class Access : uint8_t { kDefault, kOwnerOnly };

/// Streams `content` to `path` on all cores. Not atomic: see `StagedOutput`.
void write_file(const Path& path, const Bytes& content, Access access = Access::kDefault);

/// Whether `path` is `folder` or lies in it, judging by their components alone.
bool is_inside(const Path& folder, const Path& path);

/// The file that `model` names as `relative`. Refuses one that lies outside the model's folder, links resolved.
Path resolve_beside(const Path& model, std::string_view relative);

}  // namespace biopsy
