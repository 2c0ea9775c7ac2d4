#include "formats/tensor_files.h"

#include "base/error.h"
#include "formats/numpy/npy.h"
#include "formats/protobuf/wire.h"
#include "formats/safetensors/safetensors.h"
#include "formats/torch_save/torch_save.h"

namespace biopsy {

std::optional<std::vector<Arrays>> read_tensor_file(const Bytes& file) {
  const std::string head = file.head(6);
  if (head == "\x93NUMPY") return std::vector<Arrays>{Arrays{{"", {.tensor = read_npy(file)}}}};
  if (is_safetensors(file)) return std::vector<Arrays>{read_safetensors(file)};
  if (is_torch_save(file)) return read_torch_save(file);
  if (head.starts_with("PK\x03\x04") || head.starts_with("PK\x05\x06")) return std::vector<Arrays>{read_npz(file)};
  return std::nullopt;
}

bool may_be_tensor_message(const Bytes& file) {
  constexpr int kMostFields = 128;
  ByteReader reader(file);
  uint64_t offset = 0;
  try {
    for (int fields = 0; fields < kMostFields && offset < file.size(); ++fields) {
      offset = protobuf::read_field(reader, offset).end;
    }
  } catch (const Error&) {
    return false;
  }
  return offset == file.size();
}

std::string explain_unknown_sample(const Bytes& file) {
  const std::string head = file.head(32);
  if (head.starts_with("version https://git-lfs")) return "it is a Git LFS pointer. Fetch the data with `git lfs pull`";
  if (head.starts_with("\x1f\x8b")) return "it is compressed with gzip. Unpack it first";
  constexpr char kNewestProtocol = 5;
  if (head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= kNewestProtocol) {
    return "it is a Python pickle, and biopsy runs none. Save the arrays with numpy.savez or torch.save";
  }
  return "it is in no form that inputs take. Give an .npz, .npy, .pt, .safetensors or .pb file, Polygraphy's JSON, or "
         "raw numbers in a file whose name ends in .bin or .raw";
}

}  // namespace biopsy
