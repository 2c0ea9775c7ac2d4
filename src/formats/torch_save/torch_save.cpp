#include "formats/torch_save/torch_save.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/zip.h"
#include "formats/torch_save/tensors.h"

namespace biopsy::torch_save {
namespace {

constexpr uint64_t kLargestPickle = 16 << 20;  // It holds no tensor's data.
constexpr std::string_view kPickleEntry = "/data.pkl";

struct Saved {
  Pickle pickle;
  Storages storages;
};

bool is_pickle_entry(const NamedBytes& entry) {
  return entry.name.ends_with(kPickleEntry) && std::ranges::count(entry.name, '/') == 1;
}

/// Its first pickle is a magic number, which protocol 1 spells out.
bool is_stream(const Bytes& file) {
  const std::string head = file.head(32);
  return head.contains("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") ||
         head.starts_with("L119547037146038801333356L");
}

Saved open_archive(const Bytes& file) {
  const std::vector<NamedBytes> entries = read_zip(file);
  const auto pickled = std::ranges::find_if(entries, is_pickle_entry);
  if (pickled == entries.end()) damaged("it has no pickle");
  const std::string top = pickled->name.substr(0, pickled->name.find('/') + 1);
  const std::string data_folder = top + "data/";
  Saved saved;
  for (const auto& [name, content] : entries) {
    if (name.starts_with(data_folder)) saved.storages[name.substr(data_folder.size())] = content;
    if (name == top + "byteorder" && content.head(3) == "big") {
      fail("it was saved on a big-endian machine. Load it with torch.load here, and save it again");
    }
  }
  const std::string head = pickled->content.head(kLargestPickle);
  std::string_view rest = head;
  saved.pickle = take_pickle(rest, check_global);
  return saved;
}

/// Five pickles: a magic number, a version, a note on the machine, the object and the keys of its storages. Each
/// storage then follows its number of elements.
Saved open_stream(const Bytes& file) {
  const std::string head = file.head(kLargestPickle);
  std::string_view rest = head;
  for (int skipped = 0; skipped < 3; ++skipped) take_pickle(rest, check_global);
  Saved saved = {take_pickle(rest, check_global)};
  const Pickle keys = take_pickle(rest, check_global);

  std::map<std::string, DType> types;
  for (const Object& object : saved.pickle.objects) {
    if (object.kind != Object::Kind::kPersistent) continue;
    const StorageId id = read_storage_id(saved.pickle, object);
    types.emplace(id.key, id.dtype);
  }
  ByteReader reader(file);
  uint64_t offset = head.size() - rest.size();
  for (const ObjectId key : keys.objects[keys.root].items) {
    const auto type = types.find(keys.objects[key].text);
    const auto count = reader.number<uint64_t>(offset);
    if (type == types.end() || count > limits::kElements) damaged("it has data that belongs to no tensor");
    const Bytes data = file.slice(offset + sizeof count, storage_size(type->second, count));
    saved.storages[type->first] = data;
    offset += sizeof count + data.size();
  }
  return saved;
}

class SampleCollector {
  using Kind = Object::Kind;

 public:
  explicit SampleCollector(const Saved& saved) : pickle_(saved.pickle), storages_(saved.storages) {}

  std::vector<Arrays> run() && {
    const Object& root = pickle_.objects[pickle_.root];
    const auto is_dict = [&](ObjectId id) { return pickle_.objects[id].kind == Kind::kDict; };
    std::vector<Arrays> samples;
    if (root.kind == Kind::kList && std::ranges::all_of(root.items, is_dict)) {
      for (const ObjectId id : root.items) add_entries(pickle_.objects[id], samples.emplace_back());
    } else if (is_sequence(root)) {
      Arrays& arrays = samples.emplace_back();
      for (const ObjectId id : root.items) add_argument(pickle_.objects[id], arrays);
    } else {
      add_argument(root, samples.emplace_back());
    }
    const auto is_none = [](const NamedDatum& array) { return array.datum.kind == Datum::Kind::kNone; };
    const auto is_empty = [&](const Arrays& arrays) { return std::ranges::all_of(arrays, is_none); };
    if (samples.empty() || std::ranges::any_of(samples, is_empty)) fail("it holds a sample without tensors");
    return samples;
  }

 private:
  static bool is_sequence(const Object& object) { return object.kind == Kind::kTuple || object.kind == Kind::kList; }

  /// Objects can be shared, so a small pickle can describe any number of values.
  void count_value() {
    constexpr size_t kMostValues = 1 << 16;
    if (++values_ > kMostValues) fail("it holds more than the limit of {} values. Save lists as tensors", kMostValues);
  }

  /// A dict among them holds keyword arguments.
  void add_argument(const Object& object, Arrays& arrays) {
    if (object.kind == Kind::kDict) {
      add_entries(object, arrays);
    } else {
      arrays.push_back({"", datum_of(object, 0)});
    }
  }

  void add_entries(const Object& dict, Arrays& arrays) {
    constexpr size_t kLongestKey = 1024;
    for (size_t i = 0; i < dict.items.size(); i += 2) {
      count_value();
      const Object& key = pickle_.item(dict, i);
      const Object& value = pickle_.item(dict, i + 1);
      if (key.kind != Kind::kText || key.text.empty() || key.text.size() > kLongestKey) {
        fail("it holds a dict whose keys are no names. Use the names that `biopsy inspect` lists");
      }
      if (value.kind == Kind::kNone) continue;
      arrays.push_back({key.text, naming_file("entry " + quote(key.text), [&] { return datum_of(value, 0); })});
    }
  }

  Datum datum_of(const Object& object, int depth) {
    count_value();
    if (depth > limits::kMessageNesting) fail("its lists are nested more than {} deep", limits::kMessageNesting);
    if (is_sequence(object)) {
      Datum sequence = {.kind = Datum::Kind::kSequence};
      for (const ObjectId id : object.items) {
        Datum item = datum_of(pickle_.objects[id], depth + 1);
        if (item.kind != Datum::Kind::kNone) sequence.items.push_back(std::move(item));
      }
      return sequence;
    }
    switch (object.kind) {
      case Kind::kNone: return {.kind = Datum::Kind::kNone};
      case Kind::kCall: return {.tensor = rebuild_tensor(pickle_, object, storages_)};
      case Kind::kBool: return {.tensor = Tensor::of_integers(DType::kBool, {}, {&object.integer, 1})};
      case Kind::kInteger: return {.tensor = Tensor::of_integers(DType::kInt64, {}, {&object.integer, 1})};
      case Kind::kFloat: return {.tensor = Tensor::of_numbers(DType::kFloat64, {}, {&object.number, 1})};
      case Kind::kDict: fail("it holds an inner dict, as a checkpoint does. Save one dict of tensors by their names");
      default: fail("it holds something that is neither a tensor nor a number. Leave that out");
    }
  }

  const Pickle& pickle_;
  const Storages& storages_;
  size_t values_ = 0;
};

}  // namespace
}  // namespace biopsy::torch_save

namespace biopsy {

bool is_torch_save(const Bytes& file) {
  if (file.head(4) != "PK\x03\x04") return torch_save::is_stream(file);
  return std::ranges::any_of(read_zip(file), torch_save::is_pickle_entry);
}

std::vector<Arrays> read_torch_save(const Bytes& file) {
  using namespace torch_save;
  const Saved saved = is_stream(file) ? open_stream(file) : open_archive(file);
  return SampleCollector(saved).run();
}

}  // namespace biopsy
