// How biopsy tells that it wrote a file and that the file is unchanged. It goes by content, never by a name or a time.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/json.h"

namespace biopsy {

std::string checksum_of(const Bytes& content);
std::string checksum_of(const Path& file);

/// The regular files in a folder, at any depth, or the file itself. No link is followed.
std::vector<Path> regular_files(const Path& path);

// A JSON file answers for itself, with a seal.

constexpr const char* kUsualSeal = "/checksum";

/// Adds a checksum of the whole document at `pointer`. Nothing may change after that.
void seal_at(Json& document, const std::string& pointer = kUsualSeal);

struct SealedFile {
  Json document;                        ///< An empty object if the file is missing, or holds no JSON object.
  std::optional<std::string> checksum;  ///< Of the file, if it is to the byte as it was sealed.
};
SealedFile read_sealed(const Path& file, const std::string& pointer = kUsualSeal);

// A folder has a listing: a sealed file with the checksums of the others.

/// By the path relative to the folder.
using Checksums = std::map<Path, std::string>;

Checksums checksums_in(const Path& folder);

/// The files in `folder` that have the checksum that is listed for them.
std::vector<Path> unchanged_files(const Path& folder, const Checksums& listed);

/// Writes `document` with the checksums of all else in its folder, which has to be scratch space: what has no checksum,
/// such as a link or an empty folder, is removed.
void write_listing(const Path& file, Json document);

/// The files that such a listing answers for, itself included.
std::vector<Path> listed_files(const Path& file);

// A file that stands alone has a mark: an extended attribute with the checksum of its name and content. Where the file
// system has no such attributes, no file has a mark.

enum class Mark : uint8_t {
  kCompanion,   ///< It came with an output, and the user did not name it.
  kAmongInputs  ///< It was written into a folder that was an input of the same command.
};

void set_mark(const Path& file, Mark mark);

/// `name` is what the file was called when it was marked.
bool has_mark(const Path& file, const Path& name, Mark mark);

}  // namespace biopsy
