#include "data/raw_files.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/text.h"

namespace biopsy {
namespace {

constexpr int64_t kOpenSize = -1;

/// The port's shape, as far as it is settled. Nothing if not even its rank is.
std::optional<Shape> settled_shape(const Type& type, ValueId port, const InputConstraints& constraints) {
  if (constraints.shapes.contains(port)) return constraints.shapes.at(port);
  if (!type.dims) return std::nullopt;
  Shape shape;
  for (const Dim& dim : *type.dims) {
    const auto stated = constraints.symbols.find(dim.symbol);
    const int64_t free_size = stated != constraints.symbols.end() ? stated->second : kOpenSize;
    shape.push_back(dim.known() ? dim.size : free_size);
  }
  return shape;
}

/// Fills in the open sizes so that the shape takes exactly `bytes`.
Shape shape_of_size(const Value& port, const std::optional<Shape>& settled, uint64_t bytes) {
  const DType dtype = port.type.dtype;
  const std::string subject = fmt::format("{} {}", quote(port.name), printable(to_string(port.type)));
  if (port.type.kind != Type::Kind::kTensor || bit_width(dtype) == 0) {
    fail("it holds raw numbers, which cannot stand for {}. Use an .npz file", subject);
  }
  const auto refuse_as_open = [&] {
    fail(
        "its size leaves the shape of {} open. Use an .npy file, or settle an input's shape with --dim NAME=1 or "
        "--shape",
        subject);
  };
  if (!settled) refuse_as_open();
  const auto open_sizes = std::ranges::count(*settled, kOpenSize);
  Shape shape = *settled;
  std::ranges::replace(shape, kOpenSize, 1);
  const uint64_t least_bytes = storage_size(dtype, element_count(shape));
  const uint64_t bits_per_step = element_count(shape) * bit_width(dtype);
  // The last byte of narrow elements may have room for more.
  if (open_sizes > 0 && (bits_per_step == 0 || bits_per_step % 8 != 0)) refuse_as_open();
  if (open_sizes > 0 ? bytes % least_bytes != 0 : bytes != least_bytes) {
    fail("it has {}, but {} takes {}{}. Write it in that type and shape, with no header", count_of(bytes, "byte"),
         subject, open_sizes > 0 ? "a multiple of " : "", least_bytes);
  }
  if (bytes == least_bytes) return shape;
  if (open_sizes > 1) refuse_as_open();
  shape[std::ranges::find(*settled, kOpenSize) - settled->begin()] = static_cast<int64_t>(bytes / least_bytes);
  return shape;
}

}  // namespace

bool has_raw_extension(const Path& path) {
  std::string extension = path.extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return is_one_of(extension, ".bin .raw");
}

std::vector<Tensor> read_raw_files(const Graph& graph, const std::vector<RawFile>& files, InputConstraints constraints,
                                   std::vector<std::string>& warnings) {
  const auto shape_so_far = [&](size_t i) {
    return settled_shape(graph.values[files[i].port].type, files[i].port, constraints);
  };
  const auto open_sizes = [&](size_t i) {
    const std::optional<Shape> shape = shape_so_far(i);
    return shape ? std::ranges::count(*shape, kOpenSize) : PTRDIFF_MAX;
  };
  std::vector<Tensor> tensors(files.size());
  std::vector<size_t> left(std::from_range, std::views::iota(size_t{0}, files.size()));
  while (!left.empty()) {
    // Each file may settle a size that the next one shares.
    bind_symbols(graph, constraints);
    const size_t i = std::ranges::min(left, {}, open_sizes);
    std::erase(left, i);
    const RawFile& file = files[i];
    const Value& port = graph.values[file.port];
    const auto find_shape = [&] { return shape_of_size(port, shape_so_far(i), file.content.size()); };
    tensors[i] = {port.type.dtype, file.name.empty() ? find_shape() : naming_file(file.name, find_shape), file.content};
    if (port.type.dtype == DType::kBool) {
      // A mask that was an image has 255 for true, and runtimes expect 1.
      std::string truths = file.content.to_string();
      for (char& byte : truths) byte = byte != 0 ? 1 : 0;
      tensors[i].bytes = Bytes(std::move(truths));
    }
    if (open_sizes(i) > 0) {
      // Numbers of another type would fit too, at another length.
      warnings.push_back(fmt::format("going by its size, the raw file for {} holds {}", quote(port.name),
                                     to_string(tensors[i].type())));
    }
    constraints.shapes[file.port] = tensors[i].shape;
  }
  return tensors;
}

}  // namespace biopsy
