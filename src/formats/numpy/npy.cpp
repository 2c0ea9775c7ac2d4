#include "formats/numpy/npy.h"

#include <fmt/ranges.h>
#include <iconv.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace biopsy {
namespace {

using enum DType;

constexpr std::string_view kMagic = "\x93NUMPY";

struct Code {
  DType dtype;
  std::string_view code;
};
constexpr std::array<Code, 14> kCodes = {{{kBool, "b1"},
                                          {kInt8, "i1"},
                                          {kUint8, "u1"},
                                          {kInt16, "i2"},
                                          {kUint16, "u2"},
                                          {kInt32, "i4"},
                                          {kUint32, "u4"},
                                          {kInt64, "i8"},
                                          {kUint64, "u8"},
                                          {kFloat16, "f2"},
                                          {kFloat32, "f4"},
                                          {kFloat64, "f8"},
                                          {kComplex64, "c8"},
                                          {kComplex128, "c16"}}};

/// The `origin` of a tensor whose file gives only the width of its elements.
struct Untyped {};

/// Nothing if the text is not valid in the first encoding.
std::optional<std::string> recode(std::string text, const char* from, const char* to) {
  std::string result(4 * text.size(), '\0');
  char* in = text.data();
  char* out = result.data();
  size_t in_left = text.size();
  size_t out_left = result.size();
  iconv_t converter = iconv_open(to, from);
  const bool done = iconv(converter, &in, &in_left, &out, &out_left) != static_cast<size_t>(-1);
  iconv_close(converter);
  result.resize(result.size() - out_left);
  return done ? std::optional(result) : std::nullopt;
}

std::string to_row_major(const std::string& data, const Shape& shape, size_t item_size) {
  std::string result(data.size(), '\0');
  for (size_t position = 0; position * item_size < data.size(); ++position) {
    size_t target = 0;
    for (size_t rest = position; const int64_t size : shape) {
      target = target * size + rest % size;
      rest /= size;
    }
    data.copy(&result[target * item_size], item_size, position * item_size);
  }
  return result;
}

std::string swap_bytes(std::string data, size_t width) {
  for (auto at = data.begin(); at != data.end(); at += static_cast<ptrdiff_t>(width))
    std::reverse(at, at + static_cast<ptrdiff_t>(width));
  return data;
}

Tensor read_strings(const std::string& data, const Shape& shape, size_t item_size, bool wide) {
  std::vector<std::string> strings;
  for (uint64_t i = 0, count = element_count(shape); i < count; ++i) {
    std::optional<std::string> text = data.substr(i * item_size, item_size);
    if (wide) text = recode(*text, "UTF-32LE", "UTF-8");
    if (!text) fail("it holds a string that is not valid Unicode");
    strings.push_back(text->erase(text->find_last_not_of('\0') + 1));
  }
  return Tensor::of_strings(shape, std::move(strings));
}

[[noreturn]] void refuse_records() { fail("it holds an array of records or dates, or is damaged. Save a plain array"); }

/// The parts of "<f4".
struct NumpyType {
  explicit NumpyType(std::string_view text) {
    static const RE2 pattern(R"(([<>|=])([a-zA-Z])(\d{0,9}))");
    if (!RE2::FullMatch(text, pattern, &order, &kind, &width)) refuse_records();
  }
  uint64_t item_size() const { return parse_number<uint64_t>(width).value_or(0) * (kind == "U" ? 4 : 1); }

  std::string order;
  std::string kind;
  std::string width;
};

/// As Unicode, unless one of them is not text.
NumpyArray write_strings(const std::vector<std::string>& strings, const Shape& shape) {
  std::vector<std::string> items;
  for (const std::string& text : strings) {
    if (auto wide = recode(text, "UTF-8", "UTF-32LE")) items.push_back(std::move(*wide));
  }
  const bool wide = items.size() == strings.size();
  if (!wide) items = strings;
  size_t item_size = wide ? 4 : 1;
  for (const std::string& item : items) item_size = std::max(item_size, item.size());
  std::string data;
  for (const std::string& item : items) data.append(item).append(item_size - item.size(), '\0');
  return {wide ? fmt::format("<U{}", item_size / 4) : fmt::format("|S{}", item_size), shape, Bytes(data)};
}

}  // namespace

