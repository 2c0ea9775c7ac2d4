#include "data/input_files.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/ownership.h"
#include "base/text.h"
#include "data/sample_parts.h"
#include "formats/load.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

/// "2.npz" comes before "10.pt".
auto place_in_folder(const Path& path) { return std::tuple(path.stem().native().size(), path.stem(), path); }

/// Without hidden entries.
std::vector<Path> list_folder(const Path& folder) {
  std::vector<Path> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!entry.path().filename().native().starts_with('.')) paths.push_back(entry);
  }
  std::ranges::sort(paths, {}, place_in_folder);
  return paths;
}

/// Whether a word in the file's name is one by which people mark this side of a model, as in `0_output.npy`.
bool has_word_for(Ports side, const Path& path) {
  constexpr std::string_view kInputWords = "in input inputs";
  constexpr std::string_view kOutputWords =
      "out output outputs expected golden ref reference result results label labels target targets prediction "
      "predictions";
  std::string stem = path.stem();
  for (char& letter : stem) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return std::ranges::any_of(split(stem, "0123456789_-. "), [&](const std::string& word) {
    return is_one_of(word, side == Ports::kInputs ? kInputWords : kOutputWords);
  });
}

/// What the readers of a folder and of those inside it share.
struct Reading {
  const PortList ports;
  const PortList other_side;
  const InputConstraints& constraints;
  std::vector<std::string> warnings;
  std::map<std::string, std::vector<std::string>> passed_over;  ///< The files, by the reason.

  void pass_over(const Path& path, std::string_view reason) {
    if (const std::string prefix = path.string() + ": "; reason.starts_with(prefix))
      reason.remove_prefix(prefix.size());
    if (reason.ends_with('.')) reason.remove_suffix(1);
    passed_over[std::string(reason)].push_back(quote((path.parent_path().filename() / path.filename()).string()));
  }
};

/// The samples of a file that is not one port's part.
std::vector<GivenSample> whole_samples(const Path& path, const SampleFile& file, const PortList& ports) {
  const NamedDatum* lone = file.lone_array();
  if (lone != nullptr && (lone->name.empty() || file.form != SampleFile::Form::kArrays)) {
    fail(
        "it holds one array, and nothing says which {0} that is. Name the file after its {0} ({1}), or use an .npz "
        "file",
        ports.noun(), printable(list_of(ports.names())));
  }
  std::vector<GivenSample> samples;
  samples.reserve(file.samples.size());
  for (const Arrays& arrays : file.samples) samples.push_back({path, arrays});
  return samples;
}

/// Each entry of the folder is a sample or a part of one, or gets a message.
class FolderReader {
 public:
  FolderReader(Reading& reading, const Path& folder)
      : reading_(reading), ports_(reading.ports), folder_(folder), paths_(list_folder(folder)) {
    has_file_of_a_port_ = std::ranges::any_of(paths_, [&](const Path& path) { return is_named_for_a_port(path); });
  }

  std::vector<GivenSample> read() && {
    for (const Path& path : paths_) {
      check_interrupt();
      std::error_code unreadable;
      if (fs::is_directory(path, unreadable)) {
        add_inner_folder(path);
      } else if (ports_.side() == Ports::kInputs && has_mark(path, path.filename(), Mark::kAmongInputs)) {
        reading_.pass_over(path, "biopsy wrote it there as a result. To feed it in, name the file itself");
      } else {
        try_file(path);
      }
    }
    for (const auto& [path, error] : refusals_) {
      // A damaged sample is no stray file: a verdict without it could be wrong.
      const bool is_like_the_samples = !has_file_of_a_port_ && extensions_.contains(path.extension());
      if (is_named_for_a_port(path) || is_like_the_samples) fail_in(path, Error(error));
      reading_.pass_over(path, error);
    }
    add_parts();
    std::vector<GivenSample> samples;
    for (const Path& path : paths_) samples.append_range(samples_[path]);
    return samples;
  }

 private:
  bool is_named_for_a_port(const Path& path) const {
    return ports_.of_file(path) != kNone || ports_.number_of_file(path);
  }

  void add_inner_folder(const Path& folder) {
    const bool is_data_set = folder.filename().native().starts_with("test_data_set_");
    std::optional<FolderReader> inner;
    if (!is_inner_ && access(folder.c_str(), R_OK) == 0) inner.emplace(reading_, folder);
    const auto is_of_this_side = [&](const Path& path) { return has_word_for(ports_.side(), path); };
    if (!inner || !(is_data_set || inner->has_file_of_a_port_ || std::ranges::any_of(inner->paths_, is_of_this_side))) {
      return reading_.pass_over(folder, "it is a folder in which no file is named after an " + ports_.noun());
    }
    inner->is_inner_ = true;
    std::vector<GivenSample>& samples = samples_[folder] = std::move(*inner).read();
    if (!samples.empty() || !is_data_set) return;
    if (!ports_.required().empty()) fail("{} has no {}_0.pb", quote(folder.filename().string()), ports_.noun());
    samples.push_back({folder});
  }

  /// The model itself, and the outputs beside the inputs or the reverse.
  bool belongs_beside_samples(const Path& path) const {
    if (is_named_for_a_port(path)) return false;
    const PortList& others = reading_.other_side;
    // Old exporters number their outputs, as people number their samples.
    const bool is_number = parse_number<size_t>(path.stem().native()).has_value();
    const bool is_of_other_side = !is_number && (others.of_file(path) != kNone || others.number_of_file(path));
    if (is_of_other_side && has_file_of_a_port_) return true;
    if (others.number_of_file(path) && path.extension() == ".pb") return true;
    const Graph& graph = ports_.graph();
    std::error_code missing;
    const auto is_this_file = [&](const Path& data) { return fs::equivalent(data, path, missing); };
    if (std::ranges::any_of(graph.data_files, is_this_file)) return true;
    return path.extension() == graph.format->extension() && recognise(open_file(path)) == graph.format;
  }

