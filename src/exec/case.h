#pragma once

#include <optional>
#include <unordered_map>

#include "base/scratch.h"
#include "exec/failure.h"
#include "exec/side.h"
#include "formats/numpy/npz.h"
#include "graph/graph.h"

namespace biopsy {

/// Values by key, so it stays valid for every cut of the graph. The data is on disk.
using Recording = std::unordered_map<Key, Datum>;

/// One experiment: a model, what it is fed, and what runs it.
struct Case {
  Graph graph;
  Recording values;  ///< The inputs, and whatever else is known of the graph's values.
  Side runner;
  /// The user's own file, where that is to be run, since writing a model again could change what the runtime does.
  Path file;
  /// An edit has changed what the nodes compute, so only the inputs in `values` still hold.
  bool stale = false;
  bool fully_recorded = false;
  /// Like `values`, for the runs that the same loaded model makes first. Only the last run is judged.
  std::vector<Recording> earlier;
  /// The runner, in full, that has given the results in `values`. Empty if they may have come from anywhere.
  std::string recorded_by;

  /// A cut or an edit of this case's graph, on the same runner and with those of the values that it has a use for.
  Case with(Graph other) const;
  Case on(Side other) const;
  /// Whether each run has every input that has to be fed.
  bool is_fed() const;
  /// Of the last run.
  Recording inputs() const;
  /// The values of each run, in order.
  std::vector<Recording*> runs();
  std::vector<const Recording*> runs() const;
  /// Keeps only the inputs of each run.
  void forget_results();
};

/// Changes with anything that a run could see, the interpreter aside.
uint64_t fingerprint(const Case& subject);

/// What the recording has for the main region's inputs, or outputs, under the names that a runner uses.
Arrays input_arrays(const Graph& graph, const Recording& recording);
Arrays output_arrays(const Graph& graph, const Recording& recording);

/// Enters a run's outputs under their values' keys.
void add_outputs(const Graph& graph, const Arrays& outputs, Recording& recording);

/// Equal for identical arrays, which it reads. 0 for none.
uint64_t content_hash(const Arrays& arrays);

/// Bit for bit, and in the same order.
bool are_identical(const Arrays& first, const Arrays& second);

/// The recorded value, else the constant's data.
std::optional<Datum> known_value(const Value& value, const Recording& recording);

struct CaseFiles {
  Path model;
  Path inputs;
  std::vector<Path> earlier;
  std::shared_ptr<const ScratchFolder> kept;  ///< The model's folder, where several cases share that.
};

/// Byte for byte, with its data files. Empty if the copy does not find those, since the model names them by links.
Path copy_of_file(const Case& subject, const Path& folder);

/// "earlier_1.npz" for the first of a case's earlier runs.
std::string earlier_file_name(size_t run);

/// A mappable model loads sooner, but a user's own runner or check may not look for its data file.
enum class Layout : uint8_t { kUsual, kMappable };
inline bool is_worth_mapping(const Graph& graph) { return graph.constant_bytes() > 8 << 20; }

/// Calls `run` with the layout in which the case loads soonest, and again with the usual one if it does not load.
std::optional<Failure> in_quickest_layout(const Case& subject,
                                          const std::function<std::optional<Failure>(Layout)>& run);

/// Writes `model.<ext>` unless the case has a file that runtimes accept. For a check command, a file of the user's is
/// copied.
Path write_model_of(const Case& subject, const Path& folder, Layout layout = Layout::kUsual);

/// Writes the inputs of each run in the form that only a worker reads.
CaseFiles with_value_files(const Path& model, const Case& subject, const Path& folder);

/// Writes `inputs.npz`, the inputs in the format's own form if it has one, and those of the earlier runs. They replace
/// any value files.
CaseFiles with_npz_files(const Path& model, const Case& subject, const Path& folder);

/// As users and their commands read it.
inline CaseFiles write_case(const Case& subject, const Path& folder) {
  return with_npz_files(write_model_of(subject, folder), subject, folder);
}

}  // namespace biopsy
