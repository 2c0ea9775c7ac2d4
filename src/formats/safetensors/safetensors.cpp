#include "formats/safetensors/safetensors.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace biopsy {
namespace {

constexpr uint64_t kHeaderStart = sizeof(uint64_t);
constexpr uint64_t kLargestHeader = 4 << 20;  // Room for some 40,000 tensors.

/// Unlike our `Json`, it finds a key in logarithmic time.
using Header = nlohmann::json;

DType type_of_code(const std::string& code) {
  using enum DType;
  using Row = std::pair<std::string_view, DType>;
  // clang-format off
  constexpr auto kRows = std::to_array<Row>({
      {"BOOL", kBool}, {"I8", kInt8}, {"U8", kUint8}, {"I16", kInt16}, {"U16", kUint16}, {"I32", kInt32},
      {"U32", kUint32}, {"I64", kInt64}, {"U64", kUint64}, {"F16", kFloat16}, {"BF16", kBfloat16}, {"F32", kFloat32},
      {"F64", kFloat64}, {"C64", kComplex64}, {"F8_E4M3", kFloat8E4M3FN}, {"F8_E4M3FNUZ", kFloat8E4M3FNUZ},
      {"F8_E5M2", kFloat8E5M2}, {"F8_E5M2FNUZ", kFloat8E5M2FNUZ}, {"F8_E8M0", kFloat8E8M0}, {"F4", kFloat4E2M1},
  });
  // clang-format on
  const auto* row = std::ranges::find(kRows, code, &Row::first);
  if (row == kRows.end()) fail("it has the type {}, which biopsy does not read. Convert it before saving", quote(code));
  return row->second;
}

std::vector<int64_t> whole_numbers(const Header& list) {
  const auto is_whole = [](const Header& item) { return item.is_number_unsigned() && item.get<int64_t>() >= 0; };
  if (!list.is_array() || !std::ranges::all_of(list, is_whole)) {
    fail("it is damaged: its shape or place is no list of whole numbers. Save or copy the file again");
  }
  return list.get<std::vector<int64_t>>();
}

Tensor read_entry(const Header& entry, const Bytes& data) {
  Tensor tensor = {type_of_code(entry.at("dtype").get<std::string>()), whole_numbers(entry.at("shape"))};
  const std::vector<int64_t> ends = whole_numbers(entry.at("data_offsets"));
  const uint64_t size = storage_size(tensor.dtype, tensor.count());
  if (ends.size() != 2 || std::cmp_not_equal(ends[1] - ends[0], size)) {
    fail("it is damaged: its data does not fit {}. Save or copy the file again", to_string(tensor.type()));
  }
  if (std::cmp_greater(ends[1], data.size())) fail("it is truncated. Save or copy the file again");
  tensor.bytes = data.slice(ends[0], size);
  return tensor;
}

}  // namespace

bool is_safetensors(const Bytes& file) {
  // The format has no magic number, and raw numbers can pass for a length and a brace.
  const std::string head = file.head(1 << 16);
  if (head.size() <= kHeaderStart || head[kHeaderStart - 1] != '\0' || head[kHeaderStart] != '{') return false;
  return head.contains("\"dtype\"") || head.contains("\"__metadata__\"");
}

Arrays read_safetensors(const Bytes& file) {
  const auto header_size = ByteReader(file).number<uint64_t>(0);
  if (header_size > kLargestHeader) {
    fail("its header is past the limit of {} MiB. Save only the model's inputs in it", kLargestHeader >> 20);
  }
  const std::string text = file.slice(kHeaderStart, header_size).to_string();
  const uint64_t data_start = kHeaderStart + header_size;
  const Bytes data = file.slice(data_start, file.size() - data_start);
  try {
    const Header header = Header::parse(text);
    Arrays arrays;
    for (const auto& [name, entry] : header.get_ref<const Header::object_t&>()) {
      if (name == "__metadata__") continue;
      const Tensor tensor = naming_file("tensor " + quote(name), [&] { return read_entry(entry, data); });
      arrays.push_back({name, {.tensor = tensor}});
    }
    return arrays;
  } catch (const Header::exception& error) {
    fail("its header is damaged ({}). Save or copy it again", quote(error.what()));
  }
}

}  // namespace biopsy
