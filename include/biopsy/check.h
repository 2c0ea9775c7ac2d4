#pragma once

#include <optional>

#include "biopsy/common.h"

namespace biopsy {

struct CheckOptions {
  std::vector<Path> paths;  ///< Models, repro folders, or folders with such. With `merge`, the shards' results.
  Path output;              ///< A folder, which a later run updates.
  /// Each is a column, as is each converter. With neither, a model gets its own runner, or its format's default.
  std::vector<std::string> runners;
  std::vector<std::string> converters;
  Path baseline;  ///< An earlier `results.json`.
  Path junit;
  bool repro = false;  ///< Writes an anonymous folder for each distinct failure.
  std::string shard;   ///< "I/N", counted from 1.
  bool merge = false;
  std::string via;  ///< A command, such as "ssh HOST", through which the runners' workers are started.
  std::optional<double> timeout_seconds;
  std::optional<double> max_seconds;  ///< The cells that are left then are unknown.
  uint64_t seed = 0;
  size_t jobs = 0;  ///< Models at once. 0 is a job for each core, or one where a runner may use a device.
  bool force = false;
  ProgressListener progress;
};

struct CheckReport {
  struct Cell {
    enum class Status : uint8_t { kPass, kFail, kUnknown };

    std::string model;  ///< Its path, as it was given or found.
    std::string runner;
    std::string converter;
    Status status = Status::kUnknown;
    std::string statement;
    std::optional<Failure> failure;
    std::vector<std::string> ops;  ///< Of the culprits, where those were looked for.
    std::string bug;               ///< The `id` of its distinct failure.
    std::string runtime;           ///< "onnxruntime 1.26.0", of the converter if there is one.
    uint64_t nodes = 0;
    double seconds = 0;
    bool is_cached = false;
    bool is_new = false;  ///< It does not pass, and the baseline does not have it so.
  };
  /// Cells that show the same bug.
  struct Bug {
    std::string id;  ///< The same in each run.
    std::string title;
    std::vector<uint64_t> cells;  ///< Positions in the report's.
    Path repro;                   ///< Empty unless a folder was written.
    std::string why_no_repro;
  };

  std::vector<Cell> cells;  ///< By model, then by column.
  std::vector<Bug> failures;
  bool has_baseline = false;
  std::vector<Cell> fixed;  ///< The baseline's cells that pass now.
  std::string shard;
  Path output;
  std::vector<std::string> warnings;

  /// Whether a cell is new. Without a baseline, that is each one that does not pass.
  bool failed() const;
};

/// Runs every model against every runner and converter. A model that is broken, crashes or hangs costs its own cells.
CheckReport check(const CheckOptions& options);

}  // namespace biopsy
