#include "formats/tflite/metadata.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/zip.h"

namespace biopsy::tflite {
namespace {

// The zip structures that hold file offsets.
constexpr uint64_t kEndDirectorySize = 12;
constexpr uint64_t kEndDirectoryOffset = 16;
constexpr uint64_t kEntryNameSize = 28;
constexpr uint64_t kEntryOffset = 42;
constexpr uint64_t kEntrySize = 46;

}  // namespace

bool keeps_metadata(const Graph& graph, const std::string& name, const Bytes& content) {
  if (!graph.edited && !graph.anonymous) return true;
  if (name == "COMPRESSION_METADATA") {
    fail(
        "the model's weights are compressed with lookup tables, which an edit would break. Use the uncompressed "
        "model.");
  }
  // It can change a delegate's arithmetic, and these few words say nothing else.
  if (name == kPrecisionHint) return RE2::FullMatch(content.head(64), "(fp16|bf16)+accfp(16|32)\\x00*");
  // Any other entry may index tensors or operators, or describe inputs that are gone.
  return !graph.anonymous && is_one_of(name, "min_runtime_version CONVERSION_METADATA");
}

Bytes moved_zip(const Bytes& file, uint64_t new_start) {
  if (!ends_with_zip(file)) return {};
  const uint64_t searched = file.size() - std::min<uint64_t>(file.size(), UINT16_MAX + 22);
  const uint64_t end = searched + file.slice(searched, file.size() - searched).to_string().rfind("PK\x05\x06");
  ByteReader reader(file);
  const uint64_t directory = end - reader.number<uint32_t>(end + kEndDirectorySize);
  const uint64_t stated = reader.number<uint32_t>(end + kEndDirectoryOffset);

  std::vector<uint64_t> offset_fields = {end + kEndDirectoryOffset};
  uint64_t first = stated;
  for (uint64_t entry = directory; entry < end;) {
    offset_fields.push_back(entry + kEntryOffset);
    first = std::min<uint64_t>(first, reader.number<uint32_t>(entry + kEntryOffset));
    const auto size = [&](uint64_t field) { return reader.number<uint16_t>(entry + kEntryNameSize + 2 * field); };
    entry += kEntrySize + size(0) + size(1) + size(2);  // Name, extra field, comment.
  }
  // Offsets count from the start of the file, or from that of the zip.
  const uint64_t start = directory - (stated - first);
  std::string tail = file.slice(directory, file.size() - directory).to_string();
  if (new_start + (file.size() - start) > UINT32_MAX) new_start = 0;
  for (const uint64_t field : offset_fields) {
    const auto moved = static_cast<uint32_t>(reader.number<uint32_t>(field) - first + new_start);
    std::memcpy(&tail[field - directory], &moved, sizeof moved);
  }
  return Bytes::concat({file.slice(start, directory - start), Bytes(std::move(tail))});
}

}  // namespace biopsy::tflite