  bool is_named_for_other_side(const Path& path) const {
    if (is_named_for_a_port(path) || parse_number<size_t>(path.stem().native())) return false;
    const PortList& others = reading_.other_side;
    return others.of_file(path) != kNone || has_word_for(others.side(), path);
  }

  /// A bare array has only its file's name to tell an input from an output of the same shape. Where all are named so,
  /// they are another model's outputs, or its inputs.
  bool lies_beside_this_side(const Path& path) const {
    const auto is_of_this_side = [&](const Path& other) {
      return other.extension() == path.extension() && !is_named_for_other_side(other);
    };
    return is_named_for_other_side(path) && (has_file_of_a_port_ || std::ranges::any_of(paths_, is_of_this_side));
  }

  void try_file(const Path& path) {
    try {
      if (belongs_beside_samples(path)) return;
      const SampleFile file = read_sample_file(path, ports_);
      if (std::optional<SamplePart> part = as_part(path, file, ports_)) {
        if (ports_.named(part->array.name) == kNone && lies_beside_this_side(path)) {
          return reading_.pass_over(path, "going by its name, it holds an " + reading_.other_side.noun());
        }
        if (!is_named_for_a_port(path) && ports_.required().size() == 1) check_fit(*part);
        part->name = path.filename();
        parts_.push_back(std::move(*part));
      } else {
        for (const Arrays& arrays : file.samples) check_names(arrays);
        samples_[path] = whole_samples(path, file, ports_);
      }
      extensions_.insert(path.extension());
    } catch (const Error& error) {
      refusals_.emplace_back(path, error.what());
    }
  }

  /// Tells a sample from labels and the like.
  void check_fit(const SamplePart& part) const {
    std::vector<std::string> ignored;
    const Datum datum = join_parts({part}, ports_, reading_.constraints, ignored).at(0).datum;
    const Value& port = ports_.graph().values[part.port];
    const bool has_known_shape = ports_.side() == Ports::kInputs && port.type.kind == Type::Kind::kTensor;
    if (has_known_shape && !can_be_fed(ports_.graph(), port, datum.tensor.shape)) {
      fail("it holds {}. {}", to_string(datum.type()), describe_inputs(ports_.graph()));
    }
  }

  void check_names(const Arrays& arrays) const {
    const auto may_be_a_port = [&](const NamedDatum& array) {
      return array.name.empty() || array.name == "arr_0" || ports_.named(array.name) != kNone;
    };
    if (arrays.empty() || std::ranges::any_of(arrays, may_be_a_port)) return;
    fail("it holds {}, but the model's {}s are {}", quote(arrays[0].name), ports_.noun(),
         printable(list_of(ports_.names())));
  }

  /// Together they are one sample, unless the model needs no more than each of them holds.
  void add_parts() {
    const auto is_whole = [&](const SamplePart& part) { return ports_.required() == std::vector{part.port}; };
    const auto join = [&](const std::vector<SamplePart>& parts) {
      return naming_file(folder_, [&] { return join_parts(parts, ports_, reading_.constraints, reading_.warnings); });
    };
    if (std::ranges::all_of(parts_, is_whole)) {
      for (const SamplePart& part : parts_) samples_[folder_ / part.name] = {{folder_ / part.name, join({part})}};
    } else {
      samples_[folder_ / parts_[0].name] = {{folder_, join(parts_)}};
    }
  }

  Reading& reading_;
  const PortList& ports_;
  Path folder_;
  std::vector<Path> paths_;
  bool is_inner_ = false;
  bool has_file_of_a_port_ = false;
  std::map<Path, std::vector<GivenSample>> samples_;  ///< By the entry that gives them their place.
  std::vector<SamplePart> parts_;
  std::set<Path> extensions_;  ///< Of the files that were read.
  std::vector<std::pair<Path, std::string>> refusals_;
};

std::vector<GivenSample> read_lone_file(const Path& path, Reading& reading) {
  const SampleFile file = read_sample_file(path, reading.ports);
  const std::optional<SamplePart> part = as_part(path, file, reading.ports);
  if (!part) return whole_samples(path, file, reading.ports);
  return {{path, join_parts({*part}, reading.ports, reading.constraints, reading.warnings)}};
}

}  // namespace

GivenSamples read_input_file(const Path& path, const Graph& graph, Ports side, const InputConstraints& constraints) {
  const Ports other_side = side == Ports::kInputs ? Ports::kOutputs : Ports::kInputs;
  Reading reading = {PortList(graph, side), PortList(graph, other_side), constraints};
  GivenSamples given;
  given.samples = naming_file(path, [&] {
    return fs::is_directory(path) ? FolderReader(reading, path).read() : read_lone_file(path, reading);
  });
  for (const std::string& warning : reading.warnings) {
    if (!std::ranges::contains(given.warnings, warning)) given.warnings.push_back(warning);
  }
  for (const auto& [reason, files] : reading.passed_over) {
    given.passed_over.push_back(
        fmt::format("{} {} not read: {}", list_of(files), files.size() == 1 ? "was" : "were", reason));
  }
  if (given.samples.empty() && reading.ports.required().empty()) given.samples.push_back({path});
  if (given.samples.empty()) {
    fail("{}: this folder holds no sample. Put in a file for each sample, or for each {}.{}", path.string(),
         reading.ports.noun(),
         given.passed_over.empty() ? "" : fmt::format("\n{}", fmt::join(given.passed_over, "\n")));
  }
  return given;
}

}  // namespace biopsy
