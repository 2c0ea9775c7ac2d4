#include "run/input_files.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/numpy/npy.h"
#include "graph/format.h"
#include "run/polygraphy_files.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

/// The entries whose names have this start and end, with "2" before "10".
std::vector<Path> list_folder(const Path& folder, std::string_view prefix, std::string_view suffix) {
  std::vector<Path> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(prefix) && name.ends_with(suffix) && !name.starts_with('.')) paths.push_back(entry);
  }
  std::ranges::sort(paths, {}, [](const Path& path) { return std::pair(path.native().size(), path); });
  return paths;
}

class SampleReader {
 public:
  SampleReader(const Graph& graph, Ports ports, std::vector<std::string>& warnings)
      : graph_(graph),
        ports_(ports),
        warnings_(warnings),
        prefix_(ports == Ports::kInputs ? "input" : "output"),
        required_(ports == Ports::kInputs ? graph.required_inputs() : graph.main().outputs),
        all_(ports == Ports::kInputs ? graph.main().inputs : graph.main().outputs),
        names_(port_names(graph, all_, prefix_)) {}

  std::vector<Arrays> read_file(const Path& path) const {
    const Bytes file = open_file(path);
    const std::string head = file.head(2);
    if (head == "PK") return {read_npz(file)};
    if (head == "\x93N") return {{{"", {.tensor = read_npy(file)}}}};
    if (looks_like_json(file)) return read_json_samples(parse_json(file.to_string(), path), ports_);
    Arrays own;
    for (auto& [name, tensor] : graph_.format->read_inputs(graph_, file)) own.push_back({name, {.tensor = tensor}});
    if (!own.empty()) return {own};
    fail("it is {}. Give an .npz or .npy file, Polygraphy's JSON, or a test_data_set folder",
         file.empty() ? "empty" : "in no form that inputs take");
  }

  std::vector<Arrays> read_folder(const Path& folder) {
    if (Arrays one = read_data_set(folder); !one.empty() || required_.empty()) return {one};
    std::vector<Arrays> samples;
    for (const Path& path : list_folder(folder, "test_data_set_", "")) {
      if (!fs::is_directory(path)) continue;
      if (samples.emplace_back(read_data_set(path)).empty())
        fail("{} has no {}_0.pb", quote(path.filename().string()), prefix_);
    }
    if (samples.empty()) samples = read_arrays_named_by_file(folder);
    for (const char* suffix : {".npz", ".npy", ".json"}) {
      if (!samples.empty()) break;
      for (const Path& path : list_folder(folder, "", suffix))
        samples.append_range(naming_file(path.filename(), [&] { return read_file(path); }));
    }
    if (samples.empty())
      fail("this folder has no {}_0.pb, no test_data_set_0, and no .npz, .npy or .json file", prefix_);
    return samples;
  }

 private:
  /// One sample, if the folder has a NAME.npy for any of the ports.
  std::vector<Arrays> read_arrays_named_by_file(const Path& folder) const {
    Arrays arrays;
    for (const Path& path : list_folder(folder, "", ".npy")) {
      if (!std::ranges::contains(names_, path.stem().string())) continue;
      arrays.push_back({path.stem(), naming_file(path.filename(), [&] { return read_file(path)[0][0].datum; })});
    }
    return arrays.empty() ? std::vector<Arrays>() : std::vector<Arrays>{arrays};
  }

  /// A file does not say whether it holds a tensor or a sequence, so the port that it names has to tell.
  NamedDatum read_sample(const Bytes& file, size_t position) const {
    std::set<Type::Kind> kinds;
    for (const ValueId id : all_) kinds.insert(graph_.values[id].type.kind);
    for (const Type::Kind kind : kinds) {
      try {
        const auto [name, datum] = graph_.format->read_sample(file, {.kind = kind});
        const size_t port = std::ranges::find(names_, name) - names_.begin();
        if (port < all_.size() && graph_.values[all_[port]].type.kind == kind) return {name, datum};
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        // It is of another kind, or damaged, which the last attempt will say.
      }
    }
    const Type type = position < required_.size() ? graph_.values[required_[position]].type : Type{};
    const auto [name, datum] = graph_.format->read_sample(file, type);
    return {name, datum};
  }

  Arrays read_data_set(const Path& folder) {
    Arrays arrays;
    const auto next_file = [&] { return folder / fmt::format("{}_{}.pb", prefix_, arrays.size()); };
    for (Path path = next_file(); fs::exists(path); path = next_file()) {
      arrays.push_back(naming_file(path.filename(), [&] { return read_sample(open_file(path), arrays.size()); }));
    }
    match_strangers_by_position(arrays);
    return arrays;
  }

  /// Test data often outlives the names that it was saved with. Its order counts then, unless another name denies it.
  void match_strangers_by_position(Arrays& arrays) {
    std::vector<std::string> strangers;
    bool is_in_order = true;
    for (size_t i = 0; i < arrays.size(); ++i) {
      std::string& name = arrays[i].name;
      const size_t port = std::ranges::find(names_, name) - names_.begin();
      if (port < all_.size()) {
        is_in_order &= i < required_.size() && all_[port] == required_[i];
      } else if (!name.empty()) {
        strangers.push_back(quote(std::exchange(name, "")));
      }
    }
    if (strangers.empty()) return;
    const std::string news = fmt::format("the model has no {} called {}", prefix_, list_of(strangers));
    if (!is_in_order)
      fail("{}, and the other files are not in the order of {}. Rename them", news, printable(list_of(names_)));
    const std::string warning = news + ", so the files were matched by position";
    if (!std::ranges::contains(warnings_, warning)) warnings_.push_back(warning);
  }

  const Graph& graph_;
  Ports ports_;
  std::vector<std::string>& warnings_;
  std::string prefix_;
  std::vector<ValueId> required_;
  std::vector<ValueId> all_;
  std::vector<std::string> names_;  ///< Of `all_`.
};

}  // namespace

std::vector<Arrays> read_input_file(const Path& path, const Graph& graph, Ports ports,
                                    std::vector<std::string>& warnings) {
  SampleReader reader(graph, ports, warnings);
  return fs::is_directory(path) ? reader.read_folder(path) : reader.read_file(path);
}

}  // namespace biopsy
