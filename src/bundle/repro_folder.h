// The files that explain a repro and show it. None holds a local path, a check command or a custom runner.
#pragma once

#include "base/record.h"
#include "biopsy/reduce.h"
#include "oracle/judge.h"

namespace biopsy {

/// The case in the runtime's own terms, where its format has such a form.
struct PlainScript {
  static constexpr std::string_view kFile = "repro.py";
  std::string text;
  bool shows_failure = false;
};

struct ReproContent {
  const ReduceReport& report;
  const Case& subject;  ///< Its file lies in the folder.
  const Question& question;
  const Judgement& judgement;  ///< Of that file.
  /// The failure's message as the original model gave it. What it shares with the last one does not vary.
  std::string first_message;
  double timeout_seconds = 0;
  RuntimeVersions versions;
  RuntimeVersions reference_versions;
  std::string lead;  ///< What REPORT.md starts with.
  bool includes_runner = false;
  double build_seconds = 0;  ///< What `run.py` allows for building an engine, on top of the timeout.
  bool may_keep_engines = false;
  PlainScript plain_script;
  std::vector<RuntimeVersions> converter_versions;
};

constexpr std::string_view kIncludedRunner = "runner.py";

/// "onnxruntime 1.26.0", as a report may give it. Empty where that is not known.
std::string shown_runtime(const RuntimeVersions& versions, const Side& runner);

/// Adds `expected.npz`, `run.py`, `REPORT.md` and `report.json` to a folder that holds the model and its inputs.
void write_repro_files(const Path& folder, const ReproContent& content);

/// Without paths and original names.
Record shareable_record(const ReduceReport& report);

}  // namespace biopsy