Tensor from_numpy(const NumpyArray& array) {
  const NumpyType type(array.type);
  const auto& [order, kind, width] = type;
  const Shape& shape = array.shape;
  if (kind == "O") fail("it holds a pickled object array, which is never read. Save strings with .astype(str)");

  const bool is_text = kind == "U" || kind == "S";
  // ml_dtypes saves its types as plain bytes, except for one, as a float that NumPy itself cannot read back.
  const bool is_void = kind == "V";
  const bool is_float8 = kind == "f" && width == "1";
  const std::string code = (is_void || is_float8 ? "u" : kind) + width;
  const auto* known = std::ranges::find(kCodes, code, &Code::code);
  if (!is_text && known == kCodes.end()) fail("it holds the NumPy type {}, which no model takes", quote(kind + width));
  const uint64_t item_size = type.item_size();
  const uint64_t count = element_count(shape);
  // Strings of width 0 take no room in the file, so nothing else bounds their number.
  constexpr uint64_t kMostEmptyStrings = 1 << 16;
  if (count > (item_size == 0 ? kMostEmptyStrings : array.data.size() / item_size)) {
    fail("it is truncated: it is too short for an array of shape {}", to_string(shape));
  }

  Bytes data = array.data.slice(0, count * item_size);
  if (array.is_column_major) data = Bytes(to_row_major(data.to_string(), shape, item_size));
  if (order == ">" && kind != "S") {
    data = Bytes(swap_bytes(data.to_string(), is_text ? 4 : storage_size(part_type(known->dtype), 1)));
  }
  if (is_text) return read_strings(data.to_string(), shape, item_size, kind == "U");
  Tensor tensor = {is_float8 ? kFloat8E5M2 : known->dtype, shape, data};
  if (is_void) tensor.origin = Untyped();
  return tensor;
}

NumpyArray to_numpy(const Tensor& tensor) {
  if (tensor.strings) return write_strings(*tensor.strings, tensor.shape);
  const DType stored = bits_type(tensor.dtype);
  const Bytes data = bit_width(tensor.dtype) < 8 ? Tensor::of_bits(stored, {}, tensor.bits()).bytes
                                                 : tensor.bytes.slice(0, storage_size(stored, tensor.count()));
  if (is_untyped(tensor)) return {fmt::format("|V{}", storage_size(stored, 1)), tensor.shape, data};
  const std::string_view code = std::ranges::find(kCodes, stored, &Code::dtype)->code;
  return {fmt::format("{}{}", bit_width(stored) == 8 ? '|' : '<', code), tensor.shape, data};
}

Tensor read_npy(const Bytes& file) {
  if (!file.head(kMagic.size()).starts_with(kMagic))
    fail("it is not a NumPy array. Save it with numpy.save or numpy.savez");
  const std::string preamble = file.slice(kMagic.size(), 6).to_string();
  const size_t length_size = preamble[0] == 1 ? 2 : 4;
  uint32_t header_size = 0;
  std::memcpy(&header_size, &preamble[2], length_size);
  const uint64_t header_start = kMagic.size() + 2 + length_size;
  const std::string header = file.slice(header_start, header_size).head(1 << 16);
  const uint64_t data_start = header_start + header_size;

  static const RE2 type_pattern(R"('descr':\s*'([^']*)')");
  static const RE2 shape_pattern(R"('shape':\s*\(([^)]*)\))");
  NumpyArray array = {.data = file.slice(data_start, file.size() - data_start),
                      .is_column_major = header.contains("'fortran_order': True")};
  std::string sizes;
  if (!RE2::PartialMatch(header, type_pattern, &array.type) || !RE2::PartialMatch(header, shape_pattern, &sizes))
    refuse_records();
  for (const std::string& size : split(sizes, ", L")) array.shape.push_back(parse_number<int64_t>(size).value_or(-1));

  Tensor tensor = from_numpy(array);
  const uint64_t end = tensor.count() * NumpyType(array.type).item_size();
  if (array.data.slice(end, array.data.size() - end).head(kMagic.size()) == kMagic) {
    fail("it holds several arrays, one after the other. Save each in a file of its own");
  }
  return tensor;
}

std::string npy_header(const NumpyArray& array) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kDigitsToGrow = 21;
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", array.type,
                                   fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");
  if (!array.shape.empty()) header.append(kDigitsToGrow - std::to_string(array.shape[0]).size(), ' ');
  header.append(kAlignment - (kMagic.size() + 4 + header.size() + 1) % kAlignment, ' ').push_back('\n');
  const std::string preamble = {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  return std::string(kMagic) + preamble + header;
}

Bytes write_npy(const Tensor& tensor) {
  const NumpyArray array = to_numpy(tensor);
  return Bytes::concat({Bytes(npy_header(array)), array.data});
}

bool is_untyped(const Tensor& tensor) { return std::any_cast<Untyped>(&tensor.origin) != nullptr; }

DType bits_type(DType dtype) {
  if (dtype == kString || std::ranges::contains(kCodes, dtype, &Code::dtype)) return dtype;
  return bit_width(dtype) == 16 ? kUint16 : kUint8;
}

Tensor from_bits(const Tensor& bits, DType dtype) {
  if (bits.dtype != bits_type(dtype)) fail("{} has to be stored as {}", name_of(dtype), name_of(bits_type(dtype)));
  if (dtype == bits.dtype) return bits;
  return bit_width(dtype) < 8 ? Tensor::of_bits(dtype, bits.shape, bits.bits()) : Tensor{dtype, bits.shape, bits.bytes};
}

}  // namespace biopsy
