#include "exec/parcel.h"

#include <set>
#include <unordered_map>

#include "base/file.h"
#include "base/text.h"
#include "exec/runner_script.h"
#include "formats/load.h"
#include "formats/numpy/value_file.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

std::vector<Bytes> weights_of(const Graph& graph) {
  std::vector<Bytes> weights;
  for (const Value& value : graph.values) {
    if (value.data) weights.push_back(value.data->bytes);
  }
  return weights;
}

}  // namespace

/// A tensor is recognised by its two ends. A false match only makes a piece that is not found again.
std::vector<Bytes> split_at_tensors(const Bytes& file, const std::vector<Bytes>& tensors) {
  constexpr uint64_t kTail = 32;
  constexpr uint64_t kSmallest = 64;  // Naming a range takes a good part of that.
  using Ending = std::pair<uint64_t, std::string>;
  std::unordered_map<uint64_t, std::set<Ending, std::greater<>>> endings;  // By the first bytes, the longest first.
  for (const Bytes& tensor : tensors) {
    if (tensor.size() < kSmallest) continue;
    uint64_t head = 0;
    tensor.read(0, {reinterpret_cast<char*>(&head), sizeof head});
    endings[head].emplace(tensor.size(), tensor.slice(tensor.size() - kTail, kTail).to_string());
  }
  ByteReader reader(file);
  const auto size_of_tensor_at = [&](uint64_t offset) -> uint64_t {
    const auto found = endings.find(reader.number<uint64_t>(offset));
    if (found == endings.end()) return 0;
    for (const auto& [size, tail] : found->second) {
      if (size <= file.size() - offset && reader.text(offset + size - kTail, kTail) == tail) return size;
    }
    return 0;
  };
  std::vector<Bytes> pieces;
  uint64_t done = 0;
  for (uint64_t offset = 0; !endings.empty() && offset + kSmallest <= file.size();) {
    const uint64_t size = size_of_tensor_at(offset);
    if (size == 0) {
      ++offset;
      continue;
    }
    pieces.push_back(file.slice(done, offset - done));
    pieces.push_back(file.slice(offset, size));
    offset += size;
    done = offset;
  }
  pieces.push_back(file.slice(done, file.size() - done));
  std::erase_if(pieces, [](const Bytes& piece) { return piece.empty(); });
  return pieces;
}

uint64_t FarStore::offset_of(const Bytes& piece, std::vector<Bytes>& news) {
  const auto [entry, is_new] = offsets_.try_emplace({piece.size(), piece.content_hash()}, size_);
  if (is_new) {
    news.push_back(piece);
    size_ += piece.size();
  }
  return entry->second;
}

Path Parcel::add(const Path& folder, const std::vector<Path>& files, const std::vector<Bytes>& tensors) {
  Path there = far_folder_ / std::to_string(folders_.size());
  folders_.push_back(folder);
  for (const Path& file : files) {
    std::vector<std::array<uint64_t, 2>> ranges;
    for (const Bytes& piece : split_at_tensors(open_file(folder / file), tensors)) {
      const uint64_t offset = store_->offset_of(piece, news_);
      const bool follows_on = !ranges.empty() && ranges.back()[0] + ranges.back()[1] == offset;
      if (!follows_on) ranges.push_back({offset, 0});
      ranges.back()[1] += piece.size();
    }
    recipes_[(there / file).string()] = ranges;
  }
  return there;
}

Path Parcel::add_model(const Path& model) {
  if (store_ == nullptr) return fs::absolute(model);
  const Path folder = fs::absolute(model).parent_path();
  const Graph graph = load_model(model);
  std::vector<Path> files = {model.filename()};
  for (const Path& data : graph.data_files) files.push_back(fs::relative(data, folder));
  return add(folder, files, weights_of(graph)) / model.filename();
}

Path Parcel::add_arrays(const Path& file) {
  if (store_ == nullptr) return fs::absolute(file);
  const auto read = file.extension() == kValueFileExtension ? read_value_file : read_npz;
  std::vector<Bytes> tensors;
  for (const NamedDatum& array : read(open_file(file))) {
    for_each_tensor(array.datum, [&](const Tensor& tensor) { tensors.push_back(tensor.bytes); });
  }
  return add(fs::absolute(file).parent_path(), {file.filename()}, tensors) / file.filename();
}

Path Parcel::add_script(const Path& script) {
  if (store_ == nullptr) return fs::absolute(script);
  std::vector<Path> files = modules_beside(script);
  files.push_back(script.filename());
  return add(fs::absolute(script).parent_path(), files, {}) / script.filename();
}

Path Parcel::add_repro_folder(const Path& model) {
  Path folder = fs::absolute(model).parent_path();
  if (store_ == nullptr) return folder;
  std::vector<Path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry.path().lexically_relative(folder));
  }
  return add(folder, files, weights_of(load_model(model)));
}

std::string Parcel::localised(std::string message) const {
  for (size_t i = 0; i < folders_.size(); ++i) {
    message =
        replace_all(std::move(message), (far_folder_ / std::to_string(i) / "").string(), (folders_[i] / "").string());
  }
  return message;
}

}  // namespace biopsy
