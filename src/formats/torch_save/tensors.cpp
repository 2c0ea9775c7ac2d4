#include "formats/torch_save/tensors.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/zip.h"
#include "formats/pt2/expansion.h"
#include "formats/pt2/strides.h"

namespace biopsy::torch_save {
namespace {

constexpr std::string_view kFromTypedStorage = "torch._utils._rebuild_tensor torch._utils._rebuild_tensor_v2";
constexpr std::string_view kFromBytes = "torch._utils._rebuild_tensor_v3";
constexpr std::string_view kParameter = "torch._utils._rebuild_parameter torch._utils._rebuild_parameter_with_state";
constexpr std::string_view kWithAttributes = "torch._tensor._rebuild_from_type_v2";
constexpr std::string_view kPlainClasses = "collections.OrderedDict torch.Tensor torch.nn.parameter.Parameter";

std::optional<DType> type_of_storage(std::string_view name) {
  using enum DType;
  using Row = std::pair<std::string_view, DType>;
  // clang-format off
  constexpr auto kRows = std::to_array<Row>({
      {"torch.BoolStorage", kBool}, {"torch.ByteStorage", kUint8}, {"torch.CharStorage", kInt8},
      {"torch.ShortStorage", kInt16}, {"torch.IntStorage", kInt32}, {"torch.LongStorage", kInt64},
      {"torch.HalfStorage", kFloat16}, {"torch.BFloat16Storage", kBfloat16}, {"torch.FloatStorage", kFloat32},
      {"torch.DoubleStorage", kFloat64}, {"torch.ComplexFloatStorage", kComplex64},
      {"torch.ComplexDoubleStorage", kComplex128}, {"torch.storage.UntypedStorage", kUint8},
  });
  // clang-format on
  const auto* row = std::ranges::find(kRows, name, &Row::first);
  return row != kRows.end() ? std::optional(row->second) : std::nullopt;
}

/// Only those whose elements are whole bytes.
std::optional<DType> type_of_global(std::string_view name) {
  constexpr std::string_view kModule = "torch.";
  const auto dtype = name.starts_with(kModule) ? dtype_named(name.substr(kModule.size())) : std::nullopt;
  return dtype && bit_width(*dtype) >= 8 ? dtype : std::nullopt;
}

Shape integers_in(const Pickle& pickle, const Object& tuple) {
  limits::check_rank(tuple.items.size());
  Shape integers;
  for (size_t i = 0; i < tuple.items.size(); ++i)
    integers.push_back(pickle.item(tuple, i, Object::Kind::kInteger).integer);
  return integers;
}

Bytes view_of(const Bytes& storage, const Tensor& tensor, int64_t offset, const Shape& strides) {
  if (strides.size() != tensor.shape.size()) damaged("a tensor's strides do not go with its shape");
  if (tensor.count() == 0) return {};
  const uint64_t width = storage_size(tensor.dtype, 1);
  const uint64_t stored = storage.size() / width;
  const uint64_t span = pt2::span_of(tensor.shape, strides);
  if (offset < 0 || std::cmp_greater(offset, stored) || span > stored - offset) {
    damaged("a tensor runs past the end of its data");
  }
  if (pt2::is_expanded_too_far(tensor.count() * width, span * width)) {
    fail("a tensor is expanded from {} to {}. Call .contiguous() on it before saving", format_bytes(span * width),
         format_bytes(tensor.count() * width));
  }
  const Bytes source = pt2::is_row_major(tensor.shape, strides) ? storage : unpacked(storage);
  return pt2::gather(source.slice(offset * width, span * width), width, tensor.shape, strides);
}

/// PyTorch conjugates and negates some views only as it reads them.
Tensor with_flags(Tensor tensor, const Pickle& pickle, const Object& flags) {
  constexpr size_t kMostFlags = 2;
  if (flags.items.size() > 2 * kMostFlags) damaged("a tensor has unknown flags");
  for (size_t i = 0; i < flags.items.size(); i += 2) {
    const std::string& flag = pickle.item(flags, i, Object::Kind::kText).text;
    if (pickle.item(flags, i + 1).integer == 0) continue;
    const bool conjugates = flag == "conj" && part_type(tensor.dtype) != tensor.dtype;
    const bool negates = flag == "neg" && is_float(tensor.dtype);
    if (!conjugates && !negates) fail("a tensor has the flag {}. Call .clone() on it before saving", quote(flag));
    std::vector<double> numbers = tensor.numbers();
    for (size_t at = 0; at < numbers.size(); ++at) {
      if (negates || at % 2 == 1) numbers[at] = -numbers[at];
    }
    tensor = Tensor::of_numbers(tensor.dtype, tensor.shape, numbers);
  }
  return tensor;
}

/// The arguments are a storage, an offset, a shape, strides, two about gradients, the type if the storage has none,
/// and perhaps flags.
Tensor rebuild_view(const Pickle& pickle, const Object& arguments, bool names_type, const Storages& storages) {
  using Kind = Object::Kind;
  const StorageId id = read_storage_id(pickle, pickle.item(arguments, 0, Kind::kPersistent));
  const auto storage = storages.find(id.key);
  if (storage == storages.end()) damaged("it lacks the data of a tensor");
  const int64_t offset = pickle.item(arguments, 1, Kind::kInteger).integer;
  Tensor tensor = {id.dtype, integers_in(pickle, pickle.item(arguments, 2, Kind::kTuple))};
  const Shape strides = integers_in(pickle, pickle.item(arguments, 3, Kind::kTuple));
  size_t next = 6;
  if (names_type) {
    const std::optional<DType> dtype = type_of_global(pickle.item(arguments, next++, Kind::kGlobal).text);
    if (!dtype) damaged("a tensor has no type");
    tensor.dtype = *dtype;
  }
  tensor.bytes = view_of(storage->second, tensor, offset, strides);
  return next < arguments.items.size() ? with_flags(tensor, pickle, pickle.item(arguments, next)) : tensor;
}

}  // namespace

void check_global(const std::string& name) {
  for (const std::string_view names : {kFromTypedStorage, kFromBytes, kParameter, kWithAttributes, kPlainClasses}) {
    if (is_one_of(name, names)) return;
  }
  if (type_of_storage(name) || type_of_global(name)) return;
  fail(
      "it holds an object that is no plain tensor ({}), and biopsy runs no pickle. Save a dense tensor, or a dict, "
      "tuple or list of them",
      quote(name));
}

StorageId read_storage_id(const Pickle& pickle, const Object& persistent) {
  // The word "storage", its class, its key, its device and its size. In the old layout, a view may follow.
  const Object& fields = pickle.item(persistent, 0, Object::Kind::kTuple);
  const std::optional<DType> dtype = type_of_storage(pickle.item(fields, 1, Object::Kind::kGlobal).text);
  const std::string& key = pickle.item(fields, 2, Object::Kind::kText).text;
  constexpr size_t kLongestKey = 64;
  constexpr size_t kView = 5;
  const bool is_view = fields.items.size() > kView && pickle.item(fields, kView).kind != Object::Kind::kNone;
  if (!dtype || key.size() > kLongestKey || is_view) damaged("its pickle describes a storage in an unknown way");
  return {key, *dtype};
}

Tensor rebuild_tensor(const Pickle& pickle, const Object& call, const Storages& storages) {
  using Kind = Object::Kind;
  const Object* function = &pickle.item(call, 0);
  const Object* arguments = &pickle.item(call, 1);
  constexpr int kMostWrappers = 4;
  for (int wrappers = 0; wrappers < kMostWrappers; ++wrappers) {
    const std::string& name = function->text;
    if (is_one_of(name, kFromTypedStorage) || name == kFromBytes) {
      return rebuild_view(pickle, *arguments, name == kFromBytes, storages);
    }
    if (is_one_of(name, kParameter)) {
      const Object& data = pickle.item(*arguments, 0, Kind::kCall);
      function = &pickle.item(data, 0);
      arguments = &pickle.item(data, 1);
    } else if (name == kWithAttributes) {
      function = &pickle.item(*arguments, 0, Kind::kGlobal);
      arguments = &pickle.item(*arguments, 2, Kind::kTuple);
    }
  }
  damaged("its pickle describes a tensor in an unknown way");
}

}  // namespace biopsy::torch_save
